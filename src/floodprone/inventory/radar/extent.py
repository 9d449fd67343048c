"""Open flood water from radar: what is dark now, was not before, and lies where water can stand."""

import re
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from floodprone.compute.arrays import Array, BoolArray
from floodprone.errors import InputError
from floodprone.files.rasters.bands import north_up_grid, settle_crs, window_over
from floodprone.files.rasters.opening import RasterFile, open_raster
from floodprone.geo.grid import Grid, Window
from floodprone.geo.raster import Raster
from floodprone.geo.tiling import build_raster, count_cells, tile_at
from floodprone.inventory.labels import Label
from floodprone.inventory.radar.backscatter import Scene, polarisations, read_scene
from floodprone.inventory.radar.speckle import inner, window_mean, window_sums
from floodprone.inventory.radar.water_threshold import Threshold, find_threshold
from floodprone.notes import Note
from floodprone.recipe.inputs import Source
from floodprone.recipe.radar import RadarSettings
from floodprone.store.blobs import Inputs

if TYPE_CHECKING:
    from floodprone.terrain.stack import Terrain

TERRAIN = ["slope", "hand"]
# Ground that merely flickers about the threshold has not flooded. Water at least halves the echo.
LEAST_DROP_DB = 3.0
# Walls return this much more than the brightest water, whether or not the street below is flooded.
WALLS_ABOVE_WATER_DB = 12.0
# Water among trunks or walls bounces the pulse back, so ground that brightens this much may be flooded.
LEAST_RISE_DB = 3.0
VOTING_CELLS = 3
FRINGE_CELLS = 8


@dataclass(frozen=True)
class RadarFlood:
    """`extent` is uint8, and `date` is ISO text or empty.

    As detected, its cells are `Label`s, with UNOBSERVED for walls, for ground that brightened, and for
    dark ground that cannot be water. Once `settled`, they are 1 flooded, 0 dry or 255 not observed.
    """

    extent: Raster
    date: str
    notes: list[Note]

    def settled(self, doubtful: Label) -> "RadarFlood":
        """Earlier water and ruled-out ground become `doubtful`: DRY for 'not flooded', or OUTSIDE."""
        codes = np.full(256, doubtful, np.uint8)
        codes[[Label.DRY, Label.FLOODED, Label.OUTSIDE]] = 0, 1, 255
        extent = build_raster(self.extent.grid, "uint8", lambda window: codes[tile_at(self.extent, window)])
        return replace(self, extent=extent)


def detect_flood(source: Source, settings: RadarSettings, inputs: Inputs, over: Grid | None) -> RadarFlood:
    """On the later scene's own cells: all of them, or those that bear on the grid `over`."""
    with open_raster(source, inputs[source.path]) as file:
        window = window_over(file, over) if over else None
        grid, bands = file.grid.part(window) if window else north_up_grid(file), polarisations(file)
        after = read_scene(file, bands, grid, settings)
    level, notes = _threshold(after, settings)
    before, earlier = None, level
    if settings.before:
        stated = settings.before
        stated = stated.model_copy(update={"band": source.band if stated.band is None else stated.band})
        with open_raster(stated, inputs[stated.path]) as file:
            settle_crs(file, grid)
            before = read_scene(file, _same_bands(file, bands, after.name), grid, settings)
        if (before.surely_water is None) != (after.surely_water is None):
            raise InputError(
                f"{before.name}: only one of it and {after.name} is calibrated. Export both alike."
            )
        # Two images are seldom stretched alike, so each has its own threshold.
        earlier, more = _threshold(before, settings) if before.surely_water is None else (level, before.notes)
        notes += more
    extent = build_raster(grid, "uint8", lambda w: _classify(after, level, before, earlier, settings, w))
    stamp = re.search(r"(20\d\d)(0[1-9]|1[0-2])([0-3]\d)T\d{6}", inputs[source.path].main)
    return RadarFlood(extent, "-".join(stamp.groups()) if stamp else "", notes)


def _same_bands(file: RasterFile, later: dict[int, str], name: str) -> dict[int, str]:
    bands = polarisations(file)
    if all(later.values()) and all(bands.values()):
        bands = {band: kind for band, kind in bands.items() if kind in later.values()}
    if len(bands) != len(later):
        raise InputError(
            f"{file.name}: it does not have the same polarisations as {name}, so the two cannot be compared. "
            "Choose a band that both have, such as VV."
        )
    return bands


