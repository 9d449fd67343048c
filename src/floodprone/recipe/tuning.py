"""The part of a recipe that says how a model is tuned."""

from floodprone.recipe.section import Section


class TunerSettings(Section):
    name: str
