"""Keeps the local cache under a size, removing what was used longest ago, but never beside a run."""

import hashlib
import json
import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout
from platformdirs import user_cache_path
from pydantic import ByteSize, TypeAdapter, ValidationError

from floodprone.errors import InputError
from floodprone.store.records import FolderStore, blob_key
from floodprone.tasks.codec import dumps
from floodprone.tasks.results import blobs_of, checkpoints_of, parse_manifest, result_key

DEFAULT_LIMIT_BYTES = 20 * 10**9
# Pruning stops short of the limit, or every later run would have to prune again.
PRUNED_SHARE = 0.8


class CacheBusy(InputError):
    """A run is using the cache."""


@dataclass(frozen=True)
class Pruned:
    removed_files: int
    removed_bytes: int
    kept_bytes: int


def parse_size(text: str, source: str) -> int:
    try:
        return int(TypeAdapter(ByteSize).validate_python(text))
    except ValidationError:
        raise InputError(f"{source}: '{text}' is not a size. Write it like 500MB or 20GB.") from None


def cache_store() -> FolderStore:
    folder = Path(os.environ.get("FLOODPRONE_CACHE") or user_cache_path("floodprone"))
    try:
        return FolderStore(folder.absolute())
    except OSError as error:
        raise InputError(
            f"{folder}: {error.strerror}. Set FLOODPRONE_CACHE to a folder that can be written."
        ) from None


def cache_limit() -> int:
    text = os.environ.get("FLOODPRONE_CACHE_LIMIT")
    return parse_size(text, "FLOODPRONE_CACHE_LIMIT") if text else DEFAULT_LIMIT_BYTES


def cache_size(store: FolderStore) -> int:
    size = 0
    for part in ("blobs", "results", "scratch"):
        for folder, _, names in os.walk(store.root / part):
            for name in names:
                with suppress(FileNotFoundError):  # Another run's draft.
                    size += os.stat(f"{folder}/{name}").st_size  # noqa: PTH116 (thrice as fast)
    return size


def record_use(store: FolderStore, keys: Iterable[str]) -> None:
    """Note that a run has just used the tasks with these keys."""
    listing = dumps(sorted(keys))
    key = f"uses/{hashlib.sha256(listing).hexdigest()}.json"
    try:
        os.utime(store.root / key)
    except FileNotFoundError:
        store.create(key, listing)


@contextmanager
def cache_in_use(store: FolderStore) -> Iterator[None]:
    """Nothing is pruned while a run is inside. The last run to leave prunes, if the cache is too big."""
    limit, scratch = cache_limit(), store.root / "scratch"
    own = store.root / "runs" / f"{uuid.uuid4().hex}.lock"
    lock = FileLock(own)
    with _entry_lock(store):
        lock.acquire()
    before = scratch.stat().st_mtime_ns
    try:
        yield
    finally:
        lock.release()
        own.unlink(missing_ok=True)
    # Every write passes through the scratch folder, so a run that wrote nothing skips the count.
    if scratch.stat().st_mtime_ns != before and cache_size(store) > limit and not _serves_jobs(store):
        with suppress(CacheBusy):
            prune(store, int(limit * PRUNED_SHARE), keep_last_run=True)


def prune(store: FolderStore, limit: int, dry_run: bool = False, keep_last_run: bool = False) -> Pruned:
    """Remove the least recently used results, and the blobs that only they need, down to `limit`."""
    if _serves_jobs(store):
        raise InputError(f"{store.root}: holds a service's jobs. Use `floodprone cache retention` on it.")
    with _entry_lock(store):
        if not dry_run and _in_use(store):
            raise CacheBusy(f"{store.root}: a run is using the cache. Try again when it has finished.")
        # Results go before blobs, so that an interruption leaves no result without its blobs.
        sizes = {e.key: e.size for part in ("results/", "blobs/", "scratch/") for e in store.entries(part)}
        kept, spent_uses = _most_recent(store, sizes, limit, keep_last_run)
        unwanted = [key for key in sizes if key not in kept]
        if not dry_run:
            for key in (*unwanted, *spent_uses):
                store.delete(key)
    return Pruned(len(unwanted), sum(sizes[key] for key in unwanted), sum(sizes[key] for key in kept))


def _most_recent(
    store: FolderStore, sizes: dict[str, int], limit: int, keep_last_run: bool
) -> tuple[set[str], list[str]]:
    """The keys that fit in `limit`, and the records of runs none of whose results do."""
    uses = sorted(store.entries("uses/"), key=lambda use: use.modified)
    results_of = {use.key: _results_used(store, use.key) for use in uses}
    last_used = {entry.key: entry.modified for entry in store.entries("results/")}
    for use in uses:
        for key in last_used.keys() & results_of[use.key]:
            last_used[key] = max(last_used[key], use.modified)
    last_run = set(results_of[uses[-1].key] if uses and keep_last_run else ())
    kept: set[str] = set()
    total = 0
    for key in sorted(last_used, key=lambda key: (key in last_run, last_used[key]), reverse=True):
        manifest = parse_manifest(store.read(key))
        digests: set[str] = set()
        if manifest is None or not blobs_of(manifest["value"], store, digests):
            continue
        spent = {digest for digest in checkpoints_of(manifest) if blob_key(digest) not in sizes}
        added = {key, *map(blob_key, digests - spent)} - kept
        if not added <= sizes.keys():
            continue
        total += sum(sizes[name] for name in added)
        if total > limit and key not in last_run:
            break
        kept |= added
    return kept, [use for use, results in results_of.items() if kept.isdisjoint(results)]


def _results_used(store: FolderStore, use: str) -> list[str]:
    try:
        return [result_key(key) for key in json.loads(store.read(use) or b"")]
    except ValueError:  # A damaged record of use only makes its results seem older.
        return []


def _entry_lock(store: FolderStore) -> FileLock:
    """Held to enter the cache, and throughout a pruning, so that no run enters during one."""
    (store.root / "runs").mkdir(exist_ok=True)
    return FileLock(store.root / "prune.lock")


def _in_use(store: FolderStore) -> bool:
    return any(_held(path) for path in (store.root / "runs").iterdir())


def _held(path: Path) -> bool:
    try:
        with FileLock(path, timeout=0):
            pass
    except Timeout:
        return True
    path.unlink(missing_ok=True)  # Its run was killed.
    return False


def _serves_jobs(store: FolderStore) -> bool:
    return any((store.root / part).exists() for part in ("jobs", "datasets", "schedules"))
