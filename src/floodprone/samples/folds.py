"""Parting the samples so that no score comes from ground that a model has seen."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from floodprone.compute.arrays import Array, FloatArray, IntArray
from floodprone.errors import InputError
from floodprone.notes import Note
from floodprone.recipe.settings import ValidationSettings
from floodprone.samples.blocks import block_numbers, choose_block_m, extent_m
from floodprone.samples.units import Split, Units

INNER_FOLDS = 5
# Blocks this much smaller than the mapped ground no longer test a model on ground that is new to it.
ONE_SPOT_BLOCKS_ACROSS = 40


@dataclass(frozen=True)
class Folds:
    """How the samples are parted for scoring.

    `outer` holds each row out once, and gives `auc`. `random` is the papers' split, and gives
    `auc_random`. `blocks` numbers each row's block, which is the row alone in the random scheme.
    With `in_strips`, each outer fold's blocks lie together, in a strip across the flood.
    """

    scheme: Literal["spatial", "random", "events"]
    outer: list[Split]
    random: Split
    blocks: IntArray
    block_m: float | None
    notes: list[Note]
    in_strips: bool = False

    def pooled(self, held_out_scores: Sequence[FloatArray]) -> FloatArray:
        """One score for each sample, from those of each outer fold's held-out rows."""
        order = np.argsort(np.concatenate([split.held_out for split in self.outer]))
        return np.concatenate(held_out_scores)[order]

    def numbers(self) -> Array:
        """For each sample, the outer fold that holds it out, from 1."""
        return self.pooled([np.full(len(split.held_out), n) for n, split in enumerate(self.outer, 1)])


def make_folds(samples: Units, settings: ValidationSettings, seed: int, source: str) -> Folds:
    """`source` names the inventory in messages."""
    rng, labels, scheme = np.random.default_rng(seed), samples.labels, settings.scheme
    _require_enough(labels, settings.folds, source)
    blocks: IntArray = np.arange(len(samples))
    notes, block_m, in_strips = [], None, False
    if scheme == "spatial" and not samples.located:
        scheme = "random"
        notes.append(
            Note(source, "warning", "without coordinates the folds are random, which flatters a model.")
        )
    if scheme != "random" and samples.located:
        block_m = settings.block_m or choose_block_m(samples, settings.folds, rng)
        blocks = block_numbers(samples, block_m)
        if not settings.block_m and block_m * ONE_SPOT_BLOCKS_ACROSS < extent_m(samples):
            text = "the floods lie in one spot, so the scores say nothing of floods elsewhere on the map."
            notes.append(Note(source, "warning", text))

    if scheme == "events":
        outer = _splits(np.unique(samples.events, return_inverse=True)[1])
    else:
        outer = _splits(_share_out(labels, blocks, settings.folds, rng))
    if scheme == "spatial" and not settings.block_m:
        strips = _splits(_strips(samples, blocks, settings.folds))
        in_strips = len(strips) == settings.folds and _can_learn(labels, strips)
        outer = strips if in_strips else outer
    if not _can_learn(labels, outer):
        remedy = (
            "Give at least two events" if scheme == "events" else "Lower `validation.block_m`, or add floods"
        )
        raise InputError(
            f"{source}: holding out one of the {scheme} folds leaves no flooded or no dry place to learn "
            f"from. {remedy}, or use `validation.scheme: random`."
        )
    random = _random_split(labels, settings.split[-1] / sum(settings.split), rng)
    return Folds(scheme, outer, random, blocks, block_m, notes, in_strips)


def _can_learn(labels: IntArray, splits: list[Split]) -> bool:
    return len(splits) > 1 and all(len(np.unique(labels[split.fit])) == 2 for split in splits)


def _strips(samples: Units, blocks: IntArray, folds: int) -> IntArray:
    """A fold for each row: strips of whole blocks across the flood's length, with like shares of the flood.

    A block chosen at random has known ground all round it, and so tests only how well gaps are filled.
    """
    places, flooded = np.column_stack([samples.east_m, samples.north_m]), samples.labels == 1
    direction = np.linalg.eigh(np.cov(places[flooded].T))[1][:, -1]
    along = np.bincount(blocks, places @ direction) / np.bincount(blocks)
    floods = np.bincount(blocks, flooded)
    order = np.argsort(along, kind="stable")
    order = order[floods[order] > 0]
    if len(order) < folds:
        return np.zeros(len(samples), np.int64)
    middles, numbers = floods[order].cumsum() - floods[order] / 2, np.arange(1, folds)
    starts = np.searchsorted(middles, numbers / folds * flooded.sum())
    # Every strip gets at least one block with a flood in it.
    starts = np.maximum.accumulate(np.clip(starts - numbers, 0, len(order) - folds)) + numbers
    return np.searchsorted(along[order[starts]], along, side="right")[blocks]


def _require_enough(labels: IntArray, folds: int, source: str) -> None:
    for label, name in ((1, "flooded"), (0, "dry")):
        if (count := int(np.sum(labels == label))) < folds:
            lower = f"lower `validation.folds` to {count}, or " if count > 1 else ""
            raise InputError(
                f"{source}: {count} {name} samples are too few for {folds} folds. "
                f"To go on, {lower}give more {name} places."
            )


def inner_splits(labels: IntArray, blocks: IntArray, seed: int) -> list[Split]:
    """Splits of a fold's own rows, for tuning and choosing. Each has both classes on both sides."""
    rng = np.random.default_rng(seed + 1)
    for groups in (blocks, np.arange(len(labels))):
        splits = [
            split
            for split in _splits(_share_out(labels, groups, INNER_FOLDS, rng))
            if np.ptp(labels[split.held_out]) and len(split.fit) and np.ptp(labels[split.fit])
        ]
        if len(splits) > 1:
            break
    return splits


def select_split(labels: IntArray, shares: list[float], seed: int) -> Split:
    """The study's fit and select rows, among the rows that its hold-out leaves."""
    return _random_split(labels, shares[1] / sum(shares[:2]), np.random.default_rng(seed + 2))


def _share_out(labels: IntArray, blocks: IntArray, folds: int, rng: np.random.Generator) -> IntArray:
    """A fold for each row, by whole blocks, with each class shared out as evenly as they allow."""
    block_of_row = np.unique(blocks, return_inverse=True)[1]
    if block_of_row.max() + 1 == len(labels):
        return np.argsort(np.lexsort((rng.random(len(labels)), labels))) % folds
    counts = np.stack([np.bincount(block_of_row, labels == label) for label in (0, 1)], axis=1)
    shares = counts / np.maximum(counts.sum(axis=0), 1)
    loads, fold_of_block = np.zeros((folds, 2)), np.empty(len(shares), np.int64)
    for block in np.lexsort((rng.random(len(shares)), -shares.max(axis=1))):
        fold_of_block[block] = np.argmin(loads @ shares[block] + 1e-9 * loads.sum(axis=1))
        loads[fold_of_block[block]] += shares[block]
    return fold_of_block[block_of_row]


def _splits(fold_of_row: IntArray) -> list[Split]:
    return [
        Split(np.flatnonzero(fold_of_row != fold), np.flatnonzero(fold_of_row == fold))
        for fold in np.unique(fold_of_row)
    ]


def _random_split(labels: IntArray, held_out_share: float, rng: np.random.Generator) -> Split:
    held_out = np.zeros(len(labels), bool)
    for label in (0, 1):
        rows = rng.permutation(np.flatnonzero(labels == label))
        held_out[rows[: np.clip(round(len(rows) * held_out_share), 1, len(rows) - 1)]] = True
    return Split(np.flatnonzero(~held_out), np.flatnonzero(held_out))
