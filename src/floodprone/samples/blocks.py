"""Square blocks of ground, as wide as the distance over which floods resemble their neighbours."""

import numpy as np

from floodprone.compute.arrays import IntArray
from floodprone.samples.units import Units

FEWEST_ACROSS, MOST_ACROSS = 5, 12
VARIOGRAM_ROWS = 1000
VARIOGRAM_LAGS = 40
SILL_SHARE = 0.9


def extent_m(units: Units) -> float:
    """The side of a square as large as the rows' bounding box, or its length if that is a sliver."""
    sides = np.ptp(units.east_m), np.ptp(units.north_m)
    return float(max(np.sqrt(sides[0] * sides[1]), max(sides) / 4, 1e-6))


def block_numbers(units: Units, block_m: float) -> IntArray:
    column, row = (((v - v.min()) // block_m).astype(np.int64) for v in (units.east_m, units.north_m))
    return np.unique(row * (column.max() + 1) + column, return_inverse=True)[1]


def label_range_m(units: Units, rng: np.random.Generator) -> float:
    """The distance at which two labels differ nearly as often as two picked at random do.

    References
    ----------
    Roberts et al. (2017), Ecography 40(8), 913-929, on sizing blocks by the variogram's range.
    """
    rows = rng.permutation(len(units))[:VARIOGRAM_ROWS]
    east, north, labels = units.east_m[rows], units.north_m[rows], units.labels[rows]
    pairs = np.tri(len(rows), k=-1, dtype=bool)
    apart = np.sqrt(np.subtract.outer(east, east)[pairs] ** 2 + np.subtract.outer(north, north)[pairs] ** 2)
    differ = np.not_equal.outer(labels, labels)[pairs]
    lag_m = extent_m(units) / VARIOGRAM_LAGS
    lags = (apart / lag_m).astype(np.int64)
    reached = np.bincount(lags, differ) > SILL_SHARE * differ.mean() * np.bincount(lags)
    return float((reached.argmax() + 1) * lag_m)


def choose_block_m(units: Units, folds: int, rng: np.random.Generator) -> float:
    """The labels' range, kept between a twelfth and a fifth of the extent.

    It then shrinks until each class fills enough blocks for every fold to get some, as far as the
    samples allow.
    """
    extent = extent_m(units)
    block_m = float(np.clip(label_range_m(units, rng), extent / MOST_ACROSS, extent / FEWEST_ACROSS))
    # Just over a whole number of blocks would leave the far edge's samples in slivers of their own.
    block_m *= 1 + 1e-9
    for _ in range(30):
        blocks = block_numbers(units, block_m)
        counts = [np.bincount(blocks[units.labels == label]) for label in (0, 1)]
        if all(_can_be_shared_out(by_block, folds) for by_block in counts):
            break
        block_m *= 0.75
    return block_m


def _can_be_shared_out(counts: IntArray, folds: int) -> bool:
    """Whether one class, counted by block, fills a block for each fold, and no block holds too much of it."""
    total = counts.sum()
    return bool(np.count_nonzero(counts) >= folds and counts.max() <= max(0.4 * total, total / folds, 1))
