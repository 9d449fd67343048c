"""The factors that come from the DEM alone."""
