"""What is written down as it happens, so that a later report need not restate the past."""
