"""A north-up grid of cells, its tiles, and the size of its cells on the ground."""

from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from floodprone.compute.arrays import BoolArray, FloatArray, IntArray

if TYPE_CHECKING:
    from affine import Affine

TILE_CELLS = 1024
# A projection this true to scale is taken at its word, as every GIS takes it.
TRUE_SCALE_TOLERANCE = 0.005


@dataclass(frozen=True)
class Window:
    """A rectangle of cells. It may reach beyond its grid."""

    row: int
    column: int
    height: int
    width: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.height, self.width

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.row, self.row + self.height), slice(self.column, self.column + self.width)

    def grown(self, halo: int) -> "Window":
        return Window(self.row - halo, self.column - halo, self.height + 2 * halo, self.width + 2 * halo)

    def overlap(self, other: "Window") -> "Window":
        row, column = max(self.row, other.row), max(self.column, other.column)
        height = min(self.row + self.height, other.row + other.height) - row
        width = min(self.column + self.width, other.column + other.width) - column
        return Window(row, column, max(height, 0), max(width, 0))

    def within(self, outer: "Window") -> "Window":
        """The same cells, counted from the corner of `outer`."""
        return Window(self.row - outer.row, self.column - outer.column, self.height, self.width)


@dataclass(frozen=True)
class Grid:
    """Rows run north to south from (`west`, `north`); steps are positive and in the CRS's units.

    `crs` is WKT, or None for plain metres. A cell's id is row * width + column.
    """

    height: int
    width: int
    west: float
    north: float
    x_step: float
    y_step: float
    crs: str | None = None
    tile: int = TILE_CELLS

    @classmethod
    def from_transform(cls, shape: tuple[int, int], transform: "Affine", crs: str | None) -> "Grid":
        """For a file that is known to be north-up, such as one of floodprone's own."""
        return cls(*shape, transform.c, transform.f, transform.a, -transform.e, crs)

    @property
    def shape(self) -> tuple[int, int]:
        return self.height, self.width

    @property
    def size(self) -> int:
        return self.height * self.width

    @property
    def whole(self) -> Window:
        return Window(0, 0, self.height, self.width)

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        """West, south, east, north."""
        south, east = self.north - self.height * self.y_step, self.west + self.width * self.x_step
        return self.west, south, east, self.north

    @property
    def transform(self) -> "Affine":
        from affine import Affine

        return Affine(self.x_step, 0.0, self.west, 0.0, -self.y_step, self.north)

    @property
    def tile_counts(self) -> tuple[int, int]:
        return -(-self.height // self.tile), -(-self.width // self.tile)

    def tiles(self) -> list[Window]:
        """Every tile, row by row."""
        return [
            Window(row, column, self.tile, self.tile).overlap(self.whole)
            for row in range(0, self.height, self.tile)
            for column in range(0, self.width, self.tile)
        ]

    def tile_of(self, cells: IntArray) -> IntArray:
        """Each cell's position in `tiles()`."""
        rows, columns = np.divmod(cells, self.width)
        return rows // self.tile * self.tile_counts[1] + columns // self.tile

    def middle(self, side: int) -> Window:
        """The central cells, at most `side` each way."""
        return Window((self.height - side) // 2, (self.width - side) // 2, side, side).overlap(self.whole)

    def part(self, window: Window) -> "Grid":
        west, north = self.west + window.column * self.x_step, self.north - window.row * self.y_step
        return Grid(*window.shape, west, north, self.x_step, self.y_step, self.crs, self.tile)

    def centres(self, cells: IntArray) -> tuple[FloatArray, FloatArray]:
        """x and y of the cells' centres, in the CRS."""
        rows, columns = np.divmod(cells, self.width)
        return self.west + (columns + 0.5) * self.x_step, self.north - (rows + 0.5) * self.y_step

    def locate(self, x: FloatArray, y: FloatArray) -> tuple[IntArray, BoolArray]:
        """The cell under each point, and whether it is on the grid at all (if not, its cell is 0)."""
        rows, columns = np.floor((self.north - y) / self.y_step), np.floor((x - self.west) / self.x_step)
        inside = (rows >= 0) & (rows < self.height) & (columns >= 0) & (columns < self.width)
        with np.errstate(invalid="ignore"):
            return np.where(inside, rows * self.width + columns, 0).astype(np.int64), inside

    def cell_size_m(self, window: Window | None = None) -> tuple[FloatArray, FloatArray]:
        """Ground width and height of the cells in each row. Rows off the grid repeat the nearest."""
        window = window or self.whole
        rows = np.clip(np.arange(window.row, window.row + window.height), 0, self.height - 1)
        widths, heights = _ground_steps(self)
        return widths[rows], heights[rows]

    def cell_area_m2(self, window: Window | None = None) -> FloatArray:
        """Ground area of one cell in each row."""
        widths, heights = self.cell_size_m(window)
        return widths * heights

    def mean_cell_m(self) -> float:
        """The side of a square as large as the average cell."""
        return float(self.cell_area_m2().mean() ** 0.5)

    def ground_positions_m(self, cells: IntArray) -> tuple[FloatArray, FloatArray]:
        """Ground metres east of the grid's middle meridian and north of its top edge."""
        rows, columns = np.divmod(cells, self.width)
        widths, heights = _ground_steps(self)
        return (columns + 0.5 - self.width / 2) * widths[rows], (heights / 2 - heights.cumsum())[rows]


@lru_cache(maxsize=16)
def _ground_steps(grid: Grid) -> tuple[FloatArray, FloatArray]:
    """Cell widths and heights by row, measured on the ellipsoid along the middle column."""
    from pyproj import CRS, Transformer

    crs = CRS(grid.crs) if grid.crs else None
    unit_m = crs.axis_info[0].unit_conversion_factor if crs and crs.axis_info else 1.0
    nominal = np.full(grid.height, grid.x_step * unit_m), np.full(grid.height, grid.y_step * unit_m)
    if crs is None or crs.geodetic_crs is None or (geod := crs.get_geod()) is None:
        return nominal
    to_degrees = Transformer.from_crs(crs, crs.geodetic_crs, always_xy=True).transform
    x = np.full(grid.height, grid.west + grid.width * grid.x_step / 2)
    y = grid.north - (np.arange(grid.height) + 0.5) * grid.y_step

    def across(dx: float, dy: float) -> FloatArray:
        return np.asarray(geod.inv(*to_degrees(x - dx, y - dy), *to_degrees(x + dx, y + dy))[2])

    ground = across(grid.x_step / 2, 0), across(0, grid.y_step / 2)
    distortion = np.abs(np.divide(ground, nominal) - 1).max()
    return ground if crs.is_geographic or distortion > TRUE_SCALE_TOLERANCE else nominal
