"""Local copies of stored objects, within a limit on their total size."""

import os
import time
from collections.abc import Callable
from pathlib import Path

from floodprone.store.records import FolderStore

# A path is opened right after it is handed out, and an open file outlives its name.
SPARE_SECONDS = 60


class Downloads:
    """Drops what was used longest ago. Objects never change, so processes may share one folder."""

    def __init__(self, root: Path, limit: int) -> None:
        self._folder, self._limit = FolderStore(root), limit
        self.scratch = self._folder.scratch
        self._added = limit  # So that the first addition trims what earlier processes left.

    def find(self, key: str, keep_seconds: float = 0) -> Path | None:
        """The copy, which is now safe from trimming for a minute more than `keep_seconds`."""
        path = self._folder.root / key
        try:
            used = max(time.time() + keep_seconds, path.stat().st_mtime)
            os.utime(path, (used, used))
        except FileNotFoundError:
            return None
        return path

    def add(self, key: str, write: Callable[[Path], object]) -> Path:
        self._folder.create_by(key, write)
        path = self._folder.root / key
        self._added += path.stat().st_size
        if self._added > self._limit // 20:
            self._added = 0
            self._trim()
        return path

    def remove(self, key: str) -> None:
        self._folder.delete(key)

    def _trim(self) -> None:
        entries = sorted(self._folder.entries(""), key=lambda entry: entry.modified)
        excess = sum(entry.size for entry in entries) - self._limit
        for entry in entries:
            if excess <= 0 or entry.modified > time.time() - SPARE_SECONDS:
                break
            self._folder.delete(entry.key)
            excess -= entry.size
