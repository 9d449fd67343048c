"""Flood defences: lines with crests, as walls of cells that water cannot pass diagonally."""

from dataclasses import dataclass
from pathlib import PureWindowsPath

import numpy as np

from floodprone.compute.arrays import Array, FloatArray, IntArray
from floodprone.errors import InputError, unknown_name
from floodprone.files.tables.columns import columns_like, filled_texts, find_column, listed
from floodprone.files.tables.numbers import numbers
from floodprone.files.vectors.features import Features, read_features
from floodprone.geo.grid import Grid, Window
from floodprone.geo.positions import holds, in_cells
from floodprone.geo.raster import Raster
from floodprone.notes import Note
from floodprone.recipe.scenarios import DefenceSource
from floodprone.store.blobs import Inputs
from floodprone.terrain.heights import UNIT_ENDING, column_unit_m
from floodprone.water.depth.surface import Heights

_CREST_NAMES = rf"((actual )?crest( ?(level|height|elev\w*))?|top( level)?|elev(ation)?){UNIT_ENDING}"
# A DEM may hold the embankment itself, a little higher than its crest as surveyed.
LEAST_HEIGHT_M, MOST_HEIGHT_M = -1.0, 15.0
# Removing a defence also levels any ridge in the DEM that is this near its line and no wider.
EMBANKMENT_HALF_WIDTH_M, MOST_HALF_WIDTH_CELLS = 30.0, 32
EVERY_DEFENCE = "all"


@dataclass(frozen=True)
class Defences:
    """For each cell of each line: the cell, the crest there, and the line's position in `names`."""

    names: list[str]
    cells: IntArray
    crests: FloatArray
    owners: IntArray
    notes: list[Note]

    def split(self, removed: list[str]) -> tuple[Heights, Heights]:
        """The crests that stay, and those that go."""
        for name in removed:
            if name not in (*self.names, EVERY_DEFENCE):
                known = [*dict.fromkeys(self.names), EVERY_DEFENCE]
                raise InputError(f"scenario: {unknown_name('defence', name, known)}")
        gone = np.array([name in removed or EVERY_DEFENCE in removed for name in self.names])[self.owners]
        kept, lost = (Heights.highest(self.cells[part], self.crests[part]) for part in (~gone, gone))
        return kept, lost


def read_defences(sources: list[DefenceSource], inputs: Inputs, elevation: Raster) -> Defences:
    parts = [_read_file(source, inputs, elevation) for source in sources]
    starts = np.cumsum([0, *(len(part.names) for part in parts)])
    return Defences(
        [name for part in parts for name in part.names],
        np.concatenate([part.cells for part in parts]),
        np.concatenate([part.crests for part in parts]),
        np.concatenate([part.owners + start for part, start in zip(parts, starts, strict=False)]),
        [note for part in parts for note in part.notes],
    )


def _read_file(source: DefenceSource, inputs: Inputs, elevation: Raster) -> Defences:
    import shapely

    features, file = read_features(source, inputs[source.path], elevation.grid), inputs[source.path].name
    table, dimensions = features.table, shapely.get_dimensions(features.geometries)
    if not dimensions.all():
        raise InputError(f"{file}: it holds points, which hold back no water. Give each defence as a line.")
    lines = np.where(dimensions == 2, shapely.boundary(features.geometries), features.geometries)
    cells, owners = _wall_cells(lines, elevation.grid)
    ground = elevation.at(cells)
    on_land = ~np.isnan(ground)
    cells, owners, ground = cells[on_land], owners[on_land], ground[on_land]
    if not len(cells):
        raise InputError(f"{file}: none of its lines crosses land on the DEM. Check its CRS.")
    metres = _metres(source, features, file)[owners]
    if np.isnan(metres).any():
        rows = listed(table.index[np.unique(owners[np.isnan(metres)])])
        raise InputError(f"{file}: rows {rows} have no crest. Fill them in, or remove those lines.")
    crests = metres if source.height is None else ground + metres
    notes = [*features.notes, *_check_heights(features, file, crests - ground, owners)]
    named = [source.name] if source.name else columns_like(table, r"(defen[cs]e ?)?name")
    names = filled_texts(table, find_column(table, named[0])) if named else [""] * len(table)
    stem = PureWindowsPath(file).stem
    return Defences([name or stem for name in names], cells, crests, owners, notes)


