"""Inference kernels, classes, uncertainty and applicability."""
