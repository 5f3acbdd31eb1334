"""The ``cause`` test: composites on which the cause of two classes is known, and how well a method finds it."""
