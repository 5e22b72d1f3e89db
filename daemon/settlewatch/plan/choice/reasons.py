"""Why a price is on the list."""

SUSPECT, UNUSUAL, EXPOSURE, SPOT = "suspect", "unusual", "exposure", "spot"

REASONS = (SUSPECT, UNUSUAL, EXPOSURE, SPOT)
"""In the order in which a list shows them."""
