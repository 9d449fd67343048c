"""Fitting every model on every split, tuning inside each, and choosing the one to map."""

from dataclasses import dataclass, replace

import numpy as np

from floodprone.compute.arrays import IntArray
from floodprone.compute.cores import reserved
from floodprone.errors import InputError, MachineError, unknown_name
from floodprone.files.names import distinct_names
from floodprone.models.catalogue import model_class
from floodprone.models.metrics import auc
from floodprone.notes import Note
from floodprone.recipe.models import ModelSettings
from floodprone.recipe.recipe import Recipe
from floodprone.samples.folds import inner_splits, select_split
from floodprone.samples.tasks import Sampled
from floodprone.samples.units import Split, Units
from floodprone.store.blobs import Stored
from floodprone.tasks.task import task
from floodprone.terrain.catalogue import TERRAIN_FACTORS
from floodprone.training.memory import fit_bytes, require_room_to_fit
from floodprone.training.rating import consistency_notes
from floodprone.tuning.objective import FIT_FAILURES
from floodprone.tuning.search import SearchResult
from floodprone.tuning.space import searches_weights
from floodprone.tuning.tasks import search
from floodprone.validation.baselines import plain_rules
from floodprone.validation.results import Fit, RandomParts, Trial, Validation

LOGISTIC = "logistic"


@dataclass(frozen=True)
class TrainingData:
    """What every fit shares."""

    samples: Units
    population: Units
    seed: int


def planned_models(recipe: Recipe) -> list[ModelSettings]:
    """The recipe's models. Where the number of samples is left to floodprone, a slow one takes fewer."""
    automatic = recipe.sampling.size == "auto" and recipe.units == "cells" and not recipe.samples
    return [
        model.model_copy(update={"max_rows": model.max_rows or model_class(model.model).auto_rows})
        if automatic
        else model
        for model in recipe.capped_models
    ]


@task("training")
def validate(
    sampled: Sampled, models: list[ModelSettings], shares: list[float], as_published: bool, seed: int
) -> Validation:
    samples, folds = sampled.samples, sampled.folds
    for declared in models:
        require_room_to_fit(declared, *samples.values.shape)
        _require_known_factors(declared, samples)
    data = TrainingData(samples, sampled.population, seed)
    whole = Split(np.arange(len(samples)), np.arange(0))

    def inner(split: Split) -> list[Split]:
        return inner_splits(samples.labels[split.fit], folds.blocks[split.fit], seed)

    def fit(settings: ModelSettings, split: Split, within: list[Split], control: bool = False) -> Fit:
        tuned = _tuned(settings, data, split.fit, within, control) if settings.tuner else None
        return _fit(settings, data, split, tuned)

    nested, within_whole = [(split, inner(split)) for split in folds.outer], inner(whole)
    parts = _random_parts(samples.labels, folds.random, shares, seed)
    trials = []
    for name, declared in zip(distinct_names([model.label for model in models], "-"), models, strict=True):
        # A model's name and whether it is mapped change no fit, so they stay out of the tasks' keys.
        settings = declared.model_copy(update={"name": None, "map": False})
        outer = [fit(settings, split, within) for split, within in nested]
        controls = {}
        if settings.tuner:
            untuned = settings.model_copy(update={"tuner": None})
            controls["defaults"] = [fit(untuned, split, []) for split in folds.outer]
            if settings.tuner.name != "random":
                controls["random search"] = [fit(settings, split, within, True) for split, within in nested]
        if len(parts.select):
            random = _fit_on_parts(settings, data, parts, parts.select)
        else:
            random = fit(settings, folds.random, inner(folds.random))
        final = fit(settings, whole, within_whole)
        published = _fit_as_published(settings, data, parts) if as_published else None
        trials.append(Trial(name, declared, outer, random, final, controls, published))
    logistic = [fit(ModelSettings(model=LOGISTIC), split, []) for split in folds.outer]
    return _conclude(sampled, trials, logistic, parts)


def _tuned(
    settings: ModelSettings, data: TrainingData, rows: IntArray, within: list[Split], control: bool
) -> SearchResult:
    return search(settings, data.samples.take(rows), data.population, within, data.seed, control)


def _random_parts(labels: IntArray, split: Split, shares: list[float], seed: int) -> RandomParts:
    if len(shares) < 3:
        return RandomParts(split.fit, split.fit[:0], split.held_out)
    within = select_split(labels[split.fit], shares, seed)
    return RandomParts(split.fit[within.fit], split.fit[within.held_out], split.held_out)


