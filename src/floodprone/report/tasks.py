"""From a run's results to its summary, tables, figures and report."""

import math
from dataclasses import asdict, dataclass, field, replace
from importlib.metadata import version
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Any

from floodprone.catchments.catchments import Catchments
from floodprone.compute.arrays import Table
from floodprone.files.writing import csv_blob
from floodprone.geo.raster import Raster
from floodprone.hydrology.tasks import Drainage
from floodprone.inventory.labels import Inventory
from floodprone.maps.areas import class_table, high_share_pct
from floodprone.maps.outputs import Maps
from floodprone.maps.saved.model import SavedModel
from floodprone.maps.styles import class_style
from floodprone.notes import Note
from floodprone.recipe.recipe import Recipe
from floodprone.recipe.section import FileSection, file_sections
from floodprone.report import charts, methods, page, viewer
from floodprone.report.paper.tasks import PaperFigures
from floodprone.report.shapes import run_shapes
from floodprone.report.still_map import still_map
from floodprone.report.viewer.context import gather_context
from floodprone.store.blobs import Blob, Stored
from floodprone.tasks.task import task
from floodprone.validation.importance import Explanation, explain_model
from floodprone.validation.results import Validation
from floodprone.validation.scorecard import Scorecard, score_all
from floodprone.validation.verdict import judge, judge_carried

if TYPE_CHECKING:
    from floodprone.exposure.tables import Exposure

_NOTE_ORDER = ("warning", "dropped", "repaired", "assumed", "read")


@dataclass(frozen=True)
class Assessed:
    """All that can be said of a model before it is mapped. `figures` are SVG, by name."""

    card: Scorecard
    explanation: Explanation
    figures: Stored[dict[str, str]]
    files: dict[str, Blob] = field(default_factory=dict)

    @property
    def origin(self) -> dict[str, Any]:
        """What the stored model remembers of its scores."""
        return {"auc": self.card.selected["auc"], "faults": judge(self.card, None).faults}


@dataclass(frozen=True)
class Illustrated:
    """`viewer` is the markup of the report's map."""

    viewer: Stored[str]
    figures: Stored[dict[str, str]]


@dataclass(frozen=True)
class Findings:
    files: dict[str, Blob]
    summary: dict[str, Any]


def assess(validation: Validation, record_fault: str | None, seed: int) -> Assessed:
    card, explanation = score_all(validation, seed), explain_model(validation, seed)
    card.summary["validation"] |= {"record_fault": record_fault, "against_trend": explanation.against_trend}
    return Assessed(card, explanation, Stored(charts.score_charts(card, explanation)))


@task("prediction")
def illustrate(
    maps: Maps,
    elevation: Raster,
    drainage: Drainage,
    mask: Raster,
    inventory: Inventory | None,
    catchments: Catchments | None,
    exposure: "Exposure | None",
) -> Illustrated:
    shapes = run_shapes(elevation.grid, catchments, exposure.files if exposure else {})
    context = gather_context(elevation, mask, inventory, drainage.area_m2, shapes)
    classes, layers = class_table(maps.surfaces[0]), maps.layers(every_model=True)
    meanings = {row["class"]: row.get("meaning") or "" for row in classes}
    shown = viewer.embedded_map("", layers, meanings) | {"context": context.described()}
    figures = {"map": still_map(maps, context, classes), "classes": charts.class_chart(classes)}
    return Illustrated(Stored(viewer.element([shown])), Stored(figures))


@task("prediction")
def write_findings(
    recipe: Recipe,
    model: SavedModel,
    assessed: Assessed | None,
    maps: Maps | None,
    illustrated: Illustrated | None,
    counts: dict[str, Any],
    notes: list[Note],
    exposure: "Exposure | None",
    paper: list[PaperFigures],
    water: dict[str, Any] | None = None,
) -> Findings:
    """`assessed` is None for a model that was fitted elsewhere, and `maps` if there are only scores."""
    notes = [*dict.fromkeys(notes + (exposure.notes if exposure else []))]
    notes = sorted(_without_folders(notes, recipe), key=lambda note: _NOTE_ORDER.index(note.kind))
    applicable = maps.applicable_share if maps else None
    verdict = judge(assessed.card, applicable) if assessed else judge_carried(model.origin, applicable)
    warnings = [str(note) for note in notes if note.kind == "warning"]
    summary: dict[str, Any] = {
        "version": version("floodprone"),
        "verdict": asdict(verdict),
        "inventory": counts,
    }
    summary |= {"models": [], "baselines": [], "selected": model.name, "origin": model.origin}
    tables: dict[str, Table] = {}
    figures: dict[str, str] = {}
    if assessed:
        why = assessed.explanation
        summary |= assessed.card.summary | {"importance": why.groups}
        tables |= assessed.card.tables | {
            "importance_by_factor": why.factors,
            "importance_by_group": why.groups,
        }
        tables |= {"responses": why.responses}
        figures |= assessed.figures.get()
    elif model.origin.get("judged"):
        tables |= model.model.get().tables
    if maps and illustrated:
        summary |= {"classes": class_table(maps.surfaces[0]), "applicable_share": applicable}
        summary |= {"high_area_pct": high_share_pct(maps.surfaces[0].area_m2)}
        tables["classes"] = [row for surface in maps.surfaces for row in class_table(surface)]
        figures |= illustrated.figures.get()
    captions = {}
    for part in paper:
        tables |= part.tables
        for name, (caption, svg) in part.drawn.get().items():
            captions[name], figures[name] = caption, svg
    if exposure:
        summary["exposure"] = exposure.by_class
        summary |= {"reached": exposure.by_flood} if exposure.by_flood else {}
    if water:
        summary["water"] = water
    summary["warnings"] = [verdict.headline, *warnings] if verdict.faults else warnings
    summary = _finite(summary | {"notes": [asdict(note) for note in notes]})

    text, references = methods.describe(recipe, model.factors, model.origin, summary)
    html = page.render(
        title=recipe.title,
        credits=recipe.credits,
        sources=_main_sources(recipe),
        summary=summary,
        origin=model.origin,
        tables=tables,
        figures=figures,
        paper_captions=captions,
        viewer=illustrated and illustrated.viewer.get(),
        class_colours=dict(class_style(maps.surfaces[0].class_names).entries.values()) if maps else {},
        exposure=exposure,
        notes=notes,
        warnings=len(warnings),
        methods=text,
        references=references,
    )
    files = {"report.html": Blob.of_bytes(html)} | (exposure.files if exposure else {})
    files |= {f"tables/{name}.csv": csv_blob(rows) for name, rows in tables.items() if rows}
    files |= {f"figures/{name}.svg": Blob.of_bytes(svg.encode()) for name, svg in figures.items()}
    return Findings(files, summary)


def _main_sources(recipe: Recipe) -> list[str]:
    parts = recipe.dem[:1], recipe.floods[:1], recipe.samples
    return [_file_name(section) for section in file_sections(parts)]


def _file_name(source: FileSection) -> str:
    return PurePosixPath(source.path.replace("\\", "/")).name


def _without_folders(notes: list[Note], recipe: Recipe) -> list[Note]:
    """A report is handed on, and its reader has no use for the layout of its maker's disk."""
    names = {section.path: _file_name(section) for section in file_sections(recipe)}

    def shortened(text: str) -> str:
        for path in sorted(names, key=len, reverse=True):
            text = text.replace(path, names[path])
        return text

    return [replace(note, source=shortened(note.source), text=shortened(note.text)) for note in notes]


def _finite(value: Any) -> Any:
    """JSON has no NaN, so what is undefined becomes null."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
