"""Optimisers, search spaces and objectives."""
