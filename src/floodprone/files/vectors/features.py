"""Any vector file or table of places, as valid flat geometries in the map's CRS."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from floodprone.compute.arrays import Array, BoolArray, IntArray
from floodprone.errors import InputError
from floodprone.files.formats import GEOJSON, Staged, staged
from floodprone.files.tables.columns import listed
from floodprone.files.tables.opening import table_of
from floodprone.files.tables.table_file import file_of
from floodprone.files.vectors.coordinates import find_positions, no_positions
from floodprone.files.vectors.opening import read_vector_file
from floodprone.geo.crs import crs_name, parse_crs
from floodprone.geo.grid import Grid
from floodprone.geo.locating import Claim, are_bare, boxes_of, locate
from floodprone.notes import Note
from floodprone.recipe.inputs import Source
from floodprone.store.blobs import Input

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(frozen=True)
class Features:
    """`table` has one row for each geometry; see `tables.columns`. `dropped` counts rows by cause.

    `position_columns` are those of `table` that the geometries were made from.
    """

    geometries: Array
    table: "DataFrame"
    crs: str | None
    dropped: dict[str, int]
    notes: list[Note]
    position_columns: tuple[str, ...] = ()


def read_features(
    source: Source, input: Input, grid: Grid | None, overlap: bool = True, bare_points: bool = False
) -> Features:
    """Features beyond the grid are kept. Unless `overlap` is false, at least one must be on it.

    With `bare_points`, a file of nothing but points may give their coordinates in place of geometries.
    """
    with staged(source, input) as file:
        file.require("vector", "table", needed="a vector file or a table of places")
        table = table_of(source, file) if file.format.kind == "table" else None
        return features_of(source, file, table, grid, overlap, bare_points)


def features_of(
    source: Source,
    file: Staged,
    table: "DataFrame | None",
    grid: Grid | None,
    overlap: bool,
    bare_points: bool = False,
) -> Features:
    """`table` is the file's content if it is a table, and None if it is a vector file."""
    import shapely

    name, columns = file.name, []
    if table is None:
        content = read_vector_file(source, file)
        geometries, table, declared, in_degrees = content.geometries, content.attributes, content.crs, False
        kinds = np.bincount(dimensions_of(geometries) + 1, minlength=4)[1:]
        counts = [
            f"{kinds[n]:,} {kind}{'s' if kinds[n] > 1 else ''}"
            for n, kind in enumerate(("point", "line", "polygon"))
            if kinds[n]
        ]
        layer = f", layer '{content.layer}'" if content.layer else ""
        notes = [
            Note(name, "read", f"{file.format.title}{layer}: {', '.join(counts)}."),
            *content.notes,
        ]
    else:
        if (positions := find_positions(source, table)) is None:
            raise no_positions(table)
        geometries, columns, in_degrees = positions.geometries, positions.columns, positions.in_degrees
        declared = positions.crs
        notes = [*file_of(table).notes, Note(name, "read", f"Positions are from {' and '.join(columns)}.")]
    if not are_bare(geometries) and shapely.has_z(geometries).any():
        geometries = shapely.force_2d(geometries)
    dropped: dict[str, int] = {}

    def drop(cause: str, rows: BoolArray) -> None:
        nonlocal geometries, table
        assert table is not None
        if rows.any():
            notes.append(dropped_rows(table, rows, cause, dropped))
            geometries, table = geometries[~rows], table[~rows]

    drop("without a geometry", _unusable(geometries))
    if not len(geometries):
        raise InputError(f"{name}: it is empty, with no feature that has a position. Export it again.")
    text = source.crs or declared or file.projection()
    informal = bool(columns) or file.format is GEOJSON
    claim = Claim(
        name, parse_crs(text, name) if text else None, informal, in_degrees, bool(source.x and source.y)
    )
    geometries, crs, said = locate(geometries, claim, grid, overlap)
    notes += said
    drop(f"beyond what {crs_name(crs)} can map", _unusable(geometries))
    if are_bare(geometries):
        geometries = geometries if bare_points else shapely.points(geometries)
        return Features(geometries, table, crs, dropped, notes, tuple(columns))
    broken = (shapely.get_dimensions(geometries) == 2) & ~shapely.is_valid(geometries)
    if broken.any():
        geometries[broken] = shapely.make_valid(geometries[broken], method="structure", keep_collapsed=False)
        rows = listed(table.index[broken])
        text = f"{broken.sum():,} self-crossing or invalid outlines were made valid: rows {rows}."
        notes.append(Note(name, "repaired", text))
        drop("with an outline of no area", shapely.is_empty(geometries))
    return Features(geometries, table, crs, dropped, notes, tuple(columns))


def dimensions_of(geometries: Array) -> IntArray:
    import shapely

    return np.zeros(len(geometries), np.int8) if are_bare(geometries) else shapely.get_dimensions(geometries)


def _unusable(geometries: Array) -> BoolArray:
    # Shapefiles mark a missing coordinate with the lowest float.
    usable = [(edges > -1e30) & (edges < 1e30) for edges in boxes_of(geometries)]
    return np.asarray(~np.logical_and.reduce(usable))


def dropped_rows(table: "DataFrame", rows: BoolArray, cause: str, counts: dict[str, int]) -> Note:
    """Add the rows to `counts`, and say which they are."""
    count = int(rows.sum())
    counts[cause] = counts.get(cause, 0) + count
    text = f"{count:,} of {len(table):,} rows were dropped, {cause}: rows {listed(table.index[rows], 20)}."
    return Note(file_of(table).name, "dropped", text)
