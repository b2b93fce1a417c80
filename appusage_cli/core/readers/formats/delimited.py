"""CSV and its kin, as people and spreadsheets save them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from appusage_cli.core.readers import limits
from appusage_cli.core.readers.formats import footers
from appusage_cli.core.readers.formats.csv_rows import Row, split_rows
from appusage_cli.core.readers.formats.footers import is_blank
from appusage_cli.core.readers.formats.header import Header, find_header
from appusage_cli.core.readers.formats.table import HEAD_ROWS, NOT_AN_EVENT, RawTable, Record
from appusage_cli.core.readers.formats.text import Text
from appusage_cli.core.readers.names import plain
from appusage_cli.core.readers.presets import GENERIC, Preset
from appusage_cli.core.readers.settings import Reading
from appusage_cli.core.readers.times.shapes import shape_of
from appusage_cli.core.util.sql import literal

FORMATS = {",": "CSV", "\t": "TSV"}


@dataclass(frozen=True)
class CsvScan:
    header: Header

    def select(self, paths: str, columns: Sequence[str]) -> str:
        header = self.header
        types = ", ".join(f"f{place}: 'varchar'" for place in range(len(header.columns)))
        cells = (f"f{header.columns.index(name)} as c{n}" for n, name in enumerate(columns))
        return f"""select file_index, null::bigint as line, {", ".join(cells)} from read_csv(
            {paths}, columns = {{{types}}}, header = {bool(header.line)}, auto_detect = false,
            delim = {literal(header.delimiter)}, quote = '"', escape = '"', strict_mode = true,
            compression = 'none', hive_partitioning = false,
            max_line_size = {limits.LINE_LENGTH // 2})"""


class Delimited(RawTable):
    text: Text

    def __init__(self, text: Text, reading: Reading) -> None:
        lines = list(islice(text.first_lines(), limits.TITLE_LINES + HEAD_ROWS))
        self.header = find_header(text.file.name, lines, reading)
        header, delimiter = self.header, self.header.delimiter
        kind = FORMATS.get(delimiter, f"text separated by {delimiter!r}")
        super().__init__(text.file, kind, list(header.columns), text=text, layout=header.layout)
        self.width = len(self.columns)
        self.named = max((n for n, name in enumerate(self.columns, 1) if name), default=0)
        filled = (cells for _, cells in self._rows(iter(lines)) if not is_blank(cells))
        rows = list(islice(filled, HEAD_ROWS))
        sound = (cells for cells in rows if cells and not self._flaw(cells))
        self.head = [cells + [""] * (self.width - len(cells)) for cells in sound]
        self.empty = not rows and len(lines) < limits.TITLE_LINES + HEAD_ROWS
        if text.is_plain and header.line <= 1 and (not header.padded or delimiter == " "):
            self.scan = CsvScan(header)

    def trims(self, layout: Preset) -> bool:
        return self.header.padded or layout.name == GENERIC.name

    def records(self, columns: Sequence[str], layout: Preset) -> Iterator[Record]:
        lines = self.text.lines()
        if layout.backslash_quotes:
            lines = (line.replace('\\"', '""') for line in lines)
        places = [self.columns.index(column) for column in columns]
        dated = self.columns.index((layout.date or layout.time)[0])
        # Rows with no date are held back: they are a footer only if no dated row follows.
        held: list[Row] = []
        for number, cells in self._rows(lines):
            if cells and len(cells) == self.width and cells[dated][:1].isdigit() and not held:
                yield number, None, [cells[place] for place in places]
                continue
            held.append((number, cells))
            if len(held) > footers.MOST_LINES or _is_dated(cells, dated, self.named):
                yield from self._judge(held, places, footer_from=len(held), layout=layout)
                held = []
        footer_from = footers.footer_start(held, self.named, layout.undated_footers)
        yield from self._judge(held, places, footer_from, layout)

    def _rows(self, lines: Iterator[str]) -> Iterator[Row]:
        header = self.header
        return split_rows(
            islice(lines, header.line, None),
            header.delimiter,
            first_line=header.line + 1,
            width=self.width,
            padded=header.padded,
        )

    def _judge(
        self, rows: list[Row], places: list[int], footer_from: int, layout: Preset
    ) -> Iterator[Record]:
        for index, (number, cells) in enumerate(rows):
            if is_blank(cells):
                continue
            flaw = self._flaw(cells)
            if index >= footer_from or (cells and self._is_aside(cells, flaw, layout)):
                flaw = NOT_AN_EVENT
            yield number, flaw, [cells[place] for place in places] if cells and not flaw else ()

    def _flaw(self, cells: list[str] | None) -> str | None:
        if cells is None:
            return "broken quotes"
        if len(cells) < self.named:
            return "too few fields"
        return "too many fields" if any(map(str.strip, cells[self.width :])) else None

    def _is_aside(self, cells: list[str], flaw: str | None, layout: Preset) -> bool:
        """A comment, the header again where files were joined, or a preset's own footer."""
        row = dict(zip(self.columns, cells, strict=False))
        timeless = not any(row.get(column, "").strip() for column in layout.date + layout.time)
        if layout.undated_footers and (timeless or footers.is_remark(cells)):
            return True
        if flaw:
            return cells[0].startswith("# ")
        return list(map(plain, cells[: self.width])) == list(map(plain, self.columns))


def _is_dated(cells: list[str] | None, place: int, width: int) -> bool:
    return bool(cells and len(cells) >= width and shape_of(cells[place].strip()))
