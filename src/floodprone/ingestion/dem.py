"""The elevation model: one file or many tiles, as metres on the map's grid."""

import re
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from floodprone.arrays import FloatArray
from floodprone.artefacts import Inputs
from floodprone.cores import spread
from floodprone.errors import InputError
from floodprone.geo import crs
from floodprone.geo.aligning import align
from floodprone.geo.grid import TILE_CELLS, Grid, Window
from floodprone.geo.limits import require_grid_size
from floodprone.geo.mosaic import grid_around, mosaic, regridded, window_around
from floodprone.geo.raster import Raster
from floodprone.geo.raster_file import VOIDS, RasterFile, open_raster
from floodprone.geo.rasters import north_up_grid, not_georeferenced, read_onto
from floodprone.geo.tiling import TileShelf
from floodprone.notes import Note
from floodprone.recipe.inputs import GridSettings, Source

_HEIGHT_VOIDS = (*VOIDS, -999.0, -8888.0, 9999.0, 32767.0, 65535.0, 99999.0)
_LOWEST_M, _HIGHEST_M = -11_100, 9_000
_MIN_SIDE = 3
_UNITS_M = {
    r"m|met(er|re)s?": 1.0,
    r"(us ?(survey)?|survey) ?(ft|f[oe]{2}t)|(ft|f[oe]{2}t) ?us( survey)?": 1200 / 3937,
    r"(int(l|ernational)? )?(ft|f[oe]{2}t)": 0.3048,
    r"dm|decimet(er|re)s?": 0.1,
    r"cm|centimet(er|re)s?": 0.01,
    r"mm|millimet(er|re)s?": 0.001,
    r"km|kilomet(er|re)s?": 1000.0,
}


@dataclass(frozen=True)
class Dem:
    """`elevation` is float32 metres."""

    elevation: Raster
    notes: list[Note]


def dem_grid(dem: list[Source], settings: GridSettings | None, inputs: Inputs) -> Grid:
    """The map's grid, from the files' headers alone."""
    return _grids(dem, settings, inputs, TILE_CELLS)[2]


def read_dem(dem: list[Source], settings: GridSettings | None, inputs: Inputs, tile: int = TILE_CELLS) -> Dem:
    name = _name(dem, inputs)
    if len(dem) == 1:
        with open_raster(dem[0], inputs[dem[0].path]) as file:
            joined = replace(_own_grid(file), tile=tile)
            grid = _map_grid(name, joined, settings)
            elevation, notes = _read_heights(file, joined, None), file.account(file.band())
        marked = file.marks_nodata
    else:
        parts, joined, grid = _grids(dem, settings, inputs, tile)
        elevation, notes, marked = _read_tiles(dem, inputs, parts, joined)
    notes += _survey(name, elevation, marked)
    if grid != joined:
        elevation = align(elevation, grid, categorical=False)
        text = (
            f"It was resampled bilinearly to {grid.height:,} rows x {grid.width:,} columns, as `grid:` asks."
        )
        notes.append(Note(name, "read", text))
    return Dem(elevation, notes)


def _name(dem: list[Source], inputs: Inputs) -> str:
    return inputs[dem[0].path].name + f" and {len(dem) - 1} more" * (len(dem) > 1)


def _grids(
    dem: list[Source], settings: GridSettings | None, inputs: Inputs, tile: int
) -> tuple[list[Grid], Grid, Grid]:
    """Each file's grid, the grid that they make together, and the map's."""
    parts, names = [], [inputs[source.path].name for source in dem]
    for source in dem:
        with open_raster(source, inputs[source.path]) as file:
            parts.append(_own_grid(file))
    lacking = [name for name, part in zip(names, parts, strict=True) if crs.is_local(part.crs)]
    if 0 < len(lacking) < len(dem):
        raise InputError(f"{lacking[0]}: it has no CRS, unlike other tiles of the DEM. State it with `crs:`.")
    joined = replace(grid_around(dict(zip(names, parts, strict=True))), tile=tile)
    if joined.size > max(1000 * sum(part.size for part in parts), 10**7):
        raise InputError(f"{_name(dem, inputs)}: the tiles lie very far apart. Check the list, and each CRS.")
    return parts, joined, _map_grid(_name(dem, inputs), joined, settings)


