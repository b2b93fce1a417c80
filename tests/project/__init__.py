"""Checks on the project as a whole: its layers, docs, samples and packaging."""

from pathlib import Path

ROOT = Path(__file__).parents[2]
