"""A run folder: the one record of a training run."""