def _threshold(scene: Scene, settings: RadarSettings) -> tuple[Threshold, list[Note]]:
    unit = "" if scene.surely_water is None else " dB"
    if (level := settings.threshold) is not None:
        if not scene.levels.low < level < (0 if unit else scene.levels.high):
            wanted = "in decibels, such as -18" if unit else "within the range of its values"
            raise InputError(f"{scene.name}: a threshold of {level:g} cannot find water. Give one {wanted}.")
        note = Note(scene.name, "read", f"Water is below the stated threshold of {level:g}{unit}.")
    elif found := find_threshold(scene.values, scene.levels):
        text = (
            f"Its shores put water below {found.water:.4g}{unit}, or {found.fringe:.4g}{unit} beside other "
            "water."
        )
        return found, [*scene.notes, Note(scene.name, "read", text)]
    else:
        level = -np.inf if scene.surely_water is None else scene.surely_water
        rest = f"only what is below {level:g} dB is water" if unit else "it is taken to hold no water"
        note = Note(scene.name, "assumed", f"No part of it shows water beside land, so {rest}.")
    return Threshold(level, level), [*scene.notes, note]


def _dark(scene: Scene, threshold: Threshold, window: Window) -> BoolArray:
    """Neighbours vote, and none so loudly that one bright roof can dry the water around it."""
    around, loudest = window.grown(FRINGE_CELLS), scene.levels.least_contrast
    values = scene.values.read(around.grown(VOTING_CELLS // 2))
    water, fringe = (
        window_mean(np.clip(values - np.float32(level), -loudest, loudest), VOTING_CELLS) < 0
        for level in (threshold.water, threshold.fringe)
    )
    for _ in range(FRINGE_CELLS):
        fringe = inner(fringe, 3)
        # Booleans add up as 'or', so this is true beside any water.
        water = window_sums(water, 3) & fringe
    return water


def _classify(
    after: Scene,
    level: Threshold,
    before: Scene | None,
    earlier: Threshold,
    settings: RadarSettings,
    tile: Window,
) -> Array:
    from scipy import ndimage

    # A patch that is too small cannot reach further from the tile than it has cells.
    window = tile.grown(settings.min_cells)
    values, flooded = after.values.read(window), _dark(after, level, window)
    unseen, labels = np.isnan(values), np.full(window.shape, Label.DRY, np.uint8)
    if after.surely_water is not None:
        labels[values > after.levels.brightest_water + WALLS_ABOVE_WATER_DB] = Label.UNOBSERVED
    if before:
        drop, dark = before.values.read(window) - values, flooded
        flooded = dark & ~_dark(before, earlier, window)
        if after.surely_water is not None:
            flooded &= drop >= LEAST_DROP_DB
            labels[drop <= -LEAST_RISE_DB] = Label.UNOBSERVED
        labels[dark & ~flooded], unseen = Label.WATER, np.isnan(drop)
    patches, _ = ndimage.label(flooded, np.ones((3, 3)))
    labels[flooded & (np.bincount(patches.ravel()) >= settings.min_cells)[patches]] = Label.FLOODED
    labels[unseen] = Label.OUTSIDE
    return labels[tile.within(window).slices]


def cannot_flood(terrain: "Terrain", grid: Grid, settings: RadarSettings) -> Raster:
    """uint8 on the DEM's grid: 1 where it is too steep, or too far above a stream, for open water."""

    def of_tile(window: Window) -> Array:
        slope, hand = terrain.read(TERRAIN, window)
        ruled_out = (slope > settings.max_slope) | (hand > settings.max_hand_m)
        return np.where(np.isnan(slope), 255, ruled_out).astype(np.uint8)

    return build_raster(grid, "uint8", of_tile)


def rule_out(flood: RadarFlood, impossible: Raster, settings: RadarSettings, name: str) -> RadarFlood:
    """`impossible` is 1, on the flood's own grid, where dark ground is shadow or sand and not water."""

    def of_tile(window: Window) -> Array:
        labels = tile_at(flood.extent, window)
        wrong = (labels == Label.FLOODED) & (tile_at(impossible, window) == 1)
        return np.where(wrong, np.uint8(Label.UNOBSERVED), labels)

    extent = build_raster(flood.extent.grid, "uint8", of_tile)
    before, after = (count_cells(each, lambda tile: tile == Label.FLOODED) for each in (flood.extent, extent))
    text = (
        f"{before - after:,} dark cells are steeper than {settings.max_slope:g}° or over "
        f"{settings.max_hand_m:g} m above their stream, so they are not water."
    )
    return RadarFlood(extent, flood.date, [*flood.notes, Note(name, "dropped", text)])
