"""What a DEM's values mean: their unit, and which of them cannot be ground."""

import re
from dataclasses import dataclass

import numpy as np

from floodprone.compute.arrays import Array
from floodprone.compute.cores import spread
from floodprone.errors import InputError
from floodprone.files.rasters.opening import RasterFile, void_note
from floodprone.files.tables.columns import plain
from floodprone.geo import crs
from floodprone.geo.grid import Window
from floodprone.geo.raster import Raster
from floodprone.geo.tiling import build_raster, count_cells, tile_at
from floodprone.notes import Note
from floodprone.terrain.cleaning.regions import beside
from floodprone.terrain.cleaning.voids import whole_squares

_LOWEST_M, _HIGHEST_M = -11_100, 9_000
_NEAR_M = 3.0
_UNITS_M = {
    r"m|met(er|re)s?": 1.0,
    r"(us ?(survey)?|survey) ?(ft|f[oe]{2}t)|(ft|f[oe]{2}t) ?(us( survey)?|survey)": 1200 / 3937,
    r"(int(l|ernational)? )?(ft|f[oe]{2}t)": 0.3048,
    r"dm|decimet(er|re)s?": 0.1,
    r"cm|centimet(er|re)s?": 0.01,
    r"mm|millimet(er|re)s?": 0.001,
    r"km|kilomet(er|re)s?": 1000.0,
}
# How the `plain` name of a column of heights may end.
UNIT_ENDING = r"( (m|cm|mm|ft|feet|met(er|re)s|m ?asl|m ?aod))?"
# Real ground or seabed has these heights too, so they are voids only far below all the rest.
_POSSIBLE_VOID = re.compile(r"-(9+\.?9*|8888|1000+)")
# No level sheet of ground, and no lone peak or pit, is this far in height from all the rest.
_SHEET_GAP_M, _SPIKE_GAP_M, _SMALLEST_SHEET = 30.0, 2000.0, 10


def _named_unit_m(text: str) -> float | None:
    words = re.sub(r"[\W_]+", " ", text.lower()).strip()
    # The first match is the most particular: "ft US" is not just "ft".
    named = [metres for pattern, metres in _UNITS_M.items() if re.match(rf"(?:{pattern})(?: |$|asl)", words)]
    return named[0] if named else None


def column_unit_m(name: str, column: str, stated: str | None) -> float:
    """Metres in one unit of a column of heights: the stated unit, or else the one that ends its name."""
    if stated and not _named_unit_m(stated):
        raise InputError(
            f"{name}: '{stated}' is not a unit of height. The units are m, cm, mm, ft and us-ft."
        )
    return _named_unit_m(stated or plain(column).rpartition(" ")[2]) or 1.0


def height_unit(file: RasterFile, band: int) -> tuple[float, Note | None]:
    """Metres of height in one unit of the band, and what there is to say about it."""
    text, by_crs = file.units[band - 1], file.height_unit_m
    named = _named_unit_m(text)
    example = "as `unit: UNIT`; the units are m, cm, mm, ft and us-ft"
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


@dataclass(frozen=True)
class _Summary:
    low: float
    high: float
    land: int
    zeros: int


def _summarise(elevation: Raster) -> _Summary:
    def measure(index: int) -> tuple[float, float, int, int]:
        tile = elevation.tile(index)
        low, high = float(np.fmin.reduce(tile, axis=None)), float(np.fmax.reduce(tile, axis=None))
        zeros = np.count_nonzero(tile == 0) if low <= 0 <= high else 0
        return low, high, int(tile.size - np.count_nonzero(np.isnan(tile))), int(zeros)

    lows, highs, land, zeros = zip(*spread(measure, range(len(elevation.grid.tiles()))), strict=True)
    return _Summary(float(np.fmin.reduce(lows)), float(np.fmax.reduce(highs)), sum(land), sum(zeros))


def share_hidden(elevation: Raster, height: float) -> float:
    """How surely the voids are ground at this height: the share of their rim that is near it.

    It is 0 unless the rim lies on both sides of that height, as along a contour and unlike along a coast.
    """

    def measure(window: Window) -> list[int]:
        around = elevation.read(window.grown(1))
        void, heights = np.isnan(around), around[1:-1, 1:-1]
        rows, columns = np.ogrid[window.grown(1).slices]
        void &= (rows >= 0) & (rows < grid.height) & (columns >= 0) & (columns < grid.width)
        rim = heights[beside(void) & ~np.isnan(heights)] - height
        return [len(rim), *(int(np.sum(test)) for test in (rim < 0, rim > 0, np.abs(rim) <= _NEAR_M))]

    grid = elevation.grid
    rim, below, above, near = np.sum(spread(measure, grid.tiles()), axis=0)
    return float(near / rim) if min(below, above) > rim / 10 else 0.0


@dataclass(frozen=True)
class Vetted:
    elevation: Raster
    lowest: float
    sheet_of_zeros: bool
    notes: list[Note]


