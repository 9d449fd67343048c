"""The tasks that set a new version against earlier ones, and judge it."""

from dataclasses import asdict, dataclass, replace

import numpy as np

from floodprone.compute.arrays import Array, FloatArray
from floodprone.errors import InputError
from floodprone.files.writing import raster_blob
from floodprone.geo.raster import Raster
from floodprone.geo.tiling import area_km2
from floodprone.inventory.labels import Label
from floodprone.layers.stack import FactorStack
from floodprone.maps.outputs import Outputs
from floodprone.recipe.settings import Reserve
from floodprone.release import floods, gate
from floodprone.release.change import class_steps, measure_change, open_map_file, scores_at
from floodprone.release.floods import Accepted, Flood
from floodprone.release.live import CHANGE_FILE, FLOODS_FILE, LABELS_FILE, Earlier, Live
from floodprone.release.notice import HEADING, with_notice
from floodprone.release.reserve import Places
from floodprone.store.blobs import Blob, Stored
from floodprone.tasks.task import task


@dataclass(frozen=True)
class Record:
    """What a version knows of floods. If it has not `learnt` from `labels`, they give only its land."""

    labels: Raster
    learnt: bool
    reserved_labels: Blob
    elevation: Raster


@dataclass(frozen=True)
class Compared:
    """`raster` is uint8 of `Flood`, and `file` is the same as a GeoTIFF."""

    raster: Raster
    file: Blob
    change: gate.InventoryChange


@task("prediction")
def judge(
    outputs: Outputs, record: Record, reserve: Reserve, live: Live | None, limits: gate.Limits
) -> Outputs:
    if outputs.maps is None:
        cause = " ".join(outputs.summary["warnings"])
        raise InputError(f"recipe: it gives no map, so there is nothing to publish. {cause}")
    classes = outputs.maps.surfaces[0].classes
    outputs = replace(outputs, files=outputs.files | {LABELS_FILE: record.reserved_labels})
    compared = _compare_floods(record, live)
    leaks = _leaks(compared, outputs.stack) if outputs.stack else []
    if live is None:
        return _conclude(outputs, record.learnt, compared, leaks, reserve, None, {}, [], None, limits)
    indices = range(len(classes.grid.tiles()))
    tiles = [[_change_tile(classes, old.classes, compared, i) for i in indices] for old in _references(live)]
    rivals = {number: _rival_scores(file, live.files[LABELS_FILE]) for number, file in live.rivals.items()}
    moves, change_file = [_summed(each) for each in tiles], _change_file(classes, tiles[0])
    return _conclude(
        outputs, record.learnt, compared, leaks, reserve, live, rivals, moves, change_file, limits
    )


def _references(live: Live) -> list[Earlier]:
    return [Earlier("the live version", live.files["classes.tif"], live.areas), *live.earlier]


def _accepted(live: Live | None) -> Accepted | None:
    if live and live.inventory:
        return Accepted(live.inventory, [Label.FLOODED])
    if live and FLOODS_FILE in live.files:
        return Accepted(open_map_file(live.files[FLOODS_FILE]), live.accepted)
    return None


@task("prediction")
def _compare_floods(record: Record, live: Live | None) -> Compared:
    accepted = _accepted(live)
    raster = floods.compare_floods(record.labels, accepted, record.learnt)
    kept, added = (area_km2(raster, [kind]) for kind in floods.IN_INVENTORY)
    # Counted on the live version's grid, so that floods which the new grid has cut off are missing too.
    before = area_km2(accepted.raster, accepted.values) if accepted else 0.0
    change = gate.InventoryChange(kept, added, max(round(before - kept, 9), 0.0))
    if live and accepted and added:
        change = replace(
            change,
            added_banks=floods.measure_banks(raster, record.elevation, [Flood.ADDED], [Flood.NONE]),
            accepted_banks=floods.measure_banks(
                raster, record.elevation, [Flood.KEPT, Flood.MISSING], [Flood.NONE, Flood.ADDED]
            ),
            foreseen_auc=floods.foreseen_auc(raster, open_map_file(live.files["susceptibility.tif"])),
        )
    return Compared(raster, raster_blob(raster, "accepted floods", floods.PALETTE), change)


@task("prediction")
def _leaks(compared: Compared, stack: FactorStack) -> list[str]:
    return floods.leaking_layers(compared.raster, stack)


@task("prediction")
def _change_tile(
    classes: Raster, old: Blob, compared: Compared, index: int
) -> tuple[Stored[Array], FloatArray]:
    accepted = np.isin(compared.raster.tile(index), [Flood.KEPT, Flood.MISSING])
    steps, moved_m2 = class_steps(classes, open_map_file(old), accepted, index)
    return Stored(steps), moved_m2


