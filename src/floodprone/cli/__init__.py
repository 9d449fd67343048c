"""The floodprone command."""
