"""Chooses the items of a list. No database."""
