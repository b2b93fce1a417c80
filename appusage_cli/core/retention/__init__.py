"""Who comes back: the TCW rule (Yamakami) and the return score."""
