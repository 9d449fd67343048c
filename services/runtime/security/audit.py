"""The audit log: who changed or downloaded what, and who was refused.

Entries go to the store in batches, under keys that list the newest first. The same entry twice
in a batch is one entry with a count, and a batch has a limit, so that refusals cannot fill the store.
"""

import json
import re
import secrets
import time
from contextvars import copy_context
from datetime import UTC, datetime
from pathlib import PurePosixPath
from threading import Lock
from typing import Any

from floodprone.errors import FloodproneError, InputError
from floodprone.store.records import Store
from floodprone_services.runtime.logs import log
from floodprone_services.runtime.paging import UNKNOWN_TOKEN
from floodprone_services.runtime.security.access import Holder, act_as, holder, team
from floodprone_services.runtime.security.owners import owner

BATCH_SECONDS = 2
MOST_WAITING = 2000
_FOLDER = "audit/"
Entry = dict[str, Any]


class AuditLog:
    def __init__(self, store: Store) -> None:
        self._store, self._lock = store, Lock()
        self._waiting: dict[tuple[str, ...], Entry] = {}

    def add(self, kind: str, action: str, subject: str, outcome: str, address: str) -> None:
        """`kind` is `change`, `download` or `refusal`. Nothing here may be a secret."""
        who = holder()
        entry = {"kind": kind, "who": who.name, "team": who.team, "address": address, "action": action}
        entry |= {"subject": subject[:300], "outcome": outcome}
        with self._lock:
            if len(self._waiting) >= MOST_WAITING and kind != "change":
                entry |= {"address": "", "action": "", "subject": "too many to list"}
            if (key := tuple(entry.values())) not in self._waiting:
                now = datetime.now(UTC).isoformat(timespec="milliseconds")
                self._waiting[key] = {"time": now, **entry, "count": 0}
                log.info("audit", **entry)
            self._waiting[key]["count"] += 1

    def add_run(self, schedule: str, map_name: str, outcome: str, version: int) -> None:
        """What a schedule did to its map, which no call asked for."""
        context = copy_context()
        context.run(act_as, Holder(f"schedule {schedule}", frozenset(), owner(self._store, "map", map_name)))
        subject = f"version {version}, map {map_name}" if version else f"map {map_name}"
        context.run(self.add, "change", outcome.capitalize(), subject, "OK", "")
        self.flush()

    def flush(self) -> None:
        """If the store is down, the entries wait for the next try."""
        with self._lock:
            batch, self._waiting = self._waiting, {}
        if not batch:
            return
        key = f"{_key_start(time.time_ns())}-{secrets.token_hex(4)}.jsonl"
        try:
            self._store.create(key, "".join(json.dumps(entry) + "\n" for entry in batch.values()).encode())
        except (FloodproneError, OSError) as error:
            log.warning("the audit log waits for the store", error=str(error))
            with self._lock:
                for same, entry in self._waiting.items():
                    batch.setdefault(same, entry | {"count": 0})["count"] += entry["count"]
                self._waiting = batch

    def page(self, after: str, batches: int) -> tuple[list[Entry], str]:
        """The entries that the caller may see in so many batches, newest first, and the next `after`."""
        if not re.fullmatch(r"[0-9a-f-]{0,25}", after):
            raise InputError(UNKNOWN_TOKEN)
        entries: list[Entry] = []
        for number, batch in enumerate(self._store.entries(_FOLDER, after and f"{_FOLDER}{after}.jsonl")):
            if number == batches:
                return entries, after
            lines = (self._store.read(batch.key) or b"").splitlines()
            entries += [entry for entry in map(json.loads, reversed(lines)) if team() in ("", entry["team"])]
            after = PurePosixPath(batch.key).stem
        return entries, ""


def _key_start(time_ns: int) -> str:
    return f"{_FOLDER}{16**16 - time_ns:016x}"


def batches_before(store: Store, seconds: float) -> list[str]:
    """The keys of the batches written before that time. Unlike a file's time, a key outlasts a restore."""
    return [batch.key for batch in store.entries(_FOLDER, _key_start(max(int(seconds * 1e9), 1)))]
