"""Create-once records and content-addressed blobs, and their home in a folder."""

import errno
import hashlib
import os
import shutil
import time
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from floodprone.errors import InputError
from floodprone.store.blobs import Blob, file_digest
from floodprone.store.pins import pin

# A damaged result is computed again, so the most frequent record need not wait for the disk.
_EXPENDABLE = "results/"


@dataclass(frozen=True)
class Entry:
    key: str
    size: int
    modified: float


def blob_key(digest: str) -> str:
    return f"blobs/{digest[:2]}/{digest}.blob"


class LostBlob(FileNotFoundError):
    """A blob is missing from the store, or is no longer the bytes that its digest names."""

    def __init__(self, key: str) -> None:
        super().__init__(f"{key} is missing from the store, or damaged")
        self.key = key


class Store(ABC):
    """Keys are relative paths that end in a suffix, so that none is the folder of another."""

    scratch: Path | None = None
    """Where a file should be written if it is to become a blob without a copy."""

    @abstractmethod
    def create(self, key: str, content: bytes | memoryview | Path) -> bool:
        """Write the key whole unless it exists. True if this call wrote it."""

    @abstractmethod
    def read(self, key: str) -> bytes | None: ...

    @abstractmethod
    def stat(self, key: str) -> Entry | None: ...

    @abstractmethod
    def entries(self, prefix: str, after: str = "") -> Iterator[Entry]:
        """Everything below a prefix that ends in a slash, in the order of the keys, from beyond `after`."""

    @abstractmethod
    def delete(self, key: str) -> None: ...

    @abstractmethod
    def local_path(self, key: str) -> Path:
        """A file on this machine with the key's content. LostBlob if there is none."""

    def is_sound(self, key: str) -> bool:
        """Whether a blob is here and, as far as the store can tell, undamaged."""
        return self.stat(key) is not None

    def blob(self, digest: str, size: int) -> Blob:
        return Blob(digest, size, lambda: self.local_path(blob_key(digest)))

    def holds(self, digest: str) -> bool:
        """Whether the blob is here, and safe from retention for a job to use."""
        entry = self.stat(blob_key(digest))
        return entry is not None and pin(self, entry, digest)

    def put_bytes(self, data: bytes | memoryview) -> Blob:
        digest = hashlib.sha256(data).hexdigest()
        if not self.holds(digest):
            self.create(blob_key(digest), data)
        return self.blob(digest, len(data))

    def put_blob(self, blob: Blob) -> Blob:
        key = blob_key(blob.digest)
        if not self.holds(blob.digest):
            path = blob.path()
            # Bytes under the wrong digest would spoil every later run that names it.
            unsure = self.create(key, path) and self.scratch not in path.parents
            if unsure and not self._matches(key, blob.digest):
                self.delete(key)
                raise InputError(f"{path}: changed while it was being read. Run again once it is saved.")
        return self.blob(blob.digest, blob.size)

    def _matches(self, key: str, digest: str) -> bool:
        try:
            return file_digest(self.local_path(key)) == digest
        except LostBlob:
            return False


class FolderStore(Store):
    """A `durable` store syncs to disk whatever cannot be computed again. A cache has no need to."""

    scratch: Path

    def __init__(self, root: Path, durable: bool = False) -> None:
        self.root, self._durable = root, durable
        self._opened = time.time()
        self._checked: set[str] = set()
        self.scratch = root / "scratch"
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.scratch.mkdir(exist_ok=True)

    @property
    def staging(self) -> Path:
        """Scratch space for reading inputs. Unlike a write to `scratch`, its use calls for no pruning."""
        (folder := self.scratch / "staging").mkdir(exist_ok=True)
        return folder

    def create(self, key: str, content: bytes | memoryview | Path) -> bool:
        if not isinstance(content, Path):
            return self.create_by(key, lambda draft: draft.write_bytes(content))
        if self.scratch in content.parents:
            return self._commit(content, key)
        return self.create_by(key, lambda draft: shutil.copyfile(content, draft))

    def create_by(self, key: str, write: Callable[[Path], object]) -> bool:
        """As `create`, with what `write` puts at the path it is given."""
        draft = self.scratch / f"{uuid.uuid4().hex}.part"
        try:
            write(draft)
            return self._commit(draft, key)
        finally:
            with suppress(PermissionError):  # On Windows, a reader of the new key holds this name too.
                draft.unlink(missing_ok=True)

    def _commit(self, source: Path, key: str) -> bool:
        if not self._durable or key.startswith(_EXPENDABLE):
            return _link(source, self.root / key)
        _sync(source)  # Before it has a name, or a power cut could leave the name on an empty file.
        created = _link(source, self.root / key)
        if os.name == "posix":  # Windows cannot open a folder.
            for folder in Path(key).parents:
                _sync(self.root / folder)
        return created

    def read(self, key: str) -> bytes | None:
        try:
            return (self.root / key).read_bytes()
        except FileNotFoundError:
            return None

    def stat(self, key: str) -> Entry | None:
        try:
            status = (self.root / key).stat()
        except FileNotFoundError:
            return None
        return Entry(key, status.st_size, status.st_mtime)

    def entries(self, prefix: str, after: str = "") -> Iterator[Entry]:
        paths = (Path(folder, name) for folder, _, names in os.walk(self.root / prefix) for name in names)
        keys = sorted(path.relative_to(self.root).as_posix() for path in paths)
        return (entry for key in keys if key > after and (entry := self.stat(key)))

    def delete(self, key: str) -> None:
        (self.root / key).unlink(missing_ok=True)

    def local_path(self, key: str) -> Path:
        if not self.is_sound(key):
            raise LostBlob(key)
        return self.root / key

    def is_sound(self, key: str) -> bool:
        """A blob from before the store was opened is hashed, once. A crash may have come in between."""
        entry = self.stat(key)
        if entry is None:
            return False
        if key.startswith("blobs/") and entry.modified <= self._opened and key not in self._checked:
            if key != blob_key(file_digest(self.root / key)):
                return False
            self._checked.add(key)
        return True


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY if os.name == "posix" else os.O_RDWR)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _link(source: Path, target: Path) -> bool:
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        os.link(source, target)  # Unlike a rename, a link never replaces.
    except FileExistsError:
        return False
    except OSError as error:
        if error.errno not in (errno.EPERM, errno.ENOTSUP, errno.EINVAL):
            raise
        raise InputError(
            f"{target.parent}: its disk has no hard links, as with FAT and exFAT. "
            "Set FLOODPRONE_CACHE to a folder on another disk."
        ) from None
    return True
