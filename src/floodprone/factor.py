"""What is known about a predictor, apart from its values."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Factor:
    """A predictor. Values are float32 with NaN for missing; a categorical one holds class codes.

    Parameters
    ----------
    group : Factors that measure much the same thing share a group, and are explained together.
    trend : -1 if a higher value can never make a place more prone, +1 if never less, else 0.
    statistic, period : What a layer's values are of ("largest total", "3d"); empty if unstated.
    labels : A name for each class code, keyed by the code as text, where the source has names.
    """

    name: str
    kind: Literal["continuous", "categorical"] = "continuous"
    unit: str = ""
    description: str = ""
    group: str = ""
    trend: int = 0
    statistic: str = ""
    period: str = ""
    labels: dict[str, str] | None = None
