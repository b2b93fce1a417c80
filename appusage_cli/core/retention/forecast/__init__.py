"""The return score: one model, asked as of any day (`rolling`) or at each period's end."""
