"""The files that are passed on: the report, one image's explanation, and every score."""
