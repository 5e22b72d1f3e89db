"""Prices coming in, and which value of each is in force."""
