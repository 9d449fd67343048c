"""The grid that several rasters make together, or that a recipe asks for, and their joined cells."""

import math
from dataclasses import replace

import numpy as np

from floodprone.compute.arrays import FloatArray
from floodprone.errors import InputError
from floodprone.geo import crs
from floodprone.geo.grid import Grid, Window
from floodprone.geo.placement import SAME_GRID_CELLS
from floodprone.geo.positions import in_cells
from floodprone.geo.raster import Raster
from floodprone.geo.tiling import build_raster
from floodprone.recipe.inputs import GridSettings


def outline(grid: Grid, wkt: str | None, points_a_side: int = 33) -> tuple[FloatArray, FloatArray]:
    """Points along the grid's edge, in another CRS; in degrees, without a jump at the date line."""
    west, south, east, north = grid.bounds
    corner = np.linspace(0, 4, 4 * points_a_side + 1)
    x: FloatArray = np.interp(corner, range(5), (west, east, east, west, west))
    y: FloatArray = np.interp(corner, range(5), (north, north, south, south, north))
    if crs.same_crs(grid.crs, wkt):
        return x, y
    x, y = crs.transform(x, y, grid.crs, wkt)
    return np.unwrap(x, period=360) if crs.is_geographic(wkt) and np.isfinite(x).all() else x, y


def window_around(name: str, part: Grid, lattice: Grid) -> Window:
    """The cells of `lattice`, continued beyond its edges, that `part` lies on."""
    x, y = outline(part, lattice.crs)
    if not np.isfinite(x + y).all():
        raise InputError(
            f"{name}: it lies outside what {crs.crs_name(lattice.crs)} can map. Check both CRSs."
        )
    if crs.is_geographic(lattice.crs):
        x = x - 360 * round((x.mean() - sum(lattice.bounds[::2]) / 2) / 360)
    rows, columns = in_cells(lattice, x, y)
    top, left = (math.floor(edges.min() + SAME_GRID_CELLS) for edges in (rows, columns))
    bottom, right = (math.ceil(edges.max() - SAME_GRID_CELLS) for edges in (rows, columns))
    return Window(top, left, max(bottom - top, 1), max(right - left, 1))


def grid_around(parts: dict[str, Grid]) -> Grid:
    """A grid that covers them all, on the cells of the first of the finest."""
    grids = list(parts.values())
    if len(grids) == 1:
        return grids[0]
    areas = [math.prod(_middle_cell_m(grid)) for grid in grids]
    alike = [g for g, area in zip(grids, areas, strict=True) if area < 1.5 * min(areas)]
    windows = [window_around(name, part, alike[0]) for name, part in parts.items()]
    top, left = min(w.row for w in windows), min(w.column for w in windows)
    bottom, right = max(w.row + w.height for w in windows), max(w.column + w.width for w in windows)
    return alike[0].part(Window(top, left, bottom - top, right - left))


def _middle_cell_m(grid: Grid) -> tuple[float, float]:
    widths, heights = grid.part(Window(grid.height // 2, grid.width // 2, 1, 1)).cell_size_m()
    return float(widths[0]), float(heights[0])


def regridded(name: str, grid: Grid, settings: GridSettings) -> Grid:
    """The grid that covers the same land in the CRS asked for, with cells of that size on the ground."""
    wkt = crs.parse_crs(settings.crs, "grid") if settings.crs else grid.crs
    if crs.is_local(grid.crs) and settings.crs:
        raise InputError(
            f"{name}: it has no CRS, so it cannot be moved to that of `grid:`. State its `crs:`."
        )
    moved = not crs.same_crs(grid.crs, wkt)
    if not moved and settings.cell_size is None:
        return grid
    own_size = math.sqrt(math.prod(_middle_cell_m(grid)))
    size = settings.cell_size or float(f"{own_size:.3g}")
    if size < own_size / 100:
        raise InputError(
            f"grid: a cell_size of {size:g} m is far too fine for {name}, whose cells are {own_size:.3g} m. "
            "Give it in metres on the ground, even where the CRS is in degrees."
        )
    x, y = outline(grid, wkt)
    if not np.isfinite(x + y).all():
        raise InputError(f"{name}: it lies outside what {crs.crs_name(wkt)} can map. Change `grid:`.")
    probe = 1e-3 if crs.is_geographic(wkt) else 1.0
    middle = Grid(1, 1, float(x.min() + x.max()) / 2, float(y.min() + y.max()) / 2, probe, probe, wkt)
    x_step, y_step = (size * probe / metres for metres in _middle_cell_m(middle))
    if not crs.is_geographic(wkt) and abs(x_step / y_step - 1) < 0.01:
        y_step = x_step
    west, north = float(x.min()), float(y.max())
    if moved:
        west, north = math.floor(west / x_step) * x_step, math.ceil(north / y_step) * y_step
    across = max(round(float(np.ptp(x)) / x_step), 1)
    lattice = Grid(1, across, west, north, x_step, y_step, wkt)
    return replace(lattice.part(window_around(name, grid, lattice)), tile=grid.tile)


def mosaic(grid: Grid, pieces: list[tuple[Window, Raster]]) -> Raster:
    """Each piece fills its window of the grid. Where they overlap, the first that has data wins."""

    def join(tile: Window) -> FloatArray:
        values = np.full(tile.shape, np.nan, np.float32)
        for window, piece in pieces:
            if 0 not in (shared := window.overlap(tile)).shape:
                part = values[shared.within(tile).slices]
                np.copyto(part, piece.read(shared.within(window)), where=np.isnan(part))
        return values

    return build_raster(grid, "float32", join)
