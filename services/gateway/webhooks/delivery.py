"""Sends each map's events to each webhook, in order and at least once.

A map's journal is the queue. The store notes an event only once the receiver has taken it, so after a
crash the leading gateway starts again from the first that has no note.
"""

import json
import time
from functools import partial
from pathlib import PurePosixPath

from prometheus_client import Counter, Gauge

from floodprone.api import maps_pb2 as pb
from floodprone.store.records import Store
from floodprone_services.gateway.maps.maps import Maps
from floodprone_services.gateway.webhooks.hooks import Hook, read_hooks
from floodprone_services.runtime import records
from floodprone_services.runtime.logs import log
from floodprone_services.runtime.node import Node
from floodprone_services.runtime.security.owners import owner

FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 1, 300
DELIVERIES = Counter("floodprone_webhook_attempts", "Tries at sending a webhook.", ["webhook", "outcome"])
WAITING = Gauge("floodprone_webhook_waiting", "Events that a webhook has yet to take.", ["webhook"])


def mount(node: Node) -> None:
    path, maps = node.settings.webhooks_file, Maps(node.store)
    # Each has a thread of its own, so that a slow receiver delays no other.
    for hook in read_hooks(path) if path else []:
        delivery = Delivery(hook, node.store, maps, node.settings.http_url)
        node.every(node.settings.reconcile_seconds, partial(_send_if_leading, node, delivery))


def _send_if_leading(node: Node, delivery: "Delivery") -> None:
    if node.leading:
        delivery.send_what_is_due()
    else:
        delivery.stand_by()


class Delivery:
    def __init__(self, hook: Hook, store: Store, maps: Maps, site: str | None) -> None:
        self._hook, self._store, self._maps, self._site = hook, store, maps, site
        self._folder = f"webhooks/{hook.name}/"
        self._taken: dict[str, int] = {}
        self._paused: dict[str, tuple[float, float]] = {}
        # A new webhook is not told of the years before it.
        records.write(store, f"{self._folder}since.json", {"time": time.time()})
        self._since: float = (records.read(store, f"{self._folder}since.json") or {})["time"]

    def stand_by(self) -> None:
        """Another gateway sends for now, so what this one remembers will be out of date."""
        self._taken.clear()
        WAITING.labels(self._hook.name).set(0)

    def send_what_is_due(self) -> None:
        hook = self._hook
        names = [
            name
            for name in self._maps.journals.names(even_if_deleted=True)
            if hook.map in (None, name) and (not hook.team or hook.team == owner(self._store, "map", name))
        ]
        WAITING.labels(hook.name).set(sum(map(self._send_events, names)))

    def _send_events(self, name: str) -> int:
        """Gives the number that still wait."""
        if name not in self._taken:
            keys = [entry.key for entry in self._store.entries(f"{self._folder}maps/{name}/")]
            self._taken[name] = int(PurePosixPath(keys[-1]).stem) if keys else 0
        events = self._maps.even_if_deleted(name).events[self._taken[name] :]
        due = [event for event in events if event.time.ToNanoseconds() / 1e9 >= self._since]
        while due and self._send(due[0]):
            sequence = due.pop(0).sequence
            records.write(self._store, self._note(name, sequence), {})
            self._store.delete(self._note(name, self._taken[name]))
            self._taken[name] = sequence
        return len(due)

    def _note(self, name: str, sequence: int) -> str:
        return f"{self._folder}maps/{name}/{sequence:010d}.json"

    def _send(self, event: pb.MapEvent) -> bool:
        pause, until = self._paused.get(event.map, (FIRST_PAUSE_SECONDS / 2, 0))
        if time.monotonic() < until:
            return False
        fault = self._hook.send(f"{event.map}-{event.sequence}", self._body(event))
        DELIVERIES.labels(self._hook.name, "failed" if fault else "delivered").inc()
        if fault:
            pause = min(2 * pause, LONGEST_PAUSE_SECONDS)
            self._paused[event.map] = pause, time.monotonic() + pause
            log.warning("a webhook failed", webhook=self._hook.name, map=event.map, error=fault)
        else:
            self._paused.pop(event.map, None)
        return not fault

    def _body(self, event: pb.MapEvent) -> bytes:
        kind = pb.MapEventKind.Name(event.kind).removeprefix("MAP_EVENT_KIND_").lower()
        fields = ("map", "sequence", "version", "live_version", "actor", "reason")
        data = {field: getattr(event, field) for field in fields}
        if self._site:
            data["url"] = f"{self._site}/maps/{event.map}" + (f"/{event.version}" if event.version else "")
        return json.dumps(
            {"type": f"map.{kind}", "timestamp": event.time.ToJsonString(), "data": data}
        ).encode()
