"""What a finished job holds. A published map keeps it for as long as the map lives."""

from dataclasses import dataclass, replace
from typing import Any

from floodprone.catchments.catchments import Catchments
from floodprone.geo.raster import Raster
from floodprone.inventory.labels import Inventory
from floodprone.layers.stack import FactorStack
from floodprone.maps.output_layers import OUTPUT_LAYERS, OutputLayer, layer_of, model_raster
from floodprone.maps.saved.model import SavedModel
from floodprone.maps.styles import class_style
from floodprone.store.blobs import Blob


@dataclass(frozen=True)
class Surface:
    """One model's map. `classes` is uint8 from 1; `breaks` are their inclusive upper bounds.

    `cells`, `area_m2` and `flooded_m2` are by class, over land alone. So is `units`, the count of
    catchments, if those were mapped. `meanings` says what size of flood each class stands for.
    """

    model: str
    susceptibility: Raster
    classes: Raster
    breaks: list[float]
    class_names: list[str]
    cells: list[int]
    area_m2: list[float]
    flooded_m2: list[float]
    units: list[int] | None = None
    meanings: list[str] | None = None

    def layers(self) -> list[tuple[OutputLayer, Raster]]:
        classes = replace(OUTPUT_LAYERS["classes"], style=class_style(self.class_names))
        return [(classes, self.classes), (OUTPUT_LAYERS["susceptibility"], self.susceptibility)]


@dataclass(frozen=True)
class Maps:
    """The selected model's surface first, then those of the other models that asked for a map.

    `rasters` holds every other raster, by the names that `output_layers` describes. They lie on the
    surfaces' grid, and always include `uncertainty` and `applicability`.
    """

    surfaces: list[Surface]
    rasters: dict[str, Raster]
    applicable_share: float

    @staticmethod
    def migrate(fields: dict[str, Any]) -> dict[str, Any]:
        """Release 0.1.0 stored a field for each raster."""
        if "rasters" in fields:
            return fields
        rasters = {name: fields[name] for name in ("uncertainty", "applicability")}
        return {name: value for name, value in fields.items() if name not in rasters} | {"rasters": rasters}

    def with_rasters(self, rasters: dict[str, Raster]) -> "Maps":
        return replace(self, rasters=self.rasters | rasters)

    def layers(self, every_model: bool = False) -> dict[str, tuple[OutputLayer, Raster]]:
        """Each raster with its layer, by name. Only the selected model's, unless `every_model`."""
        selected = self.surfaces[0]
        found = {
            model_raster(layer.name, surface.model, selected.model): (layer, raster)
            for surface in (self.surfaces if every_model else [selected])
            for layer, raster in surface.layers()
        }
        return found | {name: (layer_of(name), raster) for name, raster in self.rasters.items()}


@dataclass(frozen=True)
class Outputs:
    """`files` are keyed by their paths in the folder. `summary` lacks only `tasks` and `timings`."""

    files: dict[str, Blob]
    summary: dict[str, Any]
    maps: Maps | None
    stack: FactorStack | None
    catchments: Catchments | None
    inventory: Inventory | None
    model: SavedModel
