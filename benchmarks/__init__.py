"""Settlewatch timed beside what a user would write instead. `make bench` runs it all."""
