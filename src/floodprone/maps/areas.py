"""How the land, and the floods on it, are shared among a map's classes."""

from collections.abc import Sequence

from floodprone.compute.arrays import Table
from floodprone.maps.outputs import Surface


def percentages(amounts: Sequence[float]) -> list[float | None]:
    return [100 * amount / sum(amounts) if sum(amounts) else None for amount in amounts]


def high_share_pct(amounts: Sequence[float]) -> float | None:
    """The share in the classes above the middle: high and very high, of five."""
    first_high = (len(amounts) + 1) // 2
    return percentages([sum(amounts[:first_high]), sum(amounts[first_high:])])[1]


def class_table(surface: Surface) -> Table:
    """A row for each class. `scai`, the seed cell area index, should fall as the class rises."""
    area_pct, floods_pct = percentages(surface.area_m2), percentages(surface.flooded_m2)
    return [
        {
            "model": surface.model,
            "class": i + 1,
            "name": name,
            **({"meaning": surface.meanings[i]} if surface.meanings else {}),
            "above": [0.0, *surface.breaks][i],
            "up_to": surface.breaks[i],
            "cells": surface.cells[i],
            **({"catchments": surface.units[i]} if surface.units else {}),
            "area_km2": surface.area_m2[i] / 1e6,
            "area_pct": area,
            "floods_pct": floods,
            "scai": area / floods if area and floods else None,
        }
        for i, (name, area, floods) in enumerate(zip(surface.class_names, area_pct, floods_pct, strict=True))
    ]
