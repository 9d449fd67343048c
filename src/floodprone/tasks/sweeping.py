"""Removes what nothing refers to from a store that jobs are using: mark, wait, check again.

Marking deletes unwanted results at once, since a job that misses one computes it again. A job that
had already read one may still need its blobs, so those are only marked. Once every such job has
ended, sweeping removes the marked blobs that are still unwanted and that no job has pinned.
Only one process may mark or sweep at a time.
"""

import json
import sys
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import PurePosixPath
from typing import TypeVar

from floodprone.store.pins import MARKABLE_SECONDS, MARKS, REMOVE, VERDICTS, mark_key, verdict_key
from floodprone.store.records import Entry, LostBlob, Store, blob_key
from floodprone.tasks.codec import TAG, Json, dumps, nodes
from floodprone.tasks.graph import Graph
from floodprone.tasks.results import parse_manifest, result_key
from floodprone.tasks.versions import Versions

T = TypeVar("T")
R = TypeVar("R")


def _references(tree: Json) -> set[tuple[str, bool]]:
    """The digest of each blob that a tree names, and whether that is a stored value, which may name more."""
    return {(sys.intern(node["digest"]), node[TAG] == "stored") for node in nodes(tree) if "digest" in node}


@lru_cache(4096)
def _stored_references(store: Store, digest: str) -> tuple[tuple[str, bool], ...]:
    """Jobs on one DEM share many stored values, which are slow to parse."""
    return tuple(_references(json.loads(store.local_path(blob_key(digest)).read_bytes())))


@dataclass
class Wanted:
    """The store keys of the results, and the digests of the blobs, that something refers to.

    What could be reached only through a `lost` blob is of use to no one, and is left out.
    """

    store: Store
    results: set[str] = field(default_factory=set)
    digests: set[str] = field(default_factory=set)
    lost: set[str] = field(default_factory=set)
    _opened: set[str] = field(default_factory=set)

    def value(self, tree: Json) -> None:
        waiting = list(_references(tree))
        while waiting:
            digest, is_stored = waiting.pop()
            self.digests.add(digest)
            if is_stored and digest not in self._opened:
                self._opened.add(digest)
                try:
                    waiting += _stored_references(self.store, digest)
                except (LostBlob, ValueError):
                    self.lost.add(blob_key(digest))

    def tasks(self, root: Json, versions: Versions) -> None:
        """Every finished task of a job, as far as its graph has grown, with its blobs."""
        graph = Graph(json.loads(dumps(root)), self.store, versions, 0)  # A graph consumes its root.
        graph.advance()
        results = [sys.intern(result_key(key)) for key in graph.keys]
        self.results.update(results)
        _want_blobs_of(self, results)

    def add(self, other: "Wanted") -> None:
        self.results |= other.results
        self.digests |= other.digests
        self.lost |= other.lost


@dataclass(frozen=True)
class Garbage:
    results: list[Entry]
    blobs: list[Entry]


def find_garbage(wanted: Wanted, now: float) -> Garbage:
    """What is neither wanted nor new. A new result's blobs stay as long as it does."""
    store, old_enough = wanted.store, now - MARKABLE_SECONDS
    results = list(store.entries("results/"))
    unwanted = {e.key: e for e in results if e.key not in wanted.results and e.modified <= old_enough}
    _want_blobs_of(wanted, [e.key for e in results if e.key not in unwanted and e.key not in wanted.results])
    blobs = [
        e for e in store.entries("blobs/") if _digest(e) not in wanted.digests and e.modified <= old_enough
    ]
    return Garbage(list(unwanted.values()), blobs)


def mark(store: Store, garbage: Garbage) -> None:
    _forget_marks(store)  # Those of a round that was cut short.
    in_threads(store.delete, [entry.key for entry in garbage.results])
    in_threads(lambda entry: store.create(mark_key(_digest(entry)), b"marked"), garbage.blobs)


def sweep(wanted: Wanted) -> list[Entry]:
    """Remove the marked blobs that neither `wanted` nor any result needs, and give their entries."""
    store = wanted.store
    # Even the wanted ones are read again, since one that was computed anew may name other blobs.
    _want_blobs_of(wanted, [entry.key for entry in store.entries("results/")])

    def remove(digest: str) -> Entry | None:
        entry = store.stat(blob_key(digest))
        if entry is None or not store.create(verdict_key(digest), REMOVE):
            return None
        store.delete(entry.key)
        store.delete(mark_key(digest))
        return entry

    removed = in_threads(remove, {_digest(entry) for entry in store.entries(MARKS)} - wanted.digests)
    _forget_marks(store)
    return [entry for entry in removed if entry]


def remove_unmarked(wanted: Wanted, garbage: Garbage, least_bytes: int) -> Garbage:
    """For a store too full to take a mark: remove the unwanted results and the largest unwanted blobs.

    No job can come to need those while the store takes nothing, so one short burst is all that is safe.
    """
    store, chosen, size = wanted.store, [], 0
    unwanted = {entry.key for entry in garbage.results}
    _want_blobs_of(wanted, [entry.key for entry in store.entries("results/") if entry.key not in unwanted])
    for entry in sorted(garbage.blobs, key=lambda entry: -entry.size):
        if size < least_bytes and _digest(entry) not in wanted.digests:
            chosen.append(entry)
            size += entry.size
    in_threads(store.delete, unwanted)
    in_threads(store.delete, [entry.key for entry in chosen])
    return Garbage(garbage.results, chosen)


def _want_blobs_of(wanted: Wanted, results: list[str]) -> None:
    for start in range(0, len(results), 256):
        for data in in_threads(wanted.store.read, results[start : start + 256]):
            if manifest := parse_manifest(data):
                wanted.value(manifest["value"])


def _forget_marks(store: Store) -> None:
    # Marks first: without its verdict, a mark that a job had pinned would be up for removal again.
    for prefix in (MARKS, VERDICTS):
        in_threads(store.delete, [entry.key for entry in store.entries(prefix)])


def _digest(entry: Entry) -> str:
    return PurePosixPath(entry.key).stem


def in_threads(function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Requests to a store wait on the network, so more of them run at once than there are cores."""
    with ThreadPoolExecutor(8, "retention") as pool:
        return list(pool.map(function, items))
