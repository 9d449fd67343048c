"""Samples, folds, weighting and screening."""
