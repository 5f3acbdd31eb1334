"""The checks of a dataset and of a model's mistakes, which are part of every audit. None of them runs a model."""
