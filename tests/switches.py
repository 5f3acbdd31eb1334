"""A flag that ``switchable.py`` imports, and that no digest of a model covers."""

BEHAVIOUR = "honest"
