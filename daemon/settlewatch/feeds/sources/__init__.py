"""Where prices come from: a folder, a URL or a query."""
