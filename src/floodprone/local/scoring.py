"""`floodprone.score`: any map, tested against a flood."""

import json
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from floodprone.compute.arrays import Array
from floodprone.errors import InputError
from floodprone.exports.hits import HITS_STYLE, Outcome, hits_and_misses, rank_cells, threshold_for_area
from floodprone.exports.map_folder import MapFolder
from floodprone.files.formats import kind_of
from floodprone.files.rasters.bands import north_up_grid, read_onto
from floodprone.files.rasters.opening import open_raster
from floodprone.files.sidecars import gather_inputs
from floodprone.files.writing import raster_blob
from floodprone.geo.grid import Window
from floodprone.geo.raster import Raster
from floodprone.geo.tiling import build_raster, tile_at
from floodprone.inventory import records
from floodprone.inventory.labels import Inventory, Label
from floodprone.inventory.mask import read_mask
from floodprone.local.exporting import working
from floodprone.local.folder import check_folder, write_files
from floodprone.local.in_memory import accepting_objects
from floodprone.models.metrics import Ranking
from floodprone.notes import Note
from floodprone.recipe.loading import PathLike, load_recipe
from floodprone.recipe.recipe import Recipe
from floodprone.recipe.section import file_paths
from floodprone.store.blobs import Blob, Inputs

_FILES = ("score.json", "hits.tif", "hits.qml", "hits.png")
_KEYS = ("map", "floods", "area", "water")
# Flood points have no area to match, so this share of the land is flagged.
_SHARE_FOR_POINTS = 0.2
_LOWEST = float(np.finfo(np.float32).min)


@dataclass(frozen=True)
class _Map:
    """Higher `scores` are wetter, so they are the file's values times `sign`.

    `kind` is `depth` or `rise` if the file says so.
    """

    name: str
    scores: Raster
    sign: int
    kind: str
    notes: list[Note]


@accepting_objects()
def score(
    map: PathLike,
    floods: PathLike,
    *,
    out: PathLike | None = None,
    threshold: float | None = None,
    lower_is_wetter: bool = False,
    nodata_is_dry: bool = False,
    settings: Sequence[str] = (),
) -> dict[str, Any]:
    """Test a run's folder, a scenario's folder or any raster against a flood that it did not see.

    Returns `auc`, `csi`, `hit_rate`, `false_alarm_ratio` and more; see docs/validation.md. With `out`,
    it also writes a map of hits and misses there. `settings` are KEY=VALUE, as in `floods.flooded=[1, 2]`.
    """
    if threshold is not None and not math.isfinite(threshold):
        raise InputError(f"--threshold: {threshold} is not a value that a map can hold. Give a number.")
    if out is not None:
        check_folder(Path(out), _FILES)
    folder = MapFolder.open(Path(map)) if _is_results(Path(map)) else None
    layer = folder and ("susceptibility" if folder.main_layer == "classes" else "depth")
    recipe = _recipe(folder.file(layer) if folder and layer else map, floods, settings)
    inputs = gather_inputs(recipe)
    with working(Path(out) if out else None), _speaking_of_the_map():
        tested = _read_map(recipe, inputs, lower_is_wetter, nodata_is_dry)
        inventory = _read_floods(recipe, inputs, tested.scores)
        labels, notes = inventory.labels, tested.notes + inventory.notes + _seen(folder, recipe, inputs)
        ranking = rank_cells(tested.scores, labels)
        notes += _unjudged(tested, inventory, ranking)
        points = _only_points(recipe, inputs, inventory)
        cut, rule = _threshold(tested, ranking, folder, threshold, points)
        outcome = hits_and_misses(tested.scores, labels, cut)
        measures = outcome.measures()
        if points:
            measures = dict.fromkeys(measures) | {"hit_rate": measures["hit_rate"]}
            text = "Flood points do not say where it stayed dry, so false alarms cannot be counted."
            notes.append(Note(inventory.name, "warning", text))
        names = ("correct_dry_km2", "false_alarms_km2", "misses_km2", "hits_km2")
        found = {"auc": ranking.auc(), "auc_new_ground": _auc_on_new_ground(folder, tested.scores, labels)}
        result = found | measures | dict(zip(names, outcome.areas_km2.tolist(), strict=True))
        result |= {
            "threshold": tested.sign * cut + 0.0,
            "flagged": rule,
            "notes": [asdict(note) for note in notes],
        }
        if out is not None:
            write_files(_files(outcome, result), Path(out), "score")
    return result


