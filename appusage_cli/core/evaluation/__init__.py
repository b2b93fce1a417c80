"""Measuring the methods on held-out launches (Pan, chapter 6)."""
