"""From the text of a time to an instant and a wall clock."""
