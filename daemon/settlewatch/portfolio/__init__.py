"""Positions, and each watched series' status and money."""
