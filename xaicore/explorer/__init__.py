"""The LIME explorer, after LIMEVis: LIME on the images of one class, their places in 2D, and switching parts off."""

IMAGES = 100
"""The most images of a class that it shows."""
SAMPLES = 200
"""The masked copies behind each image's LIME weights."""