@task("prediction")
def _summed(tiles: list[tuple[Stored[Array], FloatArray]]) -> FloatArray:
    return np.asarray(np.sum([moved_m2 for _, moved_m2 in tiles], axis=0))


@task("prediction")
def _change_file(classes: Raster, tiles: list[tuple[Stored[Array], FloatArray]]) -> Blob:
    return raster_blob(
        Raster.from_tiles(classes.grid, "int16", [tile for tile, _ in tiles]), "change in class"
    )


@task("prediction")
def _rival_scores(susceptibility: Blob, labels: Blob) -> FloatArray:
    places = Places.from_file(labels)
    return scores_at(open_map_file(susceptibility), places.x, places.y)


def _skill(outputs: Outputs, flooded: Raster, live: Live | None, rivals: dict[int, FloatArray]) -> gate.Skill:
    assert outputs.maps
    susceptibility, grid = outputs.maps.surfaces[0].susceptibility, flooded.grid
    own, accepted = (Places.from_file(of[LABELS_FILE]) for of in (outputs.files, (live or outputs).files))
    own_scores, scores = (scores_at(susceptibility, at.x, at.y) for at in (own, accepted))
    if live:
        # Ground that was dry and has flooded since is left out, or a better inventory would count as worse.
        cells, own_cells = (grid.locate(at.x, at.y)[0] for at in (accepted, own))
        wet = np.isin(flooded.at(cells), [*floods.IN_INVENTORY, Flood.MISSING])
        scores[(accepted.labels == 0) & (wet | np.isin(cells, own_cells[own.labels == 1]))] = np.nan
    return gate.measure_skill(accepted.labels, scores, rivals, gate.reserve_auc(own.labels, own_scores))


@task("prediction")
def _conclude(
    outputs: Outputs,
    learnt: bool,
    compared: Compared,
    leaks: list[str],
    reserve: Reserve,
    live: Live | None,
    rivals: dict[int, FloatArray],
    moves: list[FloatArray],
    change_file: Blob | None,
    limits: gate.Limits,
) -> Outputs:
    assert outputs.maps
    surface, inventory = outputs.maps.surfaces[0], compared.change
    skill, mapped_m2 = _skill(outputs, compared.raster, live, rivals), sum(surface.area_m2)
    shares = [area_m2 / mapped_m2 for area_m2 in surface.area_m2]
    areas = gate.Areas(
        mapped_m2 / 1e6, outputs.maps.applicable_share, shares, inventory.kept_km2 + inventory.added_km2
    )
    files, measured = outputs.files | {FLOODS_FILE: compared.file}, asdict(skill) | asdict(areas)
    new_classes = bool(live and live.outdated_index and learnt)
    reasons = gate.map_objections(outputs.summary["verdict"], leaks, live.trusted_layers if live else [])
    if learnt:
        reasons += gate.inventory_objections(inventory, skill, limits)
    reasons += gate.skill_objections(skill, limits)
    if live and change_file:
        pairs = zip(_references(live), moves, strict=True)
        changes = [
            (old, measure_change(moved, areas.mapped_km2, old.areas.mapped_km2)) for old, moved in pairs
        ]
        measured, files = measured | asdict(changes[0][1]), files | {CHANGE_FILE: change_file}
        for old, change in changes:
            # Release 0.1.0 did not record the area of its floods.
            then = replace(old.areas, flood_km2=old.areas.flood_km2 or inventory.accepted_km2)
            found = gate.coverage_objections(change, limits)
            if not new_classes:
                found += gate.class_objections(areas, then, change, surface.class_names, limits)
            if found:
                reasons += [f"against {old.title}, {reason}" for reason in found]
                break
    if new_classes:
        reasons.insert(0, gate.NEW_CLASSES)
    if limits.require_approval:
        reasons.append("its schedule asks for a person's approval of every version")
    verdict = {
        "scores": measured,
        "inventory_change": asdict(inventory) | {"missing_share": inventory.missing_share},
        "doubtful_floods": gate.is_doubtful(inventory, skill),
        "leaking_layers": leaks,
        "new_classes": new_classes,
        "held_reasons": reasons,
        "limits": asdict(limits),
        "class_breaks": surface.breaks[:-1],
        "reserve": reserve.model_dump(),
        "crs": surface.classes.grid.crs,
    }
    summary = outputs.summary | {"release": verdict}
    if reasons:
        files["report.html"] = with_notice(files["report.html"], reasons)
        summary["warnings"] = [f"{HEADING}: {'; '.join(reasons)}.", *summary["warnings"]]
    return replace(outputs, files=files, summary=summary)
