from floodprone.prediction.predictor import Average, Predictor
from floodprone.training.model import Model, TrainingSet


class Auto(Model):
    """The default: boosted trees held to each factor's trend, averaged with a logistic regression."""

    def fit(self, data: TrainingSet, seed: int) -> Predictor:
        from floodprone.training.models import boosting, logistic

        trees = boosting.Boosting(n_estimators=100, num_leaves=12, monotone=True)
        return Average([trees.fit(data, seed), logistic.Logistic().fit(data, seed)], [2.0, 1.0])
