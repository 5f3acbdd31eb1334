"""One reader for each named dataset: ``source(name, folder)`` lists what is in its folder."""
