"""The ``cause`` test: pictures on which the cause of two classes is known, and how well a method finds it."""
