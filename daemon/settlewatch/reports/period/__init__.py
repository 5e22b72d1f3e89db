"""The report of a period, for a month-end review. It shows each day as it stood at the time."""
