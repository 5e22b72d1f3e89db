"""What analysts record, and the trail of it."""
