"""The return score: the probability that a user is active in the next period."""
