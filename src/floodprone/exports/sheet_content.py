"""What a map sheet shows and says, apart from where it goes on the page."""

import base64
import math
import re
import zlib
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any, Literal

import numpy as np
import rasterio
import shapely

from floodprone.compute.arrays import Array, BoolArray, Table
from floodprone.errors import InputError
from floodprone.exports.map_folder import MapFolder
from floodprone.exports.words import Words
from floodprone.exposure.reached import DEPTHS_M
from floodprone.geo.grid import Grid, Window
from floodprone.maps.classes import classify
from floodprone.maps.output_layers import OutputLayer
from floodprone.maps.styles import Ramp, Swatches, class_style
from floodprone.report import viewer

# An A3 map at over 200 dots to the inch.
MOST_PIXELS = 2800
_CAVEATS = {
    "water": "This is not a hydraulic model: it knows no timing, speed or volume.",
    "index": "The map ranks places against each other. It gives no yearly chance of flooding, and the lowest "
    "class is not safe from every flood.",
}
_SUBJECTS = {
    "classes": "Flood susceptibility",
    "susceptibility": "Flood susceptibility",
    "depth": "Depth of the recorded flood",
}
_WATER_LAYERS = ("depth", "rise", "protected")
_MOST_SHADOW = 0.22
_DEPTH_COLOURS = ("#ffffff", "#b3d5ec", "#6baed6", "#2f7ebc", "#08306b")


@dataclass(frozen=True)
class Key:
    """A row of the legend. `note` stands at its right, and `meaning` under it."""

    kind: Literal["fill", "outline", "hatch", "border", "blank"]
    text: str
    colour: str = ""
    note: str = ""
    meaning: str = ""


@dataclass(frozen=True)
class Content:
    """The arrays lie on `grid`. `colours` is uint8 RGBA, clear where nothing is mapped."""

    title: str
    subtitle: str
    grid: Grid
    colours: Array
    legend: str
    keys: list[Key]
    ramp: Ramp | None
    sections: list[tuple[str, str]]
    flooded: BoolArray | None = None
    untrusted: BoolArray | None = None
    zones: dict[str, shapely.Geometry] = field(default_factory=dict)


def read_small(path: Path, window: Window | None = None) -> tuple[Array, BoolArray, Grid]:
    """A raster thinned to what paper can show, where it has values, and its grid.

    Without a `window`, it is the part that has values.
    """
    with rasterio.open(path, driver="GTiff") as file:
        window = window or _mapped_window(file)
        stride = math.ceil(max(window.shape) / MOST_PIXELS)
        height, width = (math.ceil(side / stride) for side in window.shape)
        values = file.read(1, window=window.slices, out_shape=(height, width), masked=True)
        crs = file.crs.to_wkt() if file.crs else None
        part = Grid.from_transform(file.shape, file.transform, crs).part(window)
    x_step, y_step = part.x_step * part.width / width, part.y_step * part.height / height
    return (
        values.data,
        ~np.ma.getmaskarray(values),
        Grid(height, width, part.west, part.north, x_step, y_step, crs),
    )


def _mapped_window(file: rasterio.DatasetReader) -> Window:
    stride = math.ceil(max(file.shape) / MOST_PIXELS)
    mapped = file.read_masks(1, out_shape=tuple(math.ceil(side / stride) for side in file.shape)) > 0
    whole = Window(0, 0, *file.shape)
    if not mapped.any():
        return whole
    rows, columns = (
        np.flatnonzero(mapped.any(axis=axis)) * file.shape[1 - axis] // mapped.shape[1 - axis]
        for axis in (1, 0)
    )
    found = Window(int(rows[0]), int(columns[0]), int(np.ptp(rows)) + 1, int(np.ptp(columns)) + 1)
    return found.grown(2 * stride).overlap(whole)


