"""A flood as a raster of codes."""

import numpy as np

from floodprone.compute.arrays import Array, FloatArray
from floodprone.errors import InputError
from floodprone.files.products import with_conventions
from floodprone.files.rasters.bands import read_band, read_onto, settle_crs
from floodprone.files.rasters.opening import RasterFile, open_raster
from floodprone.geo.grid import Grid, Window
from floodprone.geo.raster import Raster
from floodprone.geo.tiling import build_raster, count_cells, tile_at
from floodprone.inventory.codes import CodeSet
from floodprone.inventory.labels import Label
from floodprone.inventory.tally import Tally
from floodprone.notes import Note
from floodprone.recipe.floods import FloodSource
from floodprone.store.blobs import Input

_DATABASE_BANDS = ("flooded", "clear_views", "jrc_perm_water")
_NOAA_VARIABLE = "waterdetection"


def read_flood_raster(source: FloodSource, input: Input, grid: Grid) -> tuple[Raster, list[Note]]:
    """Float32 of `Label` on the DEM's grid, with NaN where the file has nodata or does not reach."""
    if source.label or source.event or source.every:
        raise InputError(
            f"{input.name}: a raster has no rows for `label:`, `event:` or `every:` to speak of. List its "
            "codes under `flooded:` and `dry:`, and one entry under `floods` for each flood."
        )
    source, said = with_conventions(source, input, "floods")
    with open_raster(source, input, _NOAA_VARIABLE) as file:
        if source.band is None and set(_DATABASE_BANDS) <= set(file.band_names):
            return _from_database(file, grid)
        raster, notes = _from_codes(source, file, grid)
    return raster, notes + said


def _from_codes(source: FloodSource, file: RasterFile, grid: Grid) -> tuple[Raster, list[Note]]:
    stated = {Label.DRY: source.dry, Label.FLOODED: source.flooded, Label.WATER: source.water}
    # What the recipe states comes last, and so overrules the usual meaning of 0 and 1.
    meanings = [(label, CodeSet([float(label)])) for label in (Label.DRY, Label.FLOODED) if not stated[label]]
    meanings += [(label, CodeSet(codes)) for label, codes in stated.items() if codes]
    others, all_codes = Tally(), Tally()

    def to_labels(values: FloatArray) -> FloatArray:
        labels = values * np.float32(0) + np.float32(Label.UNOBSERVED)
        for label, codes in meanings:
            np.copyto(labels, np.float32(label), where=codes.among_numbers(values))
        others.add(values[labels == Label.UNOBSERVED])
        return labels

    def tallied(values: FloatArray) -> FloatArray:
        all_codes.add(values[~np.isnan(values)])
        return values

    # A flood extent is often saved with its dry code tagged as nodata, so that a GIS hides it.
    listed_codes = [code for codes in stated.values() for code in codes or ()]
    file.voids = tuple(void for void in file.voids if void not in listed_codes)
    if file.nodata in listed_codes:
        file.notes.append(Note(file.name, "read", f"Its nodata value, {file.nodata:g}, is a listed code."))
        file.nodata = None
    raster, notes = read_band(file, grid, True, to_labels)
    if others.counts and not (source.flooded or source.dry):
        read_band(file, grid, True, tallied)
        raise InputError(
            f"{file.name}: it has codes other than 0 and 1, so what flooded is ambiguous. "
            f"Over the DEM it holds {all_codes.text(file.grid)}. From its legend, state `flooded: [CODES]`, "
            "`dry: [CODES]` and, for ordinary water, `water: [CODES]`; or for depths, `flooded: '>NUMBER'`. "
            "Every other code is then not observed."
        )
    if others.counts:
        notes = [*notes, Note(file.name, "read", f"These codes are not observed: {others.text(file.grid)}.")]
    return raster, notes


def _from_database(file: RasterFile, grid: Grid) -> tuple[Raster, list[Note]]:
    """The Global Flood Database marks rivers and lakes as flooded, and ground under cloud as dry."""
    settle_crs(file, grid)
    wet, views, permanent = (
        read_onto(file, file.band(name), grid, True, np.sign) for name in _DATABASE_BANDS
    )

    def label(window: Window) -> FloatArray:
        labels = tile_at(wet, window).copy()
        labels[(labels == Label.DRY) & ~(tile_at(views, window) > 0)] = Label.UNOBSERVED
        labels[tile_at(permanent, window) > 0] = Label.WATER
        return labels

    text = (
        "It is from the Global Flood Database: permanent water and ground with no clear view are set aside."
    )
    notes = [*file.account(file.band("flooded")), Note(file.name, "assumed", text)]
    return build_raster(grid, "float32", label), list(dict.fromkeys(notes))


def observed_labels(extent: Raster, mask: Raster, observed: Raster | None, rest: Label) -> Raster:
    """uint8 of `Label`, from floats or bytes. Dry land is believed only where `observed` is 1.

    A file that marks nothing but the flood has all the rest of `observed` as dry. Other blank
    cells are `rest`.
    """
    only_floods = observed is not None and not count_cells(extent, lambda tile: tile == Label.DRY)

    def label(window: Window) -> Array:
        codes = tile_at(extent, window)
        blank = ~(codes <= Label.WATER)
        labels = np.where(blank, codes.dtype.type(rest), codes).astype(np.uint8)
        if observed:
            seen = tile_at(observed, window) == 1
            labels[(labels == Label.DRY) & ~seen] = Label.UNOBSERVED
            labels[blank & seen & only_floods] = Label.DRY
        ground = tile_at(mask, window)
        return np.where(ground == Label.UNOBSERVED, labels, ground)

    return build_raster(extent.grid, "uint8", label)
