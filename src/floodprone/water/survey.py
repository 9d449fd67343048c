"""Where a flood's outline is only the end of the survey.

Such an end shows from outside: seen from the north, south, east or west, the flood stops all at once,
at its full width, and the ground does not rise beyond it.
"""

from dataclasses import dataclass

import numpy as np

from floodprone.compute.arrays import Array, FloatArray, IntArray, concatenated, rows_of
from floodprone.geo.grid import Window
from floodprone.inventory.labels import Label, not_flooded
from floodprone.water.outline import Outline

# Steps of (row, column) to the north, south, west and east.
SIDES = ((-1, 0), (1, 0), (0, -1), (0, 1))
# At a straight end, this share of the cells that come near the line lie on it.
ON_LINE_CELLS, NEAR_LINE_CELLS, STRAIGHT_SHARE = 1.0, 6.0, 0.6
FEWEST_ON_LINE, STRAIGHT_WIDTH, STRAIGHT_AGREEMENT = 8, 0.05, 0.7
# A natural outline touches a side of its hull in two places. A survey's end cuts every narrow stream.
FEWEST_STREAMS, STREAMS_APART_CELLS, STREAMS_SHARE = 4, 8, 0.2
# A ragged end is sought in a band this share of the flood's length deep.
BAND_SHARE, FEWEST_IN_BAND, RAGGED_WIDTH = 0.05, 20, 0.5
# It shows only by contrast with an outline that otherwise keeps to the terrain.
RAGGED_AGREEMENT, LEAST_CONTRAST = 0.25, 0.6


@dataclass(frozen=True)
class Silhouette:
    """The outermost flooded cell of each row or column, seen from one side.

    `banks` is the sign of the ground's rise to the next cell outwards, or NaN if that is not dry.
    """

    rows: IntArray
    columns: IntArray
    banks: FloatArray


@dataclass(frozen=True)
class SurveyEnd:
    """Nothing was observed where row * `south` + column * `east` is over `beyond`."""

    south: float
    east: float
    beyond: float


def silhouettes(heights: FloatArray, labels: Array, window: Window) -> list[Silhouette]:
    """One for each of `SIDES`, from a window's heights and `Label`s with a halo of 1."""
    wet, found = labels[1:-1, 1:-1] == Label.FLOODED, []
    for down, across in SIDES:
        lines = wet.T if down else wet
        crossed = np.flatnonzero(lines.any(axis=1))
        if down + across < 0:
            outermost = lines[crossed].argmax(axis=1)
        else:
            outermost = lines.shape[1] - 1 - lines[crossed, ::-1].argmax(axis=1)
        rows, columns = (outermost, crossed) if down else (crossed, outermost)
        beside = rows + 1 + down, columns + 1 + across
        banks = np.sign(heights[beside] - heights[rows + 1, columns + 1])
        banks[~not_flooded(labels[beside])] = np.nan
        found.append(Silhouette(rows + window.row, columns + window.column, banks))
    return found


def joined_silhouettes(parts: list[list[Silhouette]]) -> list[Silhouette]:
    """Those of the whole grid, from those of its windows."""
    found = []
    for (down, across), own in zip(SIDES, zip(*parts, strict=True), strict=True):
        side = concatenated(own)
        order = np.argsort(-(side.rows * down + side.columns * across), kind="stable")
        lines = side.columns if down else side.rows
        found.append(rows_of(side, order[np.unique(lines[order], return_index=True)[1]]))
    return found


def find_survey_ends(sides: list[Silhouette], outline: Outline) -> list[SurveyEnd]:
    """Those sides of the flood's convex hull that are no shoreline."""
    if outline.fault or not outline.is_extent:
        return []
    cells = np.concatenate([np.column_stack([side.rows, side.columns]) for side in sides])
    ends = []
    for south, east in _outward_normals(cells):
        along, side = cells @ (south, east), sides[np.argmax(np.array(SIDES) @ (south, east))]
        limit, length = float(along.max()), float(np.ptp(along)) + 1
        width = outline.cells / length
        dry = ~np.isnan(side.banks)
        depths, banks = limit - (side.rows * south + side.columns * east)[dry], side.banks[dry]
        on_line, near_line = banks[depths < ON_LINE_CELLS], banks[depths < NEAR_LINE_CELLS]
        in_band = banks[depths < BAND_SHARE * length]
        least_on_line = max(FEWEST_ON_LINE, STRAIGHT_WIDTH * width, STRAIGHT_SHARE * len(near_line))
        places = (side.columns * south - side.rows * east)[dry][depths < ON_LINE_CELLS]
        streams = 1 + np.count_nonzero(np.diff(np.sort(places)) > STREAMS_APART_CELLS)
        cuts_streams = streams >= FEWEST_STREAMS and len(on_line) >= STREAMS_SHARE * len(near_line)
        if (cuts_streams or len(on_line) >= least_on_line) and on_line.mean() < STRAIGHT_AGREEMENT:
            ends.append(SurveyEnd(south, east, limit + 1e-6))
        elif (
            len(in_band) >= max(FEWEST_IN_BAND, RAGGED_WIDTH * width)
            and in_band.sum() < RAGGED_AGREEMENT * np.abs(in_band).sum()
            and outline.agreement > LEAST_CONTRAST
        ):
            ends.append(SurveyEnd(south, east, limit - BAND_SHARE * length))
    return ends


def _outward_normals(cells: IntArray) -> list[tuple[float, float]]:
    import shapely

    hull = shapely.multipoints(cells).convex_hull
    if not hull.area:
        return []
    sides: FloatArray = np.diff(shapely.get_coordinates(shapely.orient_polygons(hull)), axis=0)
    sides /= np.hypot(*sides.T)[:, None]
    return [(across, -down) for down, across in sides.tolist()]


def within_survey(labels: Array, window: Window, ends: list[SurveyEnd]) -> Array:
    """A window's `Label`s, with the dry land and background beyond any end as not observed."""
    rows, columns = np.ogrid[window.slices]
    beyond = np.logical_or.reduce([rows * end.south + columns * end.east > end.beyond for end in ends])
    return np.where(beyond & not_flooded(labels), np.uint8(Label.UNOBSERVED), labels)
