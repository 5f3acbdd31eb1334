"""The results file. All SQL is in this package; docs/results-format.md describes the tables."""
