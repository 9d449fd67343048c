"""Every kind of raster that a run can give, with all that is known of it apart from its values.

A raster's name is its path in the run's folder, less `.tif`. The last part of the name is its layer,
so `maps/rf/classes` is styled as `classes` is.
"""

from dataclasses import dataclass

import numpy as np

from floodprone.compute.arrays import Array
from floodprone.geo.raster import nodata_of
from floodprone.maps.styles import FLOOD_COLOURS, UNTRUSTED_COLOUR, Ramp, Swatches


@dataclass(frozen=True)
class OutputLayer:
    """`title` names the layer in the report, and `style` holds its colours and its legend.

    If `marked` is set, the report draws only that code of the layer, on top of any other layer.
    """

    name: str
    title: str
    dtype: str
    style: Ramp | Swatches
    marked: int | None = None
    unit: str = ""

    @property
    def nodata(self) -> float:
        return nodata_of(self.dtype)

    def blank(self, shape: tuple[int, ...]) -> Array:
        return np.full(shape, self.nodata, self.dtype)


_LAYERS = (
    # Each map has its own number of classes, so `Maps.layers` supplies their swatches.
    OutputLayer("classes", "Classes", "uint8", Swatches({})),
    OutputLayer(
        "susceptibility",
        "Susceptibility",
        "float32",
        Ramp(FLOOD_COLOURS, legend=("least prone, 0", "1, most prone")),
    ),
    OutputLayer(
        "uncertainty",
        "Uncertainty",
        "float32",
        Ramp(
            ("#fcfbfd", "#bcbddc", "#807dba", "#3f007d"),
            top=0.25,
            legend=("models agree, 0", "0.25 or more, they disagree"),
        ),
    ),
    OutputLayer(
        "applicability",
        "Unlike the training data",
        "uint8",
        Swatches(
            {0: ("unlike the training data", UNTRUSTED_COLOUR), 1: ("like the training data", "#f7f7f7")}
        ),
        marked=0,
    ),
    OutputLayer(
        "depth",
        "Depth",
        "float32",
        Ramp(("#f7fbff", "#9ecae1", "#4292c6", "#08519c", "#08306b"), top=3, legend=("dry", "3 m or deeper")),
        unit="m",
    ),
    OutputLayer(
        "rise",
        "Rise that would flood it",
        "float32",
        Ramp(FLOOD_COLOURS[::-1], top=3, legend=("flooded, 0 m", "3 m or more")),
        unit="m",
    ),
    OutputLayer(
        "protected",
        "Behind defences",
        "uint8",
        Swatches({0: ("not behind a defence", "#f7f7f7"), 1: ("behind a defence", "#e66101")}),
    ),
    OutputLayer(
        "calibrated",
        "Calibrated",
        "float32",
        Ramp(FLOOD_COLOURS, legend=("no such ground flooded, 0", "1, all of it did")),
    ),
)
OUTPUT_LAYERS = {layer.name: layer for layer in _LAYERS}


def layer_of(name: str) -> OutputLayer:
    """The layer of the raster with this name."""
    return OUTPUT_LAYERS[name.rpartition("/")[2]]


def model_raster(layer: str, model: str, selected: str) -> str:
    """The name of one model's raster. Each model but the selected one has a folder of its own."""
    return layer if model == selected else f"maps/{model}/{layer}"


def score_rasters(models: list[str]) -> dict[str, str]:
    """The name of each model's raster of scores. The first model is the selected one."""
    return {model: model_raster("susceptibility", model, models[0]) for model in models}
