"""Tasks that give the water of a whole inventory: each event, their envelope, and what defences protect."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from floodprone.compute.arrays import Array
from floodprone.geo.grid import Window
from floodprone.geo.raster import Raster
from floodprone.geo.tiling import build_raster, tile_at
from floodprone.hydrology.tasks import Drainage
from floodprone.inventory.labels import Event, Inventory, Label
from floodprone.notes import Note
from floodprone.recipe.scenarios import DefenceSource, RiverGauge
from floodprone.recipe.section import inputs_of
from floodprone.store.blobs import Inputs
from floodprone.tasks.task import task
from floodprone.terrain.stack import Field
from floodprone.water.depth.surface import Flood, Heights, Inundation, WaterSurface
from floodprone.water.depth.tasks import depth, fit_surface, inundate

if TYPE_CHECKING:
    from floodprone.water.depth.defences import Defences

# Each costs as much as the envelope does, so only this many, the last listed, have rasters of their own.
MOST_EVENTS = 24
# Land is protected if the flood would reach it this much sooner without the defences.
LEAST_PROTECTION_M = 0.05


@dataclass(frozen=True)
class Valley:
    """The ground that floods lie on. `river` is as for `flood_level`."""

    elevation: Raster
    drainage: Drainage
    river: Field | None
    defences: Defences | None

    def ground(self, removed: tuple[str, ...] = ()) -> Raster:
        """A call for the DEM with its defences, less those `removed`."""
        return _defended(self.elevation, self.defences, list(removed)) if self.defences else self.elevation


@dataclass(frozen=True)
class Waters:
    """`events` is empty if there is only one. `skipped` gives the reason for each that has no level."""

    valley: Valley
    envelope: Inundation
    events: dict[str, Inundation]
    skipped: dict[str, str]
    protected: Raster | None


@task("ingestion")
def read_defences(sources: list[DefenceSource], inputs: Inputs, elevation: Raster) -> Defences:
    from floodprone.water.depth import defences

    return defences.read_defences(sources, inputs, elevation)


def check_defences(sources: list[DefenceSource], inputs: Inputs, elevation: Raster) -> list[Note]:
    """A call for the notes on reading them, so that a fault is told before anything long starts."""
    return _notes(read_defences(sources, inputs_of(inputs, sources), elevation)) if sources else []


@task("ingestion")
def _notes(defences: Defences) -> list[Note]:
    return defences.notes


@task("prediction")
def _defended(elevation: Raster, defences: Defences, removed: list[str]) -> Raster:
    from floodprone.water.depth.defences import defended_ground

    kept, lost = defences.split(removed)
    return build_raster(elevation.grid, "float32", lambda tile: defended_ground(elevation, kept, lost, tile))


@task("prediction")
def find_waters(valley: Valley, inventory: Inventory, gauge: RiverGauge | None) -> Waters | str:
    """The inventory's water, or the reason why it has no level."""
    if inventory.fault:
        return inventory.fault
    floods = _with_their_marks(inventory.events)
    if len(floods) == 1:
        ((name, (labels, marks)),) = floods.items()
        return _from_envelope(valley, _surface(valley, labels, marks), gauge, {}, {}, name)
    surfaces = {name: _surface(valley, *floods[name]) for name in list(floods)[-MOST_EVENTS:]}
    earlier = dict.fromkeys(list(floods)[:-MOST_EVENTS], f"only the last {MOST_EVENTS} floods get their own")
    return _from_events(valley, inventory.labels, earlier | surfaces, gauge)


def _with_their_marks(events: list[Event]) -> dict[str, tuple[Raster, Heights | None]]:
    """A file of marks belongs to the outline with its name or date, or else to the only one there is."""
    outlines = [event for event in events if not event.marks]
    marks: dict[str, list[Event]] = {event.name: [] for event in outlines}
    surveys = [event for event in events if event.marks]
    for event in surveys:
        same = [outline for outline in outlines if _same_flood(outline, event)]
        if not same and len(outlines) == 1 and not (outlines[0].date and event.date):
            same = outlines
        marks.setdefault(same[0].name if same else event.name, []).append(event)

    def joined(own: list[Event]) -> Heights | None:
        parts = [survey.marks for survey in own if survey.marks]
        return Heights.highest(*map(np.concatenate, zip(*parts, strict=True))) if parts else None

    return {event.name: (event.labels, joined(marks[event.name])) for event in events if event.name in marks}


def _same_flood(first: Event, second: Event) -> bool:
    # A number in brackets only tells two events of one name apart.
    names = {re.sub(r" \(\d+\)$", "", event.name) for event in (first, second)}
    return len(names) == 1 or bool(first.date and first.date == second.date)


