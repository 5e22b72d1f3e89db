"""The daily list: when it is issued, what is on it, and how it reads."""
