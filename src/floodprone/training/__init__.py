"""The models, as scikit-learn estimators, and their storage."""
