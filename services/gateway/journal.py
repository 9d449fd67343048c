"""Named lists that only grow, kept as numbered create-once records.

To change something, read its last record and create the next. Of any number of gateways that try at
once exactly one succeeds and the rest read again, so no lock is needed and no change is half made.
"""

import re
from collections.abc import Callable
from datetime import UTC, datetime
from functools import lru_cache
from typing import Generic, TypeVar

from google.protobuf.json_format import MessageToDict, ParseDict
from google.protobuf.message import Message

from floodprone.errors import InputError
from floodprone.store.records import Store
from floodprone_services.runtime import records
from floodprone_services.runtime.errors import Damaged, NotFound, OverLimit
from floodprone_services.runtime.paging import page_size
from floodprone_services.runtime.security import owners

M = TypeVar("M", bound=Message)

NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,62}")
MAX_TEXT = 2000
CACHED_RECORDS = 2048


def now() -> datetime:
    return datetime.now(UTC)


def copy(message: M) -> M:
    duplicate = type(message)()
    duplicate.CopyFrom(message)
    return duplicate


def short_text(field: str, text: str) -> str:
    if len(text) > MAX_TEXT:
        raise OverLimit(f"`{field}` has {len(text):,} characters, and the limit is {MAX_TEXT:,}. Shorten it.")
    return text.strip()


class Journals(Generic[M]):
    """The journals of one `noun`, such as "dataset". Records count from 1.

    A name is not listed while its last record `deletes` it.
    """

    def __init__(
        self, store: Store, noun: str, kind: type[M], deletes: Callable[[M], bool] | None = None
    ) -> None:
        self._store, self._noun, self._kind, self._deletes = store, noun, kind, deletes
        self._lengths: dict[str, int] = {}
        self._cached = lru_cache(CACHED_RECORDS)(self._read)

    def checked(self, name: str) -> str:
        if not NAME.fullmatch(name):
            raise InputError(
                f"'{name[:70]}' cannot name a {self._noun}. Use up to 63 lower-case letters, digits, "
                "hyphens and underscores, beginning with a letter or a digit."
            )
        return name

    def unknown(self, name: str) -> NotFound:
        return NotFound(f"there is no {self._noun} '{name}'. `floodprone {self._noun}s list` shows them.")

    def register(self, name: str) -> None:
        """Names are listed apart from their records, of which there may be millions."""
        owners.claim(self._store, self._noun, self.checked(name))
        records.write(self._store, self._name_key(name), {})

    def is_registered(self, name: str) -> bool:
        return self._store.stat(self._name_key(name)) is not None

    def names(self, even_if_deleted: bool = False) -> list[str]:
        prefix = f"{self._noun}s/names/"
        names = sorted(entry.key[len(prefix) : -len(".json")] for entry in self._store.entries(prefix))
        if even_if_deleted or not self._deletes:
            return names
        return [name for name in names if not self._deletes(self.last(name)[1])]

    def page(self, size: int, after: str) -> tuple[list[str], str]:
        names = [n for n in self.names() if n > after and owners.is_visible(self._store, self._noun, n)]
        size = page_size(size)
        return names[:size], names[size - 1] if len(names) > size else ""

    def length(self, name: str) -> int:
        """One request if nothing was added, and otherwise about twice the logarithm of what was."""
        known, stride = self._lengths.get(name, 0), 1
        while self._store.stat(self._key(name, known + stride)):
            known, stride = known + stride, stride * 2
        while stride := stride // 2:
            known += stride if self._store.stat(self._key(name, known + stride)) else 0
        if known:
            self._lengths[name] = known
        return known

    def read(self, name: str, number: int) -> M:
        return copy(self._cached(name, number))

    def last(self, name: str) -> tuple[int, M]:
        """The last record with its number. An empty journal gives 0 and an empty record."""
        number = self.length(name)
        return number, self.read(name, number) if number else self._kind()

    def append(self, name: str, number: int, record: M) -> bool:
        if number == 1:
            self.register(name)
        owners.require_visible(self._store, self._noun, name)  # Another team may have just taken the name.
        content = MessageToDict(record, preserving_proto_field_name=True)
        created = records.write(self._store, self._key(name, number), content)
        self._lengths[name] = number
        return created

    def change(self, name: str, edit: Callable[[int, M], bool]) -> M:
        """Append the last record as `edit` leaves it, unless that returns False, and give the record.

        `edit` is told the number that the record will have, and is called again if another gets it.
        """
        while True:
            number, record = self.last(name)
            if not edit(number + 1, record) or self.append(name, number + 1, record):
                return record

    def _read(self, name: str, number: int) -> M:
        if (content := records.read(self._store, key := self._key(name, number))) is None:
            raise Damaged(f"{key} is missing from the store. Restore it from a backup.")
        return ParseDict(content, self._kind(), ignore_unknown_fields=True)

    def _key(self, name: str, number: int) -> str:
        return f"{self._noun}s/records/{self.checked(name)}/{number:010d}.json"

    def _name_key(self, name: str) -> str:
        return f"{self._noun}s/names/{self.checked(name)}.json"
