"""Finding a font for each character: the one that matplotlib ships, or else an installed one."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

import matplotlib
from matplotlib import font_manager
from matplotlib.ft2font import FaceFlags, FT2Font, StyleFlags

FAMILY = "DejaVu Sans"
FILES = ("DejaVuSans.ttf", "DejaVuSans-Bold.ttf")


@cache
def family_of(character: str) -> str | None:
    """None if matplotlib can draw it with no font on this machine."""
    if all(font.get_char_index(ord(character)) for font in _shipped()):
        return FAMILY
    return next(map(_registered, filter(_has_outlines, _having(character))), None)


@cache
def viewers_draw(character: str) -> bool:
    """Whether a browser on this machine would. Unlike matplotlib, it has a use for colour emoji."""
    return bool(family_of(character)) or any(_having(character))


def _having(character: str) -> Iterator[FT2Font]:
    return (font for font in _installed() if font.get_char_index(ord(character)))


@cache
def _shipped() -> list[FT2Font]:
    return [FT2Font(str(Path(matplotlib.get_data_path(), "fonts", "ttf", name))) for name in FILES]


@cache
def _installed() -> list[FT2Font]:
    """Plain sans-serif faces first. matplotlib's own list would miss fonts newer than its cache."""
    fonts = []
    for path in sorted(font_manager.findSystemFonts()):
        with suppress(OSError, RuntimeError):  # a damaged file
            fonts.append(FT2Font(path))
    return sorted(
        filter(_is_usable, fonts),
        key=lambda font: ("Sans" not in font.family_name, font.style_name != "Regular"),
    )


def _is_usable(font: FT2Font) -> bool:
    """A last-resort font claims every character and draws a box for it."""
    return (
        font.style_flags == StyleFlags.NORMAL
        and font.family_name != FAMILY
        and "lastresort" not in font.family_name.replace(" ", "").lower()
    )


def _has_outlines(font: FT2Font) -> bool:
    return FaceFlags.SCALABLE in font.face_flags and FaceFlags.COLOR not in font.face_flags


@cache
def _registered(font: FT2Font) -> str:
    font_manager.fontManager.addfont(str(font.fname))
    return font_manager.ttfFontProperty(font).name