def coloured(values: Array, mapped: BoolArray, style: Ramp | Swatches) -> Array:
    table = np.zeros((256, 4), np.uint8)
    if isinstance(style, Swatches):
        table[list(style.palette)] = list(style.palette.values())
        return table[values]
    table[:255] = np.column_stack([style.steps(255), np.full(255, 255)])
    shades = np.rint(np.clip(np.nan_to_num(values) / style.top, 0, 1) * 254)
    return table[np.where(mapped, shades, 255).astype(np.uint8)]


def area_text(km2: float, words: Words) -> str:
    digits = 0 if km2 >= 100 or not km2 else 1 if km2 >= 10 else 2
    return f"{km2:,.{digits}f} {words.km}²".replace(",", "\u202f").replace(".", words.decimal)


def run_content(folder: MapFolder, name: str, words: Words) -> Content:
    """The sheet of the raster `name`, with the recorded flood, the untrusted land and the zones over it."""
    path = folder.file(name)
    if not (layer := folder.layers.get(name)):
        raise InputError(f"{path}: is not a raster that floodprone wrote, or its .qml style is missing.")
    with rasterio.open(path, driver="GTiff") as file:
        window = _mapped_window(file)
    values, mapped, grid = read_small(path, window)
    style = class_style(words.class_names(folder.class_names)) if layer.name == "classes" else layer.style
    if layer.name == "depth":
        values, style = classify(np.where(mapped, values, np.nan), [*DEPTHS_M, np.inf]), _depth_bands(words)
    colours, keys, ramp = coloured(values, mapped, style), [], None
    if isinstance(style, Ramp):
        ramp = replace(style, legend=words.legend_ends or style.legend)
    else:
        keys = _fill_keys(style, folder.summary["classes"] if name == "classes" else [], words)
    _shade(colours, folder, grid)
    flooded = untrusted = None
    if name != "depth" and folder.has("depth") and folder.has("classes"):
        flooded = read_small(folder.file("depth"), window)[0] > 0
        keys.append(Key("outline", words.recorded_flood))
    if layer.name not in (*_WATER_LAYERS, "applicability") and folder.has("applicability"):
        untrusted = read_small(folder.file("applicability"), window)[0] == 0
        if untrusted.any():
            keys.append(Key("hatch", words.untrusted))
    zones = _zones(folder)
    if zones:
        keys.append(Key("border", words.zones))
    keys.append(Key("blank", words.not_mapped))
    subject = _subject(folder, name, layer)
    title = words.title or folder.title or subject
    subtitle = "" if words.title or title == subject else subject
    return Content(
        title,
        subtitle if words.subtitle is None else words.subtitle,
        grid,
        colours,
        words.legend or ("Susceptibility" if layer.name == "classes" else layer.title),
        keys,
        ramp,
        [
            (words.verdict_heading, _verdict(folder, layer.name, words)),
            (words.sources_heading, _sources(folder, words)),
        ],
        flooded,
        untrusted,
        zones,
    )


def _fill_keys(style: Swatches, classes: Table, words: Words) -> list[Key]:
    """From the highest code. `classes` are the summary's, which give each one's area and meaning."""
    keys = {code: Key("fill", text, colour) for code, (text, colour) in style.entries.items()}
    meanings = words.class_meanings([row.get("meaning", "") for row in classes])
    for row, meaning in zip(classes, meanings, strict=True):
        keys[row["class"]] = replace(
            keys[row["class"]], note=area_text(row["area_km2"], words), meaning=meaning
        )
    return list(reversed(keys.values()))


def _subject(folder: MapFolder, name: str, layer: OutputLayer) -> str:
    if scenario := _scenario(folder, name):
        return f"Depth of water in the scenario “{scenario['name']}”"
    subject = _SUBJECTS.get(layer.name, layer.title)
    return f"{subject}: {PurePosixPath(name).parent.name}" if "/" in name else subject


def _depth_bands(words: Words) -> Swatches:
    """On paper, the pale end of a ramp cannot be told from dry land."""
    bounds = [f"{bound:g}".replace(".", words.decimal) for bound in DEPTHS_M]
    bands = [
        *(f"{low} \N{EN DASH} {high} {words.m}" for low, high in pairwise(bounds)),
        f"> {bounds[-1]} {words.m}",
    ]
    return Swatches(dict(enumerate(zip([words.dry, *bands], _DEPTH_COLOURS, strict=True), 1)))


