"""The part of a recipe that names a model."""

from typing import Any

from floodprone.recipe.section import Section
from floodprone.recipe.tuning import TunerSettings


class ModelSettings(Section):
    model: str
    name: str | None = None
    encoding: str = "raw"
    params: dict[str, Any] = {}  # noqa: RUF012
    tuner: TunerSettings | None = None
    map: bool = False

    @classmethod
    def _expand(cls, value: Any) -> Any:
        return {"model": value} if isinstance(value, str) else value

    @property
    def label(self) -> str:
        """The model's name in scores, tables and file names."""
        parts = [self.model, self.encoding != "raw" and self.encoding, self.tuner and self.tuner.name]
        return self.name or "-".join(part for part in parts if part)
