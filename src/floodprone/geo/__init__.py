"""Grids, and reading, aligning and writing rasters, vectors and tables."""
