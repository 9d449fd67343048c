"""A methods paragraph that says only what this run did, and the works that it cites."""

import inspect
from typing import Any

from floodprone.factor import Factor
from floodprone.recipe.models import ModelSettings
from floodprone.recipe.recipe import Recipe
from floodprone.training.catalogue import model_class
from floodprone.tuning.catalogue import TUNER_TITLES

_REFERENCES = {
    "Barnes et al. 2014": "Barnes, Lehman & Mulla (2014). Computers & Geosciences 62, 128-135.",
    "Beven & Kirkby 1979": "Beven & Kirkby (1979). Hydrological Sciences Bulletin 24(1), 43-69.",
    "Fisher 1958": "Fisher (1958). Journal of the American Statistical Association 53(284), 789-798.",
    "Holm 1979": "Holm (1979). Scandinavian Journal of Statistics 6(2), 65-70.",
    "Meyer & Pebesma 2021": "Meyer & Pebesma (2021). Methods in Ecology and Evolution 12(9), 1620-1633.",
    "Rennó et al. 2008": "Rennó et al. (2008). Remote Sensing of Environment 112(9), 3469-3481.",
    "Roberts et al. 2017": "Roberts et al. (2017). Ecography 40(8), 913-929.",
}
_ENCODINGS = {"fr": "frequency ratio", "fmv": "fuzzy membership value", "woe": "weight of evidence"}
_CLASS_METHODS = {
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
    else:
        sentences.append(
            f"They were scored by a model, {summary['selected']}, that an earlier run had fitted."
        )
    if "classes" in summary:
        fixed = recipe.classes.breaks or not design
        cut = "at fixed bounds" if fixed else f"by {_CLASS_METHODS[recipe.classes.method]}"
        sentences.append(
            f"The index was cut into {len(summary['classes'])} classes {cut}. Uncertainty is the standard "
            "deviation between the folds' models, and the area of applicability follows Meyer & Pebesma 2021."
        )
    text = " ".join(sentences)
    return text, [entry for citation, entry in _REFERENCES.items() if citation in text]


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
    held_out = {
        "spatial": f"{design['folds']} folds of square blocks {design['block_m'] or 0:,.0f} m wide "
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
    sentences, described = [], set()
    for settings, model in zip(listed, summary["models"], strict=True):
        if model.get("error"):
            continue
        if settings.model not in described:
            described.add(settings.model)
            first_paragraph = (inspect.getdoc(model_class(settings.model)) or "").partition("\n\n")[0]
            sentences.append(
                f"Model '{settings.model}': {' '.join(first_paragraph.replace('`', '').split())}"
            )
        steps = [f"screened its factors by {screen.method}" for screen in settings.screening if screen.drop]
        if settings.encoding != "raw":
            steps.append(f"saw each factor as the {_ENCODINGS[settings.encoding]} of its class")
        if settings.params:
            steps.append(
                f"was set to {', '.join(f'{key}={value}' for key, value in settings.params.items())}"
            )
        if tuning := model.get("tuning"):
            steps.append(
                f"was tuned by {TUNER_TITLES[tuning['tuner']]}, "
                f"in {tuning['evaluations_per_search']:,} evaluations a search"
            )
        if steps:
            sentences.append(f"'{model['name']}' {' and '.join(steps)}.")
    if summary["comparisons"]:
        sentences.append(
            f"'{summary['selected']}' was selected on inner folds. Models were compared by Wilcoxon's tests, "
            "corrected after Holm 1979."
        )
    return [*sentences, "The selected model was then refitted on all samples."]
