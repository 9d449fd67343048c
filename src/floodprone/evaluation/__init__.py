"""Metrics, tests, baselines and explanation."""
