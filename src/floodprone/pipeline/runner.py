"""The local runner: a job's graph on a pool of threads."""

import time
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import TypeVar, cast

from floodprone.cores import core_count
from floodprone.pipeline.codec import decode, encode
from floodprone.pipeline.graph import Graph, Ready, Tally, execute
from floodprone.pipeline.store import Store
from floodprone.pipeline.tasks import code_versions

T = TypeVar("T")
Watcher = Callable[[Tally], None]


def run_graph(
    call: T, store: Store, workers: int | None = None, watch: Watcher | None = None
) -> tuple[T, Graph]:
    """The value of a task's call, and the finished graph. The first error of a task is raised."""
    workers = workers or core_count()
    graph = Graph(encode(call, store), store, code_versions(), time.time())
    queued: list[Ready] = []
    running: dict[Future[None], str] = {}
    # Threads share imports and compiled kernels, and the heavy work releases the GIL.
    with ThreadPoolExecutor(workers, "task") as pool:
        while True:
            queued += graph.advance()
            if watch:
                watch(graph.tally)
            if graph.done:
                return cast(T, decode(graph.value, store)), graph
            while queued and len(running) < workers:
                ready = queued.pop(0)
                running[pool.submit(execute, ready, store)] = ready.key
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                future.result()
                graph.adopt(running.pop(future))


def compute(call: T, store: Store) -> T:
    return run_graph(call, store)[0]
