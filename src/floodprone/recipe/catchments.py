"""The part of a recipe that says what the catchments are."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from floodprone.recipe.inputs import Source
from floodprone.recipe.section import Section


def _number_or_name(value: Any) -> Any:
    return float(value) if isinstance(value, str) and value.replace(".", "", 1).isdecimal() else value


NumberOrName = BeforeValidator(_number_or_name)
CurveNumber = Annotated[float, Field(gt=0, le=100)]
ClassName = Annotated[str, BeforeValidator(str)]


class CatchmentSettings(Section):
    """Supplied `polygons`, or one catchment for each reach of the streams that drain `stream_area_km2`.

    `storm_depth` (mm) and `curve_number` are each a number or the name of a layer. If that layer
    holds classes, `curve_numbers` gives each class its number.
    """

    polygons: Source | None = None
    name_column: str | None = None
    stream_area_km2: float | None = Field(default=None, gt=0)
    flooded_share: float = Field(default=0.0, ge=0, le=1)
    storm_depth: Annotated[Annotated[float, Field(gt=0)] | str | None, NumberOrName] = None
    storm_hours: float | None = Field(default=None, gt=0)
    curve_number: Annotated[CurveNumber | str | None, NumberOrName] = None
    curve_numbers: dict[ClassName, CurveNumber] = Field(default={})

    @classmethod
    def _expand(cls, value: Any) -> Any:
        return {"polygons": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.polygons and self.stream_area_km2:
            raise ValueError(
                "`stream_area_km2` delineates catchments, and `polygons` supplies them. Keep one."
            )
        if self.name_column and not self.polygons:
            raise ValueError("`name_column` is a column of `polygons`, which is not given.")
        if self.curve_numbers and not isinstance(self.curve_number, str):
            raise ValueError("`curve_numbers` needs its layer of classes, as in `curve_number: land_cover`.")
        if isinstance(self.storm_depth, float) and not self.storm_hours:
            raise ValueError("a `storm_depth` in mm needs its duration, as in `storm_hours: 6`.")
        return self
