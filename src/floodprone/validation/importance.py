"""Which factors a model leans on, measured on ground it was not fitted on, and which way they act."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from floodprone.compute.arrays import IntArray, Table
from floodprone.models.metrics import auc
from floodprone.models.model import layer_trend
from floodprone.samples.units import Units
from floodprone.validation.results import Validation

if TYPE_CHECKING:
    from floodprone.training.fitted import FittedModel

SHUFFLED_ROWS = 2000
WRONG_WAY = 0.02
RESPONSE_FACTORS, RESPONSE_ROWS, RESPONSE_STEPS = 6, 128, 16


@dataclass(frozen=True)
class Explanation:
    """`groups` and `factors` fall by `auc_lost`. `responses` has the lead factor of the top groups.

    `against_trend` names the layers that the model answers wrongly, as with a lower score for more rain.
    """

    groups: Table
    factors: Table
    responses: Table
    against_trend: list[str]


def explain_model(validation: Validation, seed: int) -> Explanation:
    rng, samples, winner = np.random.default_rng(seed), validation.samples, validation.winner
    groups: dict[str, list[int]] = {}
    for column, factor in enumerate(samples.factors):
        groups.setdefault(factor.group or factor.name, []).append(column)
    alone = [(column,) for column in range(len(samples.factors))]
    sets = list(dict.fromkeys([*alone, *map(tuple, groups.values())]))
    lost = dict(zip(sets, _auc_lost(validation, sets, rng), strict=True))
    lost_alone = [lost[columns] for columns in alone]

    ranked = sorted(groups.items(), key=lambda group: -lost[tuple(group[1])])
    ranked = [(name, sorted(columns, key=lambda column: -lost_alone[column])) for name, columns in ranked]
    names = [factor.name for factor in samples.factors]
    assert winner.final and winner.final.model
    model, rows = winner.final.model.get(), rng.permutation(len(samples))[:RESPONSE_ROWS]
    return Explanation(
        [
            {
                "group": name,
                "auc_lost": lost[tuple(groups[name])],
                "factors": ", ".join(names[c] for c in own),
            }
            for name, own in ranked
        ],
        [
            {"factor": factor.name, "auc_lost": lost_alone[column], "group": factor.group or factor.name}
            | {"unit": factor.unit, "description": factor.description}
            for column, factor in sorted(enumerate(samples.factors), key=lambda item: -lost_alone[item[0]])
        ],
        [row for _, columns in ranked[:RESPONSE_FACTORS] for row in _response(model, samples, rows, columns)],
        [
            factor.name
            for column, factor in enumerate(samples.factors)
            if layer_trend(factor) and _runs_against(factor.trend, _response(model, samples, rows, [column]))
        ],
    )


def _auc_lost(validation: Validation, sets: list[tuple[int, ...]], rng: np.random.Generator) -> list[float]:
    """The fall in held-out AUC when each set of columns is taken, together, from another place."""
    samples, labels, scores = validation.samples, [], []
    kept = np.zeros(len(samples), bool)
    for label in (0, 1):
        kept[rng.permutation(np.flatnonzero(samples.labels == label))[: SHUFFLED_ROWS // 2]] = True
    for split, fit in zip(validation.folds.outer, validation.winner.outer, strict=True):
        rows = split.held_out[kept[split.held_out]]
        if not (len(rows) and fit.model):
            continue
        donors = samples.values[rng.choice(np.flatnonzero(kept), len(rows))].T
        trials = np.repeat(samples.values[rows].T[:, None], len(sets) + 1, axis=1)
        for trial, columns in enumerate(sets):
            trials[list(columns), trial] = donors[list(columns)]
        scores.append(fit.model.get().score(trials.reshape(len(trials), -1)).reshape(len(sets) + 1, -1))
        labels.append(samples.labels[rows])
    *shuffled, intact = (auc(np.concatenate(labels), trial) for trial in np.concatenate(scores, axis=1))
    return [intact - value for value in shuffled]


def _runs_against(trend: int, response: Table) -> bool:
    scores = trend * np.array([row["mean_score"] for row in response])
    return bool((np.maximum.accumulate(scores) - scores > WRONG_WAY).any())


def _response(model: "FittedModel", samples: Units, rows: IntArray, columns: list[int]) -> Table:
    """The mean score as the first of `columns` is set to each of its values, and other groups stay put.

    The rest of `columns` measure much the same thing, and would hold the score still. So those that
    have a trend move with it, each to the same quantile.
    """
    values, (column, *related) = samples.values, columns
    factor, shares = samples.factors[column], np.linspace(0.02, 0.98, RESPONSE_STEPS)
    known = values[np.isfinite(values[:, column]), column]
    if not len(known):
        return []
    if factor.kind == "categorical":
        codes, counts = np.unique(known, return_counts=True)
        steps = np.sort(codes[np.argsort(-counts, kind="stable")[:RESPONSE_STEPS]])
    else:
        steps, kept = np.unique(np.quantile(known, shares), return_index=True)
        shares = shares[kept]
    trials = np.repeat(values[rows].T[:, None], len(steps), axis=1)
    trials[column] = steps[:, None]
    for other in related:
        own, way = values[np.isfinite(values[:, other]), other], factor.trend * samples.factors[other].trend
        if factor.kind == "continuous" and way and len(own):
            trials[other] = np.quantile(own, shares if way > 0 else 1 - shares)[:, None]
    means = model.score(trials.reshape(len(trials), -1)).reshape(len(steps), -1).mean(axis=1)
    response: Table = [
        {"factor": factor.name, "unit": factor.unit, "value": value, "mean_score": mean}
        for value, mean in zip(steps.tolist(), means.tolist(), strict=True)
    ]
    if factor.kind == "categorical":
        for row in response:
            row["class"] = (factor.labels or {}).get(f"{row['value']:.0f}", f"{row['value']:g}")
    return response
