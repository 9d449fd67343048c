"""The gateway and the five stage services."""
