"""Training a shortcut out of a model, with the cues that its audit found."""
