"""Learners that hold each factor to its trend, from which the default model is made."""
