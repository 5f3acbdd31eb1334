"""One thin file for each page: read, call, draw."""
