"""Keeps the stored figures, spikes and evidence up to date with the prices."""