def _fit_on_parts(
    settings: ModelSettings,
    data: TrainingData,
    parts: RandomParts,
    guiding: IntArray,
    as_published: bool = False,
) -> Fit:
    """Fitted on the fit rows, with the setting that does best on the `guiding` rows."""
    tuned = None
    if settings.tuner and searches_weights(settings):
        tuned = _tuned(settings, data, parts.fit, [], False)
    elif settings.tuner:
        rows, count = np.concatenate([parts.fit, guiding]), len(parts.fit)
        tuned = _tuned(settings, data, rows, [Split(np.arange(count), np.arange(count, len(rows)))], False)
    return _fit(settings, data, Split(parts.fit, parts.held_out), tuned, as_published, parts.select)


def _fit_as_published(settings: ModelSettings, data: TrainingData, parts: RandomParts) -> Fit:
    """With no select rows, the hold-out guides the tuning. With them, class weights count their floods.

    A search of weights sees only the fit rows either way, and a blend learns from its own fit rows.
    """
    return _fit_on_parts(settings, data, parts, parts.select if len(parts.select) else parts.held_out, True)


@task("training")
def _fit(
    settings: ModelSettings,
    data: TrainingData,
    split: Split,
    tuned: SearchResult | None,
    as_published: bool = False,
    select: IntArray | None = None,
) -> Fit:
    from floodprone.training.fitted import fit_model

    samples, nothing = data.samples, np.empty(0, np.float32)
    try:
        if tuned and tuned.error:
            raise InputError(tuned.error)
        best = tuned.params if tuned else None
        counted = None
        if as_published and select is not None and len(select):
            counted = samples.take(np.concatenate([split.fit, select]))
        with reserved(fit_bytes(settings, *samples.values.shape)):
            model = fit_model(
                settings, samples.take(split.fit), data.population, data.seed, best, as_published, counted
            )
            scores = model.score(np.ascontiguousarray(samples.values.T))
        if not np.isfinite(scores).all():
            raise FloatingPointError("it gave scores that are not numbers")
    except MachineError:
        raise
    except FIT_FAILURES as error:
        return Fit(None, nothing, nothing, tuned, error=str(error))
    held_out_auc = auc(samples.labels[split.held_out], scores[split.held_out])
    fit = Fit(Stored(model), scores[split.fit], scores[split.held_out], tuned, held_out_auc)
    return fit if select is None else replace(fit, select_scores=scores[select])


@task("training")
def _conclude(sampled: Sampled, tried: list[Trial], logistic: list[Fit], parts: RandomParts) -> Validation:
    folds, notes, trials, held_out = sampled.folds, list(sampled.notes), [], {}
    for trial in tried:
        fits = [*trial.outer, trial.random, trial.final]
        if error := next((fit.error for fit in fits if fit and fit.error), None):
            notes.append(Note(f"model {trial.name}", "warning", f"failed, and is left out: {error}"))
            trials.append(Trial(trial.name, trial.settings, [], None, None, {}, error=error))
            continue
        controls = {name: fits for name, fits in trial.controls.items() if not any(fit.error for fit in fits)}
        published = trial.as_published if trial.as_published and not trial.as_published.error else None
        trials.append(replace(trial, controls=controls, as_published=published))
        held_out[trial.name] = folds.pooled([fit.held_out_scores for fit in trial.outer])
        notes += _model_notes(trial, sampled.samples) + consistency_notes(trial.settings)
    if not held_out:
        raise InputError(f"model {trials[0].name}: {trials[0].error}")

    def best_on(rows: IntArray) -> str:
        """A tuner has seen the inner folds, and would win on them by that alone. It has not seen these."""
        labels = sampled.samples.labels[rows]
        return max(held_out, key=lambda name: auc(labels, held_out[name][rows]))

    baselines = plain_rules(sampled)
    if not any(fit.error for fit in logistic):
        baselines[LOGISTIC] = folds.pooled([fit.held_out_scores for fit in logistic])
    selected, chosen = best_on(np.arange(len(sampled.samples))), [best_on(split.fit) for split in folds.outer]
    return Validation(
        sampled.samples,
        sampled.population,
        folds,
        trials,
        baselines,
        selected,
        chosen,
        sampled.dry_observed,
        notes,
        parts,
    )


def _model_notes(trial: Trial, samples: Units) -> list[Note]:
    source, most = f"model {trial.name}", trial.settings.max_rows
    if not most or most >= len(samples):
        return []
    text = f"each fit learnt from {most:,} of the {len(samples):,} samples. Raise its `max_rows` to use more."
    return [Note(source, "assumed", text)]


def _require_known_factors(settings: ModelSettings, samples: Units) -> None:
    """Classes may be given for a terrain factor that is not in use, but a mistyped name must be told."""
    known = [*(factor.name for factor in samples.factors), *TERRAIN_FACTORS]
    if unknown := settings.factor_classes.keys() - set(known):
        raise InputError(f"recipe: `factor_classes`: {unknown_name('factor', min(unknown), known)}")
