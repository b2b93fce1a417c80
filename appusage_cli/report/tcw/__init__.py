"""`tcw` for people."""
