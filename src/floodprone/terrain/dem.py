"""The elevation model: one file or many tiles, as metres on the map's grid."""

from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from floodprone.compute.arrays import FloatArray
from floodprone.compute.cores import spread
from floodprone.errors import InputError
from floodprone.files.limits import require_grid_size
from floodprone.files.rasters.bands import north_up_grid, not_georeferenced, read_onto
from floodprone.files.rasters.opening import VOIDS, RasterFile, open_raster
from floodprone.geo import crs
from floodprone.geo.aligning import align
from floodprone.geo.grid import TILE_CELLS, Grid, Window
from floodprone.geo.mosaic import grid_around, mosaic, regridded, window_around
from floodprone.geo.raster import Raster
from floodprone.geo.tiling import TileShelf, build_raster, count_cells, tile_at
from floodprone.notes import Note, joint_name
from floodprone.recipe.inputs import GridSettings, Source
from floodprone.store.blobs import Inputs
from floodprone.terrain.cleaning.open_water import find_open_water
from floodprone.terrain.cleaning.pictures import refuse_picture
from floodprone.terrain.cleaning.seams import level_tiles
from floodprone.terrain.cleaning.voids import bridge_voids
from floodprone.terrain.heights import height_unit, share_hidden, vet_heights

_HEIGHT_NAMES = r"elev(ation)?|elv|d[et]m|heights?|alt(itude)?|z|topo(graphy)?|orog"
_MIN_SIDE = 3


@dataclass(frozen=True)
class Dem:
    """`elevation` is float32 metres, with the voids that water must cross bridged.

    Parameters
    ----------
    unbridged : The heights without those bridges, if there are any.
    open_water : uint8 of `OpenWater`, if any ground looks like sea or a lake.
    """

    elevation: Raster
    notes: list[Note]
    unbridged: Raster | None = None
    open_water: Raster | None = None

    @property
    def measured(self) -> Raster:
        """Only cells with a height of their own are mapped."""
        return self.unbridged or self.elevation


def dem_grid(dem: list[Source], settings: GridSettings | None, inputs: Inputs) -> Grid:
    """The map's grid, from the files' headers alone."""
    return _grids(dem, settings, inputs, TILE_CELLS)[2]


def read_dem(dem: list[Source], settings: GridSettings | None, inputs: Inputs, tile: int = TILE_CELLS) -> Dem:
    name = _name(dem, inputs)
    if len(dem) == 1:
        with _open(dem[0], inputs) as file:
            joined = replace(_own_grid(file), tile=tile)
            grid = _map_grid(name, joined, settings)
            elevation, notes = _read_heights(file, joined, None), file.account(file.band())
        marked = file.marks_nodata
    else:
        parts, joined, grid = _grids(dem, settings, inputs, tile)
        elevation, notes, marked = _read_tiles(dem, inputs, parts, joined)
    stated_nodata = any(source.nodata is not None for source in dem)
    vetted = vet_heights(name, elevation, marked, stated_nodata)
    elevation, water, settings = vetted.elevation, None, settings or GridSettings()
    notes += vetted.notes
    if settings.sea_and_lakes != "land":
        # To state another nodata value is to say that the zeros are ground.
        zeros = vetted.sheet_of_zeros and not stated_nodata
        water = find_open_water(elevation, vetted.lowest, zeros)
    if grid != joined:
        elevation = align(elevation, grid, categorical=False)
        size = f"{grid.height:,} rows x {grid.width:,} columns in {crs.crs_name(grid.crs)}"
        notes.append(Note(name, "read", f"It was resampled bilinearly to {size}, as `grid:` asks."))
        water = water and _codes_on(water, grid)
    bridged, count = (elevation, 0) if settings.voids == "outlets" else bridge_voids(elevation)
    if not count:
        return Dem(elevation, notes, None, water)
    text = (
        f"Water is led across {count:,} cells of nodata within the land, which are not mapped. "
        "If they are sinks, state `grid.voids: outlets`."
    )
    return Dem(bridged, [*notes, Note(name, "repaired", text)], elevation, water)


def _codes_on(codes: Raster, grid: Grid) -> Raster:
    moved = align(codes, grid, categorical=True)
    return build_raster(grid, "uint8", lambda window: np.nan_to_num(tile_at(moved, window)).astype(np.uint8))


def _open(source: Source, inputs: Inputs) -> AbstractContextManager[RasterFile]:
    return open_raster(source, inputs[source.path], _HEIGHT_NAMES)


