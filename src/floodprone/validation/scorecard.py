"""Every score of every model and baseline, from one set of folds."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from floodprone.compute.arrays import FloatArray, Table
from floodprone.models.metrics import Ranking, auc, measures
from floodprone.samples.units import Units
from floodprone.validation.calibration import fit_calibration, reliability
from floodprone.validation.comparison import compare_aucs, wilcoxon_tests
from floodprone.validation.intervals import Bootstrap, interval
from floodprone.validation.results import Trial, Validation
from floodprone.validation.row_sets import RowSet, row_sets
from floodprone.validation.searches import convergence, evaluations, tuning_summary

TOP_PERCENTS = (5, 10, 20)
CURVE_POINTS = 150
_TABLE_NAMES = {"importances": "importance_in_trees"}


@dataclass(frozen=True)
class Scorecard:
    """`summary` is its part of summary.json, and `curves` holds (2, n) points by chart and by line."""

    summary: dict[str, Any]
    tables: dict[str, Table]
    curves: dict[str, dict[str, FloatArray]]
    calibration: list[list[float]]

    @property
    def selected(self) -> dict[str, Any]:
        return next(model for model in self.summary["models"] if model["name"] == self.summary["selected"])


def score_all(validation: Validation, seed: int) -> Scorecard:
    samples, folds = validation.samples, validation.folds
    labels, trials = samples.labels, [trial for trial in validation.trials if not trial.error]
    bootstrap = Bootstrap.of_blocks(labels, folds.blocks, seed)
    held_out = {trial.name: validation.held_out(trial.outer) for trial in trials}
    best = held_out[validation.selected]
    sets = {trial.name: row_sets(validation, trial) for trial in trials}
    models = [_model(validation, trial, sets.get(trial.name, []), bootstrap) for trial in validation.trials]
    summary: dict[str, Any] = {
        "models": models,
        "baselines": _baselines(validation, best, bootstrap),
        "selected": validation.selected,
        "validation": _design(validation, held_out),
        "comparisons": compare_aucs(held_out, bootstrap),
        "wilcoxon": wilcoxon_tests(labels, held_out),
    }
    tables: dict[str, Table] = {
        "scores": [
            {"model": model["name"], "set": part.name} | model[part.key] | {"leak": part.leak}
            for model in models
            for part in sets.get(model["name"], [])
        ],
        "folds": [
            {"model": trial.name, "fold": fold} | measures(labels[split.held_out], fit.held_out_scores)
            for trial in trials
            for fold, (split, fit) in enumerate(zip(folds.outer, trial.outer, strict=True), start=1)
        ],
        "wilcoxon": summary["wilcoxon"],
        "comparisons": summary["comparisons"],
        "convergence": [row for trial in trials for row in convergence(trial)],
    }
    for trial in trials:
        assert trial.final and trial.final.model
        for name, rows in trial.final.model.get().tables.items():
            tables.setdefault(_TABLE_NAMES.get(name, name), []).extend(
                {"model": trial.name} | row for row in rows
            )
    calibration = []
    if validation.dry_observed:
        calibration = fit_calibration(labels, best, samples.area_m2)
        tables["reliability"] = summary["reliability"] = reliability(
            labels, best, samples.area_m2, folds.outer
        )
    return Scorecard(summary, tables, _curves(validation, held_out), calibration)


def _model(validation: Validation, trial: Trial, sets: list[RowSet], bootstrap: Bootstrap) -> dict[str, Any]:
    entry: dict[str, Any] = {"name": trial.name, "model": trial.settings.model}
    if not trial.random:
        return entry | {"auc": None, "auc_random": None, "evaluations": 0, "error": trial.error}
    samples = validation.samples
    scores, by_fold = validation.held_out(trial.outer), [fit.auc for fit in trial.outer]
    defined = [value for value in by_fold if not np.isnan(value)]
    by_set = {part.key: measures(samples.labels[part.rows], part.scores) for part in sets}
    entry |= {
        "auc": auc(samples.labels, scores),
        "auc_interval": interval(bootstrap.aucs(scores)),
        "auc_random": trial.random.auc,
        "evaluations": evaluations([*trial.outer, trial.random, trial.final]),
        "success_rate": by_set["random_fit"]["auc"],
        "prediction_rate": trial.random.auc,
        "fold_auc": by_fold,
        "fold_auc_mean": np.mean(defined) if defined else None,
        "fold_auc_sd": np.std(defined, ddof=1) if len(defined) > 1 else None,
        **_by_area(samples, scores, bootstrap),
        **by_set,
    }
    if trial.settings.tuner:
        entry["tuning"] = tuning_summary(validation, trial, bootstrap)
    return entry


def _by_area(samples: Units, scores: FloatArray, bootstrap: Bootstrap) -> dict[str, Any]:
    """Scores with each sample weighted by the ground that it stands for, so at the true prevalence."""
    ranking = Ranking.of(samples.labels, scores, samples.area_m2)
    resampled = bootstrap.rankings(scores, samples.area_m2)
    names, shares = [str(top) for top in TOP_PERCENTS], [top / 100 for top in TOP_PERCENTS]
    caught = np.array([each.caught(shares) for each in resampled])
    return {
        "average_precision": ranking.average_precision(),
        "average_precision_interval": interval(np.array([each.average_precision() for each in resampled])),
        "caught": dict(zip(names, ranking.caught(shares).tolist(), strict=True)),
        "caught_interval": dict(zip(names, map(interval, caught.T), strict=True)),
    }


def _baselines(validation: Validation, best: FloatArray, bootstrap: Bootstrap) -> Table:
    """`gain` is the selected model's AUC less the baseline's."""
    labels, ours, rows = validation.samples.labels, bootstrap.aucs(best), []
    for name, scores in validation.baselines.items():
        theirs, area = bootstrap.aucs(scores), auc(labels, scores)
        rows.append(
            {"name": name, "auc": area, "auc_interval": interval(theirs)}
            | {"gain": auc(labels, best) - area, "gain_interval": interval(ours - theirs)}
        )
    return rows


def _design(validation: Validation, held_out: dict[str, FloatArray]) -> dict[str, Any]:
    samples, folds, flooded = validation.samples, validation.folds, validation.samples.labels == 1
    chosen = [
        held_out[name][split.held_out] for name, split in zip(validation.chosen, folds.outer, strict=True)
    ]
    return {
        "scheme": folds.scheme,
        "folds": len(folds.outer),
        "block_m": folds.block_m,
        "strips": folds.in_strips,
        "flooded_samples": flooded.sum(),
        "dry_samples": (~flooded).sum(),
        "dry_observed": validation.dry_observed,
        "prevalence": samples.area_m2[flooded].sum() / samples.area_m2.sum(),
        "flood_spread": _span_m(samples.take(flooded)) / max(_span_m(validation.population), 1e-9),
        "auc_of_selection": auc(samples.labels, folds.pooled(chosen)),
    }


def _span_m(units: Units) -> float:
    """The diagonal of the box around the middle nine tenths of the rows. NaN if they have no location."""
    return float(np.hypot(*np.ptp(np.quantile([units.east_m, units.north_m], [0.05, 0.95], axis=1), axis=0)))


def _curves(validation: Validation, held_out: dict[str, FloatArray]) -> dict[str, dict[str, FloatArray]]:
    samples, split, fit = validation.samples, validation.random_parts, validation.winner.random
    labels, baselines = samples.labels, {f"{n} (baseline)": s for n, s in validation.baselines.items()}
    by_area = {name: Ranking.of(labels, scores, samples.area_m2) for name, scores in held_out.items()}
    assert fit
    rates = {
        "success rate (fit rows)": Ranking.of(labels[split.fit], fit.fit_scores),
        "prediction rate (hold-out)": Ranking.of(labels[split.held_out], fit.held_out_scores),
    }
    lines = {
        "roc": {name: Ranking.of(labels, scores).roc() for name, scores in (held_out | baselines).items()},
        "rates": {name: ranking.roc() for name, ranking in rates.items()},
        "gain": {name: ranking.gain() for name, ranking in by_area.items()},
        "precision": {name: ranking.precision_recall()[::-1] for name, ranking in by_area.items()},
    }
    return {
        chart: {name: thinned_line(np.array(line)) for name, line in own.items()}
        for chart, own in lines.items()
    }


def thinned_line(line: FloatArray) -> FloatArray:
    """Points evenly spaced along the line, its ends among them."""
    along = np.concatenate([[0], np.abs(np.diff(line)).sum(axis=0).cumsum()])
    kept = np.searchsorted(along, np.linspace(0, along[-1], CURVE_POINTS))
    return line[:, np.unique(np.minimum(kept, len(along) - 1))]
