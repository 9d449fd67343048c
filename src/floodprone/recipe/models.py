"""The part of a recipe that names a model."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from floodprone.recipe.section import Section
from floodprone.recipe.tuning import TunerSettings

Encoding = Literal["raw", "fr", "fmv", "woe"]


class Screen(Section):
    """One test of the factors. A factor fails at a VIF above `limit`, or another measure not above it.

    The default limits are 10 for VIF and 0 for the rest. Without `drop`, the test is only reported.
    """

    method: Literal["information-gain", "vif", "forest", "permutation"]
    limit: float | None = None
    drop: bool = True

    @classmethod
    def _expand(cls, value: Any) -> Any:
        return {"method": value} if isinstance(value, str) else value


def _screens(value: Any) -> Any:
    return [value] if isinstance(value, str | dict) else value


class ModelSettings(Section):
    """`encoding` other than raw cuts each continuous factor into `encoding_classes` natural breaks."""

    model: str
    name: str | None = Field(default=None, pattern=r"^\w[\w .+-]{0,63}$")
    encoding: Encoding = "raw"
    encoding_classes: int = Field(default=5, ge=2, le=50)
    categories: Literal["ratio", "one-hot"] | None = None
    screening: Annotated[list[Screen], BeforeValidator(_screens)] = Field(default=[])
    params: dict[str, Any] = Field(default={})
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
