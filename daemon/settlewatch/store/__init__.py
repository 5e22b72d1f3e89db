"""Tables and queries: all the SQL that is run on the store."""
