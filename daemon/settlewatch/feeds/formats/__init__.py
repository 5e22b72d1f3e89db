"""File formats, opened as tables of cells."""
