"""Names in any script, made legible and made to fit."""

import re
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from unicodedata import category

from anyascii import anyascii
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from appusage_cli.report.display import printable
from appusage_cli.report.plots.fonts import FAMILY, family_of, viewers_draw

SIZE = 9.0
NAME_LENGTH, LINE_LENGTH = 40, 160
MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
NOT_XML = re.compile("[\ufffe\uffff]")
RIGHT_TO_LEFT = re.compile("{0}+(?: {0}+)*".format("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]"))
LEFT_TO_RIGHT_MARK = "\u200e"
JOINERS = "\u200c\u200d\ufe0e\ufe0f"


def short(name: str, length: int = NAME_LENGTH) -> str:
    """Without its middle, since names such as `com.google.android.gm` differ at the end."""
    if len(name) <= length:
        return name
    return f"{name[: length // 2]}…{name[len(name) - (length - 1) // 2 :]}"


def day_name(day: date, year: bool = True) -> str:
    """In English, whatever the locale."""
    return f"{day.day} {MONTHS[day.month - 1]}" + f" {day.year}" * year


def legible(text: str, *, keep: bool) -> str:
    """With a Latin spelling for what no installed font can draw.

    The spelling takes the characters' place, or if `keep`, follows them: the viewer of an SVG or a
    page may have better fonts than this machine.
    """
    text = NOT_XML.sub(lambda match: ascii(match[0])[1:-1], printable(text))
    if text.isascii():
        return text
    for start, stop in reversed(_lost(text, viewers_draw if keep else family_of)):
        run = text[start:stop]
        spelling = anyascii(run).strip() or ascii(run)[1:-1]
        text = text[:start] + (f"{run} ({spelling})" if keep else spelling) + text[stop:]
    # The marks keep an Arabic or Hebrew name from turning round the figures beside it.
    return RIGHT_TO_LEFT.sub(rf"{LEFT_TO_RIGHT_MARK}\g<0>{LEFT_TO_RIGHT_MARK}", text)


def _lost(text: str, can_draw: Callable[[str], object]) -> list[tuple[int, int]]:
    """The stretches that cannot be drawn, each with the spaces and joiners inside it."""
    kinds = "".join(
        " " if c == " " else "j" if c in JOINERS else "." if can_draw(c) else "x" for c in text
    )
    return [match.span() for match in re.finditer("x(?:[ j]*x)*j*", kinds)]


@dataclass(frozen=True)
class Lettering:
    """One style of text. Lengths are in points."""

    keep: bool
    size: float = SIZE
    bold: bool = False

    def font(self, text: str) -> FontProperties:
        families = dict.fromkeys([FAMILY, *filter(None, map(family_of, text)), "sans-serif"])
        weight = "bold" if self.bold else "normal"
        return FontProperties(family=list(families), size=self.size, weight=weight)

    def width(self, text: str) -> float:
        return self._drawn_width(legible(text, keep=self.keep))

    def _drawn_width(self, text: str) -> float:
        # A mark that the viewer will set on its letter would be measured here as a box of its own.
        text = "".join(c for c in text if category(c) not in ("Mn", "Cf"))
        return text_to_path.get_text_width_height_descent(text, self.font(text), False)[0]

    def fitted(self, text: str, room: float) -> str:
        """Spelled first and shortened after, since half a word has no spelling worth reading."""
        text = legible(short(text, LINE_LENGTH), keep=self.keep)
        if self._drawn_width(text) <= room:
            return text
        lengths = range(2, len(text))
        fitting = bisect_left(lengths, room, key=lambda n: self._drawn_width(short(text, n)))
        return short(text, fitting + 1)

    def wrapped(self, text: str, room: float) -> list[str]:
        lines: list[str] = []
        for word in text.split(" "):
            if lines and self.width(f"{lines[-1]} {word}") <= room:
                lines[-1] += f" {word}"
            else:
                lines.append(word)
        return lines