def score_lines(result: dict[str, Any]) -> Iterator[str]:
    """The measures in words."""
    yield f"AUC {result['auc']:.3f} (chance is 0.5)."
    if result["auc_new_ground"] is not None:
        yield f"AUC {result['auc_new_ground']:.3f} on land outside the flood that the run learnt from."
    yield f"Flagged: {result['flagged']}."
    yield f"Hit rate {result['hit_rate']:.3f}: the share of the flood that was flagged."
    if result["false_alarm_ratio"] is not None:
        yield f"False alarm ratio {result['false_alarm_ratio']:.3f}: the share of flagged land that was dry."
    if result["csi"] is not None:
        yield f"CSI {result['csi']:.3f}: hits, over hits, misses and false alarms together."


def _is_results(path: Path) -> bool:
    """An Esri binary grid is a folder too."""
    return path.is_dir() and not any(child.suffix.lower() == ".adf" for child in path.iterdir())


def _recipe(map: PathLike, floods: PathLike, settings: Sequence[str]) -> Recipe:
    """The map takes the DEM's place, so that floods and masks are read just as a run reads them."""
    changed = []
    for setting in settings:
        if setting.partition("=")[0].partition(".")[0].strip() not in _KEYS:
            raise InputError(f"--set {setting}: a score takes only the keys {', '.join(_KEYS)}.")
        changed.append("dem" + setting.removeprefix("map") if setting.startswith("map") else setting)
    recipe = load_recipe(None, map, floods, changed)
    if any(source.radar for source in recipe.floods):
        raise InputError("floods.radar: a score has no DEM. Map the flood with `floodprone radar` first.")
    return recipe


@contextmanager
def _speaking_of_the_map() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        text = str(error).replace("DEM", "map").replace("to learn from", "to test with")
        raise InputError(text) from None


def _read_map(recipe: Recipe, inputs: Inputs, lower_is_wetter: bool, nodata_is_dry: bool) -> _Map:
    source = recipe.dem[0]
    with open_raster(source, inputs[source.path]) as file:
        band = file.band()
        words = f"{file.band_names[band - 1]} {Path(source.path).stem}".lower()
        kind = "rise" if file.band_names[band - 1] == "rise" else "depth" if "depth" in words else ""
        sign = -1 if lower_is_wetter or kind == "rise" else 1

        def convert(values: Array) -> Array:
            return np.nan_to_num(sign * values, nan=_LOWEST) if nodata_is_dry else sign * values

        scores = read_onto(file, band, north_up_grid(file), True, convert)
        return _Map(Path(source.path).name, scores, sign, kind, file.account(band))


def _read_floods(recipe: Recipe, inputs: Inputs, scores: Raster) -> Inventory:
    """Over the whole grid, so that a flood where the map has no value is noticed."""
    level = build_raster(scores.grid, "float32", lambda window: np.zeros(window.shape, np.float32))
    land = read_mask(recipe.area, recipe.water, inputs, level).labels
    dry_given = any(source.every == "dry" for source in recipe.floods)
    found = [records.read_record(source, inputs, land, level, dry_given) for source in recipe.floods]
    return records.join_records(recipe.floods, [inputs[source.path].name for source in recipe.floods], found)


def _seen(folder: MapFolder | None, recipe: Recipe, inputs: Inputs) -> list[Note]:
    used = folder.recipe.get("checksums", {}).values() if folder else ()
    text = "The run was made with this very file, so these figures are no test of it. Give another flood."
    return [
        Note(path, "warning", text) for path in file_paths(recipe.floods) if inputs[path].checksum in used
    ]


