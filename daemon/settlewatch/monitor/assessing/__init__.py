"""Keeping the stored figures, spikes and suspect candidates up to date."""
