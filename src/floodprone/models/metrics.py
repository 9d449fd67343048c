"""How well scores match labels. A measure whose denominator is zero is None."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from floodprone.compute.arrays import Array, FloatArray, IntArray

FLOOD_ABOVE = 0.5


@dataclass(frozen=True)
class Ranking:
    """Weight of flooded and of dry rows at each distinct score, from the highest score down."""

    scores: FloatArray
    flooded: Array
    dry: Array

    @classmethod
    def of(cls, labels: IntArray, scores: FloatArray, weights: FloatArray | None = None) -> "Ranking":
        distinct, level = np.unique(-np.asarray(scores, np.float64), return_inverse=True)
        weight, flooded = np.ones(len(level)) if weights is None else weights, np.asarray(labels) == 1
        return cls(-distinct, np.bincount(level, weight * flooded), np.bincount(level, weight * ~flooded))

    def auc(self) -> float:
        """The chance that a flooded row outscores a dry one, ties counting half. NaN for one class."""
        return float(ranked_aucs(self.flooded, self.dry))

    def roc(self) -> tuple[FloatArray, FloatArray]:
        """False-alarm rate and sensitivity, as the threshold falls."""
        return _shares(self.dry), _shares(self.flooded)

    def gain(self) -> tuple[FloatArray, FloatArray]:
        """Share of all the weight above each threshold, and share of the floods within it."""
        return _shares(self.flooded + self.dry), _shares(self.flooded)

    def caught(self, top_shares: Sequence[float]) -> FloatArray:
        """Share of the floods within each highest-scoring share of all the weight."""
        return np.interp(top_shares, *self.gain())

    def precision_recall(self) -> tuple[FloatArray, FloatArray]:
        flagged = np.maximum((self.flooded + self.dry).cumsum(), np.finfo(float).tiny)
        return self.flooded.cumsum() / flagged, _shares(self.flooded)[1:]

    def average_precision(self) -> float:
        return float(self.precision_recall()[0] @ self.flooded / self.flooded.sum())


def ranked_aucs(flooded: Array, dry: Array) -> FloatArray:
    """The AUC of each ranking, whose weights lie along the last axis."""
    won = np.vecdot(dry, flooded.cumsum(axis=-1)) - np.vecdot(dry, flooded) / 2
    with np.errstate(invalid="ignore"):
        return np.asarray(won / (flooded.sum(axis=-1) * dry.sum(axis=-1)))


def _shares(weights: FloatArray) -> FloatArray:
    return np.concatenate([[0.0], weights.cumsum() / weights.sum()])


def auc(labels: IntArray, scores: FloatArray, weights: FloatArray | None = None) -> float:
    """Area under the ROC curve. NaN unless both classes are present."""
    return Ranking.of(labels, scores, weights).auc()


def _ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def confusion_measures(tp: int, tn: int, fp: int, fn: int) -> dict[str, float | None]:
    """`fn` counts missed floods and `fp` false alarms."""
    total = tp + tn + fp + fn
    by_chance = (tp + fp) * (tp + fn) + (tn + fn) * (tn + fp)
    return {
        "sensitivity": _ratio(tp, tp + fn),
        "specificity": _ratio(tn, tn + fp),
        "ppv": _ratio(tp, tp + fp),
        "npv": _ratio(tn, tn + fn),
        "accuracy": _ratio(tp + tn, total),
        "f1": _ratio(2 * tp, 2 * tp + fp + fn),
        "kappa": _ratio(total * (tp + tn) - by_chance, total**2 - by_chance),
    }


def error_measures(mse: float, label_variance: float) -> dict[str, float | None]:
    return {"mse": mse, "rmse": mse**0.5, "r2": _ratio(label_variance - mse, label_variance)}


def measures(labels: IntArray, scores: FloatArray) -> dict[str, float | None]:
    """Every measure of one set of rows. A score above 0.5 predicts a flood."""
    flooded, predicted = labels == 1, scores > FLOOD_ABOVE
    tn, fp, fn, tp = np.bincount(2 * flooded + predicted, minlength=4).tolist()
    errors = scores.astype(np.float64) - flooded
    area = auc(labels, scores)
    return {
        "rows": len(labels),
        "auc": None if np.isnan(area) else area,
        **{"tp": tp, "tn": tn, "fp": fp, "fn": fn},
        **confusion_measures(tp, tn, fp, fn),
        **error_measures(float(np.mean(errors**2)), float(flooded.var())),
        "mae": float(np.abs(errors).mean()),
        "score_sd": float(scores.std()),
    }
