"""The parts of a recipe that name what is exposed, and where."""

from floodprone.recipe.inputs import Source


class AssetSource(Source):
    pass


class ZoneSource(Source):
    pass
