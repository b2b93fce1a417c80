"""The command line: options in, tables out, no analysis."""
