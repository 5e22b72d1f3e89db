"""Replay a history through the live planner, beside rules of thumb."""