def _map_grid(name: str, joined: Grid, settings: GridSettings | None) -> Grid:
    require_grid_size(name, *joined.shape, "Crop the DEM, or resample it to a larger cell size.")
    grid = regridded(name, joined, settings) if settings else joined
    require_grid_size(name, *grid.shape, "Choose a larger cell size under `grid:`.")
    if min(grid.shape) < _MIN_SIDE:
        raise InputError(
            f"{name}: {grid.height} rows x {grid.width} columns are too few to have a slope. "
            "Use a larger DEM or a smaller cell size."
        )
    return grid


def _own_grid(file: RasterFile) -> Grid:
    """It also raises whatever else the header alone shows to be wrong."""
    grid = north_up_grid(file)
    if not file.georeferenced:
        raise not_georeferenced(file)
    if grid.crs is None and grid.x_step < 0.1 and crs.within_degrees(grid.bounds):
        raise InputError(
            f"{file.name}: it has no CRS, and its cells of {grid.x_step:.3g} look like degrees. "
            f"State the CRS, as in {{path: {file.name}, crs: EPSG:4326}}."
        )
    _height_unit(file, file.band())
    if crs.is_geographic(grid.crs) and grid.west >= 180:
        return replace(grid, west=grid.west - 360)
    return grid


def _named_unit_m(text: str) -> float | None:
    words = re.sub(r"[\W_]+", " ", text.lower()).strip()
    # The first match is the most particular: "ft US" is not just "ft".
    named = [metres for pattern, metres in _UNITS_M.items() if re.match(rf"(?:{pattern})(?: |$|asl)", words)]
    return named[0] if named else None


def _height_unit(file: RasterFile, band: int) -> tuple[float, Note | None]:
    """Metres of height in one unit of the band, and what there is to say about it."""
    text, by_crs = file.units[band - 1], file.height_unit_m
    named = _named_unit_m(text)
    example = f"as in {{path: {file.name}, unit: ft}}; the units are m, cm, mm, ft and us-ft"
    if file.source.unit and not named:
        raise InputError(f"{file.name}: '{text}' is not a unit of height. State one, {example}.")
    if named and by_crs and not file.source.unit and abs(named / abs(by_crs) - 1) > 0.01:
        raise InputError(
            f"{file.name}: its band says the heights are in {text}, but its CRS gives another height "
            f"unit. State the true one, {example}."
        )
    unit = named or abs(by_crs or 0)
    across, across_m = crs.map_unit(file.grid.crs)
    if not unit and not crs.is_geographic(file.grid.crs) and 0.3 < across_m < 0.31:
        raise InputError(
            f"{file.name}: its CRS is in feet ({across}), and the height unit is unknown: it may be feet or "
            f"metres. State it, {example}."
        )
    if not unit:
        stated = f"'{text}' is no unit of height" if text else "It states no height unit"
        return 1.0, Note(file.name, "assumed", f"{stated}, so its heights are taken as metres.")
    if (by_crs or 0) < 0 or file.tags.get("positive", "").lower() == "down":
        return -unit, Note(file.name, "repaired", f"It holds depths, which were multiplied by {-unit:.7g}.")
    converted = Note(file.name, "read", f"Heights were converted to metres, at {unit:.7g} m to the unit.")
    return unit, converted if unit != 1 else None


def _to_metres(unit_m: float, values: FloatArray) -> FloatArray:
    return (values.astype(np.float64) * unit_m).astype(np.float32)


def _read_heights(file: RasterFile, grid: Grid, shelf: TileShelf | None) -> Raster:
    band = file.band()
    unit_m, note = _height_unit(file, band)
    file.notes += [note] if note else []
    if grid.crs is None:
        file.notes.append(
            Note(file.name, "assumed", "It has no CRS, so its coordinates are taken as metres.")
        )
    # In feet or centimetres, 9999 is a height like any other.
    file.voids = _HEIGHT_VOIDS if unit_m == 1 else (*VOIDS, 32767.0) if file.dtype == "int16" else VOIDS
    return read_onto(file, band, grid, False, partial(_to_metres, unit_m) if unit_m != 1 else None, shelf)


