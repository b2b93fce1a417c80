"""The methods of the thesis, which see only the time (Pan, chapter 5)."""
