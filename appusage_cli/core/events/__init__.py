"""The event model: its schema, the rule for duplicates, and launches as arrays."""
