"""The cores and memory that this process may use, and work spread over those cores."""

import ctypes
import math
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from functools import cache
from pathlib import Path
from typing import TypeVar

import psutil

T = TypeVar("T")
R = TypeVar("R")

THREAD_VARIABLES = {"openmp": "OMP_NUM_THREADS", "openblas": "OPENBLAS_NUM_THREADS", "mkl": "MKL_NUM_THREADS"}
_CGROUP = Path("/sys/fs/cgroup")
_WORTH_TRIMMING_BYTES = 100 << 20
_inside_spread = threading.local()
_chosen_cores: int | None = None
_room = threading.Condition()
_spare_bytes, _reserved_bytes = math.inf, 0


def _cgroup_numbers(*names: str) -> list[int]:
    """The positive numbers in those of the control group's files that exist."""
    files = [_CGROUP / name for name in names]
    words = [word for file in files if file.is_file() for word in file.read_text().split()]
    return [int(word) for word in words if word.isdigit()]


@cache
def machine_cores() -> int:
    """Cores that this process can really use, within its affinity and its container's quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quota = _cgroup_numbers("cpu.max", "cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us")
    return min(cores, math.ceil(quota[0] / quota[1])) if len(quota) == 2 else cores


def machine_memory() -> int:
    """Bytes of memory on this machine, or its container's limit if that is less."""
    limits = _cgroup_numbers("memory.max", "memory/memory.limit_in_bytes")
    return min([int(psutil.virtual_memory().total), *limits])


def core_count() -> int:
    """How many threads `spread` uses."""
    return _chosen_cores or machine_cores()


def use_cores(count: int | None) -> None:
    """Set `core_count` for this process; None restores the machine's."""
    global _chosen_cores
    _chosen_cores = count
    _pool.cache_clear()  # Its threads end once nothing uses it.


def spare_memory() -> float:
    return _spare_bytes


def use_spare_memory(count: int | None) -> None:
    """Set the bytes that all `reserved` blocks share; None is no limit."""
    global _spare_bytes
    _spare_bytes = math.inf if count is None else count


@contextmanager
def reserved(count: int) -> Iterator[None]:
    """Wait until that many spare bytes are free, for work that needs more than a tile's memory.

    What could never fit runs alone. Blocks must not be nested.
    """
    global _reserved_bytes
    with _room:
        _room.wait_for(lambda: not _reserved_bytes or _reserved_bytes + count <= _spare_bytes)
        _reserved_bytes += count
    try:
        yield
    finally:
        # glibc would keep what was freed for this thread alone, while the next block runs on another.
        if count > _WORTH_TRIMMING_BYTES and sys.platform == "linux":
            getattr(ctypes.CDLL(None), "malloc_trim", int)(0)
        with _room:
            _reserved_bytes -= count
            _room.notify_all()


@contextmanager
def single_threaded_libraries() -> Iterator[None]:
    """Hold BLAS and OpenMP to one thread: tasks fill the cores, and sums then keep one order."""
    from threadpoolctl import ThreadpoolController

    # The variables reach libraries that are yet to be loaded, and the limits those that already are.
    variables = {name: os.environ[name] for name in THREAD_VARIABLES.values() if name in os.environ}
    loaded = ThreadpoolController()
    counts = {library.filepath: library.num_threads for library in loaded.lib_controllers}
    os.environ.update(dict.fromkeys(THREAD_VARIABLES.values(), "1"))
    try:
        loaded.limit(limits=1)
        yield
    finally:
        for name in THREAD_VARIABLES.values():
            os.environ.pop(name, None)
        os.environ.update(variables)
        # A library that was loaded meanwhile would keep its one thread for the life of the process.
        for library in ThreadpoolController().lib_controllers:
            library.set_num_threads(counts.get(library.filepath) or _usual_threads(library.internal_api))


def _usual_threads(library: str) -> int:
    """How many threads a library starts with, if it is left alone."""
    stated = os.environ.get(THREAD_VARIABLES.get(library, "")) or os.environ.get("OMP_NUM_THREADS", "")
    return int(stated) if stated.isdecimal() and int(stated) else machine_cores()


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads, "spread", lambda: setattr(_inside_spread, "on", True))


def spread(function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """`function` of each item, in order, on one pool of threads that all callers share.

    It gains only where `function` releases the GIL. A nested call runs in place.
    """
    work = list(items)
    if len(work) < 2 or core_count() == 1 or getattr(_inside_spread, "on", False):
        return [function(item) for item in work]
    context = copy_context()
    return list(_pool(core_count()).map(lambda item: context.copy().run(function, item), work))


def spread_in_turns(function: Callable[[T], R], items: Sequence[T], at_once: int) -> Iterator[R]:
    """As `spread`, but with only so many items in hand at a time, which bounds the memory."""
    for first in range(0, len(items), at_once):
        yield from spread(function, items[first : first + at_once])
