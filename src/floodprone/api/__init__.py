"""Generated from protos/ by `python -m protos.generate`."""
