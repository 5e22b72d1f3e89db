"""What each price should have been, how far off it could be unseen, and whether it is wrong."""
