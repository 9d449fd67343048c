"""Distance to, and density of, a layer's features. Those beyond the grid count too."""

from dataclasses import replace

import numpy as np
import shapely

from floodprone.compute.arrays import Array, FloatArray, concatenated
from floodprone.errors import InputError
from floodprone.geo.grid import Grid, Window
from floodprone.geo.lines import Pieces, cut_lines, place_points
from floodprone.geo.raster import Raster
from floodprone.geo.rasterising import Shapes, simple_parts
from floodprone.geo.tiling import build_raster
from floodprone.layers.layer import Layer, measured_factor, named_measures
from floodprone.notes import Note
from floodprone.recipe.layers import LayerSource, Measure
from floodprone.terrain.distance.density import line_density, reach_cells
from floodprone.terrain.distance.transform import Sources, distance_raster

# A count of one, as the length in metres that makes a density in km/km² read as a number per km².
_ONE_KM = 1000.0
MOST_REACH_CELLS = 5000


def measured_layer(name: str, layer: LayerSource, geometries: Array, grid: Grid, source: str) -> Layer:
    """Lines have a length for their density. Without any, points and polygons are counted."""
    parts, _ = simple_parts(geometries)
    dimensions = shapely.get_dimensions(parts)
    points, lines, polygons = (parts[dimensions == dimension] for dimension in range(3))
    measures: list[Measure] = ["distance"] if len(polygons) and not len(lines) else ["distance", "density"]
    measures = named_measures(name, layer) or measures
    reach = reach_cells(grid, layer.radius_m) * ("density" in measures)
    nearest = _reach_of_nearest(parts, grid) if "distance" in measures else 0
    window = grid.whole.grown(max(reach, nearest))
    pieces = cut_lines(lines, grid, window)
    notes = []
    if len(lines) and len(lines) < len(parts) and "density" in measures:
        text = f"Density is of its lines alone, without its {len(parts) - len(lines):,} points and polygons."
        notes.append(Note(source, "assumed", text))
    if not len(lines):
        counted = place_points(shapely.point_on_surface(parts), grid, window)
        pieces = replace(counted, amounts=counted.amounts * _ONE_KM)
    marks = [pieces, place_points(points, grid, window), cut_lines(shapely.get_rings(polygons), grid, window)]
    inside = Shapes(polygons, grid) if len(polygons) else None
    found = measure_marks(name, layer, grid, measures, concatenated(marks), pieces, inside, bool(len(lines)))
    return replace(found, notes=notes)


def measure_marks(
    name: str,
    layer: LayerSource,
    grid: Grid,
    measures: list[Measure],
    marks: Pieces,
    lengths: Pieces,
    inside: Shapes | None = None,
    lines: bool = True,
) -> Layer:
    """Distances run to the cells of `marks` and `inside`, and those are what is burnt."""
    if "density" in measures and (reach := reach_cells(grid, layer.radius_m)) > MOST_REACH_CELLS:
        raise InputError(
            f"layer '{name}': a density within {layer.radius_m:g} m would reach {reach:,} cells, and the "
            f"limit is {MOST_REACH_CELLS:,}. Lower `radius_m`, or ask only for `measures: [distance]`."
        )
    order = np.argsort(marks.rows, kind="stable")
    sources = Sources(marks.rows[order], marks.columns[order])

    def zero_inside(window: Window, distance: FloatArray) -> None:
        if inside:
            inside.paint(window, distance, 0.0)

    def burnt(window: Window) -> Array:
        cells = np.zeros(window.shape, np.uint8)
        here = marks.within(window)
        cells[here.rows - window.row, here.columns - window.column] = 1
        if inside:
            inside.paint(window, cells, 1)
        return cells

    rasters = [
        distance_raster(grid, sources, zero_inside)
        if measure == "distance"
        else _density_raster(grid, lengths, layer.radius_m)
        for measure in measures
    ]
    factors = [measured_factor(name, layer, measure, lines) for measure in measures]
    factors[0] = replace(factors[0], trend=layer.trend or 0)
    if layer.burn and layer.trend is None:
        factors = [replace(f, trend=-1) if f.name.endswith("_distance") else f for f in factors]
    return Layer(factors, rasters, build_raster(grid, "uint8", burnt) if layer.burn else None, [])


def _density_raster(grid: Grid, pieces: Pieces, radius_m: float) -> Raster:
    lengths = pieces.rows, pieces.columns, pieces.amounts
    return build_raster(grid, "float32", lambda window: line_density(grid, window, *lengths, radius_m))


def _reach_of_nearest(parts: Array, grid: Grid) -> int:
    """How many cells beyond the grid the feature nearest to any of its cells can lie."""
    west, south, east, north = grid.bounds
    gap = shapely.distance(shapely.Point((west + east) / 2, (south + north) / 2), parts).min()
    # Twice over, since a degree east can be much less ground than a degree north.
    reach = 2 * (gap + np.hypot(east - west, north - south) / 2) / min(grid.x_step, grid.y_step)
    return int(min(reach, 2**22)) + 2
