"""The kinds of work that the pipeline does, one a file. ``precompute/commands.py`` lists them for each command."""
