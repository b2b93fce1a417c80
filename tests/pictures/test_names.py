"""Names are data, in any script."""

import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from hypothesis import given
from hypothesis import strategies as st

from appusage_cli.report.plots.labels import JOINERS, TextStyle, family_of, legible
from tests.pictures import MARKUP, ODD, SCRIPTS, named_apps, svg_texts


def font_file(path, family, characters):
    pen = TTGlyphPen(None)
    pen.moveTo((100, 0))
    pen.lineTo((500, 700))
    pen.lineTo((900, 0))
    pen.closePath()
    font, glyph = FontBuilder(1000), pen.glyph()
    font.setupGlyphOrder([".notdef", "peak"])
    font.setupCharacterMap(dict.fromkeys(map(ord, characters), "peak"))
    font.setupGlyf({".notdef": glyph, "peak": glyph})
    font.setupHorizontalMetrics({".notdef": (1000, 100), "peak": (1000, 100)})
    font.setupHorizontalHeader(ascent=800, descent=-200)
    font.setupNameTable({"familyName": family, "styleName": "Regular", "psName": family})
    font.setupOS2()
    font.setupPost()
    font.save(path)
    return path


def test_markup_and_control_characters_stay_text(plot, report, write_log):
    log = write_log(named_apps(MARKUP + ODD, user="<i>$u$"))
    words, page = plot("mine", log).words, report("mine", log)
    drawn = [text for drawing in page.drawings for text in svg_texts(drawing)]
    for texts in words, page.texts("td"), drawn:
        assert {*MARKUP, r"bell\x07\x1b[31m\uffff"} <= set(texts)
        assert any(t.startswith("com.example.") and t.endswith("long.end") for t in texts)
    assert "The week of <i>$u$" in words
    assert not {"script", "i"} & {tag for tag, _ in page.elements}


@pytest.mark.parametrize("kind", ["png", "pdf"])
def test_without_fonts_names_are_spelled(plot, write_log, install_fonts, kind):
    install_fonts()
    words = plot("mine", write_log(named_apps(SCRIPTS + MARKUP)), kind=kind).words
    assert {"WeiXin", "\u200eواتساب\u200e", "hindi smacar", ":musical_note: Music"} <= set(words)


def test_without_fonts_an_svg_keeps_the_name_beside_its_spelling(plot, write_log, install_fonts):
    install_fonts()
    assert "微信 (WeiXin)" in plot("mine", write_log(named_apps(SCRIPTS))).words


@pytest.mark.filterwarnings("ignore:Glyph .* missing")
def test_a_shortened_name_is_spelled_once(install_fonts):
    install_fonts()
    fitted = TextStyle(keep=True).fitted("हिन्दी समाचार", 110)
    assert fitted.startswith("हिन्") and "…" in fitted and fitted.endswith("smacar)")


def test_an_installed_font_is_used(plot, write_log, install_fonts, tmp_path):
    (tmp_path / "damaged.ttf").write_text("not a font")
    install_fonts(
        tmp_path / "damaged.ttf",
        font_file(tmp_path / "a.ttf", "LastResort", "微信🎵"),
        font_file(tmp_path / "b.ttf", "Peaks", "微信"),
    )
    figure = plot("mine", write_log(named_apps(SCRIPTS)), kind="pdf")
    assert {"微信", ":musical_note: Music"} <= set(figure.words)
    assert b"Peaks" in (tmp_path / "plot.pdf").read_bytes()


@given(st.text(st.characters(), max_size=30))
def test_every_character_that_is_drawn_has_a_glyph(name):
    assert all(family_of(c) or c in JOINERS for c in legible(name, keep=False))


@given(st.text("iW微ع. ", min_size=1, max_size=300), st.integers(70, 300))
def test_a_fitted_name_fits(name, room):
    text_style = TextStyle(keep=False)
    assert text_style.width(text_style.fitted(name, room)) <= room
