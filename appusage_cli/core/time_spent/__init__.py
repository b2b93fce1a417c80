"""`daily`: how much each person used what, by hour, day or week."""
