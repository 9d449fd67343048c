"""Scores, uncertainty and applicability for a tile of cells or a table of units."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from floodprone.compute.arrays import Array, FloatArray
from floodprone.compute.cores import spread
from floodprone.geo.grid import Window
from floodprone.geo.raster import Raster
from floodprone.inventory.labels import Label
from floodprone.maps.applicability.domain import Domain
from floodprone.maps.output_layers import layer_of
from floodprone.maps.uncertainty import BLOCK, lattice_stride, spread_between, spread_over

if TYPE_CHECKING:
    from floodprone.layers.stack import FactorStack
    from floodprone.maps.applicability.transfer import TransferCheck
    from floodprone.training.fitted import FittedModel

STRIP_ROWS = 4 * BLOCK
# Spread is kept to this step, far below its own noise, because the file is then a third the size.
SPREAD_STEP = np.float32(1 / 4096)


@dataclass(frozen=True)
class Scorer:
    """`models` are keyed by their rasters' names. `committee` and `domain` go with `susceptibility`."""

    models: Mapping[str, "FittedModel"]
    committee: Sequence["FittedModel"]
    domain: Domain
    transfer: "TransferCheck | None" = None

    def of_rows(self, values: FloatArray) -> dict[str, Array]:
        """Each model's scores, uncertainty and applicability, by name, for values (factors, n)."""
        return {name: model.score(values) for name, model in self.models.items()} | {
            "uncertainty": spread_between(self.committee, values),
            "applicability": self.domain.contains(values).astype(np.uint8),
        }

    def of_window(self, stack: "FactorStack", mask: Raster, window: Window) -> dict[str, Array]:
        """As `of_rows`, with nodata on permanent water and outside the map."""
        rows, columns = (range(part.start // BLOCK, -(-part.stop // BLOCK)) for part in window.slices)
        blocks = Window(rows.start * BLOCK, columns.start * BLOCK, len(rows) * BLOCK, len(columns) * BLOCK)
        blocks = blocks.overlap(mask.grid.whole)
        land = mask.read(blocks) < Label.WATER
        names = [*self.models, "uncertainty", "applicability"]
        layers = {name: layer_of(name).blank(blocks.shape) for name in names}
        stack = replace(stack, terrain=stack.terrain.held())

        def fill(top: int) -> None:
            rows = slice(top, top + STRIP_ROWS)
            if land[rows].any():
                strip = Window(blocks.row + top, blocks.column, *land[rows].shape)
                values = stack.read(strip)
                strips = {name: layer[rows] for name, layer in layers.items()}
                self._fill(values, land[rows], strips, mask.grid.size)
                if self.transfer:
                    strips["applicability"][land[rows] & ~self.transfer.passes(stack, strip, values)] = 0

        spread(fill, range(0, blocks.height, STRIP_ROWS))
        return {name: layer[window.within(blocks).slices] for name, layer in layers.items()}

    def _fill(self, values: FloatArray, land: Array, layers: dict[str, Array], grid_cells: int) -> None:
        on_land = values.reshape(len(values), -1)
        if not land.all():
            on_land = on_land.compress(land.ravel(), axis=1)
        for name, model in self.models.items():
            layers[name][land] = model.score(on_land)
        layers["applicability"][land] = self.domain.contains(on_land)
        exact = spread_over(self.committee, values, layers["susceptibility"], lattice_stride(grid_cells))
        layers["uncertainty"][:] = np.rint(exact / SPREAD_STEP) * SPREAD_STEP
