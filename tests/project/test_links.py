import re
from urllib.parse import unquote, urlsplit

import pytest

from tests.project import PAGES, ROOT, short
from tests.project.examples import FENCED


def prose(page):
    return FENCED.sub("", page.read_text(encoding="utf-8"))


def local_links(page):
    """The file and the anchor of each link or picture that stays inside the project."""
    text = re.sub(r"`[^`\n]*`", "", prose(page))
    for link in map(urlsplit, re.findall(r"\]\(([^)\s]+)", text)):
        if not link.scheme:
            yield (page.parent / unquote(link.path)).resolve() if link.path else page, link.fragment


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=short)
def test_links_lead_somewhere(page):
    for target, anchor in local_links(page):
        assert target.is_relative_to(ROOT) and target.exists()
        assert not anchor or anchor in anchors(target)


def test_the_readme_links_to_every_page():
    readme, *pages = PAGES
    assert set(pages) <= {target for target, _ in local_links(readme)}
