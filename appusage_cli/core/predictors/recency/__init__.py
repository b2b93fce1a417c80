"""The classic methods that see the launches before the query."""
