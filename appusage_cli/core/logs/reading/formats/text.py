"""A file as lines of text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice
from typing import TextIO

from appusage_cli.core.base.errors import DataError
from appusage_cli.core.base.feedback import note
from appusage_cli.core.logs.reading import limits
from appusage_cli.core.logs.reading.containers import File

BLOCK = 2**16
UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
CODE_PAGES = [*(f"cp{page}" for page in range(1250, 1257)), "cp932", "cp949", "gb18030"]
UTF8_WORD = re.compile(
    rb"(?:^| )(?:[!-~]|[\xc3-\xc5\xd0\xd1][\x80-\xbf]|[\xe2-\xe9][\x80-\xbf]{2})+ "
)


@dataclass
class Text:
    file: File
    chosen_encoding: str | None

    @cached_property
    def first_encoding(self) -> str:
        """The encoding as far as the start of the file shows it."""
        return self.chosen_encoding or self._detect(blocks=1)

    @cached_property
    def encoding(self) -> str:
        known = self.chosen_encoding or self.first_encoding != "ascii"
        return self.first_encoding if known else self._detect(blocks=None)

    @property
    def is_plain(self) -> bool:
        """Whether DuckDB may try it as UTF-8."""
        return self.first_encoding in ("ascii", "utf-8", "utf-8-sig")

    def start(self) -> str:
        with self._open(self.first_encoding) as stream:
            return stream.read(BLOCK // 16).removeprefix("\ufeff")

    def first_lines(self, count: int) -> list[str]:
        return list(islice(self._lines(self.first_encoding), count))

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

    def _detect(self, blocks: int | None) -> str:
        if not (sample := self._sample(blocks)):
            return "ascii"
        import chardet

        name = chardet.detect(sample, include_encodings=UNICODE + CODE_PAGES)["encoding"]
        if name and name.lower().startswith("utf"):
            return name.lower()
        if not name or UTF8_WORD.search(sample):
            raise DataError(f"{self.file.name} is not text in one encoding; pass --encoding")
        words = sample.decode(name, "replace").split()[:3]
        note(
            f"{self.file.name} was read as {name}, with words such as "
            f"{', '.join(word[:30] for word in words)}; if they look wrong, pass --encoding"
        )
        return name

    def _sample(self, blocks: int | None) -> bytes:
        """The first words that are not ASCII. The ids and times around them would drown them."""
        with self.file.path.open("rb") as stream:
            read = iter(lambda: stream.read(BLOCK) + stream.readline(BLOCK), b"")
            for number, block in enumerate(islice(read, blocks)):
                if number == 0 and b"\0" in block[:4]:
                    return block
                if not block.isascii():
                    words = dict.fromkeys(re.split(rb'[\s,;"]+', block))
                    return b"".join(word + b" " for word in words if not word.isascii())
        return b""
