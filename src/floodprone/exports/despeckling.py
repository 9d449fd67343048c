"""Removing specks from a raster of classes without changing the area of any class."""

import numpy as np

from floodprone.compute.arrays import Array, BoolArray, FloatArray, IntArray, kernel
from floodprone.maps.classes import NO_CLASS

_MOST_ATTEMPTS, _MOST_ROUNDS = 8, 12
_SIDES = ((-1, 0), (0, 1), (1, 0), (0, -1))
# A class that cannot regain this much of its area keeps some of its specks.
_LEAST_KEPT_SHARE = 0.995


def despeckle(classes: Array, values: FloatArray, min_cells: int) -> Array:
    """Patches of fewer than `min_cells` join a neighbour. `values` are what the uint8 classes grade.

    That alone would shrink the classes that form thin bands. So as many cells as a class lost are given
    back along its borders, taking those whose values come nearest to it. Cells of `NO_CLASS` never change.
    """
    if min_cells <= 1:
        return classes
    wanted = _counts(classes)
    # The kernels check no bounds, and stop at this frame.
    cleaned, values = np.pad(classes, 1, constant_values=NO_CLASS), np.pad(values, 1).ravel()
    _merge_specks(cleaned, min_cells)
    for attempt in range(_MOST_ATTEMPTS):
        surplus = _counts(cleaned) - wanted
        if not surplus.any():
            break
        if attempt:
            # A class that hardly borders the one that has its cells borrows from the largest class.
            borrowed = np.minimum(surplus, 0)
            borrowed[wanted.argmax()] -= borrowed.sum()
            _transfer(cleaned, values, borrowed, min_cells)
        _transfer(cleaned, values, _counts(cleaned) - wanted, min_cells)
    cleaned = cleaned[1:-1, 1:-1].copy()
    for code in np.flatnonzero(wanted):
        have = np.count_nonzero(cleaned == code)
        if have < _LEAST_KEPT_SHARE * wanted[code]:
            lost = np.flatnonzero((classes == code) & (cleaned != code))
            spare = np.flatnonzero(_counts(cleaned) > wanted)
            lost = lost[np.argsort(~np.isin(cleaned.flat[lost], spare), kind="stable")]
            cleaned.flat[lost[: wanted[code] - have]] = code
    return cleaned


def _transfer(classes: Array, values: FloatArray, surplus: IntArray, min_cells: int) -> None:
    """Move cells across borders, from the classes that have a surplus towards those that are short."""
    # Cells that must cross from each class to the one above it. A negative number must cross downwards.
    due, rng = np.cumsum(surplus), np.random.default_rng(0)
    for _ in range(_MOST_ROUNDS):
        before = np.abs(due).sum()
        for way in (1, -1):
            if (due * way > 0).any():
                # Shuffled, so that cells of equal value are not all taken from the north.
                cells = rng.permutation(np.flatnonzero(_movable(classes, due, way)))
                cells = cells[np.argsort(-way * values[cells], kind="stable")]
                _move(classes, cells, due, way, min_cells)
        if np.abs(due).sum() in (0, before):
            break


@kernel
def _counts(classes: Array) -> IntArray:
    """`np.bincount` would first widen every cell to eight bytes."""
    counts = np.zeros(NO_CLASS + 1, np.int64)
    for code in classes.flat:
        counts[code] += 1
    return counts[:NO_CLASS]


@kernel
def _target(classes: Array, row: int, column: int, due: IntArray, way: int) -> int:
    """The nearest class beside the cell, above (`way` 1) or below (-1) its own, that it is due to join."""
    own, best = np.int64(classes[row, column]), np.int64(-1)
    for down, across in _SIDES:
        other = np.int64(classes[row + down, column + across])
        if other == NO_CLASS or (other - own) * way <= 0 or (best >= 0 and (other - best) * way >= 0):
            continue
        needed = True
        for code in range(min(own, other), max(own, other)):
            needed &= due[code] * way > 0
        if needed:
            best = other
    return int(best)


@kernel
def _movable(classes: Array, due: IntArray, way: int) -> BoolArray:
    found = np.zeros(classes.shape, np.bool_)
    for row in range(1, classes.shape[0] - 1):
        for column in range(1, classes.shape[1] - 1):
            if classes[row, column] != NO_CLASS:
                found[row, column] = _target(classes, row, column, due, way) >= 0
    return found


@kernel
def _patch(classes: Array, row: int, column: int, found: IntArray) -> int:
    """Put the rows and columns of the cell's patch in `found`, until that is full. Returns how many."""
    found[0, 0], found[0, 1] = row, column
    done, count = 0, 1
    while done < count < len(found):
        for down, across in _SIDES:
            y, x = found[done, 0] + down, found[done, 1] + across
            new = count < len(found) and classes[y, x] == classes[row, column]
            for earlier in range(count if new else 0):
                new &= found[earlier, 0] != y or found[earlier, 1] != x
            if new:
                found[count, 0], found[count, 1] = y, x
                count += 1
        done += 1
    return count


@kernel
def _merge_specks(classes: Array, min_cells: int) -> None:
    """Each takes the nearest class beside it, or of two as near, the one that has lost more cells so far.

    GDAL's sieve takes the largest neighbour, which would turn the rim of a flood into the lowest class.
    """
    found, gained = np.empty((min_cells, 2), np.int64), np.zeros(NO_CLASS, np.int64)
    for row in range(1, classes.shape[0] - 1):
        for column in range(1, classes.shape[1] - 1):
            own = np.int64(classes[row, column])
            # A cell that has been passed is in no speck.
            while own != NO_CLASS and own != classes[row - 1, column] and own != classes[row, column - 1]:
                count, best = _patch(classes, row, column, found), own
                for cell in range(count if count < min_cells else 0):
                    for down, across in _SIDES:
                        other = np.int64(classes[found[cell, 0] + down, found[cell, 1] + across])
                        if (
                            other != own
                            and other != NO_CLASS
                            and (
                                best == own
                                or (abs(other - own), gained[other]) < (abs(best - own), gained[best])
                            )
                        ):
                            best = other
                if best == own:
                    break
                for cell in range(count):
                    classes[found[cell, 0], found[cell, 1]] = best
                gained[own] -= count
                gained[best] += count
                own = best


@kernel
def _move(classes: Array, cells: IntArray, due: IntArray, way: int, min_cells: int) -> None:
    """Move the cells in turn while any are due, but none whose going would leave a speck."""
    found = np.empty((min_cells, 2), np.int64)
    for cell in cells:
        row, column = divmod(cell, classes.shape[1])
        own, target = np.int64(classes[row, column]), _target(classes, row, column, due, way)
        if target < 0:
            continue
        classes[row, column] = target
        leaves_speck = False
        for down, across in _SIDES:
            if classes[row + down, column + across] == own:
                leaves_speck |= _patch(classes, row + down, column + across, found) < min_cells
        if leaves_speck:
            classes[row, column] = own
        else:
            due[min(own, target) : max(own, target)] -= way
