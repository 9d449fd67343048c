"""The sets of rows that a model is scored on, and every score in them."""

from dataclasses import dataclass

import numpy as np

from floodprone.compute.arrays import FloatArray, IntArray
from floodprone.store.blobs import Blob
from floodprone.tuning.space import searches_weights
from floodprone.validation.results import Fit, Trial, Validation

HELD_OUT = "held out"


@dataclass(frozen=True)
class RowSet:
    """`key` names it in summary.json, and `name` in the tables. `leak` says how its labels were used."""

    key: str
    name: str
    rows: IntArray
    scores: FloatArray
    leak: str = ""


def row_sets(validation: Validation, trial: Trial) -> list[RowSet]:
    everywhere = np.arange(len(validation.samples))
    sets = [RowSet("held_out", HELD_OUT, everywhere, validation.held_out(trial.outer))]
    parts, random, published = validation.random_parts, trial.random, trial.as_published
    tuned = "guided the tuning" if trial.settings.tuner and not searches_weights(trial.settings) else ""

    def add_select(fit: Fit, key: str, name: str, leak: str) -> None:
        if len(parts.select) and fit.select_scores is not None:
            sets.append(RowSet(key, name, parts.select, fit.select_scores, leak))

    if random:
        sets.append(RowSet("random_fit", "random split, fit rows", parts.fit, random.fit_scores))
        add_select(random, "random_select", "random split, select rows", tuned)
        sets.append(
            RowSet("random_hold_out", "random split, hold-out", parts.held_out, random.held_out_scores)
        )
    if published and published.model:
        sets.append(RowSet("as_published_fit", "as published, fit rows", parts.fit, published.fit_scores))
        counted = "counted in the class weights" if "weights" in published.model.get().tables else ""
        leak = " and ".join(filter(None, [tuned, counted]))
        add_select(published, "as_published_select", "as published, select rows", leak)
        leak = "" if len(parts.select) else tuned
        name = "as published (leaks)" if leak else "as published"
        sets.append(RowSet("as_published", name, parts.held_out, published.held_out_scores, leak))
    return sets


def predictions_file(validation: Validation) -> Blob:
    """A line for each model, set and sample. No field needs quoting: a model's name is plain words."""
    samples, folds = validation.samples, validation.folds.numbers()
    places = zip(samples.ids.tolist(), folds.tolist(), samples.labels.tolist(), strict=True)
    fields = [f"{unit},{fold},{label}" for unit, fold, label in places]
    lines = ["model,set,unit,fold,label,score"]
    for trial in validation.trials:
        if trial.error:
            continue
        for part in row_sets(validation, trial):
            # Nine digits give back every float32 exactly, so that any measure can be worked out again.
            scored = zip(part.rows.tolist(), part.scores.tolist(), strict=True)
            lines += [f'{trial.name},"{part.name}",{fields[row]},{score:.9g}' for row, score in scored]
    text = "\r\n".join([*lines, ""])
    return Blob.of_bytes(text.encode("ascii" if text.isascii() else "utf-8-sig"))
