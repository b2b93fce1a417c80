"""Mining a log into the patterns file, and predicting from that file."""
