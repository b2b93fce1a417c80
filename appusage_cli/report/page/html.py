"""Render a report as one HTML page that needs no other file, runs nothing and fetches nothing."""

import re
from base64 import b64encode
from collections.abc import Sequence
from functools import partial
from hashlib import sha256
from importlib.resources import files
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from appusage_cli import __version__
from appusage_cli.report.display import Display, count, printable
from appusage_cli.report.page.content import CommandLine, Report, Section
from appusage_cli.report.plots.canvas import NARROW, WIDE, Plot
from appusage_cli.report.plots.labels import legible, short
from appusage_cli.report.plots.render import inline_svg

SHORT_CELL, CELL_LENGTH = 18, 200
ROWS_IN_PAGE, ROWS_IN_TABLE = 1200, 300
OPEN_ROWS, OPEN_TABLES = 32, 4
"""Longer tables, and later ones, start folded."""


class HtmlTable(NamedTuple):
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    classes: Sequence[str | None]
    """The CSS class of each column."""
    notes: Sequence[str]
    folded: bool


def render_page(report: Report, command: CommandLine) -> str:
    templates = Environment(
        loader=PackageLoader(__name__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters.update(
        legible=partial(legible, keep=True),
        short=partial(short, length=CELL_LENGTH),
        svg_url=_svg_url,
    )
    css = re.sub(r"\s+", " ", files(__package__).joinpath("style.css").read_text("utf-8"))
    tables = sum(len(section.tables) for section in report.sections)
    max_rows = min(ROWS_IN_PAGE // max(tables, 1), ROWS_IN_TABLE)
    return templates.get_template("report.html").render(
        report=report,
        sections=[(section, _tables(section, max_rows)) for section in report.sections],
        command=printable(command.line()),
        settings=_table(command.table(), ROWS_IN_TABLE, folded=True),
        version=__version__,
        css=css,
        css_digest=b64encode(sha256(css.encode()).digest()).decode(),
    )


def _svg_url(plot: Plot, narrow: bool = False) -> str:
    assert plot.draw
    svg = inline_svg(plot.draw, NARROW if narrow else WIDE)
    return "data:image/svg+xml;base64," + b64encode(svg.encode()).decode()


def _tables(section: Section, max_rows: int) -> list[HtmlTable]:
    return [
        _table(table, max_rows, folded=index >= OPEN_TABLES or len(table.rows) > OPEN_ROWS)
        for index, table in enumerate(section.tables)
    ]


def _table(display: Display, max_rows: int, folded: bool) -> HtmlTable:
    columns = zip(display.header, *display.rows, strict=True)
    classes = list(map(_column_class, display.align, columns))
    rows, notes = list(display.rows), list(display.notes)
    if (extra := len(rows) - max_rows) > 0:
        rows[max_rows // 2 : max_rows // 2 + extra] = [["…"] * len(display.align)]
        notes.append(f"Not shown: {count(extra, 'row')} in the middle; --format csv gives all.")
    title = short(display.title, CELL_LENGTH)
    return HtmlTable(title, display.header, rows, classes, notes, folded)


def _column_class(align: str, cells: Sequence[str]) -> str | None:
    """Only a column of long texts wraps."""
    if align == "r":
        return "n"
    return "long" if max(map(len, cells)) > SHORT_CELL else None
