"""Images and datasets, in numpy alone, so that pages can show pictures without torch."""
