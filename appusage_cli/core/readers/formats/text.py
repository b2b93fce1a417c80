"""A file as lines of text."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import filterfalse, islice
from typing import TextIO

from appusage_cli.core.readers import limits
from appusage_cli.core.readers.formats.encoding import encoding_of, is_ascii
from appusage_cli.core.readers.sources import File
from appusage_cli.core.util.errors import DataError

BLOCK = 2**16
TELLING_BLOCKS = 2
"""More than one, as the first may owe its only odd byte to damage."""


@dataclass
class Text:
    file: File
    chosen_encoding: str | None

    @cached_property
    def first_encoding(self) -> str:
        """The encoding as far as the first block shows it. A clean file needs no more."""
        if self.chosen_encoding or not is_ascii(next(self._blocks(), b"")):
            return self.encoding
        return "ascii"

    @cached_property
    def encoding(self) -> str:
        telling = islice(filterfalse(is_ascii, self._blocks()), TELLING_BLOCKS)
        return self.chosen_encoding or encoding_of(b"".join(telling), self.file.name)

    @property
    def is_plain(self) -> bool:
        """Whether DuckDB may try it as UTF-8."""
        return self.first_encoding in ("ascii", "utf-8", "utf-8-sig")

    def start(self) -> str:
        with self._open(self.first_encoding) as stream:
            return stream.read(BLOCK // 16).removeprefix("\ufeff")

    def first_lines(self) -> Iterator[str]:
        """For a look at the start, with no search of the whole file for its encoding."""
        return self._lines(self.first_encoding)

    def lines(self) -> Iterator[str]:
        """With their ends. A byte that is not text comes as a lone surrogate."""
        return self._lines(self.encoding)

    def whole(self) -> str:
        with self._open(self.encoding) as stream:
            return stream.read().removeprefix("\ufeff")

    def quote(self, lines: set[int]) -> dict[int, str]:
        numbered = enumerate(islice(self.lines(), max(lines, default=0)), 1)
        return {number: line.rstrip("\r\n") for number, line in numbered if number in lines}

    def _open(self, encoding: str) -> TextIO:
        return self.file.path.open(encoding=encoding, errors="surrogateescape", newline="")

    def _lines(self, encoding: str) -> Iterator[str]:
        with self._open(encoding) as stream:
            read = partial(stream.readline, limits.LINE_LENGTH + 1)
            for number, line in enumerate(iter(read, ""), 1):
                if len(line) > limits.LINE_LENGTH:
                    raise DataError(
                        f"{self.file.name}, line {number}: "
                        f"longer than the limit of {limits.LINE_LENGTH:,} characters"
                    )
                yield line.removeprefix("\ufeff")

    def _blocks(self) -> Iterator[bytes]:
        with self.file.path.open("rb") as stream:
            yield from iter(lambda: stream.read(BLOCK) + stream.readline(BLOCK), b"")
