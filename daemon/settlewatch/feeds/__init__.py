"""Files, HTTP and SQL, read into price rows."""
