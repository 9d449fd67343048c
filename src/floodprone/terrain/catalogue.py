"""Every terrain factor: its meaning, what it needs, its formula, and whether `factors: auto` takes it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from floodprone.compute.arrays import FloatArray
from floodprone.factor import Factor
from floodprone.terrain import formulas

STREAM_SIZES = (1, 2, 3, 4, 5)
# The size of stream that `hand`, `river_distance` and `river_density` are measured to.
PLAIN_SIZE = 2
NEAR_WIDTH = 5
WIDE_WIDTHS = (16, 32, 64, 128, 256, 512)

_STREAMS = dict(zip(STREAM_SIZES, ("brook", "stream", "small river", "river", "main river"), strict=True))
_COMPASS = ("east", "south-east", "south", "south-west", "west", "north-west", "north", "north-east")
_DIRECTIONS = {"0": "outlet"} | {str(1 << turn): name for turn, name in enumerate(_COMPASS)}


@dataclass(frozen=True)
class Family:
    """One factor, or one for each of `sizes`. `group`, `trend` and `labels` are as in `Factor`.

    Parameters
    ----------
    description : `{stream}` stands for the size as a kind of stream, and `{width}` for it in cells.
    needs : The rasters and smooth surfaces that `terrain.tasks` must make, each at the factor's size.
    formula : Takes a `Ground`, then the values of `needs`. By default the factor is its one need.
    sizes : Sizes of stream, or widths of window.
    default : Whether `factors: auto` takes the factor, or which of its sizes. Those left out add no
        skill to the rest, or mostly tell one district from another, which teaches a model to trace a flood.
    """

    name: str
    unit: str
    description: str
    group: str
    needs: tuple[str, ...] = ()
    formula: Callable[..., FloatArray] = formulas.as_stored
    sizes: tuple[int, ...] = ()
    trend: int = 0
    default: bool | tuple[int, ...] = False
    labels: dict[str, str] | None = None

    def names(self) -> list[str]:
        """A size that has a plain name, as `hand` does, has its numbered one too."""
        both = (name for size in self.sizes for name in (sized(self.name, size), f"{self.name}_{size}"))
        return list(dict.fromkeys(both)) or [self.name]

    def factor(self, name: str) -> Factor:
        size = family_of(name)[1]
        description = self.description.format(stream=_STREAMS.get(size), width=size)
        if self.labels:
            return Factor(name, "categorical", self.unit, description, self.group, labels=self.labels)
        return Factor(name, "continuous", self.unit, description, self.group, self.trend)

    def is_default(self, name: str) -> bool:
        if isinstance(self.default, bool):
            return self.default
        return name in [sized(self.name, size) for size in self.default]


def sized(family: str, size: int) -> str:
    """The name of a factor that exists for each size of stream, or each width of window."""
    plain = size == PLAIN_SIZE and family in ("hand", "river_distance")
    return family if plain else f"{family}_{size}"


def family_of(name: str) -> tuple[str, int]:
    """A factor's family, and its stream size or window width."""
    family, _, number = name.rpartition("_")
    return (family, int(number)) if number.isdigit() else (name, PLAIN_SIZE)


