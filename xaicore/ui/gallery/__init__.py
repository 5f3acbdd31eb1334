"""The parts of the Gallery."""
