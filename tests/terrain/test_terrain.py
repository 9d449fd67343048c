import re
from dataclasses import replace

import numpy as np
import pytest
import rasterio
from pyproj import CRS, Geod
from scipy import ndimage

from floodprone.errors import InputError
from floodprone.geo.grid import Grid, Window
from floodprone.geo.raster import Raster
from floodprone.tasks.runner import compute, run_graph
from floodprone.terrain import blocks
from floodprone.terrain.catalogue import TERRAIN_FACTORS, default_factors, family_of
from floodprone.terrain.tasks import build_terrain

ALL = list(TERRAIN_FACTORS)
GRIDS = {
    "square": Grid(90, 110, 0, 0, 30, 30),
    "oblong": Grid(90, 110, 0, 0, 15, 40),
    "degrees": Grid(90, 110, 20, 60, 1 / 3600, 1 / 3600, CRS(4326).to_wkt()),
    "mercator": Grid(90, 110, 1e6, 8.4e6, 60, 60, CRS(3857).to_wkt()),
    "feet": Grid(90, 110, 6.5e6, 1.9e6, 100, 100, CRS(2229).to_wkt()),
}


def terrain_of(grid, heights, names, store):
    return compute(build_terrain(Raster.from_array(grid, heights.astype(np.float32)), names), store)


def factors_of(grid, heights, names, store):
    return dict(zip(names, terrain_of(grid, heights, names, store).read(names, grid.whole), strict=True))


def ground(grid):
    """Metres east and north of the grid's middle, from geodesics and not from the grid's own sizes."""
    from pyproj import Transformer

    x, y = (v.reshape(grid.shape) for v in grid.centres(np.arange(grid.size)))
    middle = grid.height // 2, grid.width // 2
    if grid.crs is None:
        return x - x[middle], y - y[middle]
    lon, lat = Transformer.from_crs(grid.crs, 4326, always_xy=True).transform(x, y)
    origin = np.full(grid.shape, lon[middle]), np.full(grid.shape, lat[middle])
    bearing, _, length = Geod(ellps="WGS84").inv(*origin, lon, lat)
    return length * np.sin(np.radians(bearing)), length * np.cos(np.radians(bearing))


def hills(shape, seed=0):
    """Whole metres, so full of flats and hollows, with holes and a ragged edge."""
    rng = np.random.default_rng(seed)
    heights = np.round(ndimage.gaussian_filter(rng.normal(size=shape), 6) * 200 + 300)
    heights[ndimage.gaussian_filter(rng.normal(size=shape), 3) > 0.15] = np.nan
    heights[rng.random(shape) < 0.003] = np.nan
    return heights


def valley(grid):
    """A straight river down the middle column, falling 1 in 1,000 between sides of 1 in 20."""
    east, north = ground(grid)
    return 100 + 0.05 * np.abs(east) + 0.001 * north, np.abs(east)


@pytest.mark.parametrize("grid", GRIDS.values(), ids=GRIDS)
def test_a_plane_has_one_slope_and_aspect_up_to_its_edges_and_holes(grid, store):
    east, north = ground(grid)
    heights = 0.3 * east - 0.4 * north
    heights[40:45, 50:58] = heights[10, 10] = np.nan
    found = factors_of(grid, heights, ["slope", "aspect", "curvature"], store)
    land = ~np.isnan(heights)
    assert found["slope"][land] == pytest.approx(np.degrees(np.arctan(0.5)), rel=5e-3)
    assert found["aspect"][land] == pytest.approx(np.degrees(np.arctan2(-0.3, 0.4)) + 360, abs=0.3)
    assert np.abs(found["curvature"][land]).max() < 1e-3


@pytest.mark.parametrize("grid", GRIDS.values(), ids=GRIDS)
def test_curvatures_of_a_dome_match_calculus(grid, store):
    east, north = ground(grid)
    r, s, t = -4e-4, 1e-4, -2e-4
    heights = r * east**2 / 2 + s * east * north + t * north**2 / 2
    found = factors_of(grid, heights, ["curvature", "plan_curvature", "profile_curvature"], store)
    inner = np.s_[5:40, 5:50]
    p, q = (r * east + s * north)[inner], (s * east + t * north)[inner]
    plan = -100 * (q * q * r - 2 * p * q * s + p * p * t) / (p * p + q * q)
    profile = 100 * (p * p * r + 2 * p * q * s + q * q * t) / (p * p + q * q)
    assert found["curvature"][inner] == pytest.approx(-100 * (r + t), rel=0.02)
    assert found["plan_curvature"][inner] == pytest.approx(plan, rel=0.02)
    assert found["profile_curvature"][inner] == pytest.approx(profile, rel=0.02)


