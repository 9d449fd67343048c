"""Where the default model applies on ground that it did not learn on.

Unfamiliar heights do it no harm, since it is smooth and keeps to each factor's trend. It fails where the
land is too level for heights to steer a flood, and where what it learnt is at odds with how
floods behave elsewhere.
"""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from floodprone.compute.arrays import BoolArray, FloatArray
from floodprone.geo.grid import Window
from floodprone.geo.raster import Raster
from floodprone.inventory.labels import LAND
from floodprone.layers.stack import FactorStack
from floodprone.maps.applicability.domain import Domain, domain_everywhere
from floodprone.maps.saved.model import SavedModel
from floodprone.samples.drawing import draw_cells
from floodprone.store.blobs import Stored
from floodprone.tasks.task import task
from floodprone.terrain.catalogue import default_factors

if TYPE_CHECKING:
    from floodprone.models.monotone.curves import Curves
    from floodprone.training.fitted import FittedModel

SHARES = np.linspace(0, 1, 101)
RANKED_CELLS = 1 << 14
# The model and the one for no record may part by this share of the land in ranking a place.
MOST_RANK_GAP = 0.12
# The least standard deviation of heights in a window, as a share of that window's width.
RELIEF_CELLS, LEAST_RELIEF = 256, 0.00025


@dataclass(frozen=True)
class TransferCheck:
    """Two rankings of the terrain: what the model learnt, and what is expected with no record.

    Each has the quantiles of its margin over the map's land.
    """

    learnt: "Curves"
    learnt_quantiles: FloatArray
    general: "Curves"
    general_quantiles: FloatArray

    def passes(self, stack: FactorStack, window: Window, values: FloatArray) -> BoolArray:
        """For each cell of a window, whose factors are `values`."""
        flat = values.reshape(len(values), -1)
        own = np.interp(self.learnt.margin(flat), self.learnt_quantiles, SHARES)
        general = np.interp(self.general.margin(flat), self.general_quantiles, SHARES)
        at_odds = (np.abs(own - general) > MOST_RANK_GAP).reshape(window.shape)
        relief_m = stack.terrain.read([f"roughness_{RELIEF_CELLS}"], window)[0]
        too_level = relief_m < LEAST_RELIEF * RELIEF_CELLS * stack.grid.mean_cell_m()
        return ~(at_odds | too_level)


def is_transfer(saved: SavedModel) -> bool:
    """Whether this is the default model on all its own factors, on ground that it has no record of."""
    from floodprone.models.monotone.prior import declared_names
    from floodprone.models.monotone.scoring import DefaultModel

    if not (saved.origin.get("carried") or saved.origin.get("no_record")):
        return False
    is_default = isinstance(saved.model.get().predictor, DefaultModel)
    return is_default and set(default_factors()) <= set(declared_names(saved.factors))


def of_layers(saved: SavedModel) -> Domain:
    """The part of a domain that concerns factors other than the default ones."""
    domain, ours = saved.domain, np.isin([factor.name for factor in saved.factors], default_factors())
    limits = np.where(ours, domain_everywhere(len(ours)).limits, domain.limits)
    return replace(domain, limits=limits, columns=domain.columns[:0])


@task("prediction")
def transfer_check(model: "Stored[FittedModel]", stack: FactorStack, mask: Raster) -> TransferCheck:
    from floodprone.models.monotone.prior import constants, declared_names, weighted_curves
    from floodprone.models.monotone.scoring import DefaultModel

    fitted = model.get()
    assert isinstance(fitted.predictor, DefaultModel)
    columns = [column.factor.name for column in fitted.preparation.columns]
    weights = dict(zip(columns, fitted.predictor.curves.weights.tolist(), strict=True))
    general_weights, names = constants().no_record[0], declared_names(fitted.factors)
    learnt = weighted_curves(names, {name: weights.get(name, 0) for name in general_weights})
    general = weighted_curves(names, general_weights)
    values = stack.at(draw_cells(mask, LAND, RANKED_CELLS, seed=0)[0]).T
    return TransferCheck(
        learnt,
        np.quantile(learnt.margin(values), SHARES),
        general,
        np.quantile(general.margin(values), SHARES),
    )
