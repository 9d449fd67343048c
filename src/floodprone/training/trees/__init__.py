"""The tree grower, and the models that are built on it."""
