"""Normalised differences of two bands of imagery: NDVI, NDBI and NDWI."""

import re
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from floodprone.compute.arrays import Array, FloatArray
from floodprone.errors import InputError
from floodprone.files.products import LANDSAT, LANDSAT_LEVEL_1, as_product, with_conventions
from floodprone.files.rasters.bands import read_aligned
from floodprone.files.rasters.opening import RasterFile, open_raster
from floodprone.files.tables.columns import listed, plain
from floodprone.geo.grid import Grid, Window
from floodprone.geo.raster import Raster
from floodprone.geo.tiling import build_raster, tile_at
from floodprone.layers.layer import Layer, stated_factor
from floodprone.notes import Note
from floodprone.recipe.inputs import Source
from floodprone.recipe.layers import INDEX_BANDS, Colour, LayerSource
from floodprone.store.blobs import Input, Inputs

_NAMES = {"green": "green", "red": "red", "nir": r"nir(08)?|near ?infra ?red", "swir": r"swir( ?1|16)?"}
_SENTINEL_2 = {"green": "b0?3", "red": "b0?4", "nir": "b0?8", "swir": "b11"}
# Earlier Landsats number their bands otherwise, and have no reflectance in band 6.
_LANDSAT_8 = {"green": "sr b3", "red": "sr b4", "nir": "sr b5", "swir": "sr b6"}
# Since 2022 Sentinel-2 adds 1,000 to every number, and Landsat's 0 is at 7,273. Noise dips a little below.
_SENTINEL_2_DARKEST, _LANDSAT_DARKEST = 950, 7000
# At Level 1, Landsat's 0 is at 5,000. As plain ten-thousandths, a scene so bright would be all snow or cloud.
_LEVEL_1_DARKEST = 4900
_LANDSAT_CELL_M = 20, 35
# Sentinel-2's scene classes for shadow, cloud and cirrus; and Landsat's bits 1 to 4, for the same.
_CLOUDY: dict[str, Callable[[FloatArray], Array]] = {
    "scl": lambda codes: np.isin(codes, (3, 8, 9, 10)),
    "qa pixel": lambda codes: codes.astype(np.int64) & 0b11110 > 0,
}


def normalised_difference(first: FloatArray, second: FloatArray) -> FloatArray:
    """From -1 to 1, with NaN where both are dark. Corrected reflectance can dip below 0, and counts as 0."""
    first, second = np.maximum(first, 0), np.maximum(second, 0)
    with np.errstate(invalid="ignore"):
        return (first - second) / (first + second)


def index_of(name: str, layer: LayerSource) -> str | None:
    """The index that the recipe states, or that the layer is named for."""
    named = [word for word in plain(name).split() if word in INDEX_BANDS]
    index = layer.index or (named[0] if named else None)
    if not layer.index and index == "ndwi" and set(layer.bands) == {"green", "nir"}:
        return "ndwi-green"
    return index


def index_layer(name: str, layer: LayerSource, inputs: Inputs, grid: Grid) -> Layer:
    source = inputs[layer.path].name
    if not (index := index_of(name, layer)):
        raise InputError(f"{source}: `bands` needs an `index`: one of {', '.join(INDEX_BANDS)}.")
    colours = INDEX_BANDS[index]
    bands = [_band_source(layer, colour, inputs[layer.path], index) for colour in colours]
    if bands[0] == bands[1]:
        raise InputError(f"{source}: {' and '.join(colours)} are the same band. Correct `bands`.")
    bands, said = _as_reflectance(bands, inputs)
    (first, notes), (second, more) = (read_aligned(band, inputs[band.path], grid, False) for band in bands)
    cloud = _cloud(layer, inputs[layer.path], grid)

    def difference(window: Window) -> FloatArray:
        values = normalised_difference(tile_at(first, window), tile_at(second, window))
        return np.where(tile_at(cloud, window) == 1, np.float32("nan"), values) if cloud else values

    raster = build_raster(grid, "float32", difference)
    formula = "({0} - {1}) / ({0} + {1})".format(*colours)
    factor = replace(stated_factor(name, layer), unit="", description=f"{index[:4].upper()}, {formula}")
    text = f"'{name}' is {formula}, with the bands taken as proportional to reflectance."
    if cloud:
        text += " Cloud and its shadow are left out, by the scene's quality band."
    return Layer([factor], [raster], None, [*notes, *more, *said, Note(source, "read", text)])


def _cloud(layer: LayerSource, given: Input, grid: Grid) -> Raster | None:
    """1 under cloud or its shadow, if the file has a band that says where those are."""
    with open_raster(layer, given) as file:
        found = [name for name in file.band_names if plain(name) in _CLOUDY]
    if not found:
        return None
    band = layer.model_copy(update={"band": found[0], "scale": 1.0, "offset": 0.0})
    cloudy = _CLOUDY[plain(found[0])]
    return read_aligned(
        band, given, grid, True, lambda codes: cloudy(np.nan_to_num(codes)).astype(np.float32)
    )[0]


