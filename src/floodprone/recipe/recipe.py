"""A whole recipe."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from floodprone.recipe.catchments import CatchmentSettings
from floodprone.recipe.exposure import AssetSource, ZoneSource
from floodprone.recipe.floods import FloodSource
from floodprone.recipe.inputs import GridSettings, MaskSource, SampleTable, Source
from floodprone.recipe.layers import LayerSource
from floodprone.recipe.models import FactorClasses, ModelSettings
from floodprone.recipe.scenarios import MAX_SCENARIOS, DefenceSource, RiverGauge, Scenario
from floodprone.recipe.section import Section
from floodprone.recipe.settings import ClassSettings, SamplingSettings, ValidationSettings


def _listed(value: Any) -> Any:
    return [] if value is None else value if isinstance(value, list | tuple) else [value]


OneOrMore = BeforeValidator(_listed)


class Recipe(Section):
    """`checksums` pins files, by path, to the SHA-256 that a lock recorded for them."""

    title: str | None = None
    credits: str | None = None
    dem: Annotated[list[Source], OneOrMore] = Field([])
    grid: GridSettings | None = None
    area: MaskSource | None = None
    water: MaskSource | None = None
    floods: Annotated[list[FloodSource], OneOrMore] = Field([])
    samples: SampleTable | None = None
    layers: dict[str, LayerSource] = Field({})
    factors: Literal["auto"] | list[str] = "auto"
    factor_classes: dict[str, FactorClasses] = Field({})
    units: Literal["cells", "catchments"] = "cells"
    catchments: CatchmentSettings | None = None
    sampling: SamplingSettings = Field(default_factory=SamplingSettings)
    validation: ValidationSettings = Field(default_factory=ValidationSettings)
    models: Annotated[list[ModelSettings], OneOrMore] = Field(["auto"], min_length=1, validate_default=True)
    trends: bool = True
    max_evaluations: int | None = Field(None, ge=1)
    protocol: Literal["leak-free", "as-published"] = "leak-free"
    classes: ClassSettings = Field(default_factory=ClassSettings)
    calibrated: bool = False
    figures: bool | None = None
    assets: dict[str, AssetSource] = Field({})
    zones: ZoneSource | None = None
    defences: Annotated[list[DefenceSource], OneOrMore] = Field([])
    gauge: RiverGauge | None = None
    scenarios: Annotated[list[Scenario], OneOrMore] = Field([], max_length=MAX_SCENARIOS)
    seed: int = Field(0, ge=0, lt=2**31)
    checksums: dict[str, str] = Field({})

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if not self.dem and not self.samples:
            raise ValueError("no elevation model is given. Add `dem: FILE`, or use --dem FILE.")
        if self.floods and self.samples:
            raise ValueError("both `floods` and `samples` give labels. Keep one of them.")
        return self

    @property
    def capped_models(self) -> list[ModelSettings]:
        """The models, with the recipe's `factor_classes`, `trends` and `max_evaluations`."""

        def capped(model: ModelSettings) -> ModelSettings:
            classes, trends = self.factor_classes | model.factor_classes, self.trends and model.trends
            model = model.model_copy(update={"factor_classes": classes, "trends": trends})
            if not (model.tuner and self.max_evaluations):
                return model
            most = min(model.tuner.evaluations or self.max_evaluations, self.max_evaluations)
            return model.model_copy(update={"tuner": model.tuner.model_copy(update={"evaluations": most})})

        return [capped(model) for model in self.models]
