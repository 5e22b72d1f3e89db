"""From a table of cells to prices."""
