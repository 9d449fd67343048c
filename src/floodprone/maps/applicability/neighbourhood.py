"""Whether places lie within set limits, and near any of a set of reference points."""

import numpy as np

from floodprone.compute.arrays import BoolArray, FloatArray, IntArray, kernel
from floodprone.compute.blocks import Cells, cells_of, fetch
from floodprone.compute.lanes import at_most, bits, load, repeat
from floodprone.models.monotone.curves import bent
from floodprone.models.predictor import require

GROUP = 64
_RECENT = 32
# Not a power of two, so that one cell's factors do not compete for the same line of the cache.
_BLOCK = 528


def within_limits(values: FloatArray, limits: FloatArray, never_missing: BoolArray) -> BoolArray:
    """For `values` of shape (factors, n) and `limits` of shape (2, factors)."""
    require(limits.shape == (2, len(values)) == (2, *never_missing.shape), "limits do not match the factors")
    inside = np.ones(values.shape[1], bool)
    _keep_within(cells_of(values), limits, never_missing, inside)
    return inside


def transformed(values: FloatArray, columns: IntArray, shapes: FloatArray) -> FloatArray:
    """weight * bent((value - centre) * scale) for those `columns`, where `shapes` holds the three."""
    _require_columns(values, columns, shapes)
    points = np.empty((len(columns), -(-values.shape[1] // 16) * 16), np.float32)
    _transform(cells_of(values), columns, shapes, 0, points)
    return points[:, : values.shape[1]]


def grouped(points: FloatArray) -> FloatArray:
    """Points of shape (dimensions, n), repeated to fill whole groups, so that each group is compact."""
    groups = -(-points.shape[1] // GROUP)
    points = points.take(np.arange(groups * GROUP), axis=1, mode="wrap")
    if groups == 1 or not len(points):
        return points
    order = points[np.ptp(points, axis=1).argmax()].argsort(kind="stable")
    return np.hstack([grouped(points[:, half]) for half in np.split(order, [groups // 2 * GROUP])]).copy()


def keep_near(
    values: FloatArray,
    columns: IntArray,
    shapes: FloatArray,
    references: FloatArray,
    radius: float,
    inside: BoolArray,
) -> None:
    """Clear `inside` where the transformed values are further than `radius` from all `references`."""
    _require_columns(values, columns, shapes)
    dimensions, count = references.shape
    require(dimensions == len(columns) and count and not count % GROUP, "the references are misshapen")
    groups = references.reshape(dimensions, count // GROUP, GROUP)
    corners = np.stack([groups.min(axis=2), groups.max(axis=2)])
    _keep_near(cells_of(values), columns, shapes, groups, corners, np.float32(radius**2), inside)


def _require_columns(values: FloatArray, columns: IntArray, shapes: FloatArray) -> None:
    present = ((columns >= 0) & (columns < len(values))).all()
    require(present and shapes.shape == (3, len(columns)), "the columns do not match the factors")


@kernel
def _keep_within(cells: Cells, limits: FloatArray, never_missing: BoolArray, inside: BoolArray) -> None:
    block, faults = np.empty(_BLOCK, np.float32), np.empty(_BLOCK, np.float32)
    for start in range(0, cells.rows, _BLOCK):
        faults.fill(0)
        for column in range(len(never_missing)):
            least, most, needed = limits[0, column], limits[1, column], never_missing[column]
            fetch(cells, column, start, block)
            for i in range(len(block)):
                value = block[i]
                faults[i] += np.float32((value < least) | (value > most) | (needed & (value != value)))
        for i in range(min(_BLOCK, cells.rows - start)):
            inside[start + i] = faults[i] == 0


@kernel
def _transform(cells: Cells, columns: IntArray, shapes: FloatArray, start: int, points: FloatArray) -> None:
    for d in range(len(columns)):
        line, centre, scale, weight = points[d], shapes[0, d], shapes[1, d], shapes[2, d]
        fetch(cells, columns[d], start, line)
        for i in range(len(line)):
            line[i] = weight * bent((line[i] - centre) * scale)


@kernel
def _keep_near(
    cells: Cells,
    columns: IntArray,
    shapes: FloatArray,
    groups: FloatArray,
    corners: FloatArray,
    limit: np.float32,
    inside: BoolArray,
) -> None:
    """Neighbouring cells are alike, so the references that lay near the last few are tried first."""
    points = np.empty((len(columns), _BLOCK), np.float32)
    recent = np.full(len(columns) * _RECENT, np.inf, np.float32)
    to_boxes, to_members = np.empty(groups.shape[1], np.float32), np.empty(groups.shape[2], np.float32)
    oldest = 0
    for start in range(0, cells.rows, _BLOCK):
        _transform(cells, columns, shapes, start, points)
        for i in range(min(_BLOCK, cells.rows - start)):
            if not inside[start + i]:
                continue
            squares = repeat(np.float32(0), _RECENT)
            for d in range(len(points)):
                gaps = load(recent, d * _RECENT, _RECENT) - points[d, i]
                squares = squares + gaps * gaps
            if bits(at_most(squares, limit)):
                continue

            to_boxes.fill(0)
            for d in range(len(points)):
                value = points[d, i]
                for box in range(len(to_boxes)):
                    gap = value - min(max(value, corners[0, d, box]), corners[1, d, box])
                    to_boxes[box] += gap * gap
            group = _nearest_group(groups, to_boxes, points, i, limit, to_members)
            if group < 0:
                inside[start + i] = False
                continue
            member = _least(to_members)
            for d in range(len(points)):
                recent[d * _RECENT + oldest] = groups[d, group, member]
            oldest = (oldest + 1) % _RECENT


@kernel
def _nearest_group(
    groups: FloatArray,
    to_boxes: FloatArray,
    points: FloatArray,
    i: int,
    limit: np.float32,
    squares: FloatArray,
) -> int:
    """The nearest group with a member within `limit` of point `i`, or -1. It fills `squares` for it."""
    for _ in range(len(to_boxes)):
        group = _least(to_boxes)
        if to_boxes[group] > limit:
            break
        squares.fill(0)
        for d in range(len(points)):
            value = points[d, i]
            for member in range(len(squares)):
                gap = groups[d, group, member] - value
                squares[member] += gap * gap
        if squares[_least(squares)] <= limit:
            return group
        to_boxes[group] = np.inf
    return -1


@kernel
def _least(squares: FloatArray) -> int:
    """The position of the least, found as an integer minimum, which vectorises where `argmin` does not."""
    patterns, best = squares.view(np.int32), np.int64(1) << 62
    for i in range(len(patterns)):
        best = min(best, np.int64(patterns[i]) << 16 | i)
    return int(best & 0xFFFF)
