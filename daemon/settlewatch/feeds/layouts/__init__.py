"""Named layouts: one module for each kind of file that the general reader could only guess at.

Each knows its own files for certain, and turns them into tables with plain headings.
"""
