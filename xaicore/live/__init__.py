"""Work that runs a model while someone waits: the live page, the LIME explorer, and their commands."""
