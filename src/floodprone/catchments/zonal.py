"""Means and class areas over each catchment, weighted by ground area.

Sums are kept as whole numbers, so that they come out the same however the tiles divide them.
"""

from dataclasses import dataclass

import numpy as np

from floodprone.catchments.zones import NO_ZONE
from floodprone.compute.arrays import Array, FloatArray, IntArray, concatenated, kernel

# A sum is three digits in this base, and then its weight. They span 3e-14 to 3e13.
_BASE = 2.0**30
_FIRST_DIGIT = 2.0**15


def add_values(zones: IntArray, values: FloatArray, ground: IntArray, sums: IntArray) -> None:
    """Add a block's finite float32 values to `sums`, of shape (zones, 4). `ground` weighs each row."""
    if zones.shape != values.shape or ground.shape != zones.shape[:1]:
        raise ValueError("zones, values and ground must cover the same rows and columns")
    _add_values(zones, np.ascontiguousarray(values, np.float32), ground, sums)


def means(sums: IntArray) -> FloatArray:
    """NaN where a catchment has no value."""
    total = (sums[..., 0] + (sums[..., 1] + sums[..., 2] / _BASE) / _BASE) * _FIRST_DIGIT
    with np.errstate(invalid="ignore"):
        return total / (sums[..., 3] / _BASE)


@kernel
def _add_values(zones: IntArray, values: FloatArray, ground: IntArray, sums: IntArray) -> None:
    for row in range(zones.shape[0]):
        scale = ground[row] / _BASE / _FIRST_DIGIT
        for column in range(zones.shape[1]):
            zone, value = zones[row, column], values[row, column]
            if zone != NO_ZONE and np.isfinite(value):
                rest = min(max(value * scale, -_BASE), _BASE)
                for digit in range(3):
                    whole = np.rint(rest)
                    sums[zone, digit] += np.int64(whole)
                    rest = (rest - whole) * _BASE
                sums[zone, 3] += ground[row]


@dataclass(frozen=True)
class ClassAreas:
    """The `ground` that each class code covers in each catchment, sorted by catchment and then code."""

    zones: IntArray
    codes: FloatArray
    ground: IntArray

    @classmethod
    def of(cls, zones: IntArray, codes: Array, ground: IntArray) -> "ClassAreas":
        """From a block of cells. `ground` weighs each row, and NaN is no class."""
        codes = np.where(np.isnan(codes), np.inf, codes).astype(np.float32)
        # Runs along a row are far fewer than cells, and only they need sorting.
        first = np.ones(zones.shape, np.bool_)
        first[:, 1:] = (zones[:, 1:] != zones[:, :-1]) | (codes[:, 1:] != codes[:, :-1])
        starts = np.flatnonzero(first)
        weights = np.diff(starts, append=zones.size) * ground[starts // zones.shape[1]]
        return cls.summed([cls(zones.ravel()[starts], codes.ravel()[starts], weights)])

    @classmethod
    def summed(cls, parts: list["ClassAreas"]) -> "ClassAreas":
        whole = concatenated(parts)
        zones, codes, ground = whole.zones, whole.codes, whole.ground
        order = np.lexsort((codes, zones))
        order = order[(zones[order] != NO_ZONE) & np.isfinite(codes[order])]
        zones, codes = zones[order], codes[order]
        starts = np.flatnonzero((np.diff(zones, prepend=-1) != 0) | (np.diff(codes, prepend=np.nan) != 0))
        return cls(zones[starts], codes[starts], np.add.reduceat(ground[order], starts))

    def covered(self, count: int, *codes: int) -> FloatArray:
        """The ground of those classes together in each catchment."""
        return np.bincount(self.zones, self.ground * np.isin(self.codes, codes), count).astype(float)

    def majority(self, count: int) -> FloatArray:
        """Each catchment's commonest class, the lowest code among equals, or NaN."""
        order = np.lexsort((-self.ground, self.zones))
        zones, first = np.unique(self.zones[order], return_index=True)
        commonest = np.full(count, np.nan)
        commonest[zones] = self.codes[order[first]]
        return commonest

    def mean(self, count: int, values: FloatArray) -> FloatArray:
        """Each catchment's mean of `values`, which has one entry for each of `codes`."""
        totals = np.bincount(self.zones, self.ground * values, count)
        with np.errstate(invalid="ignore"):
            return totals / np.bincount(self.zones, self.ground, count)