def test_slope_of_real_mountains_is_the_sobel_gradient(data, store):
    with rasterio.open(data / "dem-bigtujunga/bigtujunga.tif") as source:
        heights = source.read(1).astype(float)
    slope = factors_of(Grid(*heights.shape, 0, 0, 30, 30), heights, ["slope"], store)["slope"]
    gradient = np.hypot(ndimage.sobel(heights, 0), ndimage.sobel(heights, 1)) / (8 * 30)
    np.testing.assert_allclose(slope[1:-1, 1:-1], np.degrees(np.arctan(gradient))[1:-1, 1:-1], atol=1e-4)


def test_wetness_and_flow_on_a_uniform_slope(store):
    grid = GRIDS["square"]
    names = ["flow_direction", "flow_accumulation", "twi", "cti", "spi"]
    found = {k: v[1:-1, 2:-1] for k, v in factors_of(grid, -0.1 * ground(grid)[0], names, store).items()}
    cells = found["flow_accumulation"]
    assert (found["flow_direction"] == 1).all()
    assert (np.diff(cells) == 1).all()
    np.testing.assert_allclose(found["twi"], np.log(cells * 30 / 0.1), rtol=1e-5)
    np.testing.assert_allclose(found["spi"], cells * 30 * 0.1, rtol=1e-4)
    np.testing.assert_array_equal(found["cti"], found["twi"])


