"""What a study found, in plain sentences."""
