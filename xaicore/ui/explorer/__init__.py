"""The parts of the LIME explorer."""
