"""The local runner: a job's graph on a pool of threads."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from queue import Empty, SimpleQueue
from typing import TypeVar, cast

from floodprone.compute.cores import core_count
from floodprone.compute.process import quiet_libraries
from floodprone.store.records import Store, blob_key
from floodprone.tasks.codec import TAG, Json, decode, encode, nodes
from floodprone.tasks.graph import Graph, Ready, TaskCounts, execute
from floodprone.tasks.results import discard_damaged, lost_blob_behind
from floodprone.tasks.versions import code_versions

T = TypeVar("T")
Watcher = Callable[[TaskCounts], None]
_WATCH_EVERY_S = 1.0


@contextmanager
def _short_switch_interval() -> Iterator[None]:
    """Beside a task in pure Python, a thread back from a kernel would wait 5 ms for the GIL each time."""
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-4)
    try:
        yield
    finally:
        sys.setswitchinterval(usual)


def run_graph(
    call: T, store: Store, workers: int | None = None, watch: Watcher | None = None
) -> tuple[T, Graph]:
    """The value of a task's call, and the finished graph. The first error of a task is raised.

    If a blob turns out to be lost or damaged, the tasks that made it are run again.
    """
    started, replaced = time.time(), set()
    while True:
        graph = Graph(encode(call, store), store, code_versions(), started)
        try:
            _run_tasks(graph, store, workers, watch)
            _check_files(graph.value, store)
            return cast(T, decode(graph.value, store)), graph
        except Exception as error:
            lost = lost_blob_behind(error)
            if lost is None or lost.key in replaced:
                raise
            replaced.add(lost.key)
            discard_damaged(store, graph.keys, lost)


def _check_files(value: Json, store: Store) -> None:
    """The caller opens them when it is too late to compute them again."""
    for node in nodes(value):
        if node[TAG] == "blob":
            store.local_path(blob_key(node["digest"]))


def _run_tasks(graph: Graph, store: Store, workers: int | None, watch: Watcher | None) -> None:
    finished: SimpleQueue[str | BaseException] = SimpleQueue()
    failed = threading.Event()

    def run(ready: Ready) -> None:
        try:
            if not failed.is_set():
                execute(ready, store)
                finished.put(ready.key)
        except BaseException as error:
            failed.set()
            finished.put(error)

    # Threads share imports and compiled kernels, and the heavy work releases the GIL.
    with (
        _short_switch_interval(),
        quiet_libraries(),
        ThreadPoolExecutor(workers or core_count(), "task") as pool,
    ):
        try:
            while True:
                for ready in graph.advance():
                    pool.submit(copy_context().run, run, ready)
                if watch:
                    watch(graph.tally)
                if graph.done:
                    return
                try:
                    outcome = finished.get(timeout=_WATCH_EVERY_S)
                except Empty:
                    continue
                if isinstance(outcome, BaseException):
                    raise outcome
                graph.adopt(outcome)
        finally:
            pool.shutdown(cancel_futures=True)


def compute(call: T, store: Store) -> T:
    return run_graph(call, store)[0]
