"""Measuring the next-app methods, and the experiments of the thesis (Pan, chapter 6)."""