_DECLARED: tuple[Family, ...] = (
    Family(
        "elevation",
        "m",
        "Height of the ground",
        "elevation",
        formula=lambda ground: ground.heights,
        trend=-1,
    ),
    Family("slope", "degrees", "Steepness", "slope and roughness", formula=formulas.slope),
    Family(
        "aspect",
        "degrees",
        "Way the slope faces, clockwise from north; -1 if level",
        "aspect",
        formula=formulas.aspect,
    ),
    Family(
        "curvature",
        "1/100 m",
        "Curvature; convex is positive",
        "curvature",
        formula=lambda ground: ground.curvatures["total"],
    ),
    Family(
        "plan_curvature",
        "1/100 m",
        "Curvature across the slope; convex is positive",
        "curvature",
        formula=lambda ground: ground.curvatures["plan"],
    ),
    Family(
        "profile_curvature",
        "1/100 m",
        "Curvature down the slope; concave is positive",
        "curvature",
        formula=lambda ground: ground.curvatures["profile"],
    ),
    Family(
        "flow_direction", "", "Way the water leaves", "aspect", needs=("flow_direction",), labels=_DIRECTIONS
    ),
    Family(
        "flow_accumulation",
        "cells",
        "Cells that drain through, itself included",
        "wetness",
        needs=("flow_accumulation",),
    ),
    Family(
        "twi", "", "Topographic wetness index", "wetness", needs=("area_m2",), formula=formulas.wetness_index
    ),
    Family(
        "cti",
        "",
        "Compound topographic index, the same as twi",
        "wetness",
        needs=("area_m2",),
        formula=formulas.wetness_index,
    ),
    Family("spi", "m", "Stream power index", "wetness", needs=("area_m2",), formula=formulas.stream_power),
    Family(
        "depression_depth",
        "m",
        "Depth that water must reach to spill out",
        "depressions",
        needs=("filled",),
        formula=lambda ground, filled: filled - ground.heights,
        trend=1,
    ),
    Family(
        "river_density",
        "km/km²",
        "Length of stream within 1 km",
        "distance to rivers",
        needs=("river_density",),
    ),
    Family(
        "valley_height",
        "m",
        "Height above the plane that the main rivers lie on",
        "height above rivers",
        needs=("valley_plane",),
        formula=formulas.height_above,
        trend=-1,
    ),
    Family(
        "valley_floor_head",
        "m",
        "Height above the floor of the main valley, plus the head lost from the river",
        "height above rivers",
        needs=("valley_floor", "river_distance_4"),
        formula=formulas.head_above,
        trend=-1,
        default=True,
    ),
    Family(
        "lowland_height",
        "m",
        "Height above the lowest land of the region",
        "height above rivers",
        needs=("lowland",),
        formula=formulas.height_above,
        trend=-1,
        default=True,
    ),
    Family(
        "surroundings_height",
        "m",
        "Height of the surroundings above nearby rivers",
        "height above rivers",
        needs=("mean_elevation_16", "river_level_4"),
        formula=lambda ground, mean, river: mean - river,
        trend=-1,
        default=True,
    ),
    Family(
        "stream_size",
        "log10 km²",
        "Catchment of the largest streams within a few cells",
        "size of rivers",
        needs=("stream_depth",),
        formula=formulas.stream_size,
        trend=1,
        default=True,
    ),
    Family(
        "channel_size",
        "log10 km²",
        "Catchment of the cell and its neighbours",
        "size of rivers",
        needs=("area_m2",),
        formula=formulas.channel_size,
        trend=1,
        default=True,
    ),
    Family(
        "standard_position",
        "",
        "Height above the mean in a window {width} cells wide, in standard deviations",
        "height in the landscape",
        needs=("mean_elevation", "roughness"),
        formula=formulas.standard_position,
        sizes=(16, 256, 512),
        trend=-1,
        default=True,
    ),
    Family(
        "hand",
        "m",
        "Height above the {stream} it drains to",
        "height above rivers",
        needs=("hand",),
        formula=formulas.height_above_stream,
        sizes=STREAM_SIZES,
        trend=-1,
        default=(2,),
    ),
    Family(
        "river_height",
        "m",
        "Height above the smoothed level of nearby {stream}s",
        "height above rivers",
        needs=("river_level",),
        formula=formulas.height_above,
        sizes=STREAM_SIZES,
        trend=-1,
        default=(1, 3, 4, 5),
    ),
    Family(
        "river_rise",
        "m/m",
        "Rise from nearby {stream}s, over the distance to them",
        "height above rivers",
        needs=("river_level", "river_distance"),
        formula=formulas.river_rise,
        sizes=(3, 5),
        trend=-1,
    ),
    Family(
        "river_distance",
        "m",
        "Distance to the nearest {stream}",
        "distance to rivers",
        needs=("river_distance",),
        sizes=STREAM_SIZES,
        trend=-1,
        default=(4,),
    ),
    Family(
        "river_level",
        "m",
        "Smoothed level of nearby {stream}s",
        "level of the surroundings",
        needs=("river_level",),
        sizes=(1, 3, 5),
    ),
    Family(
        "river_size",
        "log10 km²",
        "Catchment of nearby {stream}s",
        "size of rivers",
        needs=("river_size",),
        sizes=(5,),
    ),
    Family(
        "position",
        "m",
        "Height above the mean in a window {width} cells wide",
        "height in the landscape",
        formula=lambda ground: ground.near["position"],
        sizes=(NEAR_WIDTH,),
        trend=-1,
        default=True,
    ),
    Family(
        "position",
        "m",
        "Height above the mean in a window {width} cells wide",
        "height in the landscape",
        needs=("mean_elevation",),
        formula=formulas.height_above,
        sizes=WIDE_WIDTHS,
        trend=-1,
    ),
    Family(
        "relief",
        "m",
        "Height above the lowest ground in a window {width} cells wide",
        "height in the landscape",
        formula=lambda ground: ground.near["relief"],
        sizes=(NEAR_WIDTH,),
        trend=-1,
        default=True,
    ),
    Family(
        "relief",
        "m",
        "Height above the lowest ground in a window {width} cells wide",
        "height in the landscape",
        needs=("floor",),
        formula=formulas.height_above,
        sizes=WIDE_WIDTHS,
        trend=-1,
        default=(256,),
    ),
    Family(
        "roughness",
        "m",
        "Standard deviation of heights in a window {width} cells wide",
        "slope and roughness",
        formula=lambda ground: ground.near["roughness"],
        sizes=(NEAR_WIDTH,),
    ),
    Family(
        "roughness",
        "m",
        "Standard deviation of heights in a window {width} cells wide",
        "slope and roughness",
        needs=("roughness",),
        sizes=WIDE_WIDTHS,
    ),
    Family(
        "valley_depth",
        "m",
        "Mean height above the lowest ground in a window {width} cells wide",
        "slope and roughness",
        needs=("mean_elevation", "floor"),
        formula=lambda ground, mean, floor: mean - floor,
        sizes=(64, 256),
    ),
    Family(
        "mean_elevation",
        "m",
        "Mean height in a window {width} cells wide",
        "level of the surroundings",
        needs=("mean_elevation",),
        sizes=(16, 64, 256, 512),
    ),
    Family(
        "floor",
        "m",
        "Height of the lowest ground in a window {width} cells wide",
        "level of the surroundings",
        needs=("floor",),
        sizes=(256,),
    ),
    Family(
        "ponding",
        "m",
        "Mean depression depth in a window {width} cells wide",
        "depressions",
        needs=("ponding",),
        sizes=(16, 64, 256),
    ),
    Family(
        "wetness",
        "",
        "Mean wetness index in a window {width} cells wide",
        "wetness",
        needs=("wetness",),
        sizes=(16, 64, 256),
    ),
)


