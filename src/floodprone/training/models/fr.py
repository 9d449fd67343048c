import numpy as np

from floodprone.prediction.linear import Linear
from floodprone.prediction.predictor import Predictor
from floodprone.training.model import Model, TrainingSet
from floodprone.training.regression import fit_sigmoid


class FrequencyRatio(Model):
    """The frequency ratio model adds up the weights of a place's class in every factor, and a logistic
    curve that keeps their order maps the sums to scores."""

    encoding = "fr"

    def fit(self, data: TrainingSet, seed: int) -> Predictor:
        slope, offset = fit_sigmoid(data.values.sum(axis=1, dtype=np.float64), data.labels)
        return Linear(np.full(data.values.shape[1], slope), offset)
