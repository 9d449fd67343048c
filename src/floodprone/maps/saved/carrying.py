"""A model's class bounds on ground that it has no record of."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from floodprone.compute.arrays import FloatArray
from floodprone.layers.stack import FactorStack
from floodprone.maps.saved.model import SavedModel
from floodprone.maps.saved.surfaces import save_surfaces
from floodprone.terrain.catalogue import is_record_factor

if TYPE_CHECKING:
    from floodprone.training.fitted import FittedModel

_SHARES = np.linspace(0, 1, 101)


def scores_without_record(model: "FittedModel", population: FloatArray) -> list[list[float]]:
    """Quantiles of a map's scores, with the record and without. `population` is (rows, factors)."""
    unrecorded = population.copy()
    unrecorded[:, [is_record_factor(factor) for factor in model.factors]] = np.nan
    return [np.quantile(model.score(values.T), _SHARES).tolist() for values in (population, unrecorded)]


def carried(saved: SavedModel, stack: FactorStack) -> SavedModel:
    """The model for other ground, with bounds that would give its classes the same areas where it was fitted.

    Sizes of flood do not carry over, so those classes are left to be cut again from their lowest bound.
    """
    origin, breaks = saved.origin | {"carried": True}, saved.breaks
    if saved.unrecorded:
        recorded, unrecorded = saved.unrecorded
        breaks = [*np.interp(breaks[:-1], recorded, unrecorded).tolist(), 1.0]
    if saved.meanings and (saved.unrecorded or "lowest_class" in origin):
        origin, breaks = {"lowest_class": breaks[0]} | origin, []
    surfaces = saved.surfaces and save_surfaces(stack.terrain, stack.terrain_names)
    return replace(saved, origin=origin, breaks=breaks, meanings=None, surfaces=surfaces, unrecorded=None)