def vet_heights(name: str, elevation: Raster, marks_nodata: bool, stated_nodata: bool) -> Vetted:
    """Refuse what cannot be terrain, clear voids that stand far from it, and say what the heights are."""
    found, notes = _summarise(elevation), []
    for extreme in (found.low, found.high):
        if found.low < found.high and _is_void(elevation, extreme, found, stated_nodata):
            before, elevation = found, _cleared(elevation, extreme)
            found = _summarise(elevation)
            notes.append(void_note(name, f"{extreme:g}", before.land - found.land))
    _require_terrain(name, elevation, found)
    text = f"{found.land:,} cells have heights, from {found.low:.5g} to {found.high:.5g} m."
    notes.append(Note(name, "read", text))
    if zeros := found.zeros >= found.land / 200 and _zeros_surround(elevation, found):
        sheet = (
            f"{found.zeros / found.land:.1%} of its cells are exactly zero, in a sheet that reaches its edge"
        )
        remedy = "If they are sea or fill, declare them with `nodata: 0`"
        if not marks_nodata:
            raise InputError(
                f"{name}: {sheet}, and it has no nodata value. {remedy}. If they are real ground, "
                "declare another value, as in `nodata: -9999`."
            )
        notes.append(Note(name, "warning", f"{sheet}, and are read as ground. {remedy}."))
    return Vetted(elevation, found.low, zeros, notes)


def _is_void(elevation: Raster, extreme: float, found: _Summary, stated_nodata: bool) -> bool:
    """Whether the lowest or the highest value is a code, with no ground anywhere near its height."""

    def has_ground_within(metres: float) -> bool:
        tiles = (tile for _, tile in elevation.each_tile())
        return any(
            ((tile > extreme - metres) & (tile < extreme + metres) & (tile != extreme)).any()
            for tile in tiles
        )

    if has_ground_within(_SHEET_GAP_M):
        return False
    if extreme <= -99 and _POSSIBLE_VOID.fullmatch(f"{extreme:g}"):
        return not has_ground_within(-extreme / 2)
    if stated_nodata:
        return False
    if extreme == 0:
        # Scattered zeros are ground, and those around the land may be sea.
        sheet = count_cells(elevation, lambda tile: whole_squares(tile == 0, 3))
        return sheet >= _SMALLEST_SHEET and not _zeros_surround(elevation, found)
    cells = count_cells(elevation, lambda tile: tile == extreme)
    return cells >= _SMALLEST_SHEET or not has_ground_within(_SPIKE_GAP_M)


def _cleared(elevation: Raster, void: float) -> Raster:
    def clear(window: Window) -> Array:
        tile = tile_at(elevation, window)
        return np.where(tile == void, np.float32("nan"), tile)

    return build_raster(elevation.grid, "float32", clear)


def _require_terrain(name: str, elevation: Raster, found: _Summary) -> None:
    low, high = found.low, found.high
    if not found.land:
        raise InputError(f"{name}: every cell is nodata. Check the file, its `band:` and its `nodata:`.")
    if low == high:
        raise InputError(
            f"{name}: every cell is {low:g}, so it is flat and no terrain. Check that it is the DEM."
        )
    if (low, high) == (0, 1) and found.zeros + count_cells(elevation, lambda tile: tile == 1) == found.land:
        raise InputError(
            f"{name}: it holds only 0 and 1, as a flood map does, not heights. Check that it is the DEM."
        )
    if low < _LOWEST_M or high > _HIGHEST_M:
        raise InputError(
            f"{name}: its heights run from {low:g} to {high:g} m, beyond any on Earth. If "
            f"{low if low < _LOWEST_M else high:g} marks voids, state it with `nodata:`; if the heights are "
            "not in metres, state their `unit:`."
        )


def _zeros_surround(elevation: Raster, found: _Summary) -> bool:
    """True for a collar or a sea; false for scattered zeros, one line of them, or one terrace among many."""

    def measure(window: Window) -> list[int]:
        around = elevation.read(window.grown(1))
        middle, zero, void = around[1:-1, 1:-1], around == 0, np.isnan(around)
        edge = (void[:-2, 1:-1] | void[2:, 1:-1] | void[1:-1, :-2] | void[1:-1, 2:]) & ~void[1:-1, 1:-1]
        solid = zero[:-2, 1:-1] & zero[2:, 1:-1] & zero[1:-1, :-2] & zero[1:-1, 2:] & zero[1:-1, 1:-1]
        tests = edge, edge & zero[1:-1, 1:-1], solid, middle == 1, middle == -1
        return [int(np.count_nonzero(test)) for test in tests]

    edge, zero_edge, solid, above, below = np.sum(spread(measure, elevation.grid.tiles()), axis=0)
    is_terrace = found.zeros < 4 * min(above, below)
    return bool(
        zero_edge > 0.6 * edge or (zero_edge > 0.02 * edge and solid > found.land / 200 and not is_terrace)
    )
