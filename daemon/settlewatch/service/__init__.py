"""The daemon: its scheduler, metrics, page and API."""
