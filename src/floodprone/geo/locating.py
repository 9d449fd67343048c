"""Which CRS and axis order a set of features is in, told by where they then fall on the DEM."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from floodprone.compute.arrays import Array, FloatArray
from floodprone.errors import InputError
from floodprone.geo import crs
from floodprone.geo.grid import Grid
from floodprone.geo.mosaic import outline
from floodprone.notes import Note

# Rain gauges may all stand off a small DEM, but not this far off.
_NEARBY_M = 300_000
_METRES_PER_DEGREE = 111_000


@dataclass(frozen=True)
class Claim:
    """What a file says of its coordinates. `in_degrees` is what its column names or spelling imply.

    `informal` is true of a format that people save without a CRS, so that one may be tried for it.
    """

    name: str
    crs: str | None
    informal: bool
    in_degrees: bool
    axes_stated: bool = False


def are_bare(geometries: Array) -> bool:
    """True for bare points: coordinates of shape (n, 2), which take a tenth of the room of geometries."""
    return geometries.ndim == 2


class Boxes(NamedTuple):
    """The bounds of each geometry."""

    west: FloatArray
    south: FloatArray
    east: FloatArray
    north: FloatArray

    def swapped(self) -> "Boxes":
        return Boxes(self.south, self.west, self.north, self.east)

    def span(self) -> crs.Bounds:
        return (
            float(self.west.min()),
            float(self.south.min()),
            float(self.east.max()),
            float(self.north.max()),
        )


def boxes_of(geometries: Array) -> Boxes:
    import shapely

    if are_bare(geometries):
        x, y = geometries.T
        return Boxes(x, y, x, y)
    return Boxes(*shapely.bounds(geometries).T)


def locate(
    geometries: Array, claim: Claim, grid: Grid | None, overlap: bool
) -> tuple[Array, str | None, list[Note]]:
    """The geometries in the grid's CRS, or without a grid in their own; that CRS; and what was assumed."""
    import shapely

    boxes = boxes_of(geometries)
    if grid is None:
        wkt, swapped = _without_a_grid(claim, boxes)
    else:
        wkt, swapped = _on_a_grid(claim, boxes, grid, overlap)
    notes = [Note(claim.name, "read", f"Its coordinates are in {crs.crs_name(wkt)}.")]
    if claim.crs is None:
        notes = [Note(claim.name, "assumed", f"It states no CRS; it is taken to be in {crs.crs_name(wkt)}.")]
    if swapped and claim.axes_stated:
        raise InputError(
            f"{claim.name}: its `x:` and `y:` seem to be swapped, as its rows make sense only the other way "
            "round. Exchange the two, or check its `crs:`."
        )
    if swapped:
        bare = are_bare(geometries)
        geometries = geometries[:, ::-1] if bare else shapely.transform(geometries, lambda xy: xy[:, ::-1])
        axes = "latitude and longitude" if crs.is_geographic(wkt) else "x and y"
        why = "lands on the DEM" if grid else "gives latitudes within 90 degrees"
        text = f"Its {axes} are swapped: only the other order {why}, so that order is used."
        notes.append(Note(claim.name, "warning", text))
    if grid is None:
        return geometries, wkt, notes
    crs.require_datum_shift(claim.name, wkt, grid.crs, grid.mean_cell_m())
    return _reproject(geometries, wkt, grid), grid.crs, notes


def _without_a_grid(claim: Claim, boxes: Boxes) -> tuple[str | None, bool]:
    straight, swapped = crs.within_degrees(boxes.span()), crs.within_degrees(boxes.swapped().span())
    # Whole numbers this small are more likely the rows and columns of some grid.
    looks_like_degrees = (
        claim.informal and (straight or swapped) and any((edges % 1).any() for edges in boxes)
    )
    wkt = claim.crs or (crs.WGS84 if claim.in_degrees or looks_like_degrees else None)
    if crs.is_geographic(wkt) and not (straight or swapped):
        raise InputError(
            f"{claim.name}: its coordinates span {crs.extent_text(boxes.span())}, which cannot be degrees. "
            "Correct the rows that are out of range, or state the true CRS with `crs:`."
        )
    return wkt, crs.is_geographic(wkt) and not straight


def _candidates(claim: Claim, grid: Grid) -> list[str | None]:
    if crs.is_local(grid.crs):
        if claim.in_degrees or not crs.is_local(claim.crs):
            raise InputError(
                f"{claim.name}: it is in {crs.crs_name(claim.crs or crs.WGS84)}, but the DEM has no CRS, so "
                "the two cannot be laid over each other. State the DEM's, as `dem.crs: EPSG:CODE`."
            )
        return [grid.crs]
    if not crs.is_local(claim.crs):
        return [claim.crs]
    if not claim.informal:
        raise InputError(
            f"{claim.name}: its CRS is missing (a shapefile keeps it in its .prj file). "
            f"State it with `crs: EPSG:CODE`; the DEM is in {crs.crs_name(grid.crs)}."
        )
    if crs.is_geographic(grid.crs):
        return [crs.WGS84 if claim.in_degrees else grid.crs]
    return [crs.WGS84] if claim.in_degrees else [grid.crs, crs.WGS84]


