"""All that is measured on a catchment's cells, tile by tile and then summed."""

from dataclasses import dataclass

import numpy as np

from floodprone.catchments.flow_paths import Paths, longest_paths, tile_paths
from floodprone.catchments.zonal import ClassAreas, add_values, means
from floodprone.catchments.zones import NO_ZONE, CatchmentCells
from floodprone.compute.arrays import FloatArray, IntArray
from floodprone.geo.grid import Window
from floodprone.geo.raster import Raster
from floodprone.hydrology.accumulation import ground_units
from floodprone.layers.stack import FactorStack

_STRIP_ROWS = 128


@dataclass(frozen=True)
class TileSurvey:
    """`sums` has a plane for each factor, then for rows and columns, over the `zones` in the tile."""

    zones: IntArray
    cells: IntArray
    sums: IntArray
    classes: dict[str, ClassAreas]
    labels: list[ClassAreas]
    paths: tuple[Paths, Paths]


@dataclass(frozen=True)
class Survey:
    """Arrays with a value for each catchment, and class areas in units of `unit_m2`.

    Parameters
    ----------
    rows, columns : The centre of gravity, counted in cells.
    means, classes : For the continuous and the categorical factors, by name.
    labels : For each raster of labels that was surveyed.
    length_m, fall_m : Of the longest flow path.
    """

    cells: IntArray
    area_m2: FloatArray
    unit_m2: float
    rows: FloatArray
    columns: FloatArray
    means: dict[str, FloatArray]
    classes: dict[str, ClassAreas]
    labels: list[ClassAreas]
    length_m: FloatArray
    fall_m: FloatArray


def survey_tile(zones: CatchmentCells, stack: FactorStack, labels: list[Raster], tile: Window) -> TileSurvey:
    zone, ground = zones.read(tile), ground_units(stack.grid, tile)[0]
    cells = np.bincount(zone[zone != NO_ZONE], minlength=zones.count)
    sums = np.zeros((len(stack.factors) + 2, zones.count, 4), np.int64)
    *factor_sums, row_sums, column_sums = sums
    classes: dict[str, list[ClassAreas]] = {f.name: [] for f in stack.factors if f.kind == "categorical"}
    for top in range(0, tile.height, _STRIP_ROWS):
        strip = Window(tile.row + top, tile.column, _STRIP_ROWS, tile.width).overlap(tile)
        here, weights = zone[top : top + _STRIP_ROWS], ground[top : top + _STRIP_ROWS]
        for factor, values, total in zip(stack.factors, stack.read(strip), factor_sums, strict=True):
            if factor.name in classes:
                classes[factor.name].append(ClassAreas.of(here, values, weights))
            else:
                add_values(here, values, weights, total)
        rows, columns = np.mgrid[strip.slices]
        add_values(here, rows, weights, row_sums)
        add_values(here, columns, weights, column_sums)
    present = np.flatnonzero(cells)
    return TileSurvey(
        present,
        cells[present],
        sums[:, present],
        {name: ClassAreas.summed(strips) for name, strips in classes.items()},
        [ClassAreas.of(zone, raster.read(tile), ground) for raster in labels],
        tile_paths(zones, tile),
    )


def join_surveys(filled: Raster, names: list[str], count: int, tiles: list[TileSurvey]) -> Survey:
    """`names` are those of the factors that were surveyed."""
    grid = filled.grid
    cells, sums = np.zeros(count, np.int64), np.zeros((len(names) + 2, count, 4), np.int64)
    for tile in tiles:
        cells[tile.zones] += tile.cells
        sums[:, tile.zones] += tile.sums
    *averages, rows, columns = means(sums)
    classes = {name: ClassAreas.summed([tile.classes[name] for tile in tiles]) for name in tiles[0].classes}
    labels = [ClassAreas.summed(list(parts)) for parts in zip(*(tile.labels for tile in tiles), strict=True)]
    paths = longest_paths(grid, [tile.paths for tile in tiles])
    length_m, fall_m = np.zeros((2, count))
    length_m[paths.zones] = paths.lengths_mm / 1000
    fall_m[paths.zones] = filled.at(paths.heads) - filled.at(paths.ends)
    unit_m2 = ground_units(grid, grid.whole)[1]
    averaged = {name: mean for name, mean in zip(names, averages, strict=True) if name not in classes}
    return Survey(
        cells, sums[-1, :, 3] * unit_m2, unit_m2, rows, columns, averaged, classes, labels, length_m, fall_m
    )
