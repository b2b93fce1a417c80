"""Small logs to draw, and ways to read back what was drawn."""

import re
from base64 import b64decode
from datetime import timedelta
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

from tests.logs import MONDAY

MARKUP = ["<script>alert(1)</script>", "$x$ and $\\frac$", "[bold]a[/bold]", "_hidden", "]]> &amp;"]
SCRIPTS = ["微信", "واتساب", "हिन्दी समाचार", "🎵 Music"]
ODD = ["bell\x07\x1b[31m\uffff", "com.example." + "long" * 50 + ".end"]


def daily(user, app, hour, days=14):
    return [(user, app, MONDAY + timedelta(days=day, hours=hour)) for day in range(days)]


def named_apps(names, user="ana"):
    return [row for hour, name in enumerate(names) for row in daily(user, name, 7 + hour)]


def svg_texts(svg):
    """Parsing also proves that the file is well formed."""
    root = ElementTree.fromstring(svg.read_bytes() if isinstance(svg, Path) else svg)
    return [node.text.replace("\u200e", "") for node in root.findall(".//{*}text")]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.source, self.elements, self._texts = path.read_text("utf-8"), [], []
        self.feed(self.source)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        if self.elements and data.strip():
            self._texts.append((self.elements[-1][0], data.replace("\u200e", "")))

    def texts(self, tag):
        return [text for inside, text in self._texts if inside == tag]

    @property
    def findings(self):
        return " ".join(self.texts("li"))

    @property
    def drawings(self):
        return [b64decode(data) for data in re.findall(r'svg\+xml;base64,([^"]*)', self.source)]
