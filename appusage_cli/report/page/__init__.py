"""The report: what each command has to tell, and the one page that tells it."""