def _name(dem: list[Source], inputs: Inputs) -> str:
    return joint_name([inputs[source.path].name for source in dem])


def _grids(
    dem: list[Source], settings: GridSettings | None, inputs: Inputs, tile: int
) -> tuple[list[Grid], Grid, Grid]:
    """Each file's grid, the grid that they make together, and the map's."""
    parts, names = [], [inputs[source.path].name for source in dem]
    for source in dem:
        with _open(source, inputs) as file:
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
            "State it with `crs: EPSG:CODE`."
        )
    if file.is_coloured:
        refuse_picture(file)
    height_unit(file, file.band())
    if crs.is_geographic(grid.crs) and grid.west >= 180:
        return replace(grid, west=grid.west - 360)
    return grid


def _to_metres(unit_m: float, values: FloatArray) -> FloatArray:
    return (values.astype(np.float64) * unit_m).astype(np.float32)


def _read_heights(file: RasterFile, grid: Grid, shelf: TileShelf | None) -> Raster:
    refuse_picture(file)
    band = file.band()
    unit_m, note = height_unit(file, band)
    file.notes += [note] if note else []
    if grid.crs is None:
        file.notes.append(
            Note(file.name, "assumed", "It has no CRS, so its coordinates are taken as metres.")
        )
    # In feet or centimetres, 9999 is a height like any other.
    step_m = abs(unit_m * (file.source.scale or 1))
    too_high = tuple(code for code in (9999.0, 32767.0, 65535.0, 99999.0) if code * step_m > 9000)
    file.voids = (*VOIDS, *too_high)
    convert = partial(_to_metres, unit_m) if unit_m != 1 else None
    heights = read_onto(file, band, grid, False, convert, shelf)
    if _nodata_hides_ground(file, band, heights, unit_m):
        text = (
            f"Its nodata value, {file.nodata:g}, lies among its heights, and those cells are read as ground."
        )
        file.notes.append(Note(file.name, "repaired", text))
        file.nodata, file.marks_nodata = None, file.source.nodata is not None
        file.voids_met.clear()
        heights = read_onto(file, band, grid, False, convert, shelf)
    return heights


def _nodata_hides_ground(file: RasterFile, band: int, heights: Raster, unit_m: float) -> bool:
    """As when 0 is tagged as nodata in a DEM that runs from below sea level to above it."""
    if file.nodata is None or file.nodata == file.source.nodata:
        return False
    height = (file.nodata * file.scales[band - 1] + file.offsets[band - 1]) * unit_m
    if not abs(height) < 5000 or not count_cells(heights, lambda tile: tile < height):
        return False
    share = share_hidden(heights, height)
    if 0.5 < share < 0.9 and file.source.nodata is None:
        raise InputError(
            f"{file.name}: its nodata value, {file.nodata:g}, lies among its heights, so it may hide ground. "
            f"If those cells are voids, confirm it with `nodata: {file.nodata:g}`. If they are ground, "
            "declare another value, as in `nodata: -9999`."
        )
    return share > 0.5


def _read_tiles(
    dem: list[Source], inputs: Inputs, parts: list[Grid], grid: Grid
) -> tuple[Raster, list[Note], bool]:
    shelf = TileShelf()

    def read(position: int) -> tuple[tuple[Window, Raster], list[Note], bool]:
        with _open(dem[position], inputs) as file:
            window = window_around(file.name, parts[position], grid)
            piece = _read_heights(file, grid.part(window), shelf)
            return (window, piece), file.account(file.band()), file.marks_nodata

    pieces, notes, marked = zip(*spread(read, range(len(dem))), strict=True)
    names, stated = [inputs[source.path].name for source in dem], [s.offset is not None for s in dem]
    levelled, moved = level_tiles(names, list(pieces), stated)
    text = (
        f"{len(dem)} tiles were joined into {grid.height:,} rows x {grid.width:,} columns; where they "
        "overlap, the first listed that has data is used."
    )
    joined = Note(_name(dem, inputs), "read", text)
    return (
        mosaic(grid, levelled),
        [*_said_once([n for some in (*notes, moved) for n in some]), joined],
        all(marked),
    )


def _said_once(notes: list[Note]) -> list[Note]:
    """One note for all the tiles of which the same is true."""
    sources: dict[Note, list[str]] = {}
    for note in notes:
        sources.setdefault(replace(note, source=""), []).append(note.source)
    return [replace(note, source=joint_name(names)) for note, names in sources.items()]
