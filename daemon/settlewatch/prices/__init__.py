"""Deliveries, the price in force, and recent history."""