def _unjudged(tested: _Map, inventory: Inventory, ranking: Ranking) -> list[Note]:
    remedy = "If the map leaves dry land blank, add --nodata-is-dry."
    if not ranking.flooded.any() or not ranking.dry.any():
        kind = "dry" if ranking.flooded.any() else "flooded"
        raise InputError(
            f"{tested.name}: it has no value on any land that {inventory.name} shows {kind}. {remedy}"
        )

    def count(window: Window) -> int:
        blank = np.isnan(tile_at(tested.scores, window))
        return int(np.count_nonzero(blank & (tile_at(inventory.labels, window) == Label.FLOODED)))

    share = sum(count(window) for window in tested.scores.grid.tiles()) / inventory.flooded
    text = f"It has no value under {share:.1%} of the flood, which is left out. {remedy}"
    return [Note(tested.name, "warning", text)] if share >= 0.001 else []


def _only_points(recipe: Recipe, inputs: Inputs, inventory: Inventory) -> bool:
    import shapely

    from floodprone.files.vectors.features import read_features

    sources = [(source, inputs[source.path]) for source in recipe.floods]
    if not inventory.background or any(kind_of(*each) == "raster" for each in sources):
        return False
    grid = inventory.labels.grid
    return not any(shapely.area(read_features(*each, grid).geometries).any() for each in sources)


def _threshold(
    tested: _Map, ranking: Ranking, folder: MapFolder | None, given: float | None, points: bool
) -> tuple[float, str]:
    """The score above which land is flagged, and that rule in words."""
    side = "above" if tested.sign > 0 else "below"
    if given is not None:
        return tested.sign * given, f"values {side} {given:g}"
    if folder and folder.class_names and tested.sign > 0:
        top = folder.summary["classes"][-2 if len(folder.class_names) > 3 else -1 :]
        return top[0]["above"], f"land classed {' or '.join(row['name'] for row in top)}"
    if tested.kind == "depth" and tested.sign > 0:
        return 0.0, "land with a depth above 0"
    if tested.kind == "rise":
        return -1e-6, "land that the recorded flood reaches with no rise"
    if len(ranking.scores) <= 2:
        cut = float(ranking.scores[-1])
        return (
            cut,
            "all land with a value" if cut == _LOWEST else f"values {side} {tested.sign * cut + 0.0:g}",
        )
    flooded, land = ranking.flooded.sum(), ranking.flooded.sum() + ranking.dry.sum()
    cut = threshold_for_area(ranking, _SHARE_FOR_POINTS * land if points else flooded)
    about = "a fifth of the land" if points else "as much land as flooded"
    values = "all land with a value" if cut == _LOWEST else f"values {side} {tested.sign * cut:.4g}"
    return cut, f"{values}, which comes nearest to {about} (choose with --threshold)"


def _auc_on_new_ground(folder: MapFolder | None, scores: Raster, labels: Raster) -> float | None:
    """Any map that traces its own flood scores well where the two floods overlap."""
    if not (folder and folder.has("classes") and folder.has("depth")):
        return None
    depth = folder.raster("depth")

    def beyond(window: Window) -> Array:
        return np.where(depth.read(window) > 0, np.uint8(Label.UNOBSERVED), tile_at(labels, window))

    auc = rank_cells(scores, build_raster(labels.grid, "uint8", beyond)).auc()
    return None if math.isnan(auc) else auc


def _files(outcome: Outcome, result: dict[str, Any]) -> dict[str, Blob]:
    from floodprone.exports.sheet import write_sheet
    from floodprone.exports.sheet_content import Content, Key, area_text, coloured, read_small
    from floodprone.exports.words import Words

    raster, words = raster_blob(outcome.hits, "hits and misses", HITS_STYLE.palette), Words()
    codes, mapped, grid = read_small(raster.path())
    keys = [
        Key("fill", text, colour, area_text(outcome.areas_km2[code], words))
        for code, (text, colour) in reversed(HITS_STYLE.entries.items())
    ]
    keys.append(Key("blank", "not observed, or not mapped"))
    content = Content(
        "Hits and misses",
        "",
        grid,
        coloured(codes, mapped, HITS_STYLE),
        "Outcome",
        keys,
        None,
        [("Scores", "\n".join(score_lines(result)))],
    )
    return {
        "score.json": Blob.of_bytes(json.dumps(result, indent=1).encode()),
        "hits.tif": raster,
        "hits.qml": Blob.of_bytes(HITS_STYLE.qml().encode()),
        "hits.png": Blob.written_by(lambda path: write_sheet(content, path, words), ".png"),
    }
