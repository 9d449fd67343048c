"""The part of a recipe that turns a user's file into factors."""

import re
from datetime import date
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, SerializerFunctionWrapHandler, model_serializer, model_validator

from floodprone.recipe.inputs import Source, Text
from floodprone.recipe.periods import PeriodText

Colour = Literal["green", "red", "nir", "swir"]
Measure = Literal["distance", "density"]

# Each index is (first - second) / (first + second).
INDEX_BANDS: dict[str, tuple[Colour, Colour]] = {
    "ndvi": ("nir", "red"),
    "ndbi": ("swir", "nir"),
    "ndwi": ("nir", "swir"),
    "ndwi-green": ("green", "nir"),
}


def _file_or_band(value: Any) -> Any:
    return {"path": value} if isinstance(value, str) and re.search(r"[./:\\]", value) else value


def _distinct(value: Any) -> Any:
    return list(dict.fromkeys(map(str, value))) if isinstance(value, list | tuple) else [value]


def _iso(value: Any) -> str:
    try:
        return date.fromisoformat(str(value)[:10]).isoformat()
    except ValueError:
        raise ValueError(f"'{value}' is not a date such as 2020-01-31.") from None


Band = Annotated[int | str | Source, BeforeValidator(_file_or_band)]
Measures = Annotated[list[Measure], BeforeValidator(_distinct), Field(min_length=1)]
Day = Annotated[str, BeforeValidator(_iso)]


class SeriesSource(Source):
    """Rainfall through time: a column for each gauge, or a row for each gauge and time."""

    time: Text | None = None
    id: Text | None = None
    value: Text | None = None


class LayerSource(Source):
    """docs/layers.md describes every key."""

    kind: Literal["continuous", "categorical"] | None = None
    value: Text | None = None
    trend: Literal[-1, 0, 1] | None = None

    measures: Measures | None = None
    radius_m: float = Field(1000.0, gt=0, le=50_000)
    burn: bool = False

    index: Literal["ndvi", "ndbi", "ndwi", "ndwi-green"] | None = None
    bands: dict[Colour, Band] = Field({})

    interpolate: Literal["idw", "kriging"] | None = None
    power: float = Field(2.0, gt=0, le=10)
    series: SeriesSource | None = None
    id: Text | None = None
    time: Text | None = None
    statistic: Literal["total", "annual", "max"] | None = None
    period: PeriodText | None = None
    step: PeriodText | None = None
    first: Day | None = None
    start: Day | None = None
    end: Day | None = None
    accumulated: bool | None = None
    max_gaps: float = Field(0.2, ge=0, lt=1)

    @classmethod
    def _expand(cls, value: Any) -> Any:
        value = super()._expand(value)
        if isinstance(value, dict) and "path" not in value and isinstance(value.get("bands"), dict):
            files = [_file_or_band(band) for band in value["bands"].values()]
            if files and all(isinstance(file, dict) and "path" in file for file in files):
                return value | {"path": files[0]["path"]}
        return value

    @property
    def _bands_are_files(self) -> bool:
        return bool(self.bands) and all(isinstance(band, Source) for band in self.bands.values())

    @model_serializer(mode="wrap")
    def _without_borrowed_path(self, serialize: SerializerFunctionWrapHandler) -> Any:
        mapping = serialize(self)
        if self._bands_are_files:
            mapping.pop("path", None)
        return mapping

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        uses = {
            "measures or burn": self.measures or self.burn,
            "index or bands": self.index or self.bands,
            "interpolate, series or statistic": self.interpolate or self.series or self.statistic,
            "kind: categorical": self.kind == "categorical",
        }
        if len(clash := [keys for keys, used in uses.items() if used]) > 1:
            raise ValueError(f"one layer cannot have both ({clash[0]}) and ({clash[1]}). Make two layers.")
        files = [band.path for band in self.bands.values() if isinstance(band, Source)]
        if self._bands_are_files and self.path not in files:
            raise ValueError("every band names its own file, so `path` would go unread. Remove it.")
        if self.statistic == "max" and not self.period:
            raise ValueError("`statistic: max` needs the length of the total, such as `period: 3d`.")
        if self.value and (self.measures or self.burn):
            raise ValueError(
                "`measures` and `burn` use only shapes, so `value` would go unread. Make two layers."
            )
        is_series = self.time or self.step or self.first or self.start or self.end
        if is_series and not (self.statistic or self.period):
            raise ValueError(
                "a series needs a `statistic`: total, annual, or max with a `period` such as 3d."
            )
        if self.start and self.end and self.start > self.end:
            raise ValueError(f"`start` ({self.start}) is after `end` ({self.end}).")
        return self