def _band_source(layer: LayerSource, colour: Colour, given: Input, index: str) -> Source:
    band = layer.bands.get(colour)
    if isinstance(band, Source):
        shared = {
            key: getattr(layer, key)
            for key in ("crs", "nodata", "scale", "offset")
            if getattr(band, key) is None
        }
        return band.model_copy(update=shared)
    if band is None:
        with open_raster(layer, given) as file:
            names = [plain(name) for name in file.band_names]
        patterns = _SENTINEL_2 if _is_sentinel_2(names) else _LANDSAT_8 if "sr b6" in names else _NAMES
        found = [number for number, name in enumerate(names, 1) if re.fullmatch(patterns[colour], name)]
        if len(found) != 1:
            example = ", ".join(f"{each}: NUMBER" for each in INDEX_BANDS[index])
            raise InputError(
                f"{given.name}: nothing says which of its {len(names)} bands "
                f"({listed(filter(None, names))}) is "
                f"{colour}. State them by number, name or file, as `bands: {{{example}}}`."
            )
        band = found[0]
    return layer.model_copy(update={"band": band})


def _is_sentinel_2(names: list[str]) -> bool:
    """Landsat has no band 8A or 12, pads no number with 0, and never has band 8 with just 2, 3 and 4."""
    return any(re.fullmatch(r"b(8a|12|0\d)", name) for name in names) or (
        "b8" in names and set(names) <= {"b2", "b3", "b4", "b8", "b11"}
    )


def _as_reflectance(bands: list[Source], inputs: Inputs) -> tuple[list[Source], list[Note]]:
    """The bands with their product's scale and offset. An offset that is likely but unknown stops the run."""
    settled, notes, darkest, sentinel, landsat_cells = [], [], [], False, True
    for band in bands:
        given = inputs[band.path]
        with open_raster(band, given) as file:
            number = file.band()
            declared = (file.scales[number - 1], file.offsets[number - 1]) != (1, 0)
            if declared or band.scale is not None or band.offset is not None:
                settled.append(band)
                continue
            names, floor = [plain(name) for name in file.band_names], _darkest(file, [number])
            # Reflectance itself is below 1 or 2, so the file has been converted already.
            found, said = with_conventions(band, given, "imagery") if floor > 2 else (band, [])
            if not said and floor > _LANDSAT_DARKEST / 2 and re.fullmatch(r"sr b\d", names[number - 1]):
                found, said = as_product(band, given.name, LANDSAT.title, LANDSAT.keys)
            if _is_sentinel_2(names):
                visible = [n for n, name in enumerate(names, 1) if re.fullmatch(r"b0?[234]|b12", name)]
                floor = min(floor, _darkest(file, visible))
            landsat_cells &= _LANDSAT_CELL_M[0] < file.grid.mean_cell_m() < _LANDSAT_CELL_M[1]
        sentinel |= _is_sentinel_2(names) or bool(re.search(r"(^|_)B(0\d|8A|11)(_\d0m)?\.", given.main))
        settled.append(found)
        notes += said
        darkest += [] if said else [floor]
    name = inputs[bands[0].path].name
    if not darkest or min(darkest) < (_SENTINEL_2_DARKEST if sentinel else _LEVEL_1_DARKEST):
        return settled, notes
    if landsat_cells and not sentinel and len(darkest) == len(bands) and min(darkest) < _LANDSAT_DARKEST:
        title = f"{LANDSAT_LEVEL_1.title}, which its cell size and its darkest value fit"
        products = [as_product(band, name, title, LANDSAT_LEVEL_1.keys) for band in settled]
        return [band for band, _ in products], products[0][1]
    raise InputError(
        f"{name}: even its darkest ground reads {min(darkest):,.0f}, so its numbers may carry an offset, "
        "which would bias the index. State `scale: NUMBER` and `offset: NUMBER` from its metadata. They are "
        "0.0001 and -0.1 for Sentinel-2 from processing baseline 04.00, 0.0001 and 0 for earlier or "
        "harmonised scenes, 0.0000275 and -0.2 for Landsat's surface reflectance, and 0.00002 and -0.1 for "
        "Landsat 8 and 9 at Level 1."
    )


def _darkest(file: RasterFile, bands: list[int]) -> float:
    """The value that all but the darkest thousandth of the middle of the scene exceed, without fill."""
    values = np.array([file.sample(band) for band in bands])
    lit = values[values > 0]
    return float(np.quantile(lit, 0.001)) if len(lit) else np.inf if not bands else 0.0
