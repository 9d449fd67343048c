"""Whether a DEM's tiles agree where they meet."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from floodprone.compute.arrays import Array, FloatArray
from floodprone.errors import InputError
from floodprone.geo.grid import Window
from floodprone.geo.raster import Raster
from floodprone.geo.tiling import TileShelf, build_raster, tile_at
from floodprone.notes import Note

Piece = tuple[Window, Raster]
_FEWEST_CELLS = 20
_SAMPLED_CELLS = 20_000
# Two surveys of the same ground can differ by this much, and no flood map suffers a cliff from it.
_TOLERATED_M = 1.0
_EXACT_M = 0.02


@dataclass(frozen=True)
class _Step:
    """How far a second tile lies above a first. It is `exact` if they overlap and differ by nothing else."""

    metres: float
    exact: bool
    cliff: bool


def level_tiles(names: list[str], pieces: list[Piece], stated: list[bool]) -> tuple[list[Piece], list[Note]]:
    """Tiles on another datum are moved to the first one's, unless `stated`. Any other cliff is refused."""
    steps = {}
    for first, second in combinations(range(len(pieces)), 2):
        if step := _step(pieces[first], pieces[second]):
            steps[first, second] = step
    shifts = _shifts(len(pieces), steps, stated)
    for (first, second), step in steps.items():
        moved = shifts[second] - shifts[first]
        if abs(left := step.metres + moved) > _TOLERATED_M and (step.cliff or step.exact or moved):
            raise InputError(
                f"{names[second]}: the tiles do not meet: it lies about {round(abs(left), 1):,g} m "
                f"{'above' if left > 0 else 'below'} {names[first]} along their seam. One of the two has "
                "another height unit or datum. State that tile's true `unit: UNIT`, or the `offset: NUMBER` "
                "to add to its heights."
            )
    notes = [
        Note(
            name, "repaired", f"Its heights were moved by {shift:+.3f} m, to meet the tiles listed before it."
        )
        for name, shift in zip(names, shifts, strict=True)
        if shift
    ]
    shelf = TileShelf()
    moved_pieces = [
        (w, _raised(piece, s, shelf) if s else piece) for (w, piece), s in zip(pieces, shifts, strict=True)
    ]
    return moved_pieces, notes


def _shifts(count: int, steps: dict[tuple[int, int], _Step], stated: list[bool]) -> list[float]:
    links: list[list[tuple[int, float]]] = [[] for _ in range(count)]
    for (first, second), step in steps.items():
        if step.exact or not step.cliff:
            metres = step.metres if step.exact and abs(step.metres) > _EXACT_M else 0.0
            links[first].append((second, -metres))
            links[second].append((first, metres))
    shifts: dict[int, float] = {}
    for start in range(count):
        reached = [] if start in shifts else [start]
        shifts.setdefault(start, 0.0)
        for tile in reached:
            for other, metres in links[tile]:
                if other not in shifts:
                    shifts[other] = 0.0 if stated[other] else shifts[tile] + metres
                    reached.append(other)
    return [shifts[tile] for tile in range(count)]


def _raised(piece: Raster, metres: float, shelf: TileShelf) -> Raster:
    return build_raster(piece.grid, "float32", lambda w: tile_at(piece, w) + np.float32(metres), shelf)


def _step(first: Piece, second: Piece) -> _Step | None:
    shared = first[0].grown(2).overlap(second[0].grown(2))
    if 0 in shared.shape:
        return None
    overlaps, across, slopes = [], [], []
    every = max(1, shared.height * shared.width // _SAMPLED_CELLS)
    for row in range(shared.row, shared.row + shared.height, 256):
        strip = Window(row, shared.column, 259, shared.width).overlap(shared)
        a, b = (piece.read(strip.within(window)) for window, piece in (first, second))
        overlaps.append(_known(b - a)[::every])
        slopes += [_known(np.abs(np.diff(a, axis=axis)))[::every] for axis in (0, 1)]
        across += [_across(a, b), _across(a[::-1], b[::-1]), _across(a.T, b.T), _across(a.T[::-1], b.T[::-1])]
    overlapping = sum(map(len, overlaps)) >= _FEWEST_CELLS
    rises = np.concatenate(overlaps if overlapping else across)
    if len(rises) < _FEWEST_CELLS:
        return None
    low, middle, high = np.percentile(rises, [10, 50, 90]).tolist()
    # On a slope, cells that are half a cell out of step differ too.
    cliff = low * high > 0 and abs(middle) > max(_TOLERATED_M, float(np.median(np.concatenate(slopes))))
    return _Step(middle, overlapping and high - low < _EXACT_M, cliff)


def _across(a: FloatArray, b: FloatArray) -> Array:
    """Down each column, the rise from the last cell of `a` to the first of `b`, less the slope there."""
    slope = (a[1:-2] - a[:-3] + b[3:] - b[2:-1]) / 2
    return _known((b[2:-1] - a[1:-2] - slope)[np.isnan(a[2:-1])])


def _known(values: Array) -> Array:
    return values[~np.isnan(values)]
