"""Habits, next apps and returning users, from timestamped usage logs."""

__version__ = "0.2.0.dev0"
