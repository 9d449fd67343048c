"""Class bounds for a set of scores. A class includes its upper bound."""

import numpy as np

from floodprone.compute.arrays import Array, FloatArray
from floodprone.models.breaks import natural_breaks
from floodprone.recipe.settings import ClassSettings

NO_CLASS = 255
_NAMES = {
    2: ["low", "high"],
    3: ["low", "moderate", "high"],
    4: ["low", "moderate", "high", "very high"],
    5: ["very low", "low", "moderate", "high", "very high"],
}


def class_breaks(scores: FloatArray, settings: ClassSettings) -> list[float]:
    """Upper bounds of every class of an index from 0 to 1. Tied bounds leave a class empty.

    Sizes of flood need a flood on the map's cells, and without one give way to natural breaks.
    """
    scores = scores[np.isfinite(scores)]
    shares = np.arange(1, settings.count) / settings.count
    if settings.breaks:
        inner = np.array(settings.breaks)
    elif settings.method == "equal":
        inner = shares
    elif settings.method == "quantile":
        inner = np.quantile(scores, shares, method="inverted_cdf")
    else:
        found = natural_breaks(scores, settings.count)[:-1]
        # Too few distinct scores: the highest still goes to the top class, and the gap stays empty.
        inner = np.pad(found, (0, len(shares) - len(found)), "edge") if len(found) else shares
    return [*map(float, inner), 1.0]


def classify(scores: FloatArray, breaks: list[float]) -> Array:
    """uint8 classes from 1, with `NO_CLASS` for NaN. Bounds are compared in float32, as maps are."""
    classes = np.ones(scores.shape, np.uint8)
    for bound in breaks[:-1]:
        classes += scores > np.float32(bound)
    classes[np.isnan(scores)] = NO_CLASS
    return classes


def class_names(count: int) -> list[str]:
    return _NAMES.get(count) or [f"class {number}" for number in range(1, count + 1)]