def _surface(valley: Valley, labels: Raster, marks: Heights | None) -> WaterSurface | str:
    if marks:
        labels = _relabelled(labels, marks, Label.FLOODED.value)
    if valley.defences:
        # Whether water stands on a defence depends on its crest, and not on the outline's last cell.
        labels = _relabelled(labels, valley.defences.split([])[0], Label.UNOBSERVED.value)
    flood = Flood(valley.ground(), valley.drainage.filled, valley.drainage.area_m2, labels, marks)
    return fit_surface(flood, valley.river)


@task("prediction")
def _relabelled(labels: Raster, cells: Heights, label: int) -> Raster:
    def tile(window: Window) -> Array:
        codes, (places, _) = tile_at(labels, window).copy(), cells.within(labels.grid, window)
        codes[places] = np.where(codes[places] < Label.WATER, label, codes[places])
        return codes

    return build_raster(labels.grid, "uint8", tile)


@task("prediction")
def _from_events(
    valley: Valley, labels: Raster, surfaces: dict[str, WaterSurface | str], gauge: RiverGauge | None
) -> Waters | str:
    skipped = {name: found for name, found in surfaces.items() if isinstance(found, str)}
    events = {n: inundate(s, valley.ground()) for n, s in surfaces.items() if isinstance(s, WaterSurface)}
    if not events:
        return _from_envelope(valley, _surface(valley, labels, None), gauge, {}, skipped, "")
    envelope = _envelope(valley, labels, [depth(event, 0.0) for event in events.values()], events)
    return _from_envelope(valley, envelope, gauge, events, skipped, "")


@task("prediction")
def _envelope(
    valley: Valley, labels: Raster, depths: list[Raster], events: dict[str, Inundation]
) -> WaterSurface | str:
    """Land that one flood was carried into is flooded, even if a smaller one was seen to leave it dry."""

    def deepest(window: Window) -> Array:
        metres = np.zeros(window.shape, np.float32)
        for raster in depths:
            np.fmax(metres, tile_at(raster, window), out=metres)
        return metres

    def label(window: Window) -> Array:
        return np.where(tile_at(greatest, window) > 0, np.uint8(Label.FLOODED), tile_at(labels, window))

    greatest = build_raster(labels.grid, "float32", deepest)
    surface = _surface(valley, build_raster(labels.grid, "uint8", label), None)
    return _at_depths(surface, valley.ground(), greatest, [event.surface for event in events.values()])


@task("prediction")
def _at_depths(
    surface: WaterSurface | str, ground: Raster, depths: Raster, events: list[WaterSurface]
) -> WaterSurface | str:
    """The envelope is as deep as its deepest event, and as uncertain as the least certain."""
    if isinstance(surface, str):
        return surface

    def level(window: Window) -> Array:
        metres = tile_at(depths, window)
        return np.where(metres > 0, tile_at(ground, window) + metres, tile_at(surface.level, window))

    worst = max((event.accuracy for event in events), key=lambda accuracy: accuracy.error or 0)
    accuracy = replace(surface.accuracy, error=worst.error, error_90=worst.error_90, marks=worst.marks)
    return replace(surface, level=build_raster(ground.grid, "float32", level), accuracy=accuracy)


@task("prediction")
def _from_envelope(
    valley: Valley,
    surface: WaterSurface | str,
    gauge: RiverGauge | None,
    events: dict[str, Inundation],
    skipped: dict[str, str],
    only: str,
) -> Waters | str:
    """`only` names the flood that the envelope is, if there is only one."""
    if isinstance(surface, str):
        return surface
    if gauge:
        from floodprone.water.depth.gauges import at_gauge

        surfaces = {only: surface} if only else {name: event.surface for name, event in events.items()}
        surface = at_gauge(surface, valley.elevation, gauge, surfaces)
    envelope = inundate(surface, valley.ground())
    protected = _protected(envelope, inundate(surface, valley.ground(("all",)))) if valley.defences else None
    return Waters(valley, envelope, events, skipped, protected)


@task("prediction")
def _protected(defended: Inundation, undefended: Inundation) -> Raster:
    def tile(window: Window) -> Array:
        rise, sooner = tile_at(defended.rise, window), tile_at(undefended.rise, window)
        codes = (rise - sooner >= LEAST_PROTECTION_M).astype(np.uint8)
        codes[tile_at(defended.surface.labels, window) >= Label.WATER] = 255
        return codes

    return build_raster(defended.rise.grid, "uint8", tile)
