"""The parts of a recipe that name what is exposed, and where."""

from typing import Literal, Self

from pydantic import model_validator

from floodprone.recipe.inputs import Source, Text


class AssetSource(Source):
    """Features to count or measure, a `value` of theirs to add up, or a raster of amounts."""

    value: Text | None = None
    measure: Literal["count", "length", "area"] | None = None

    @model_validator(mode="after")
    def _one_amount(self) -> Self:
        if self.value and self.measure:
            raise ValueError("an asset has a `value` or a `measure`, not both. List its file twice for both.")
        return self


class ZoneSource(Source):
    """Polygons, such as districts. `name` is the column that names them."""

    name: Text | None = None
