"""The work that the command line, the page and the API share."""
