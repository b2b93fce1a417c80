"""HTML reports: their content, and the template that renders it."""
