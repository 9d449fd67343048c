"""What a finished map holds at given points."""

from dataclasses import dataclass

import numpy as np

from floodprone.catchments.catchments import Catchments
from floodprone.compute.arrays import Array, BoolArray, FloatArray, IntArray
from floodprone.errors import InputError
from floodprone.geo.positions import locate_points
from floodprone.geo.raster import Raster
from floodprone.layers.stack import FactorStack
from floodprone.maps.defended import LIFT, lift_of
from floodprone.maps.explaining import contributions
from floodprone.maps.outputs import Outputs
from floodprone.maps.saved.model import SavedModel

MOST_EXPLAINED = 1000


@dataclass(frozen=True)
class PointValues:
    """One value for each point. Off the map, numbers are NaN and the class is 0.

    `layers` holds each of the map's rasters that has no field here, by name, with NaN for nodata.
    On a map with defences, `contributions` also has the lift of the land behind them.
    """

    susceptibility: FloatArray
    classes: IntArray
    uncertainty: FloatArray
    applicability: FloatArray
    factors: dict[str, FloatArray]
    contributions: dict[str, FloatArray]
    layers: dict[str, FloatArray]


def look_up(
    outputs: Outputs,
    x: FloatArray,
    y: FloatArray,
    crs: str | None = None,
    factors: bool = False,
    explain: bool = False,
) -> PointValues:
    """`x` and `y` are in `crs`, or in the map's own."""
    maps, stack, model = outputs.maps, outputs.stack, outputs.model
    if maps is None or stack is None:
        raise InputError("this run has scores but no map, so no point can be looked up in it.")
    if len(x) != len(y):
        raise InputError(
            f"points: {len(x)} x values and {len(y)} y values were given. Give one of each for a point."
        )
    if explain and len(x) > MOST_EXPLAINED:
        raise InputError(
            f"points: at most {MOST_EXPLAINED:,} can be explained at once. Send them in batches."
        )
    x, y = np.asarray(x, np.float64), np.asarray(y, np.float64)
    cells, mapped = locate_points(stack.grid, x, y, crs, "points")
    scores = _sampled(maps.surfaces[0].susceptibility, cells, mapped)
    layers = {name: _sampled(raster, cells, mapped) for name, raster in maps.rasters.items()}
    uncertainty, applicability = layers.pop("uncertainty"), layers.pop("applicability")
    mapped = ~np.isnan(scores)
    cells = cells[mapped]

    def spread_out(values: Array, blank: float = np.nan, dtype: type = np.float32) -> Array:
        column: Array = np.full(len(x), blank, dtype)
        column[mapped] = values
        return column

    def named(table: FloatArray) -> dict[str, FloatArray]:
        return {
            factor.name: spread_out(column) for factor, column in zip(model.factors, table.T, strict=True)
        }

    values = factor_values(model, stack, outputs.catchments, cells) if factors or explain else np.empty(0)
    shares = named(contributions(model.model.get(), model.typical, values)) if explain else {}
    if explain and "protected" in layers:
        modelled = spread_out(model.model.get().score(np.ascontiguousarray(values.T)))
        shares[LIFT] = np.where(mapped, lift_of(scores, modelled, layers["protected"]), np.nan)
    return PointValues(
        scores,
        spread_out(maps.surfaces[0].classes.at(cells), 0, np.uint8),
        uncertainty,
        applicability,
        named(values) if factors or explain else {},
        shares,
        layers,
    )


def _sampled(raster: Raster, cells: IntArray, inside: BoolArray) -> FloatArray:
    column, values = np.full(len(cells), np.nan, np.float32), raster.at(cells[inside])
    column[inside] = np.where(values == raster.nodata, np.nan, values)
    return column


def factor_values(
    model: SavedModel, stack: FactorStack, catchments: Catchments | None, cells: IntArray
) -> FloatArray:
    """What the model sees at mapped cells, of shape (cells, factors)."""
    names = [factor.name for factor in model.factors]
    if catchments:
        return catchments.units.select(names).values[catchments.index.at(cells)]
    return stack.at(cells) if len(cells) else np.empty((0, len(names)), np.float32)
