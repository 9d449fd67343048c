"""What the default model expects of the terrain before it has seen a flood.

constants.json holds the numbers that were fitted on real floods. `python -m benchmarks.default_map`
fits them again.
"""

import json
from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files

import numpy as np

from floodprone.factor import Factor
from floodprone.models.monotone.curves import Curves
from floodprone.models.monotone.scoring import DefaultModel
from floodprone.terrain.catalogue import RECORD_FACTORS, TERRAIN_FACTORS

# About the least that the curve of `nearby_flooding` comes to, far from any flood.
UNOBSERVED_SHARE = 0.16

ABOVE_RIVERS, LOWEST_GROUND = (4.0, 16.0), (3.0, 12.0)
_ABOVE_NEIGHBOURS, _STANDARD = (0.0, 5.0), (0.0, 2.0)
# The value at which a factor's curve is steepest, and how far from there it reaches half its height.
SHAPES = {
    "valley_floor_head": ABOVE_RIVERS,
    "lowland_height": ABOVE_RIVERS,
    "surroundings_height": ABOVE_RIVERS,
    "river_height_3": ABOVE_RIVERS,
    "river_height_4": ABOVE_RIVERS,
    "river_height_5": ABOVE_RIVERS,
    "relief_256": ABOVE_RIVERS,
    "lowest_valley_floor_head": LOWEST_GROUND,
    "lowest_lowland_height": LOWEST_GROUND,
    "lowest_river_height_3": LOWEST_GROUND,
    "lowest_relief_256": LOWEST_GROUND,
    "hand": _ABOVE_NEIGHBOURS,
    "river_height_1": _ABOVE_NEIGHBOURS,
    "relief_5": _ABOVE_NEIGHBOURS,
    "position_5": _ABOVE_NEIGHBOURS,
    "standard_position_16": _STANDARD,
    "standard_position_256": _STANDARD,
    "standard_position_512": _STANDARD,
    "river_distance_4": (0.0, 2000.0),
    "stream_size": (0.0, 4.0),
    "channel_size": (-1.0, 4.0),
    "flood_rise": (0.0, 3.5),
    "nearby_flooding": (0.0, 20.0),
}


@dataclass(frozen=True)
class Constants:
    """Weights are those of the curves in `SHAPES`, by factor.

    Parameters
    ----------
    expected : What a fit to a record is drawn towards.
    record : For the factors of the recorded flood. They are never fitted to the record that they come from.
    no_record : For a map with no record: first as fitted on every site, and then with each left out.
    lowest_class : The score below which such a map rates land very low.
    """

    expected: dict[str, float]
    record: dict[str, float]
    no_record: list[dict[str, float]]
    lowest_class: float


@cache
def constants() -> Constants:
    return Constants(**json.loads((files(__package__) / "constants.json").read_text("utf-8")))


def declared_names(factors: list[Factor]) -> list[str]:
    """Each factor's name, but empty for a layer or a table's column, even one named like our own factors."""
    declared = TERRAIN_FACTORS | RECORD_FACTORS
    return [factor.name if declared.get(factor.name) == factor else "" for factor in factors]


def weighted_curves(names: list[str], weights: dict[str, float]) -> Curves:
    """A column that has no weight has no effect."""
    centres, half_ways = np.array([SHAPES.get(name, (0, 1)) for name in names], np.float32).T.copy()
    return Curves(centres, 1 / half_ways, np.array([weights.get(name, 0) for name in names], np.float32), 0.0)


def with_record(model: DefaultModel, names: list[str], weights: dict[str, float]) -> DefaultModel:
    """A model of the terrain, with the recorded flood's factors added at these weights."""
    nearby = weighted_curves(names, {"nearby_flooding": weights["nearby_flooding"]})
    return replace(
        model,
        curves=replace(model.curves, weights=model.curves.weights + nearby.weights),
        shoreline=weighted_curves(names, {"flood_rise": weights["flood_rise"]}),
        shoreline_column=names.index("shoreline_weight"),
        unobserved_column=names.index("unobserved"),
        unobserved_weight=UNOBSERVED_SHARE * weights["nearby_flooding"],
    )
