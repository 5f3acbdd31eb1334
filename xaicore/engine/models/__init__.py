"""Loading, adapting and training classifiers."""
