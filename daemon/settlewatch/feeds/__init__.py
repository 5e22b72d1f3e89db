"""Files, HTTP and SQL, read into price rows.

`sources` fetches bytes. `files` and `holdings` read them, by way of `formats` (bytes to a table
of cells), `layouts` (the files of named exchanges and vendors) and `parsing` (cells to prices).
"""
