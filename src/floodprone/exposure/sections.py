"""Long lines cut into sections, so that one low crossing does not condemn a whole road."""

from dataclasses import dataclass

import numpy as np
import shapely

from floodprone.compute.arrays import Array, FloatArray, IntArray
from floodprone.geo.grid import Grid
from floodprone.geo.rasterising import simple_parts


@dataclass(frozen=True)
class Sections:
    """`owners` rise, and are the positions of the lines that the sections were cut from."""

    geometries: Array
    owners: IntArray
    lengths_m: FloatArray


def lengths_m(lines: Array, grid: Grid) -> FloatArray:
    """On the ground."""
    parts, owners = simple_parts(lines)
    points, of_part = shapely.get_coordinates(parts, return_index=True)
    return np.asarray(np.bincount(owners[of_part], _steps_m(points, of_part, grid), len(lines)), np.float64)


def _steps_m(points: FloatArray, of_line: IntArray, grid: Grid) -> FloatArray:
    """From the vertex before, or 0 for the first of a line."""
    rows = np.clip((grid.north - points[:, 1]) / grid.y_step, 0, grid.height - 1).astype(np.intp)
    widths, heights = (sizes[rows] for sizes in grid.cell_size_m())
    east, north = np.diff(points, axis=0, prepend=points[:1]).T
    steps = np.hypot(east / grid.x_step * widths, north / grid.y_step * heights)
    return np.where(np.diff(of_line, prepend=-1) == 0, steps, 0)


def cut_into_sections(lines: Array, grid: Grid, most_m: float) -> Sections:
    """Each part of a line becomes the fewest equal sections that are no longer than `most_m`."""
    parts, owners = simple_parts(lines)
    points, of_part = shapely.get_coordinates(parts, return_index=True)
    steps = _steps_m(points, of_part, grid)
    lengths = np.bincount(of_part, steps)
    counts = np.maximum(np.ceil(lengths / most_m - 1e-9), 1).astype(np.intp)
    # The parts are laid end to end along one axis, a metre apart, so that all can be cut at once.
    along = np.cumsum(steps) + of_part
    firsts, lasts = (np.searchsorted(of_part, np.arange(len(parts)), side) for side in ("left", "right"))
    part = np.repeat(np.arange(len(parts)), counts)
    number = np.arange(len(part)) - (np.cumsum(counts) - counts)[part]
    starts = along[firsts][part] + (lengths / counts)[part] * number
    ends = np.where(number == counts[part] - 1, along[lasts - 1][part], np.roll(starts, -1))
    holder = np.searchsorted(starts, along, "right") - 1
    inner = (along > starts[holder]) & (along < ends[holder])
    cuts = np.concatenate([starts, ends])
    points = np.concatenate(
        [np.column_stack([np.interp(cuts, along, axis) for axis in points.T]), points[inner]]
    )
    sections = np.concatenate([np.arange(len(part)), np.arange(len(part)), holder[inner]])
    order = np.lexsort((np.concatenate([cuts, along[inner]]), sections))
    return Sections(
        shapely.linestrings(points[order], indices=sections[order]), owners[part], (lengths / counts)[part]
    )