def _footprint(grid: Grid, wkt: str | None, margin_m: float) -> crs.Bounds:
    x, y = outline(grid, wkt)
    margin = margin_m / (_METRES_PER_DEGREE if crs.is_geographic(wkt) else crs.map_unit(wkt)[1])
    return x.min() - margin, y.min() - margin, x.max() + margin, y.max() + margin


def _share_within(boxes: Boxes, bounds: crs.Bounds, geographic: bool) -> float:
    west, south, east, north = bounds
    turns = (-360, 0, 360) if geographic else (0,)
    across = np.any([(boxes.west <= east - turn) & (boxes.east >= west - turn) for turn in turns], axis=0)
    return float(np.mean(across & (boxes.south <= north) & (boxes.north >= south)))


def _on_a_grid(claim: Claim, boxes: Boxes, grid: Grid, overlap: bool) -> tuple[str | None, bool]:
    candidates = _candidates(claim, grid)
    for margin_m in (0,) if overlap else (0, _NEARBY_M):
        for wkt in candidates:
            bounds, geographic = _footprint(grid, wkt, margin_m), crs.is_geographic(wkt)
            straight, swapped = (_share_within(b, bounds, geographic) for b in (boxes, boxes.swapped()))
            # A wide set that merely misses the DEM can graze it by chance once it is swapped.
            around = _share_within(Boxes(*np.atleast_1d(*boxes.span())), bounds, geographic)
            if swapped > 10 * straight and (swapped > 0.5 or not around):
                return wkt, True
            if straight:
                return wkt, False
    span = boxes.span()
    wkt = candidates[-1] if crs.within_degrees(span) else candidates[0]
    if not overlap and claim.crs and (crs.within_degrees(span) or not crs.is_geographic(wkt)):
        return wkt, False
    there = (
        "" if crs.same_crs(wkt, grid.crs) else f", which there is {crs.extent_text(_footprint(grid, wkt, 0))}"
    )
    raise InputError(
        f"{claim.name}: all {len(boxes.west):,} features fall outside the DEM. They span "
        f"{crs.extent_text(span)}, read as {crs.crs_name(wkt)}. The DEM spans "
        f"{crs.extent_text(grid.bounds)} in "
        f"{crs.crs_name(grid.crs)}{there}. The likely causes are a wrong CRS (state it with `crs:`) and the "
        "axis order (name the columns with `x:` and `y:`); or use a DEM that covers them."
    )


def _reproject(geometries: Array, wkt: str | None, grid: Grid) -> Array:
    import shapely

    middle = (grid.bounds[0] + grid.bounds[2]) / 2
    if crs.is_geographic(wkt):
        geometries = _beside(geometries, _footprint(grid, wkt, _NEARBY_M), not crs.same_crs(wkt, grid.crs))
    if crs.same_crs(wkt, grid.crs):
        return geometries.copy()

    def move(xy: FloatArray) -> FloatArray:
        x, y = crs.transform(xy[:, 0], xy[:, 1], wkt, grid.crs)
        return np.column_stack([crs.near_longitude(x, middle) if crs.is_geographic(grid.crs) else x, y])

    if are_bare(geometries):
        return move(geometries)
    # An edge that is straight in one CRS bends in another: by a metre in about four kilometres.
    longest = 2000 / (_METRES_PER_DEGREE if crs.is_geographic(wkt) else crs.map_unit(wkt)[1])
    lengths = shapely.length(geometries)
    long = (lengths > longest) & (lengths < 1e5 * longest) & shapely.is_valid(geometries)
    geometries = geometries.copy()
    geometries[long] = shapely.segmentize(geometries[long], longest)
    return np.asarray(shapely.transform(geometries, move))


def _beside(geometries: Array, bounds: crs.Bounds, clip: bool) -> Array:
    """Longitudes written as the DEM's are; with `clip`, continents are cut to what a projection can hold."""
    import shapely

    if are_bare(geometries):
        return np.column_stack([crs.near_longitude(geometries[:, 0], sum(bounds[::2]) / 2), geometries[:, 1]])
    boxes, geometries = shapely.bounds(geometries), geometries.copy()
    turns = np.round(((bounds[0] + bounds[2]) - (boxes[:, 0] + boxes[:, 2])) / 720)
    for turn in set(turns[turns != 0].tolist()):
        geometries[turns == turn] = shapely.transform(
            geometries[turns == turn], partial(np.add, [360 * turn, 0])
        )
    # A feature that was cut at the antimeridian has parts on both sides, and each moves by itself.
    cut = (boxes[:, 2] - boxes[:, 0] > 180) & (shapely.get_num_geometries(geometries) > 1)
    for index in np.flatnonzero(cut):
        parts = _beside(shapely.get_parts(geometries[index]), bounds, clip=False)
        geometries[index] = shapely.union_all(shapely.make_valid(parts))
    if clip and (vast := boxes[:, 2] - boxes[:, 0] > 30).any():
        geometries[vast] = shapely.intersection(shapely.make_valid(geometries[vast]), shapely.box(*bounds))
    return geometries
