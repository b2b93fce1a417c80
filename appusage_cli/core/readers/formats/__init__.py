"""File formats: each turns a file into a `Table` of named columns, and knows nothing of events."""
