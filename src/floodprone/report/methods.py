"""A methods paragraph that says only what this run did, and the works that it cites."""

import inspect
import re
from importlib.resources import files
from typing import Any

from floodprone.factor import Factor
from floodprone.models.catalogue import model_class
from floodprone.recipe.models import ModelSettings
from floodprone.recipe.recipe import Recipe
from floodprone.tuning.catalogue import TUNERS

_ENCODINGS = {"fr": "frequency ratio", "fmv": "fuzzy membership value", "woe": "weight of evidence"}
_CLASS_METHODS = {
    "flood-size": "size of flood, each class reaching about twice the land of those above it",
    "natural-breaks": "natural breaks (Fisher 1958)",
    "quantile": "quantiles",
    "equal": "equal intervals",
}
MOST_NAMED = 16
_UNITS = {"cells": "grid cells", "catchments": "catchments", "table": "rows of a table"}


def describe(
    recipe: Recipe, factors: list[Factor], origin: dict[str, Any], summary: dict[str, Any]
) -> tuple[str, list[str]]:
    """The paragraph and its references."""
    sentences = [_factors(factors, origin["units"])]
    if design := summary.get("validation"):
        sentences += [*_sampling(design, origin["units"], recipe), *_models(recipe.models, summary)]
    elif origin.get("judged"):
        sentences.append(_summary_of("ahp"))
    elif origin.get("no_record"):
        sentences.append(f"With no flood record, they were scored by {summary['selected']}'s own weights.")
    else:
        sentences.append(
            f"They were scored by a model, {summary['selected']}, that an earlier run had fitted."
        )
    if "classes" in summary:
        fixed = recipe.classes.breaks or not (design or origin.get("no_record"))
        method = recipe.classes.method
        if method == "flood-size" and "meaning" not in summary["classes"][0]:
            method = "natural-breaks"
        cut = "at fixed bounds" if fixed else f"by {_CLASS_METHODS[method]}"
        sentences.append(
            f"The index was cut into {len(summary['classes'])} classes {cut}. Uncertainty is the standard "
            "deviation between the folds' models, and the area of applicability follows Meyer & Pebesma 2021."
        )
    text = " ".join(sentences)
    return text, _cited(text)


def _cited(text: str) -> list[str]:
    """The works whose first author and year stand together in `text`."""
    entries = (files(__package__) / "assets/references.txt").read_text("utf-8").splitlines()
    return [
        entry
        for entry in entries
        if re.search(re.sub(r"(\w+).*?\((\d+).*", r"\\b\1\\b[^\\d)]{1,40}\2", entry), text)
    ]


def _factors(factors: list[Factor], units: str) -> str:
    names = [factor.name for factor in factors]
    listed = names if len(names) <= MOST_NAMED else dict.fromkeys(f.group or f.name for f in factors)
    kinds = "" if len(names) <= MOST_NAMED else ", in these groups"
    text = f"Places were described by {len(names)} factors{kinds}: {', '.join(listed)}."
    if units == "table":
        return text
    if uses_hand := any(name.startswith("hand") for name in names):
        text += " Height above the nearest drainage follows Rennó et al. 2008."
    if uses_wetness := bool({"twi", "cti"} & set(names)):
        text += " The wetness index follows Beven & Kirkby 1979."
    if uses_hand or uses_wetness:
        text += " Water was routed by D8 over the filled DEM, and across flats after Barnes et al. 2014."
    return text


def _sampling(design: dict[str, Any], units: str, recipe: Recipe) -> list[str]:
    others = "observed dry" if design["dry_observed"] else "background"
    folds = "strips across the flood, made" if design["strips"] else "folds"
    held_out = {
        "spatial": f"{design['folds']} {folds} of square blocks {design['block_m'] or 0:,.0f} m wide "
        "(Roberts et al. 2017)",
        "events": f"each of {design['folds']} floods in turn",
        "random": f"{design['folds']} random folds",
    }[design["scheme"]]
    resampled = "blocks" if design["block_m"] else "samples"
    return [
        f"The samples were {design['flooded_samples']:,} flooded and {design['dry_samples']:,} {others} "
        f"{_UNITS[units]} (seed {recipe.seed}).",
        f"Scores pool the predictions made by holding out {held_out}, with every step of fitting repeated "
        f"inside each fold; their intervals come from a bootstrap of {resampled}. A random "
        f"{'/'.join(f'{share:g}' for share in recipe.validation.split)} split is reported beside them.",
    ]


def _models(listed: list[ModelSettings], summary: dict[str, Any]) -> list[str]:
    fitted = [pair for pair in zip(listed, summary["models"], strict=True) if not pair[1].get("error")]
    sentences = [*map(_summary_of, dict.fromkeys(settings.model for settings, _ in fitted))]
    sharing: dict[str, list[str]] = {}
    for settings, model in fitted:
        for step in _steps(settings, model.get("tuning")):
            sharing.setdefault(step, []).append(model["name"])
    sentences += [f"For {', '.join(names)}, {step}." for step, names in sharing.items()]
    if summary["comparisons"]:
        sentences.append(
            "Models were compared by their paired differences in AUC over the same resamples, and by "
            f"Wilcoxon's tests, both corrected after Holm 1979. The best was {summary['selected']}."
        )
    return [*sentences, "The mapped model was refitted on all samples."]


def _summary_of(model: str) -> str:
    first_paragraph = (inspect.getdoc(model_class(model)) or "").partition("\n\n")[0]
    return " ".join(first_paragraph.replace("`", "").split())


def _steps(settings: ModelSettings, tuning: dict[str, Any] | None) -> list[str]:
    steps = [f"factors were screened by {screen.method}" for screen in settings.screening if screen.drop]
    if settings.encoding != "raw":
        steps.append(f"each factor became the {_ENCODINGS[settings.encoding]} of its class")
    if settings.params:
        steps.append(f"the settings were {', '.join(f'{k} = {v}' for k, v in settings.params.items())}")
    if tuning:
        spent = f"{tuning['evaluations_per_search']:,} evaluations a search"
        steps.append(f"tuning was by {TUNERS[tuning['tuner']].title}, with {spent}")
    return steps