@pytest.mark.parametrize("name", ["square", "oblong", "degrees", "mercator"])
def test_a_valley_is_measured_from_its_river(name, store):
    grid = GRIDS[name]
    heights, across = valley(grid)
    names = [name for name in ALL if name.startswith(("hand", "river_"))]
    found = factors_of(grid, heights, names, store)
    below_the_head = np.s_[50:80, 1:-1]
    block_m = 4 * grid.cell_size_m()[0].max()
    for name in names:
        family, values, expected = family_of(name)[0], found[name][below_the_head], across[below_the_head]
        if family in ("hand", "river_height"):
            np.testing.assert_allclose(values, 0.05 * expected, atol=0.7, err_msg=name)
        elif family == "river_distance":
            np.testing.assert_allclose(values, expected, atol=1 if name == family else block_m, rtol=1e-3)
    assert found["river_density"][52, grid.width // 2] == pytest.approx(2 / np.pi, rel=0.04)


def test_the_surroundings_of_a_valley_are_those_of_its_river(store):
    grid = GRIDS["square"]
    (heights, across), north = valley(grid), ground(grid)[1]
    names = ["river_level_5", "valley_height", "river_rise_5", "river_size_5", "flow_accumulation"]
    found = {name: values[50:80] for name, values in factors_of(grid, heights, names, store).items()}
    np.testing.assert_allclose(found["river_level_5"], 100 + 0.001 * north[50:80], atol=0.7)
    np.testing.assert_allclose(found["valley_height"], 0.05 * across[50:80], atol=0.1)
    np.testing.assert_allclose(found["river_rise_5"], (0.05 * across / (across + 150))[50:80], atol=0.005)
    river_km2 = found["flow_accumulation"][:, 55] * 900 / 1e6
    np.testing.assert_allclose(10 ** found["river_size_5"][:, 55], river_km2, rtol=0.1)


def test_surroundings_are_smoothed_copies_of_the_factors_that_they_sum_up(store):
    grid = Grid(200, 200, 0, 0, 30, 30)
    pairs = {"mean_elevation_64": "elevation", "ponding_64": "depression_depth", "wetness_64": "twi"}
    found = factors_of(
        grid,
        hills(grid.shape),
        [*pairs, *pairs.values(), "floor_256", "valley_depth_256", "mean_elevation_256"],
        store,
    )
    land = np.isfinite(found["elevation"])
    for name, source in pairs.items():
        planes = np.nan_to_num(found[source]), land.astype(float)
        total, weight = (ndimage.gaussian_filter(plane, 16.5, mode="constant") for plane in planes)
        np.testing.assert_allclose(
            found[name][land], (total / weight)[land], atol=0.15 * np.nanstd(found[source])
        )
    np.testing.assert_array_equal(found["valley_depth_256"], found["mean_elevation_256"] - found["floor_256"])


def test_a_hollow_is_as_deep_as_its_rim_is_high(store):
    heights = np.full((40, 40), 10.0)
    heights[10:20, 10:20], heights[15, :10] = 4, 7
    depth = factors_of(Grid(40, 40, 0, 0, 5, 5), heights, ["depression_depth"], store)["depression_depth"]
    np.testing.assert_array_equal(depth, np.where(heights == 4, 3, 0))


def test_windows_agree_with_plain_filters(store):
    grid = Grid(300, 300, 0, 0, 10, 10)
    heights = ndimage.gaussian_filter(np.random.default_rng(1).normal(size=grid.shape), 10) * 500 + 2000
    heights = heights.astype(np.float32).astype(float)
    names = [f"{family}_{width}" for family in ("position", "roughness", "relief") for width in (5, 64)]
    found, inner = factors_of(grid, heights, names, store), np.s_[80:-80, 80:-80]

    def disc(radius):
        return np.hypot(*np.mgrid[-int(radius) : int(radius) + 1, -int(radius) : int(radius) + 1]) <= radius

    near = np.stack([np.roll(heights, step - 2, (0, 1)) for step in np.argwhere(disc(2.5))])
    mean = ndimage.gaussian_filter(heights, 16)
    for name, expected, tolerance in [
        ("position_5", heights - near.mean(0), 1e-3),
        ("roughness_5", near.std(0), 1e-3),
        ("relief_5", heights - near.min(0), 1e-3),
        ("position_64", heights - mean, 0.1 * heights.std()),
        ("roughness_64", np.sqrt(ndimage.gaussian_filter(heights**2, 16) - mean**2), 0.1 * heights.std()),
        (
            "relief_64",
            heights - ndimage.gaussian_filter(ndimage.minimum_filter(heights, footprint=disc(36)), 16),
            0.3 * heights.std(),
        ),
    ]:
        np.testing.assert_allclose(found[name][inner], expected[inner], atol=tolerance, err_msg=name)


@pytest.mark.parametrize("name", ["valley_floor_head", "lowland_height", "river_height_3", "relief_256"])
def test_a_tree_or_house_in_the_dem_hardly_changes_the_height_of_the_lowest_ground(name, store):
    grid = GRIDS["square"]
    bare = np.abs(np.indices(grid.shape)[1] - 55) / 10 + np.indices(grid.shape)[0] / 100
    houses = np.zeros(grid.shape, bool)
    houses[5::10, 8::10] = True

    before, after = (
        factors_of(grid, bare + rise * houses, [name, f"lowest_{name}"], store) for rise in (0, 8)
    )

    assert np.median((after[name] - before[name])[houses]) == pytest.approx(8, abs=0.1)
    assert np.median((after[f"lowest_{name}"] - before[f"lowest_{name}"])[houses]) == pytest.approx(
        0, abs=0.1
    )
    # Two cells towards the river and one downstream.
    assert np.median(before[name] - before[f"lowest_{name}"]) == pytest.approx(0.21, abs=1e-3)


def test_wide_windows_are_round_on_oblong_cells(store):
    grid = Grid(200, 800, 0, 0, 10, 40)
    east, north = ground(grid)
    heights = 50 * np.exp(-(east**2 + north**2) / 300**2)
    mean = heights - factors_of(grid, heights, ["position_128"], store)["position_128"]
    assert mean[100, 400 + 80] == pytest.approx(mean[100 + 20, 400], rel=0.2)


def test_wide_factors_have_no_blocks_or_creases(store):
    grid = Grid(256, 256, 0, 0, 30, 30, tile=100)
    heights = ndimage.gaussian_filter(np.random.default_rng(2).normal(size=grid.shape), 12) * 900
    names = ["position_128", "relief_128", "river_height_3"]
    for name, values in factors_of(grid, heights, names, store).items():
        surface = heights.astype(np.float32) - values
        for axis in (0, 1):
            assert np.abs(np.diff(surface, 2, axis)).max() < 0.25 * np.abs(np.diff(surface, 1, axis)).max(), (
                name
            )


@pytest.mark.parametrize("name", ["square", "degrees"])
def test_every_factor_is_the_same_at_any_tile_size_window_or_cell(name, store):
    grid = replace(GRIDS[name], height=131, width=157)
    heights = hills(grid.shape)
    whole = terrain_of(grid, heights, ALL, store).read(ALL, grid.whole)
    np.testing.assert_array_equal(np.isfinite(whole), np.broadcast_to(np.isfinite(heights), whole.shape))

    tiled = terrain_of(replace(grid, tile=37), heights, ALL, store)
    for window in (grid.whole, Window(33, 70, 9, 51), Window(130, 156, 1, 1)):
        np.testing.assert_array_equal(tiled.read(ALL, window), whole[:, *window.slices])
    for count in (0, 1, 3000):
        cells = np.random.default_rng(0).integers(grid.size, size=count)
        np.testing.assert_array_equal(tiled.at(ALL, cells), whole.reshape(len(ALL), -1)[:, cells].T)


def test_a_factor_does_not_depend_on_the_others_asked_for(store):
    grid, heights = GRIDS["square"], hills((90, 110))
    together = factors_of(grid, heights, ALL, store)
    for name in ALL:
        np.testing.assert_array_equal(factors_of(grid, heights, [name], store)[name], together[name], name)


def test_the_coarser_blocks_of_a_huge_dem_give_much_the_same_factors(monkeypatch, tmp_path):
    from floodprone.store.records import FolderStore

    grid = Grid(300, 300, 0, 0, 30, 30)
    heights = ndimage.gaussian_filter(np.random.default_rng(3).normal(size=grid.shape), 15) * 900
    fine = factors_of(grid, heights, default_factors(), FolderStore(tmp_path / "fine"))
    monkeypatch.setattr(blocks, "MOST_BLOCKS", 2000)
    coarse = factors_of(grid, heights, default_factors(), FolderStore(tmp_path / "coarse"))
    agreement = [np.corrcoef(fine[name].ravel(), coarse[name].ravel())[0, 1] for name in fine]
    assert 0.75 < min(agreement) < 1 - 1e-6


@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (3, 2), (48, 76)])
def test_level_ground_of_any_shape_is_finite_and_level(shape, store):
    found = factors_of(Grid(*shape, 0, 0, 50, 50), np.full(shape, 1234.5), ALL, store)
    assert all(np.isfinite(values).all() for values in found.values())
    assert (found["aspect"] == -1).all()
    for name in ALL:
        if TERRAIN_FACTORS[name].trend and not re.search("elevation|_size|_head|_distance", name):
            assert not found[name].any(), name


def test_land_far_from_any_other_has_every_factor(store):
    heights = np.full((60, 1500), np.nan)
    heights[:, :60], heights[30, 1490] = hills((60, 60)), 5
    found = factors_of(Grid(60, 1500, 0, 0, 30, 30), heights, ALL, store)
    assert [name for name in ALL if not np.isfinite(found[name][30, 1490])] == []


def test_local_factors_route_no_water(store):
    elevation = Raster.from_array(GRIDS["square"], hills((90, 110)).astype(np.float32))
    terrain, graph = run_graph(build_terrain(elevation, ["slope", "curvature", "position_5"]), store)
    assert not terrain.rasters
    assert len(graph.keys) <= 2


def test_an_unknown_factor_suggests_the_nearest(store):
    with pytest.raises(InputError, match="Did you mean 'slope'"):
        terrain_of(GRIDS["square"], hills((90, 110)), ["slop"], store)


def test_a_factor_with_a_plain_name_also_answers_to_its_size(store):
    heights = np.random.default_rng(0).random((40, 50)) * 30
    found = factors_of(Grid(40, 50, 0, 0, 50, 50), heights, ["hand", "hand_2"], store)
    assert found["hand"].any()
    np.testing.assert_array_equal(found["hand"], found["hand_2"])
