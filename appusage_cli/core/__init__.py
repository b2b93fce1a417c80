"""The five jobs as functions."""
