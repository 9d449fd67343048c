"""The name and meaning of every terrain factor, and which of them `factors: auto` takes."""

from floodprone.factor import Factor

STREAM_SIZES = (1, 2, 3, 4, 5)
# The size of stream that `hand`, `river_distance` and `river_density` are measured to.
PLAIN_SIZE = 2
NEAR_WIDTH = 5
WINDOW_WIDTHS = (NEAR_WIDTH, 16, 32, 64, 128, 256, 512)

_STREAMS = dict(zip(STREAM_SIZES, ("brook", "stream", "small river", "river", "main river"), strict=True))
_COMPASS = ("east", "south-east", "south", "south-west", "west", "north-west", "north", "north-east")
_DIRECTIONS = {"0": "outlet"} | {str(1 << turn): name for turn, name in enumerate(_COMPASS)}


def sized(family: str, size: int) -> str:
    """The name of a factor that exists for each size of stream."""
    return family if size == PLAIN_SIZE and family != "river_height" else f"{family}_{size}"


def family_of(name: str) -> tuple[str, int]:
    """A factor's family, and its stream size or window width."""
    family, _, number = name.rpartition("_")
    return (family, int(number)) if number.isdigit() else (name, PLAIN_SIZE)


def _factor(name: str, unit: str, description: str, group: str, trend: int = 0) -> Factor:
    return Factor(name, "continuous", unit, description, group, trend)


def _factors() -> list[Factor]:
    factors = [
        _factor("elevation", "m", "Height of the ground", "elevation", -1),
        _factor("slope", "degrees", "Steepness", "slope and roughness"),
        _factor("aspect", "degrees", "Way the slope faces, clockwise from north; -1 if level", "aspect"),
        _factor("curvature", "1/100 m", "Curvature; convex is positive", "curvature"),
        _factor("plan_curvature", "1/100 m", "Curvature across the slope; convex is positive", "curvature"),
        _factor("profile_curvature", "1/100 m", "Curvature down the slope; concave is positive", "curvature"),
        Factor("flow_direction", "categorical", "", "Way the water leaves", "aspect", labels=_DIRECTIONS),
        _factor("flow_accumulation", "cells", "Cells that drain through, itself included", "wetness"),
        _factor("twi", "", "Topographic wetness index", "wetness"),
        _factor("cti", "", "Compound topographic index, the same as twi", "wetness"),
        _factor("spi", "m", "Stream power index", "wetness"),
        _factor("depression_depth", "m", "Depth that water must reach to spill out", "depressions", 1),
        _factor("river_density", "km/km²", "Length of stream within 1 km", "distance to rivers"),
    ]
    for family, description, group, trend in (
        ("hand", "Height above the {} it drains to", "height above rivers", -1),
        ("river_height", "Height above the smoothed level of nearby {}s", "height above rivers", -1),
        ("river_distance", "Distance to the nearest {}", "distance to rivers", 0),
    ):
        factors += [
            _factor(sized(family, size), "m", description.format(stream), group, trend)
            for size, stream in _STREAMS.items()
        ]
    for family, description, group, trend in (
        ("position", "Height above the mean", "height in the landscape", -1),
        ("relief", "Height above the lowest ground", "height in the landscape", -1),
        ("roughness", "Standard deviation of heights", "slope and roughness", 0),
    ):
        factors += [
            _factor(f"{family}_{width}", "m", f"{description} in a window {width} cells wide", group, trend)
            for width in WINDOW_WIDTHS
        ]
    return factors


TERRAIN_FACTORS = {factor.name: factor for factor in _factors()}


def default_factors() -> list[str]:
    families = ("elevation", "slope", "depression_depth", "hand", "river_height", "river_distance")
    families += ("position", "relief", "roughness")
    return [name for name in TERRAIN_FACTORS if family_of(name)[0] in families]
