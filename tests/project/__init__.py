"""Checks on the project as a whole: its layers, docs, samples and packaging."""

from pathlib import Path

ROOT = Path(__file__).parents[2]
PACKAGE = ROOT / "appusage_cli"
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def short(path):
    return path.relative_to(ROOT).as_posix()
