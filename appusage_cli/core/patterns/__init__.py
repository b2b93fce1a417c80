"""Frequencies, periods and specific times (Pan, chapter 4)."""
