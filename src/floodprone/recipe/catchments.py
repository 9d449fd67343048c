"""The part of a recipe that says what the catchments are."""

from floodprone.recipe.inputs import Source
from floodprone.recipe.section import Section


class CatchmentSettings(Section):
    polygons: Source | None = None
