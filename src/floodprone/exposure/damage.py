"""The user's depth-damage table: the share of an asset's value that each depth of water destroys."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from floodprone.compute.arrays import FloatArray, IntArray
from floodprone.errors import InputError
from floodprone.files.tables.columns import (
    bad_cell,
    columns_like,
    find_column,
    listed,
    plain,
    table_name,
    texts,
)
from floodprone.files.tables.numbers import is_numeric, numbers
from floodprone.files.tables.opening import read_table
from floodprone.files.tables.table_file import file_of
from floodprone.notes import Note
from floodprone.recipe.exposure import DamageSource
from floodprone.store.blobs import Input

if TYPE_CHECKING:
    from pandas import DataFrame

_METRES = {
    "m|met(re|er)s?": 1.0,
    "cm|centimet(re|er)s?": 0.01,
    "mm|millimet(re|er)s?": 0.001,
    "ft|feet|foot": 0.3048,
    "in|inch(es)?": 0.0254,
}
_DEEPEST_PLAUSIBLE_M = 30


@dataclass(frozen=True)
class Curve:
    """Depths rise, and shares are from 0 to 1."""

    depths_m: FloatArray
    shares: FloatArray


@dataclass(frozen=True)
class Damage:
    """`of_feature` is each feature's position in `curves`, or None if there is one curve for all."""

    curves: list[Curve]
    of_feature: IntArray | None = None

    def share(self, depths_m: FloatArray, features: IntArray | None = None) -> FloatArray:
        """Straight between the table's rows, level beyond its last, and 0 where it is dry or not known."""
        shares, wet = np.zeros(depths_m.shape), depths_m > 0
        kinds = 0 if self.of_feature is None else self.of_feature[features]
        for kind, curve in enumerate(self.curves):
            own = wet & (kinds == kind)
            shares[own] = np.interp(depths_m[own], curve.depths_m, curve.shares)
        return shares


def read_damage(source: DamageSource, file: Input, features: "DataFrame | None") -> tuple[Damage, list[Note]]:
    """`features` is the asset's table, or None for a raster."""
    table = read_table(source, file)
    likely = columns_like(table, r".*depth.*") or [table.columns[0]]
    depth = find_column(table, source.depth) if source.depth else likely[0]
    depths_m, unit_note = _depths_m(table, depth, source.unit)
    others = [column for column in table.columns if column != depth]
    others, of_feature = [column for column in others if is_numeric(table, column)] or others, None
    if source.by:
        if features is None:
            raise InputError(
                f"{file.name}: `by` names a column of features, and this asset is a raster. Use `column`."
            )
        kinds, of_feature = np.unique(texts(features, find_column(features, source.by)), return_inverse=True)
        columns = [_column_for(table, kind, source) for kind in kinds.tolist()]
    elif source.column or len(others) == 1:
        columns = [find_column(table, source.column) if source.column else others[0]]
    else:
        raise InputError(
            f"{file.name}: beside '{depth}' it has {listed(others) or 'no column'}, so which holds the "
            "damage is not clear. Name one with `column:`, or with `by:` a column of the asset that names "
            "one for each feature."
        )
    shares, scale_note = _shares(table, list(dict.fromkeys(columns)))
    curves = [_curve(table, column, depths_m, shares[column]) for column in columns]
    return Damage(curves, of_feature), [*file_of(table).notes, unit_note, scale_note]


def _column_for(table: "DataFrame", kind: str, source: DamageSource) -> str:
    for column in table.columns:
        if kind and plain(kind) in (plain(column), plain(re.sub(r"\(.*\)", "", column))):
            return str(column)
    if source.column:
        return find_column(table, source.column)
    raise InputError(
        f"{table_name(table)}: it has no column for the features whose '{source.by}' is '{kind}'. "
        f"Its columns are {listed(table.columns, 30)}. Add one, or name one for all others with `column:`."
    )


def _depths_m(table: "DataFrame", column: str, unit: str | None) -> tuple[FloatArray, Note]:
    cells = [re.fullmatch(r"(.*\d) ?([a-z]+)", cell) for cell in texts(table, column)]
    if len(typed := {cell[2] for cell in cells if cell}) == 1:
        unit, table = unit or typed.pop(), table.copy()
        table[column] = [
            cell[1] if cell else text for cell, text in zip(cells, texts(table, column), strict=True)
        ]
    name, word = table_name(table), (plain(unit or column) or "?").split()[-1]
    metres = next((size for pattern, size in _METRES.items() if re.fullmatch(pattern, word)), None)
    if unit and metres is None:
        raise InputError(f"{name}: '{unit}' is no unit of depth. State m, cm, mm, ft or in.")
    depths_m = numbers(table, column) * (metres or 1)
    if metres is None and (depths_m > _DEEPEST_PLAUSIBLE_M).any():
        raise InputError(
            f"{name}: its depths reach {np.nanmax(depths_m):g}, which is too deep for metres. "
            "State their unit, as in `unit: cm`."
        )
    text = f"Its depths, in '{column}', are {f'in {word}' if metres else 'taken as metres'}."
    return depths_m, Note(name, "read" if metres else "assumed", text)


def _shares(table: "DataFrame", columns: list[str]) -> tuple[dict[str, FloatArray], Note]:
    """All the columns are percentages if any is, since a light curve may never pass 1%."""
    name, values, percent = table_name(table), {}, False
    for column in columns:
        cells, bare = texts(table, column), table.copy()
        bare[column] = [cell.removesuffix("%").strip() for cell in cells]
        values[column] = found = numbers(bare, column)
        if (found < 0).any() or (found > 100).any():
            raise InputError(
                f"{name}: its column '{column}' runs from {np.nanmin(found):g} to {np.nanmax(found):g}, "
                "so it is not a share of value. Give fractions from 0 to 1, or percentages."
            )
        percent |= bool((found > 1).any() or "%" in "".join(cells))
    text = (
        f"Its damage, in {listed(columns)}, is taken as {'percentages' if percent else 'fractions'} of value."
    )
    shares: dict[str, FloatArray] = {
        column: found / (100 if percent else 1) for column, found in values.items()
    }
    return shares, Note(name, "assumed", text)


def _curve(table: "DataFrame", column: str, depths_m: FloatArray, shares: FloatArray) -> Curve:
    if (lacking := np.isnan(depths_m) & ~np.isnan(shares)).any():
        raise bad_cell(table, column, int(lacking.argmax()), "has no depth. Give it one, or remove the row.")
    name, known = table_name(table), np.flatnonzero(~np.isnan(depths_m + shares))
    if not len(known):
        raise InputError(f"{name}: no row has both a depth and a '{column}'. Fill the table in.")
    rows = known[np.argsort(depths_m[known], kind="stable")]
    depths_m, shares = depths_m[rows], shares[rows]
    for faults, cause in (
        (np.diff(depths_m) == 0, "have the same depth"),
        (np.diff(shares) < 0, f"give less '{column}' for deeper water"),
    ):
        if faults.any():
            first, second = table.index[rows[faults.argmax() :][:2]]
            raise InputError(f"{name}: rows {first} and {second} {cause}. Correct one of them.")
    if depths_m[0] > 0:
        depths_m, shares = np.append(0, depths_m), np.append(0, shares)
    return Curve(depths_m, shares)
