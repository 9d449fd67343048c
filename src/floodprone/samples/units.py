"""The table of places that sampling, training and tuning work on."""

from dataclasses import dataclass, replace

import numpy as np

from floodprone.compute.arrays import Array, BoolArray, FloatArray, IntArray, rows_of
from floodprone.factor import Factor


@dataclass(frozen=True)
class Units:
    """One row per cell, catchment or row of a user's own table.

    Parameters
    ----------
    ids : Cell id, catchment number or row number, int64.
    x, y : Location in `crs`. NaN if a table gives none.
    east_m, north_m : Location in ground metres from any origin, for blocks and distances.
    area_m2 : Ground that the row stands for; weighting by it restores the true prevalence.
    labels : 1 flooded, 0 not, -1 unknown; int8.
    events : Position in the inventory of the flood that a row is from, or -1; int16.
    values : float32 of shape (rows, factors).
    """

    ids: IntArray
    x: FloatArray
    y: FloatArray
    east_m: FloatArray
    north_m: FloatArray
    area_m2: FloatArray
    labels: IntArray
    events: IntArray
    values: FloatArray
    factors: list[Factor]
    crs: str | None = None

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def located(self) -> bool:
        return bool(np.isfinite(self.east_m).all() and np.isfinite(self.north_m).all())

    def take(self, rows: IntArray | BoolArray) -> "Units":
        return rows_of(self, rows)

    def select(self, names: list[str]) -> "Units":
        columns = [[factor.name for factor in self.factors].index(name) for name in names]
        return replace(
            self, values=self.values.take(columns, axis=1), factors=[self.factors[i] for i in columns]
        )

    def column(self, name: str) -> Array:
        return self.values[:, [factor.name for factor in self.factors].index(name)]


@dataclass(frozen=True)
class Split:
    """Row numbers to fit on, and row numbers to score."""

    fit: IntArray
    held_out: IntArray
