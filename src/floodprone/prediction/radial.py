"""A weighted sum of Gaussian bumps, which is what a support vector machine comes to."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Literal

import numpy as np

from floodprone.arrays import FloatArray, kernel
from floodprone.prediction.blocks import Cells, aligned, cells_of, fetch
from floodprone.prediction.lanes import add_exponent, load, repeat, store
from floodprone.prediction.predictor import Predictor, linked, require

_BLOCK = 32


@dataclass(frozen=True)
class RadialBasis(Predictor):
    """link(bias + sum of weight * exp(-gamma * |x - centre|²)), for `centres` (count, columns).

    Without `precise` it is computed in float32, twice as fast, which large weights do not allow.
    """

    costly: ClassVar[bool] = True

    centres: FloatArray
    weights: FloatArray
    gamma: float
    bias: float
    link: Literal["identity", "logistic"]
    precise: bool = True

    def __post_init__(self) -> None:
        matched = self.centres.ndim == 2 and self.weights.shape == self.centres.shape[:1]
        require(matched, "the weights do not match the support vectors")

    def score(self, values: FloatArray) -> FloatArray:
        return linked(self.margin(values), self.link)

    def margin(self, values: FloatArray) -> FloatArray:
        require(len(values) == self.centres.shape[1], "the support vectors do not match the columns")
        return _sum_bumps(cells_of(values), *self._terms) + self.bias

    @cached_property
    def _terms(self) -> tuple[FloatArray, FloatArray, np.floating, np.floating, tuple[np.floating, ...]]:
        dtype, degree = (np.float64, 8) if self.precise else (np.float32, 5)
        # Weights of both signs take turns, so that the running sum stays small and keeps its digits.
        rising, falling = np.cumsum(self.weights.clip(min=0)), np.cumsum(-self.weights.clip(max=0))
        order = np.argsort(np.where(self.weights > 0, rising, falling), kind="stable")
        middle = (self.centres.sum(axis=0) / max(len(order), 1)).astype(dtype)
        centres, rate = self.centres[order].astype(np.float64) - middle, self.gamma / math.log(2)
        table = np.column_stack([2 * rate * centres, -rate * (centres**2).sum(axis=1), self.weights[order]])
        fit = np.polynomial.Chebyshev.interpolate(np.exp2, degree, [-0.5, 0.5])
        series = fit.convert(kind=np.polynomial.Polynomial).coef[::-1].astype(dtype)
        rounder = dtype(1.5 / np.finfo(dtype).eps)
        return np.ascontiguousarray(table, dtype), middle, dtype(rate), rounder, tuple(series)


@kernel
def _sum_bumps(
    cells: Cells,
    table: FloatArray,
    middle: FloatArray,
    rate: float,
    rounder: float,
    series: tuple[float, ...],
) -> FloatArray:
    """A row of `table` gives a bump's exponent of 2, less the cell's own term, and then its weight.

    Adding `rounder` leaves a whole number in the lowest bits; `series` is 2 ** x for what remains.
    """
    columns, sums = middle.size, np.empty(cells.rows + _BLOCK, table.dtype)
    raw, block = aligned(_BLOCK, np.float32), aligned(columns * _BLOCK, table.dtype)
    exponents, zero = aligned(_BLOCK * _BLOCK, table.dtype), repeat(rate - rate, _BLOCK)
    for start in range(0, cells.rows, _BLOCK):
        own = total = zero
        for column in range(columns):
            fetch(cells, column, start, raw)
            for cell in range(_BLOCK):
                block[column * _BLOCK + cell] = raw[cell] - middle[column]
            values = load(block, column * _BLOCK, _BLOCK)
            own -= values * values * rate
        # Exponents are made in pairs and raised in a loop of their own, to fit the registers.
        for first in range(0, len(table), _BLOCK):
            rows = table[first : first + _BLOCK]
            for bump in range(0, len(rows), 2):
                other = min(bump + 1, len(rows) - 1)
                one, two = own + rows[bump, columns], own + rows[other, columns]
                for column in range(columns):
                    values = load(block, column * _BLOCK, _BLOCK)
                    one += values * rows[bump, column]
                    two += values * rows[other, column]
                store(exponents, bump * _BLOCK, max(one, -100))
                store(exponents, other * _BLOCK, max(two, -100))
            for bump in range(len(rows)):
                exponent = load(exponents, bump * _BLOCK, _BLOCK)
                whole = exponent + rounder
                rest, power = exponent - (whole - rounder), repeat(series[0], _BLOCK)
                for term in range(1, len(series)):
                    power = power * rest + series[term]
                total += add_exponent(power, whole) * rows[bump, columns + 1]
        store(sums, start, total)
    return sums[: cells.rows].astype(np.float64)
