"""The daily list: when it is issued, and what is on it."""
