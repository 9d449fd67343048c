"""The top of a single tree, drawn from left to right."""

from dataclasses import dataclass

import numpy as np

from floodprone.compute.arrays import BoolArray
from floodprone.maps.styles import Ramp
from floodprone.report.plots import TWO_COLUMNS, short
from floodprone.report.templates import render
from floodprone.samples.units import Units
from floodprone.training.fitted import FittedModel
from floodprone.training.preparation import Column

SINGLE_TREES = ("cart", "c45", "lmt")
DEPTH, WIDE, ACROSS, DOWN = 4, 88, 100, 29
_SHADES = Ramp(("#fdf0d5", "#74add1")).hex_steps(11)


@dataclass
class Box:
    """A node, at the middle of its left side. It is `cut` if the tree goes on below it."""

    x: float
    y: float
    lines: list[str]
    colour: str
    cut: bool
    parent: tuple[float, float] | None = None


def tree_figure(model: FittedModel, samples: Units) -> str:
    """Each box holds the test that leads to it, and how many of the `samples` get there and flooded."""
    from floodprone.models.trees.scoring.forest import Forest

    tree, columns = getattr(model.predictor, "tree", model.predictor), model.preparation.columns
    assert isinstance(tree, Forest)
    values, boxes, ends = model.preparation.apply(samples.values.T), [], 0

    def drawn(node: int, rows: BoolArray, depth: int, test: list[str]) -> Box:
        nonlocal ends
        share, column = float(samples.labels[rows].sum() / max(rows.sum(), 1)), int(tree.column[node])
        colour, count = _SHADES[round(10 * share)], f"{rows.sum():,}: {share:.0%} flooded"
        box = Box(
            ACROSS * depth + 1, DOWN * (ends + 0.5), [*test, count], colour, depth == DEPTH and column >= 0
        )
        boxes.append(box)
        if column < 0 or box.cut:
            ends += 1
            return box
        cut = float(tree.threshold[node])
        left = np.where(np.isnan(values[column]), tree.missing_left[node], values[column] <= cut).astype(bool)
        name, (low, high) = short(columns[column].factor.name, 24), _tests(columns[column], cut)
        children = [
            drawn(tree.left[node], rows & left, depth + 1, [name, low]),
            drawn(tree.right[node], rows & ~left, depth + 1, [name, high]),
        ]
        box.y = (children[0].y + children[1].y) / 2
        for child in children:
            child.parent = box.x, box.y
        return box

    drawn(int(tree.roots[0]), np.ones(len(samples), bool), 0, ["all", "samples"])
    return render("paper/tree.svg.j2", width=TWO_COLUMNS, height=DOWN * ends, boxes=boxes, wide=WIDE)


def _tests(column: Column, cut: float) -> tuple[str, str]:
    if column.classes is not None and column.factor.kind == "categorical":
        names, count = column.classes.names(column.factor), int(cut) + 1
        return short(f"to {names[count - 1]}", 24), short(f"from {names[min(count, len(names) - 1)]}", 24)
    if not np.isfinite(cut):
        return "known", "missing"
    what = "" if column.classes is None else "weight "
    return f"{what}≤ {cut:.5g}", f"{what}> {cut:.5g}"
