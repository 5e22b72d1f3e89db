"""Finds what is wrong with a delivery as a whole, or with a whole part of it, as it arrives."""
