"""How much each factor raised or lowered the score of a place."""

from typing import TYPE_CHECKING

import numpy as np

from floodprone.compute.arrays import FloatArray, IntArray
from floodprone.samples.drawing import random_keys

if TYPE_CHECKING:
    from floodprone.training.fitted import FittedModel

TYPICAL_ROWS = 32
_PLACES_AT_ONCE = 16


def typical_rows(ids: IntArray, values: FloatArray, seed: int) -> FloatArray:
    """A few of the rows, drawn by their ids, to stand for the map."""
    return values[random_keys(ids, seed).argsort()[:TYPICAL_ROWS]]


def contributions(model: "FittedModel", typical: FloatArray, values: FloatArray) -> FloatArray:
    """Sampled Shapley values, shaped like `values`: (places, factors).

    A place's values add up exactly to its score less the mean score of the `typical` rows. Each
    typical row is turned into the place one factor at a time, in a fixed random order and back.

    References
    ----------
    Štrumbelj & Kononenko (2014), Knowl. Inf. Syst. 41(3), 647-665.
    """
    count = values.shape[1]
    turns = np.random.default_rng(0).random((len(typical), count)).argsort(axis=1)
    turns, starts = np.concatenate([turns, count - 1 - turns]), np.concatenate([typical, typical])
    switched = turns.T[:, None, :, None] < np.arange(count + 1)  # (factor, place, start, step)
    shares = np.empty(values.shape, np.float32)
    for first in range(0, len(values), _PLACES_AT_ONCE):
        places = values[first : first + _PLACES_AT_ONCE]
        walks = np.where(switched, places.T[:, :, None, None], starts.T[:, None, :, None])
        gains = np.diff(model.score(walks.reshape(count, -1)).reshape(walks.shape[1:]))
        shares[first : first + len(places)] = np.take_along_axis(gains, turns[None], axis=2).mean(axis=1)
    return shares
