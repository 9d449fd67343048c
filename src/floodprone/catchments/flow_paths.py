"""Each catchment's longest flow path: the longest run of D8 steps that never leaves it.

Lengths are whole millimetres, and the lowest head cell wins a tie, so the tiling cannot matter.
"""

from dataclasses import dataclass

import numpy as np

from floodprone.catchments.zones import NO_ZONE, CatchmentCells
from floodprone.compute.arrays import BoolArray, IntArray, concatenated, kernel, rows_of
from floodprone.geo.grid import Grid, Window
from floodprone.hydrology import d8
from floodprone.hydrology.seams import Seams, border, cell_ids
from floodprone.hydrology.trees import add_upstream, jump_to_roots, upstream_first


@dataclass(frozen=True)
class Paths:
    """Paths from `heads` to `ends`, as cell ids. One that `goes_on` ends on the rim of the next tile."""

    zones: IntArray
    heads: IntArray
    ends: IntArray
    lengths_mm: IntArray
    goes_on: BoolArray


def tile_paths(zones: CatchmentCells, tile: Window) -> tuple[Paths, Paths]:
    """The paths that could be the longest of their catchment, and the path from each rim cell."""
    grid, frame = zones.direction.grid, tile.grown(1)
    zone, codes = zones.read(frame).ravel(), d8.framed(zones.direction.read(tile), d8.NODATA)
    codes.ravel()[(zone[d8.receivers(codes)] != zone) | (zone == NO_ZONE)] = d8.OUTLET
    step_mm = np.zeros((frame.height, 256), np.int64)
    step_mm[:, d8.CODES] = np.rint(d8.step_lengths_m(grid, frame) * 1000)
    lengths, roots = np.take_along_axis(step_mm, codes, axis=1).ravel(), d8.receivers(codes)
    add_upstream(roots, upstream_first(roots), lengths)
    jump_to_roots(roots)
    on_ring = np.zeros(codes.size, np.bool_)
    on_ring[border(codes.shape)] = True

    def paths(heads: IntArray) -> Paths:
        ids = cell_ids(grid, frame, heads), cell_ids(grid, frame, roots[heads])
        return Paths(zone[heads], *ids, lengths[heads], on_ring[roots[heads]])

    farthest = np.full(codes.size, -1, np.int32)
    _farthest(roots, lengths, (zone != NO_ZONE) & ~on_ring, farthest)
    return paths(farthest[farthest >= 0]), paths(border(codes.shape, 1))


def longest_paths(grid: Grid, tiles: list[tuple[Paths, Paths]]) -> Paths:
    """One path for each catchment that has a cell, in the order of the catchments."""
    seams = Seams(grid)
    receiver = np.arange(seams.count, dtype=np.uint32)
    onward_mm, last = np.zeros((2, seams.count), np.int64)
    for _, rim in tiles:
        nodes = seams.nodes(rim.heads)
        receiver[nodes[rim.goes_on]] = seams.nodes(rim.ends[rim.goes_on])
        onward_mm[nodes], last[nodes] = rim.lengths_mm, rim.ends
    add_upstream(receiver, upstream_first(receiver), onward_mm)
    jump_to_roots(receiver)

    paths = concatenated([candidates for candidates, _ in tiles])
    nodes = seams.nodes(paths.ends[paths.goes_on])
    paths.lengths_mm[paths.goes_on] += onward_mm[nodes]
    paths.ends[paths.goes_on] = last[receiver[nodes]]
    paths.goes_on[:] = False
    order = np.lexsort((paths.heads, -paths.lengths_mm, paths.zones))
    return rows_of(paths, order[np.unique(paths.zones[order], return_index=True)[1]])


@kernel
def _farthest(roots: IntArray, lengths: IntArray, counted: BoolArray, farthest: IntArray) -> None:
    for cell in range(roots.size):
        if counted[cell] and (farthest[roots[cell]] < 0 or lengths[cell] > lengths[farthest[roots[cell]]]):
            farthest[roots[cell]] = cell
