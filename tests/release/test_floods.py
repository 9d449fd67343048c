"""Additions to a record of floods from rain, which has no shoreline."""

import numpy as np
import pytest
import rasterio

from floodprone.geo.grid import Grid
from floodprone.geo.raster import Raster
from floodprone.release.floods import Flood, measure_banks
from floodprone.release.gate import Banks, follows_terrain


@pytest.fixture
def seoul(data):
    """The flooded cells, those of a record that lacks the south, and a judge of additions to that."""
    with rasterio.open(data / "seoul/floods.tif") as floods, rasterio.open(data / "seoul/dem.tif") as dem:
        mask, heights = floods.read(1), dem.read(1, masked=True).astype(np.float32).filled(np.nan)
    grid, flooded = Grid(*mask.shape, 0, 0, 90, 90), mask == 1
    accepted = flooded & (flooded.sum(axis=1).cumsum() < 0.7 * flooded.sum())[:, None]

    def is_credible(added):
        kinds = np.select([mask == 255, accepted, added], [255, Flood.KEPT, Flood.ADDED]).astype(np.uint8)
        rasters = Raster.from_array(grid, kinds), Raster.from_array(grid, heights)
        return follows_terrain(
            measure_banks(*rasters, [Flood.ADDED], [Flood.NONE]),
            measure_banks(*rasters, [Flood.KEPT], [Flood.NONE, Flood.ADDED]),
        )

    return flooded, accepted, is_credible


def test_the_missing_part_of_a_surveyed_record_is_credible(seoul):
    flooded, _, is_credible = seoul
    assert is_credible(flooded)


@pytest.mark.parametrize("seed", range(5))
def test_made_up_floods_are_not_even_among_real_ones(seoul, seed):
    (flooded, accepted, is_credible), rng = seoul, np.random.default_rng(seed)
    rows, columns = np.indices(flooded.shape)
    faults = [
        np.roll(accepted, rng.integers(5, 60, 2), (0, 1)),
        rng.random(flooded.shape) < 0.01,
        np.hypot(rows - rng.uniform(120, 220), columns - rng.uniform(120, 260)) < 25,
    ]
    assert not any(is_credible(fault) or is_credible(fault | flooded) for fault in faults)


def test_additions_to_a_rivers_flood_need_a_shoreline():
    slightly_low = Banks(below_share=0.6, lowness=0.2, standard_error=0.01)
    assert follows_terrain(slightly_low, slightly_low)
    assert not follows_terrain(slightly_low, Banks(below_share=0.95, lowness=0.2, standard_error=0.01))
