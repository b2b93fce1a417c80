"""One page that needs nothing else, runs nothing and fetches nothing."""

import re
from base64 import b64encode
from collections.abc import Iterator, Sequence
from hashlib import sha256
from html import escape
from importlib.resources import files

from appusage_cli import __version__
from appusage_cli.report.display import Display, count, printable
from appusage_cli.report.page.content import CommandLine, Report, Section
from appusage_cli.report.plots.canvas import NARROW, WIDE, Plot
from appusage_cli.report.plots.labels import legible, short
from appusage_cli.report.plots.render import bare_svg

PHONE = "(max-width: 700px)"
SHORT_CELL, CELL_LENGTH = 18, 200
ROWS_IN_PAGE, ROWS_IN_TABLE = 1200, 300
OPEN_ROWS, OPEN_TABLES = 32, 4
"""Longer tables, and later ones, start folded."""


def page(story: Report, recipe: CommandLine) -> str:
    style = re.sub(r"\s+", " ", files(__package__).joinpath("style.css").read_text("utf-8"))
    digest = b64encode(sha256(style.encode()).digest()).decode()
    policy = (
        f"default-src 'none'; img-src data:; style-src 'sha256-{digest}'; "
        "base-uri 'none'; form-action 'none'"
    )
    tables = sum(len(section.tables) for section in story.sections)
    most_rows = min(ROWS_IN_PAGE // max(tables, 1), ROWS_IN_TABLE)
    lines = [
        '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        '<link rel="icon" href="data:,">',
        f"<title>{_text(story.title)}</title>\n<style>{style}</style>\n</head>\n<body>\n<main>",
        f"<header><h1>{_text(story.title)}</h1><p>{_text(story.subtitle)}</p></header>",
        *(line for section in story.sections for line in _section(section, most_rows)),
        "<footer><h2>Making this page again</h2>",
        f"<p>With appusage {__version__} and the same log:</p>",
        f"<pre>{escape(printable(recipe.line()))}</pre>",
        _table(recipe.table(), ROWS_IN_TABLE, folded=True),
        "</footer>\n</main>\n</body>\n</html>\n",
    ]
    return "\n".join(lines)


def _section(section: Section, most_rows: int) -> Iterator[str]:
    yield "<section>"
    if section.heading:
        yield f"<h2>{_text(section.heading)}</h2>"
    if figures := section.headlines.items():
        tiles = (f"<div><dt>{_text(name)}</dt><dd>{_text(n)}</dd></div>" for name, n in figures)
        yield f"<dl>{''.join(tiles)}</dl>"
    if section.findings:
        yield f"<ul>{''.join(f'<li>{_text(line)}</li>' for line in section.findings)}</ul>"
    yield from map(_figure, section.pictures)
    for place, table in enumerate(section.tables):
        yield _table(table, most_rows, place >= OPEN_TABLES or len(table.rows) > OPEN_ROWS)
    yield "</section>"


def _figure(picture: Plot) -> str:
    """Drawn twice, since a wide picture's text is too small on a phone."""
    if not picture.draw:
        return f"<p>{_text(picture.caption)}</p>"
    narrow, wide = (
        "data:image/svg+xml;base64," + b64encode(bare_svg(picture.draw, width).encode()).decode()
        for width in (NARROW, WIDE)
    )
    return (
        f"<figure><figcaption><h3>{_text(picture.title)}</h3>"
        f"<p>{_text(picture.caption)}</p></figcaption>"
        f'<picture><source media="{PHONE}" srcset="{narrow}">'
        f'<img alt="{_text(picture.alt)}" src="{wide}"></picture></figure>'
    )


def _table(display: Display, most_rows: int, folded: bool) -> str:
    def line(cells: Sequence[str], tag: str = "td") -> str:
        pairs = zip(kinds, (_text(short(cell, CELL_LENGTH)) for cell in cells), strict=True)
        return f"<tr>{''.join(f'<{tag}{kind}>{cell}</{tag}>' for kind, cell in pairs)}</tr>"

    kinds = list(map(_column_class, display.align, zip(display.header, *display.rows, strict=True)))
    rows, notes = list(display.rows), list(display.notes)
    if (extra := len(rows) - most_rows) > 0:
        rows[most_rows // 2 : most_rows // 2 + extra] = [["…"] * len(display.align)]
        notes.append(f"Not shown: {count(extra, 'row')} in the middle; --format csv gives all.")
    title = _text(short(display.title, CELL_LENGTH))
    return (
        f"<details{'' if folded else ' open'}><summary>{title}</summary>"
        f'<div class="scroll" tabindex="0" role="group" aria-label="{title}"><table>'
        f"<thead>{line(display.header, 'th')}</thead><tbody>{''.join(map(line, rows))}</tbody>"
        f"</table></div>{''.join(f'<p>{_text(note)}</p>' for note in notes)}</details>"
    )


def _column_class(side: str, cells: Sequence[str]) -> str:
    """Only a column of long texts wraps."""
    if side == "r":
        return ' class="n"'
    return ' class="long"' if max(map(len, cells)) > SHORT_CELL else ""


def _text(text: str) -> str:
    return escape(legible(text, keep=True))
