"""Periods and specific times as published (Pan, section 4.3)."""
