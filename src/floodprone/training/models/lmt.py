from typing import ClassVar

import numpy as np
from pydantic import Field

from floodprone.prediction.predictor import Predictor
from floodprone.training.model import Model, TrainingSet
from floodprone.training.space import Integer, Space


class LogisticModelTree(Model):
    """A logistic model tree is a pruned decision tree with a boosted logistic regression at each leaf
    (Landwehr, Hall & Frank 2005).

    Each node adds `rounds` of LogitBoost to its parent's model. By default, cross-validation at the
    root chooses them, up to `max_rounds`. A category has a branch for each class, and a term for each.
    """

    rounds: int | None = Field(None, ge=1, le=10_000)
    max_rounds: int = Field(200, ge=1, le=10_000)
    min_samples_split: int = Field(15, ge=2)

    space: ClassVar[Space] = {
        "rounds": Integer(1, 200, log=True),
        "min_samples_split": Integer(15, 500, log=True),
    }
    categories = "numbers"

    def fit(self, data: TrainingSet, seed: int) -> Predictor:
        from floodprone.training.trees.logit_boost import fit_model_tree
        from floodprone.training.trees.predictors import ModelTree
        from floodprone.training.trees.quinlan import Table, flatten

        table = Table.of(data)
        terms = [(at, code) for at, count in enumerate(table.classes) for code in range(count) or [-1]]
        columns, classes = np.array(terms).T
        design, values = np.ones((len(data.labels), len(terms) + 1)), data.values[:, columns]
        design[:, 1:] = np.where(classes < 0, values, values == classes)
        limits = (self.rounds, self.max_rounds, self.min_samples_split)
        tree, models = fit_model_tree(table, design, *limits, seed)
        forest, origin, _ = flatten(tree)
        return ModelTree(forest, models[origin], columns, classes)
