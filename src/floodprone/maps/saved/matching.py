"""Finding, for each factor that a model learnt from, the raster that holds it."""

from dataclasses import replace

import numpy as np

from floodprone.errors import InputError
from floodprone.factor import Factor
from floodprone.layers.stack import FactorStack
from floodprone.notes import Note
from floodprone.samples.units import Units

CHECKED_ROWS = 500
# A table's column and its raster may differ by resampling, but not by this share of the column's spread.
AGREEMENT = 0.5


def _by_name(stack: FactorStack | None) -> dict[str, Factor]:
    return {factor.name.casefold(): factor for factor in stack.factors} if stack else {}


def stack_for_model(stack: FactorStack, learnt: list[Factor], from_table: bool) -> FactorStack:
    """The stack's factors in the model's order. A table says too little of its columns to compare."""
    given = _by_name(stack)
    require_factors(learnt, list(given))
    if not from_table:
        for factor in learnt:
            require_same_meaning(factor, given[factor.name.casefold()])
    return replace(stack.select([given[factor.name.casefold()].name for factor in learnt]), factors=learnt)


def require_factors(learnt: list[Factor], names: list[str]) -> None:
    given = {name.casefold() for name in names}
    if missing := [factor.name for factor in learnt if factor.name.casefold() not in given]:
        raise InputError(
            f"recipe: the model needs {', '.join(missing)}, which no layer gives. Add it under `layers`, "
            f"such as with --set layers.{missing[0]}=FILE."
        )


def stack_for_table(stack: FactorStack | None, samples: Units, source: str) -> FactorStack | Note:
    """The rasters that match a table's columns, or the reason why there can be no map."""
    given = _by_name(stack)
    missing = [factor.name for factor in samples.factors if factor.name.casefold() not in given]
    if stack is None or missing:
        lack = f"no layer is named {', '.join(missing)}" if stack else "the recipe has no `dem`"
        remedy = "A map needs a DEM, and a raster for each column that is not a terrain factor."
        return Note(source, "warning", f"there are scores but no map, because {lack}. {remedy}")
    matched = stack_for_model(stack, samples.factors, from_table=True)
    cells, inside = stack.grid.locate(samples.x, samples.y)
    rows = np.flatnonzero(inside)
    rows = rows[:: len(rows) // CHECKED_ROWS + 1]
    if len(rows):
        gaps = np.ma.masked_invalid(np.abs(matched.at(cells[rows]) - samples.values[rows]))
        spreads = np.ma.masked_invalid(samples.values).std(axis=0)
        apart = (np.ma.median(gaps, axis=0) > AGREEMENT * spreads + 1e-6).filled(False)
        if unlike := [factor.name for factor, differs in zip(samples.factors, apart, strict=True) if differs]:
            cause = f"its {', '.join(unlike)} differs from the raster of that name at the same places"
            remedy = "Give the raster that the column came from as a layer of that name."
            return Note(source, "warning", f"there are scores but no map, because {cause}. {remedy}")
    return matched


def require_same_meaning(learnt: Factor, given: Factor) -> None:
    """Refuse a layer that measures something other than what the model learnt from."""
    for quality in ("kind", "unit", "statistic", "period"):
        before, now = getattr(learnt, quality), getattr(given, quality)
        if before and before != now:
            raise InputError(
                f"layer '{given.name}': its {quality} is '{now or 'unstated'}', but the model learnt from "
                f"'{before or 'unstated'}'. Give a layer of the same {quality}, or fit a new model."
            )
