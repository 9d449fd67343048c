"""Terrain, hydrology, layers, rainfall, radar, inventories and catchments."""
