"""The outlines of a raster's patches, with the same vertices on both sides of every border.

GDAL leaves out a vertex where a third patch meets a straight border. That opens slivers between
neighbours once they are reprojected, as they are for GeoJSON and KML.
"""

from dataclasses import dataclass

import numpy as np

from floodprone.compute.arrays import Array, IntArray, kernel
from floodprone.maps.classes import NO_CLASS

# A long straight border would bend when reprojected, and could then cross another.
_MOST_CELLS_PER_SEGMENT = 32
# Clockwise from east: the step along a border, and the cell that is then ahead on the right.
_STEPS = ((0, 1), (1, 0), (0, -1), (-1, 0))
_AHEAD_RIGHT = ((0, 0), (0, -1), (-1, -1), (-1, 0))


@dataclass(frozen=True)
class Outlines:
    """`patches` numbers the cells from 1, and patch n has the class `classes[n - 1]`.

    `corners` are rows and columns of cell corners. Ring r is `corners[rings[r] : rings[r + 1]]`, and
    patch n has the rings from `polygons[n - 1]` to `polygons[n]`: an anticlockwise shell, then its holes.
    """

    patches: IntArray
    classes: Array
    corners: IntArray
    rings: IntArray
    polygons: IntArray


def trace(classes: Array) -> Outlines:
    """A patch is cells of one class that are joined by their sides. `NO_CLASS` has no patches."""
    framed = np.pad(classes, 1, constant_values=NO_CLASS)
    patches, codes = np.zeros(framed.shape, np.int32), np.empty(classes.size, np.uint8)
    waiting = np.empty(classes.size, np.int32)
    codes = codes[: _number_patches(framed.ravel(), framed.shape[1], patches.ravel(), codes, waiting)]
    tops = np.count_nonzero(patches[1:] != patches[:-1])
    sides = np.count_nonzero(patches[:, 1:] != patches[:, :-1])
    # Every border belongs to two rings at most, and every ring has two level borders at least.
    corners = np.empty((2 * (tops + sides) + tops, 2), np.int32)
    ends, owners = np.zeros(tops + 1, np.int64), np.empty(tops, np.int32)
    count = _trace(patches, corners, ends, owners)
    order = np.argsort(owners[:count], kind="stable")
    lengths = np.diff(ends[: count + 1])[order]
    rings = np.concatenate([[0], np.cumsum(lengths)])
    # Rings are traced clockwise, so each is read from its end.
    positions = np.repeat(ends[1:][order] - 1 + rings[:-1], lengths) - np.arange(rings[-1])
    polygons = np.searchsorted(owners[order], np.arange(1, len(codes) + 2))
    return Outlines(patches[1:-1, 1:-1], codes, corners[positions], rings, polygons)


@kernel
def _number_patches(classes: Array, width: int, patches: IntArray, codes: Array, waiting: IntArray) -> int:
    """SciPy's `label` would need a pass for each class. `classes` has a frame of `NO_CLASS`."""
    count = 0
    for start in range(len(classes)):
        if classes[start] == NO_CLASS or patches[start]:
            continue
        codes[count] = classes[start]
        count += 1
        patches[start], waiting[0], left = count, start, 1
        while left:
            left -= 1
            cell = waiting[left]
            for other in (cell - width, cell + width, cell - 1, cell + 1):
                if classes[other] == classes[start] and not patches[other]:
                    patches[other], waiting[left] = count, other
                    left += 1
    return count


@kernel
def _trace(patches: IntArray, corners: IntArray, ends: IntArray, owners: IntArray) -> int:
    """Walk round each ring with its patch on the right. `patches` has a frame of 0."""
    height, width = patches.shape
    traced = np.zeros((height, width), np.bool_)
    rings = count = 0
    for row in range(1, height - 1):
        for column in range(1, width - 1):
            patch = patches[row, column]
            if patch == 0 or patches[row - 1, column] == patch or traced[row, column]:
                continue
            y, x, heading, beside = row, column, 0, patches[row - 1, column]
            while True:
                traced[y, x] |= heading == 0
                y, x = y + _STEPS[heading][0], x + _STEPS[heading][1]
                leftwards, before = (heading + 3) % 4, heading
                # Where a patch meets itself at a corner, turning left keeps the ring from touching itself.
                if patches[y + _AHEAD_RIGHT[leftwards][0], x + _AHEAD_RIGHT[leftwards][1]] == patch:
                    heading = leftwards
                elif patches[y + _AHEAD_RIGHT[heading][0], x + _AHEAD_RIGHT[heading][1]] != patch:
                    heading = (heading + 1) % 4
                down, across = _AHEAD_RIGHT[(heading + 3) % 4]
                neighbour = patches[y + down, x + across]
                # The patches beyond the frame are not known, so any corner along it may be a junction.
                on_frame = y == 1 or x == 1 or y == height - 1 or x == width - 1
                along = y if heading % 2 else x
                if (
                    heading != before
                    or neighbour != beside
                    or on_frame
                    or along % _MOST_CELLS_PER_SEGMENT == 0
                ):
                    corners[count, 0], corners[count, 1] = y - 1, x - 1
                    count += 1
                beside = neighbour
                if y == row and x == column and heading == 0:
                    break
            corners[count] = corners[ends[rings]]
            count += 1
            owners[rings], ends[rings + 1] = patch, count
            rings += 1
    return rings
