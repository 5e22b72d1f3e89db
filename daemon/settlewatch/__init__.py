"""Settlewatch decides which futures settle prices to verify today."""
