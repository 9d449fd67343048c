"""The ground that a named map keeps out of training, and the labels on it."""

from dataclasses import dataclass

import numpy as np

from floodprone.catchments.catchments import Catchments
from floodprone.compute.arrays import BoolArray, FloatArray, IntArray
from floodprone.files.writing import csv_blob
from floodprone.geo.raster import Raster
from floodprone.inventory.labels import NOT_FLOODED, Label
from floodprone.recipe.settings import Reserve
from floodprone.samples.drawing import draw_cells, reserved
from floodprone.samples.units import Units
from floodprone.store.blobs import Blob

LABELS_OF_A_KIND = 10_000
RESERVED_SHARE = 0.2
BLOCKS_ACROSS = 12
LOTS = 32


@dataclass(frozen=True)
class Places:
    """Points in the map's CRS. A label is 1 for flooded and 0 for not."""

    x: FloatArray
    y: FloatArray
    labels: IntArray

    def take(self, rows: BoolArray) -> "Places":
        return Places(self.x[rows], self.y[rows], self.labels[rows])

    def to_file(self) -> Blob:
        rows = zip(self.x.tolist(), self.y.tolist(), self.labels.tolist(), strict=True)
        return csv_blob([{"x": x, "y": y, "flooded": label} for x, y, label in rows])

    @classmethod
    def from_file(cls, file: Blob) -> "Places":
        rows = [line.split(",") for line in file.path().read_text().splitlines()[1:]]
        x, y, labels = np.array(rows, np.float64).reshape(-1, 3).T
        return cls(x, y, labels.astype(np.int8))


def choose_reserve(places: Places, seed: int) -> Reserve:
    """Of several lots of blocks, the one that comes nearest to its share of each kind of label.

    Floods gather along rivers, so a single lot might reserve none of them, or most.
    """
    sides = np.ptp(places.x), np.ptp(places.y)
    block = float(f"{max(np.sqrt(sides[0] * sides[1]), max(sides) / 4, 1e-6) / BLOCKS_ACROSS:.3g}")
    totals = np.maximum(np.bincount(places.labels, minlength=2), 1)

    def imbalance(reserve: Reserve) -> float:
        shares = np.bincount(places.labels, reserved(reserve, places.x, places.y), 2) / totals
        return float(np.abs(shares - reserve.share).max())

    lots = (Reserve(block=block, share=RESERVED_SHARE, seed=seed * LOTS + lot) for lot in range(LOTS))
    return min(lots, key=imbalance)


def cell_places(labels: Raster, reserve: Reserve | None) -> Places:
    """An even draw of each kind of cell: from the reserved ground, or with no `reserve` from anywhere."""
    grid = labels.grid
    barred = (lambda cells: ~reserved(reserve, *grid.centres(cells))) if reserve else None
    dry, flooded = (
        draw_cells(labels, kind, LABELS_OF_A_KIND, 0, barred)[0] for kind in (NOT_FLOODED, [Label.FLOODED])
    )
    kinds = np.repeat(np.array([0, 1], np.int8), [len(dry), len(flooded)])
    return Places(*grid.centres(np.concatenate([dry, flooded])), kinds)


def row_places(units: Units, reserve: Reserve | None) -> Places:
    return Places(units.x, units.y, units.labels).take(_chosen(units, reserve))


def catchment_places(catchments: Catchments, mask: Raster, reserve: Reserve | None) -> Places:
    """One cell of land for each catchment, whose centre may well lie in another."""
    units, grid = catchments.units, mask.grid
    first = np.full(len(units), grid.size)
    for (window, rows), (_, labels) in zip(catchments.index.each_tile(), mask.each_tile(), strict=True):
        land = (labels < Label.WATER) & (rows >= 0) & (rows < len(units))
        down, across = np.nonzero(land)
        np.minimum.at(first, rows[land], (down + window.row) * grid.width + across + window.column)
    return Places(*grid.centres(first), units.labels).take(_chosen(units, reserve) & (first < grid.size))


def _chosen(units: Units, reserve: Reserve | None) -> BoolArray:
    labelled = units.labels >= 0
    return labelled & reserved(reserve, units.x, units.y) if reserve else labelled
