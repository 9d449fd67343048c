"""What stands in each class, zone and depth of water, as ranked tables."""

import re
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from floodprone.compute.arrays import FloatArray, Table
from floodprone.geo.raster import Raster
from floodprone.notes import Note
from floodprone.store.blobs import Blob

if TYPE_CHECKING:
    from floodprone.exposure.overlay import Tally

Row = dict[str, Any]
Amounts = dict[str, FloatArray]
"""By label, tables with a row for each zone and a last for none, and a column for none and for each class."""

AREA = "area (km²)"
NO_ZONE, NOT_MAPPED = "outside every zone", "not mapped"


@dataclass(frozen=True)
class Exposure:
    """`files` are keyed by their paths in the run's folder. Tables have the most prone or the deepest first.

    `ranked_by` says in a sentence what sets the order of `by_zone`, which `by_zone_and_class` shares.
    `by_flood` has what the recorded flood and each scenario reach. It is empty for a run with no depth, as
    are `by_depth` and `by_rise`.
    """

    files: dict[str, Blob]
    by_class: Table
    by_zone: Table
    notes: list[Note]
    by_zone_and_class: Table = field(default_factory=list)
    ranked_by: str = ""
    by_depth: Table = field(default_factory=list)
    by_rise: Table = field(default_factory=list)
    by_flood: Table = field(default_factory=list)


@dataclass(frozen=True)
class Reached:
    """What one flood reaches. `totals` has the area and each asset under water, and each damage."""

    files: dict[str, Blob]
    by_depth: Table
    totals: Row


@dataclass(frozen=True)
class ScenarioReached:
    name: str
    folder: str
    reached: Reached


@dataclass(frozen=True)
class Water:
    """A run's recorded flood, and what each of its scenarios reaches."""

    depth: Raster
    rise: Raster
    scenarios: list[ScenarioReached]


def amounts_of(tally: "Tally", labels: dict[str, str]) -> Amounts:
    """The area, each asset under its label, and each damage."""
    amounts = {AREA: tally.area_km2} | {labels[name]: placed.amounts for name, placed in tally.assets.items()}
    damages = {f"damage to {labels[name]}": placed.damage for name, placed in tally.assets.items()}
    return amounts | {label: table for label, table in damages.items() if table is not None}


def rounded(amount: float) -> float | int:
    """Whole things stay whole. Sums are rounded far above the error of their order."""
    amount = round(float(amount), 1 if amount >= 1000 else 3)
    return int(amount) if amount.is_integer() else amount


def metres(value: float) -> float | None:
    return round(float(value), 2) + 0.0 if np.isfinite(value) else None


def _percent(part: float, whole: float) -> float | None:
    return round(100 * float(part / whole), 1) if whole else None


def class_rows(amounts: Amounts, zone: int | slice, names: list[str], heading: str = "class") -> Table:
    sums = {label: np.atleast_2d(table[zone]).sum(axis=0) for label, table in amounts.items()}
    return [
        {heading: name} | {label: rounded(each[number]) for label, each in sums.items()}
        for number, name in reversed(list(enumerate([NOT_MAPPED, *names])))
        if number or any(each[0] for each in sums.values())
    ]


def by_class(amounts: Amounts, class_names: list[str]) -> Table:
    rows = []
    for number, row in enumerate(class_rows(amounts, slice(None), class_names)):
        rows.append({"class": row["class"]})
        for label, table in amounts.items():
            share = _percent(table[:, len(class_names) - number].sum(), table.sum())
            rows[-1] |= {label: row[label], f"% of {re.sub(r' [(]km²?[)]$', '', label)}": share}
    return rows


def under_water(amounts: Amounts, zone: int | slice = slice(None)) -> Row:
    """Of amounts by depth, whose first class is dry."""
    return {label: rounded(table[zone, 2:].sum()) for label, table in amounts.items()}


def by_rise(amounts: Amounts, rises_m: tuple[float, ...], zone: int | slice = slice(None)) -> Table:
    """All that is reached once the flood has risen that far."""
    return [
        {"rise (m)": rise_m}
        | {label: rounded(table[zone, -count:].sum()) for label, table in amounts.items()}
        for count, rise_m in enumerate(rises_m, 1)
    ]


def _area_last(amounts: Amounts) -> Amounts:
    return {label: amounts[label] for label in sorted(amounts, key=lambda label: label == AREA)}


def zone_order(amounts: Amounts, names: list[str]) -> list[int]:
    """As `ranked_by` says, and then the ground outside every zone, if there is any."""
    # The lowest class is left out, since much safe land is no reason to rank high.
    keys = np.hstack([table[:, :1:-1] for table in _area_last(amounts).values()])
    order = sorted(range(len(names)), key=lambda zone: ([-rounded(key) for key in keys[zone]], names[zone]))
    if any(table[-1].any() for table in amounts.values()):
        order.append(len(names))
    return order


def ranked_by(amounts: Amounts, class_names: list[str]) -> str:
    first, *others = _area_last(amounts)
    ties = ["the next class down"] if len(class_names) > 2 else []
    text = f"Zones are ranked by {first} in the class “{class_names[-1]}”."
    return f"{text} Ties go to {', then to '.join(ties + others)}." if ties or others else text


def by_zone(
    amounts: Amounts, mean_scores: FloatArray, order: list[int], names: list[str], class_names: list[str]
) -> Table:
    top = 2 if len(class_names) > 3 else 1
    prone = " or ".join(class_names[-top:])
    rows = []
    for rank, zone in enumerate(order, 1):
        row: Row = (
            {"rank": rank, "zone": names[zone]} if zone < len(names) else {"rank": None, "zone": NO_ZONE}
        )
        for label, table in _area_last(amounts).items():
            row |= {
                f"{label} in {prone}": rounded(table[zone, -top:].sum()),
                label: rounded(table[zone].sum()),
            }
        land = amounts[AREA][zone]
        row[f"% of area in {prone}"] = _percent(land[-top:].sum(), land.sum())
        row["mean susceptibility"] = round(float(mean_scores[zone]), 3) if land.any() else None
        rows.append(row)
    return rows
