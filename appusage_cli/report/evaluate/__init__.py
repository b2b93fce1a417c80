"""`evaluate` for people: tables, plots and the report page."""
