"""Small tables of samples for the tests of models."""

import numpy as np

from floodprone.factor import Factor
from floodprone.recipe.models import ModelSettings
from floodprone.training.estimators import unlocated_units
from floodprone.training.fitted import fit_model


def valley(rows, seed=0, columns=5):
    """float32 values of shape (rows, columns) on very different scales, and labels that follow them."""
    rng = np.random.default_rng(seed)
    values = rng.standard_normal((rows, columns))
    wetness = -2 * values[:, 0] + values[:, 1] + values[:, 1] * values[:, 2] + 0.7 * rng.standard_normal(rows)
    scales = np.resize([50, 1, 0.01, 3000], columns)
    return ((values + 2) * scales).astype(np.float32), (wetness > 0).astype(np.int8)


def with_gaps(values, share=0.1, seed=0):
    return np.where(np.random.default_rng(seed).random(values.shape) < share, np.float32(np.nan), values)


def units(values, labels, categorical=()):
    kinds = ["categorical" if i in categorical else "continuous" for i in range(values.shape[1])]
    return unlocated_units(values, labels, [Factor(f"f{i}", kind) for i, kind in enumerate(kinds)])


def fitted(model, values, labels, categorical=(), **settings):
    samples = units(values, labels, categorical)
    return fit_model(ModelSettings(model=model, **settings), samples, samples, seed=0)
