import pytest

from appusage_cli.report.plots import canvas, labels
from tests.pictures import Page, svg_texts


@pytest.fixture
def report(cli, tmp_path):
    def run(*arguments, **options):
        cli(*arguments, "--report", tmp_path / "page.html", **options)
        return Page(tmp_path / "page.html")

    return run


@pytest.fixture
def plot(cli, tmp_path, monkeypatch):
    """Give a plot's figure, with the texts of its SVG as `words`."""
    figures, finish = [], canvas.Canvas.finished
    monkeypatch.setattr(
        canvas.Canvas, "finished", lambda s: figures.append(finish(s)) or figures[-1]
    )

    def run(*arguments, kind="svg"):
        path = tmp_path / f"plot.{kind}"
        cli(*arguments, "--plot", path)
        figure = figures.pop()
        figure.words = svg_texts(path) if kind == "svg" else [t.get_text() for t in figure.texts]
        figure.prose = " ".join(figure.words)
        return figure

    return run


@pytest.fixture
def install_fonts(monkeypatch):
    """Make these files the machine's only fonts."""

    def forget():
        for cached in labels._system_fonts, labels.family_of, labels.browser_can_draw:
            cached.cache_clear()

    def install(*paths):
        monkeypatch.setattr(labels.font_manager, "findSystemFonts", lambda: list(map(str, paths)))
        forget()

    yield install
    forget()
