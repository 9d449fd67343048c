"""The declared inputs and settings of a run."""
