"""One flood's water surface: exact in its own cells, and smooth over the land beyond them."""

from dataclasses import dataclass, replace

import numpy as np

from floodprone.compute.arrays import FloatArray, IntArray
from floodprone.geo.grid import Grid, Window
from floodprone.geo.positions import holds
from floodprone.geo.raster import Raster
from floodprone.terrain.stack import Field

# The level is refined in squares of this many cells whatever the tiles are, so tiles cannot change it.
SQUARE_CELLS, SQUARE_HALO = 1024, 48
FEWEST_MARKS = 5


@dataclass(frozen=True)
class Heights:
    """Metres above the DEM's datum at some cells, by rising id."""

    cells: IntArray
    metres: FloatArray

    @classmethod
    def highest(cls, cells: IntArray, metres: FloatArray) -> "Heights":
        """Of several heights in one cell, the highest."""
        order = np.lexsort((-metres, cells))
        distinct, first = np.unique(cells[order], return_index=True)
        return cls(distinct, metres[order][first].astype(np.float32))

    def within(self, grid: Grid, window: Window) -> tuple[tuple[IntArray, IntArray], FloatArray]:
        """The rows and columns, from the window's corner, of those in the window, and their heights."""
        first, last = self.cells.searchsorted(np.array([window.row, window.row + window.height]) * grid.width)
        rows, columns = np.divmod(self.cells[first:last], grid.width)
        kept = holds(window, rows, columns)
        return (rows[kept] - window.row, columns[kept] - window.column), self.metres[first:last][kept]


@dataclass(frozen=True)
class Accuracy:
    """How far a flood's depths can be trusted. Lengths are metres.

    Parameters
    ----------
    error, error_90 : The mean miss at held-out readings, and the miss that nine in ten stay within.
        They are None if there were too few readings to hold any out.
    bank : The median step in the DEM from a flooded cell to the dry one beside it.
    marks : How many surveyed levels there are.
    """

    error: float | None
    error_90: float | None
    bank: float
    mean_depth: float
    marks: int

    @property
    def too_coarse(self) -> bool:
        """True if the level is placed less closely than the water is deep."""
        if self.marks >= FEWEST_MARKS and self.error is not None:
            return self.error > self.mean_depth
        return self.bank / 2 > self.mean_depth

    @property
    def precision(self) -> float:
        """What depths are rounded to."""
        if self.too_coarse:
            return 0.5
        return 0.01 if self.error is not None and self.error < 0.5 else 0.1


@dataclass(frozen=True)
class Flood:
    """One flood on its ground. `filled` and `area_m2` are of the drainage; `marks` are surveyed levels."""

    ground: Raster
    filled: Raster
    area_m2: Raster
    labels: Raster
    marks: Heights | None


@dataclass(frozen=True)
class WaterSurface:
    """A flood's level, in its own cells and beyond them.

    Parameters
    ----------
    level : Metres above the DEM's datum, in every cell.
    block_level : The same on blocks.
    fall : The step in level from one cell to the next, in the nearest water.
    distance : Cells from the nearest block with water.
    growth : Metres that the water rises here, for each metre of the flood's rise.
    unmapped_m : How deep water may be on land that the outline calls dry.
    """

    labels: Raster
    level: Raster
    block_level: Field
    fall: Field
    distance: Field
    growth: Field
    accuracy: Accuracy
    unmapped_m: float


@dataclass(frozen=True)
class Inundation:
    """A flood's water over some ground. `rise` is how far it must rise to reach each cell, in metres."""

    surface: WaterSurface
    ground: Raster
    rise: Raster


def squares(grid: Grid) -> list[Window]:
    return replace(grid, tile=SQUARE_CELLS).tiles()


def read_field(field: Field, window: Window) -> FloatArray:
    from floodprone.terrain.splines import interpolate

    values = np.empty((1, *window.shape), np.float32)
    interpolate(field.values.get(), field.step, np.array([window.row]), np.array([window.column]), values)
    return values[0]