def _read_tiles(
    dem: list[Source], inputs: Inputs, parts: list[Grid], grid: Grid
) -> tuple[Raster, list[Note], bool]:
    shelf = TileShelf()

    def read(position: int) -> tuple[tuple[Window, Raster], list[Note], bool]:
        source = dem[position]
        with open_raster(source, inputs[source.path]) as file:
            window = window_around(file.name, parts[position], grid)
            piece = _read_heights(file, grid.part(window), shelf)
            return (window, piece), file.account(file.band()), file.marks_nodata

    pieces, notes, marked = zip(*spread(read, range(len(dem))), strict=True)
    text = (
        f"{len(dem)} tiles were joined into {grid.height:,} rows x {grid.width:,} columns; where they "
        "overlap, the first listed that has data is used."
    )
    joined = Note(_name(dem, inputs), "read", text)
    return mosaic(grid, list(pieces)), [*(note for some in notes for note in some), joined], all(marked)


def _survey(name: str, elevation: Raster, marks_nodata: bool) -> list[Note]:
    """Refuse what cannot be terrain, and say what the heights are."""

    def measure(index: int) -> tuple[float, float, int, int]:
        tile = elevation.tile(index)
        low, high = float(np.fmin.reduce(tile, axis=None)), float(np.fmax.reduce(tile, axis=None))
        zeros = np.count_nonzero(tile == 0) if low <= 0 <= high else 0
        return low, high, int(np.count_nonzero(np.isnan(tile))), int(zeros)

    grid = elevation.grid
    lows, highs, voids, zeros = zip(*spread(measure, range(len(grid.tiles()))), strict=True)
    land, low, high = grid.size - sum(voids), np.fmin.reduce(lows), np.fmax.reduce(highs)
    if not land:
        raise InputError(f"{name}: every cell is nodata. Check the file, its `band:` and its `nodata:`.")
    if low == high:
        raise InputError(
            f"{name}: every cell is {low:g}, so it is flat and no terrain. Check that it is the DEM."
        )
    if low < _LOWEST_M or high > _HIGHEST_M:
        raise InputError(
            f"{name}: its heights run from {low:g} to {high:g} m, beyond any on Earth. If "
            f"{low if low < _LOWEST_M else high:g} marks voids, state it with `nodata:`; if the heights are "
            "not in metres, state their `unit:`."
        )
    notes = [Note(name, "read", f"{land:,} cells have heights, from {low:.5g} to {high:.5g} m.")]
    if sum(zeros) >= land / 200 and _zeros_surround(elevation, land):
        found = f"{sum(zeros) / land:.1%} of its cells are exactly zero, in a sheet that reaches its edge"
        remedy = "If they are sea or fill, declare them with {path: FILE, nodata: 0}"
        if not marks_nodata:
            raise InputError(
                f"{name}: {found}, and it has no nodata value. {remedy}. If they are real ground, "
                "declare another value, as in `nodata: -9999`."
            )
        notes.append(Note(name, "warning", f"{found}, and are read as ground. {remedy}."))
    return notes


def _zeros_surround(elevation: Raster, land: int) -> bool:
    """True for a collar or a sea; false for scattered zeros, and for one line of them."""

    def measure(window: Window) -> tuple[int, int, int]:
        around = elevation.read(window.grown(1))
        sides = around[:-2, 1:-1], around[2:, 1:-1], around[1:-1, :-2], around[1:-1, 2:]
        zero, total = around[1:-1, 1:-1] == 0, sum(map(np.abs, sides))
        edge = np.isnan(total) & ~np.isnan(around[1:-1, 1:-1])
        return int(edge.sum()), int((edge & zero).sum()), int((zero & (total == 0)).sum())

    edge, zero_edge, solid = map(sum, zip(*spread(measure, elevation.grid.tiles()), strict=True))
    return zero_edge > 0.6 * edge or (zero_edge > 0.02 * edge and solid > land / 200)
