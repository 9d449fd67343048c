"""How a radar scene becomes a flood extent."""

from typing import Any, Literal

from pydantic import Field, field_validator

from floodprone.recipe.inputs import Source
from floodprone.recipe.section import Section


class RadarSettings(Section):
    """docs/radar.md describes every key. `radar: true` stands for the defaults."""

    before: Source | None = None
    scale: Literal["db", "linear", "amplitude", "stretched"] | None = None
    threshold: float | None = None
    window: int = Field(5, ge=1, le=31)
    looks: float = Field(4.4, gt=0)
    min_cells: int = Field(10, ge=1, le=200)
    max_slope: float = Field(5.0, gt=0, le=90)
    max_hand_m: float = Field(15.0, gt=0)

    @classmethod
    def _expand(cls, value: Any) -> Any:
        return {} if value is True else value

    @field_validator("window")
    @classmethod
    def _centred(cls, window: int) -> int:
        if window % 2 == 0:
            raise ValueError("the filter's window must be an odd number of cells, such as 5.")
        return window