def _of_lowest_ground(factor: str) -> Family:
    """The same height, taken at the lowest ground beside a cell.

    Trees and buildings only ever add to a DEM's heights, and a recorded outline is seldom true to a cell.
    """
    family = next(family for family in _DECLARED if factor in family.names())
    return replace(
        family,
        name=f"lowest_{family.name}",
        description=f"{family.description}, at the lowest ground within two cells",
        formula=partial(formulas.at_lowest_ground, family.formula),
        sizes=(family_of(factor)[1],) if family.sizes else (),
        default=True,
    )


_DECLARED += tuple(
    map(_of_lowest_ground, ("valley_floor_head", "lowland_height", "river_height_3", "relief_256"))
)

# These come from the flood record as well. `water.record` makes the surfaces that they need.
_OF_RECORD = (
    Family(
        "flood_rise",
        "m",
        "How far the recorded flood must rise to get here; negative within it",
        "recorded flood",
        needs=("flood_level",),
        formula=formulas.height_above,
        trend=-1,
    ),
    Family(
        "nearby_flooding",
        "",
        "Flooding recorded nearby, against the whole map's; 0 far from observed land",
        "recorded flood",
        needs=("nearby_flooding",),
        trend=1,
    ),
    Family(
        "unobserved",
        "",
        "How much the terrain must stand in for nearby flooding, from 0 to 1",
        "recorded flood",
        needs=("unobserved",),
    ),
    Family(
        "shoreline_weight",
        "",
        "How well the recorded flood's level is known here, from 0 to 1",
        "recorded flood",
        needs=("shoreline_weight",),
    ),
)

# All are keyed by the factor's name.
FAMILIES = {name: family for family in (*_DECLARED, *_OF_RECORD) for name in family.names()}
TERRAIN_FACTORS = {name: family.factor(name) for family in _DECLARED for name in family.names()}
RECORD_FACTORS = {family.name: family.factor(family.name) for family in _OF_RECORD}
# The surface that a flood's level follows between its readings.
RIVER_SURFACE = "river_level_4"


def is_record_factor(factor: Factor) -> bool:
    """False for a layer or a table's column that only shares the name."""
    return factor == RECORD_FACTORS.get(factor.name)


def default_factors() -> list[str]:
    return [name for name in TERRAIN_FACTORS if FAMILIES[name].is_default(name)]


def needs_of(name: str) -> list[str]:
    """The stored rasters and smooth surfaces that a factor is worked out from."""
    family = FAMILIES[name]
    return [sized(need, family_of(name)[1]) if family.sizes else need for need in family.needs]
