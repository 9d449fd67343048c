"""Array and table types, and the decorator that compiles a loop over arrays."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
FloatArray = NDArray[np.floating[Any]]
IntArray = NDArray[np.integer[Any]]
BoolArray = NDArray[np.bool_]

Table = list[dict[str, Any]]
"""Rows of results, each by column name."""

R = TypeVar("R")
F = TypeVar("F", bound=Callable[..., Any])


def concatenated(parts: Sequence[R]) -> R:
    """Dataclasses whose fields are all arrays, end to end."""
    first: Any = parts[0]
    return cast(
        R, type(first)(*(np.concatenate([vars(part)[name] for part in parts]) for name in vars(first)))
    )


def rows_of(record: R, rows: IntArray | BoolArray) -> R:
    """A dataclass with only these rows of each of its arrays."""
    arrays = {name: part[rows] for name, part in vars(record).items() if isinstance(part, np.ndarray)}
    return cast(R, replace(cast(Any, record), **arrays))


def kernel(function: F) -> F:
    """Compile with numba, once per install, to run without the GIL. Bounds are not checked."""
    from floodprone.compute.compiling import compiled

    return cast(F, compiled(function))
