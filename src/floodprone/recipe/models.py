"""The part of a recipe that names a model."""

from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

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


def _texts(value: Any) -> Any:
    return [str(item) for item in value] if isinstance(value, list | tuple) else value


class FactorClasses(Section):
    """A factor's own classes. Those that share a name are counted as one.

    Parameters
    ----------
    bounds : For a continuous factor, the inclusive upper bounds of all classes but the last.
    codes : For a categorical factor, the codes that `names` are for.
    """

    bounds: list[float] | None = Field(default=None, min_length=1, max_length=200)
    codes: list[int] | None = Field(default=None, min_length=1)
    names: Annotated[list[str], BeforeValidator(_texts)] | None = None

    @classmethod
    def _expand(cls, value: Any) -> Any:
        if isinstance(value, dict) and value and all(str(key).lstrip("-").isdecimal() for key in value):
            return {"codes": list(value), "names": list(value.values())}
        return {"bounds": value} if isinstance(value, list | tuple) else value

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if bool(self.bounds) == bool(self.codes):
            raise ValueError("give either `bounds`, or a name for each code, as in {1: forest, 2: town}.")
        if any(low >= high for low, high in pairwise(self.bounds or [])):
            raise ValueError("each of the `bounds` must be above the one before.")
        count = len(self.bounds) + 1 if self.bounds else len(self.codes or [])
        if (self.names or self.codes) and len(self.names or []) != count:
            raise ValueError(f"there are {count} classes, but {len(self.names or [])} `names`.")
        return self


class ModelSettings(Section):
    """`encoding` other than raw cuts each continuous factor into `encoding_classes` natural breaks.

    Parameters
    ----------
    factor_classes : Classes in place of those breaks, by factor, over those of the recipe.
    trends : Whether a model that can is held to the trends of the user's layers.
    max_rows : The most samples that one fit learns from.
    """

    model: str
    name: str | None = Field(default=None, pattern=r"^\w[\w .+-]{0,63}$")
    encoding: Encoding = "raw"
    encoding_classes: int = Field(default=5, ge=2, le=50)
    categories: Literal["ratio", "one-hot"] | None = None
    screening: Annotated[list[Screen], BeforeValidator(_screens)] = Field(default=[])
    params: dict[str, Any] = Field(default={})
    tuner: TunerSettings | None = None
    map: bool = False
    factor_classes: dict[str, FactorClasses] = Field(default={})
    trends: bool = True
    max_rows: int | None = Field(default=None, ge=10)

    @classmethod
    def _expand(cls, value: Any) -> Any:
        return {"model": value} if isinstance(value, str) else value

    @property
    def label(self) -> str:
        """The model's name in scores, tables and file names."""
        parts = [self.model]
        if self.encoding != "raw":
            parts.append(self.encoding)
        if self.tuner:
            parts.append(self.tuner.name)
        return self.name or "-".join(parts)
