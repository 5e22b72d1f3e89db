"""Which prices look wrong, and what was expected of them. No database."""
