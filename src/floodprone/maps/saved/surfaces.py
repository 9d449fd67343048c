"""The smooth surfaces that a model's map was made on, kept so that the same ground is mapped the same way.

Rivers' sizes and wide windows depend on how far a DEM reaches, and the recorded flood is not in the DEM at
all. A crop, or the same DEM with new rainfall, therefore takes these from the model.
"""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from floodprone.compute.arrays import Array, FloatArray, IntArray
from floodprone.geo.grid import Grid
from floodprone.geo.raster import Raster
from floodprone.models.predictor import require
from floodprone.terrain.catalogue import FAMILIES, RECORD_FACTORS, needs_of
from floodprone.terrain.stack import Field, Terrain

# A larger DEM keeps only the record's surfaces, since all of them would take 3 bytes for each cell.
MOST_CELLS = 1 << 24
CHECKS_ACROSS = 64
SAME_HEIGHT_M = 0.25
_BEYOND = {"nearby_flooding": 0, "shoreline_weight": 0, "unobserved": 1}
# The spline reads two blocks beyond a cell's own.
_MARGIN_BLOCKS = 4


@dataclass(frozen=True)
class SavedSurfaces:
    """`heights` are those of a lattice of cells, by which the same ground is known again."""

    grid: Grid
    heights: FloatArray
    fields: dict[str, Field]

    def packed(self) -> tuple[dict[str, Any], dict[str, Array]]:
        """Plain data, and arrays."""
        steps = {name: field.step for name, field in self.fields.items()}
        arrays = {name: field.values.get() for name, field in self.fields.items()}
        return {"grid": asdict(self.grid), "steps": steps}, arrays | {"heights": self.heights}

    @classmethod
    def unpacked(cls, index: dict[str, Any], arrays: dict[str, Array]) -> "SavedSurfaces":
        grid, heights = Grid(**index["grid"]), arrays["heights"]
        require(heights.shape == _lattice(grid).shape, "the surfaces do not fit their grid")
        for name, step in index["steps"].items():
            usable = arrays[name].ndim == 2 and arrays[name].size and step in [2**n for n in range(1, 12)]
            require(usable, f"the surface {name} is misshapen")
        return cls(
            grid, heights, {name: Field.of(step, arrays[name]) for name, step in index["steps"].items()}
        )

    def on(self, elevation: Raster) -> dict[str, Field]:
        """All of them for a DEM within the saved one, and the record's for one that overlaps it."""
        grid, corner = elevation.grid, _corner(self.grid, elevation.grid)
        if corner is None or not self._same_ground(elevation):
            return {}
        row, column = corner
        fields = {name: replace(field, row=row, column=column) for name, field in self.fields.items()}
        if 0 <= row <= self.grid.height - grid.height and 0 <= column <= self.grid.width - grid.width:
            return fields
        of_record = {need for name in RECORD_FACTORS for need in needs_of(name)}
        return {name: _bordered(name, field) for name, field in fields.items() if name in of_record}

    def _same_ground(self, elevation: Raster) -> bool:
        cells, inside = elevation.grid.locate(*self.grid.centres(_lattice(self.grid)))
        gaps = np.abs(elevation.at(cells[inside]) - self.heights[inside]) if inside.any() else np.empty(0)
        gaps = gaps[~np.isnan(gaps)]
        return len(gaps) > 0 and bool(np.median(gaps) <= SAME_HEIGHT_M)


def save_surfaces(terrain: Terrain, factors: list[str]) -> SavedSurfaces | None:
    elevation, grid = terrain.elevation, terrain.elevation.grid
    kept = [name for name in factors if name in (FAMILIES if grid.size <= MOST_CELLS else RECORD_FACTORS)]
    fields = {
        need: terrain.fields[need] for name in kept for need in needs_of(name) if need in terrain.fields
    }
    return SavedSurfaces(grid, elevation.at(_lattice(grid)), fields) if fields else None


def _lattice(grid: Grid) -> IntArray:
    rows, columns = (np.linspace(0, size - 1, CHECKS_ACROSS).astype(np.int64) for size in grid.shape)
    return (rows[:, None] * grid.width + columns).ravel()


def _corner(saved: Grid, grid: Grid) -> tuple[int, int] | None:
    """The saved grid's row and column of the other's first cell, if the two have the same cells."""
    row, column = (saved.north - grid.north) / saved.y_step, (grid.west - saved.west) / saved.x_step
    stretches = grid.height * (grid.y_step / saved.y_step - 1), grid.width * (grid.x_step / saved.x_step - 1)
    # A clip in a GIS often shifts or stretches the cells by a part of one, which no smooth surface notices.
    return (round(row), round(column)) if max(map(abs, stretches)) < 1.5 else None


def _bordered(name: str, field: Field) -> Field:
    """Beyond the saved grid the record counts for nothing."""
    values = field.values.get()
    if name in _BEYOND:
        values = np.pad(values, _MARGIN_BLOCKS, constant_values=_BEYOND[name])
    else:
        values = np.pad(values, _MARGIN_BLOCKS, "edge")
    shift = _MARGIN_BLOCKS * field.step
    return replace(Field.of(field.step, values), row=field.row + shift, column=field.column + shift)
