"""Analyses on demand. None of them writes."""
