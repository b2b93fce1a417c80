"""The summary, plots and page of `daily`."""