def _metres(source: DefenceSource, features: Features, file: str) -> FloatArray:
    table, stated = features.table, source.crest if source.height is None else source.height
    if isinstance(stated, float):
        return np.full(len(table), stated * column_unit_m(file, "", source.unit))
    found = [stated] if stated else columns_like(table, _CREST_NAMES)
    if len(found) != 1:
        raise InputError(
            f"{file}: it is not clear which column holds the crests. Name it as `crest:` if it is above the "
            f"DEM's datum, or as `height:` if above the ground. Its columns are {listed(table.columns, 30)}."
        )
    column = find_column(table, found[0])
    return numbers(table, column) * column_unit_m(file, column, source.unit)


def _check_heights(features: Features, file: str, heights: FloatArray, owners: IntArray) -> list[Note]:
    usual, lines = float(np.median(heights)), len(features.table)
    if usual > MOST_HEIGHT_M:
        raise InputError(
            f"{file}: its crests stand {usual:.4g} m above the ground, so they seem to be in another unit, "
            "such as feet or centimetres. State the `unit:`."
        )
    if usual < LEAST_HEIGHT_M:
        raise InputError(
            f"{file}: its crests lie {-usual:.4g} m under the ground. If they are heights above the ground, "
            "name their column as `height:`. Otherwise check their `unit:` and their datum."
        )
    mean = np.bincount(owners, heights, lines) / np.maximum(np.bincount(owners, minlength=lines), 1)
    faults = {
        "lie under the ground, and so hold nothing back": mean < LEAST_HEIGHT_M,
        f"stand over {MOST_HEIGHT_M:g} m high, and may be in another unit": mean > MOST_HEIGHT_M,
    }
    return [
        Note(file, "warning", f"The crests of rows {listed(features.table.index[rows])} {fault}.")
        for fault, rows in faults.items()
        if rows.any()
    ]


def _wall_cells(lines: Array, grid: Grid) -> tuple[IntArray, IntArray]:
    """Cells along each line, of which each shares a side with the next, and the line that each is on."""
    import shapely

    around = shapely.clip_by_rect(lines, *grid.part(grid.whole.grown(1)).bounds)
    parts, line_of_part = shapely.get_parts(around, return_index=True)
    dense = shapely.segmentize(parts, min(grid.x_step, grid.y_step) / 2)
    points, part = shapely.get_coordinates(dense, return_index=True)
    rows, columns = (np.floor(along).astype(np.int64) for along in in_cells(grid, *points.T))
    # The cell at the corner of every diagonal step closes it.
    step = np.flatnonzero(part[1:] == part[:-1])
    rows, columns = np.append(rows, rows[step]), np.append(columns, columns[step + 1])
    owners = line_of_part[np.append(part, part[step])]
    inside = holds(grid.whole, rows, columns)
    distinct = np.unique((owners * grid.size + rows * grid.width + columns)[inside])
    return distinct % grid.size, distinct // grid.size


def defended_ground(elevation: Raster, kept: Heights, removed: Heights, window: Window) -> FloatArray:
    """The DEM with the `kept` crests built on it, and the embankments of those `removed` levelled."""
    grid, ground = elevation.grid, elevation.read(window)
    cell_m = grid.mean_cell_m()
    reach = int(np.clip(round(EMBANKMENT_HALF_WIDTH_M / cell_m), 1, MOST_HALF_WIDTH_CELLS))
    around = window.grown(2 * reach)
    places, lost = removed.within(grid, around)
    if len(lost):
        from scipy import ndimage

        line = np.zeros(around.shape, bool)
        line[places] = True
        inner, side = window.within(around).slices, 2 * reach + 1
        level = ndimage.grey_opening(np.nan_to_num(elevation.read(around), nan=np.inf), side)[inner]
        ground = np.where(ndimage.maximum_filter(line, side)[inner], np.minimum(ground, level), ground)
    places, crests = kept.within(grid, window)
    ground[places] = np.maximum(ground[places], crests)
    return ground