def _shade(colours: Array, folder: MapFolder, grid: Grid) -> None:
    """Darken the slopes that face away from the light. The folder has no DEM, but its report has these."""
    context = (viewer.map_in(folder.report) or {}).get("context")
    if not context:
        return
    cells, whole = context["shade"]["cells"], folder.grid
    light = np.frombuffer(zlib.decompress(base64.b64decode(cells["data"])), np.uint8).reshape(
        -1, cells["width"]
    )
    x, y = grid.centres(np.arange(grid.width))[0], grid.centres(np.arange(grid.height) * grid.width)[1]
    rows, columns = ((whole.north - y) / whole.y_step, (x - whole.west) / whole.x_step)
    light = light[np.ix_(rows.astype(int) // cells["stride"], columns.astype(int) // cells["stride"])]
    shadow = np.clip(1 - light / np.float32(context["shade"]["level"]), 0, 1)
    colours[..., :3] = colours[..., :3] * (1 - _MOST_SHADOW * shadow[..., None])


def _scenario(folder: MapFolder, name: str) -> dict[str, Any] | None:
    listed = folder.summary.get("water", {}).get("scenarios", [])
    return folder.summary.get("scenario") or next(
        (each for each in listed if name == f"{each['folder']}/depth"), None
    )


def _level_error(water: dict[str, Any]) -> str:
    if water.get("too_coarse"):
        return "The elevation model is too coarse for these depths to mean much."
    if water.get("level_error_m") is None:
        return "The error of the water's level could not be measured."
    return (
        "On shoreline that was held out, the recorded flood's level was missed by "
        f"{water['level_error_m']:.2f} m on average. A higher flood is less certain."
    )


def _zones(folder: MapFolder) -> dict[str, shapely.Geometry]:
    """In the order of their rank."""
    from pyogrio import raw

    path = folder.path / "exposure" / "zones.gpkg"
    if not path.is_file():
        return {}
    _, _, geometries, (names,) = raw.read(path, columns=["zone"])
    return dict(zip(names, shapely.from_wkb(geometries), strict=True))


def _verdict(folder: MapFolder, layer: str, words: Words) -> str:
    caveat = (
        _CAVEATS["water" if layer in _WATER_LAYERS else "index"] if words.caveat is None else words.caveat
    )
    if words.verdict is not None:
        return f"{words.verdict}\n{caveat}"
    verdict = folder.summary.get("verdict")
    if not verdict or layer in _WATER_LAYERS:
        water = folder.summary.get("water") or folder.summary.get("scenario") or {}
        return f"{_level_error(water)}\n{caveat}"
    if folder.recipe.get("units") == "catchments" and words.caveat is None:
        caveat += " Each catchment has one class all over, which does not mean that all of it would flood."
    # The reader of a sheet has none of the run's files.
    cautions = [re.sub(r" \(\w+\.tif\)", "", text) for text in verdict["cautions"]]
    return "\n".join(
        [verdict["headline"], *verdict["findings"][:1], *(cautions if verdict["faults"] else []), caveat]
    )


def _sources(folder: MapFolder, words: Words) -> str:
    if words.sources is not None:
        return words.sources
    lines = []
    for key, title in (("dem", "Elevation"), ("floods", "Floods"), ("layers", "Layers"), ("zones", "Zones")):
        given = (folder.recipe or folder.summary.get("sources", {})).get(key) or {}
        parts = given if isinstance(given, list) else given.values() if key == "layers" else [given]
        names = list(dict.fromkeys(PureWindowsPath(part["path"]).name for part in parts if "path" in part))
        if names:
            more = f" and {len(names) - 4} more" if len(names) > 4 else ""
            lines.append(f"{title}: {', '.join(names[:4])}{more}")
    if credits := folder.recipe.get("credits") or folder.summary.get("credits"):
        lines.append(credits)
    return "\n".join(lines)
