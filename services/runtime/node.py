"""One running service: its settings, store, broker, server and threads, from start to clean stop."""

import secrets
import socket
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from threading import Event, Thread
from typing import Any

from floodprone.store.blobs import Input
from floodprone.store.records import Store
from floodprone_services.runtime.errors import Unavailable
from floodprone_services.runtime.jobs import Jobs
from floodprone_services.runtime.logs import log
from floodprone_services.runtime.lookups import Lookups
from floodprone_services.runtime.queues.broker import Broker
from floodprone_services.runtime.readiness import Check, Readiness
from floodprone_services.runtime.security.audit import BATCH_SECONDS
from floodprone_services.runtime.security.rules import CallRules
from floodprone_services.runtime.server import Server
from floodprone_services.runtime.settings import Settings
from floodprone_services.runtime.storage.s3 import S3Store, check_store

CALL_GRACE_SECONDS = 5
REVIEW_CALLS_SECONDS = 2
HEALTH_SECONDS = 1


class Node:
    """`leading` is true on the one gateway that moves jobs forward, and for a moment may be so on two.

    `resolvers` are asked in turn for each path of a recipe that its submission does not supply.
    """

    def __init__(
        self, service: str, settings: Settings, server: Server, store: Store, broker: Broker, stopping: Event
    ) -> None:
        self.service, self.settings, self.store, self.broker = service, settings, store, broker
        self.name = f"{socket.gethostname()}-{secrets.token_hex(3)}"
        self.jobs = Jobs(store, broker, settings.max_open_jobs)
        self.lookups = Lookups(self.jobs, settings.max_points)
        self.resolvers: list[Callable[[str], Input | None]] = []
        self.stopping, self.leading = stopping, False
        self._server, self._deadline, self._faulted = server, float("inf"), False
        self._threads: list[Thread] = []
        self._awaited: list[Thread] = []
        self._at_exit: list[Callable[[], object]] = []
        self.every(min(REVIEW_CALLS_SECONDS, settings.stall_seconds / 4), server.calls.end_overdue)
        self._checks: list[Check] = []
        self.check("store", lambda: check_store(store))
        self.check("broker", broker.check)
        self.check("tokens", server.tokens.check)
        self.check("scratch disk", partial(_check_folder, None))
        if isinstance(store, S3Store):
            self.check("cache", partial(_check_folder, store.cache_scratch))
        self.rules = CallRules(store)
        self.every(BATCH_SECONDS, self.rules.audit.flush)
        self.at_exit(self.rules.audit.flush)

    def mount(self, add: Callable[[Any, Any], None], servicer: object) -> None:
        """Serve `servicer`, given its generated `add_..._to_server` function."""
        self._server.mount(add, servicer)

    def run(self, function: Callable[[], object], awaited: bool = True) -> None:
        """Run `function` on a thread until `stopping`. If it ends sooner, the service exits."""

        def vital() -> None:
            try:
                function()
                if not self.stopping.is_set():
                    raise RuntimeError(f"{function} returned before the service stopped")
            except BaseException:
                log.exception("a vital thread failed")
                self._faulted = True
                self.stopping.set()

        self._threads.append(Thread(target=vital, daemon=True))
        if awaited:
            self._awaited.append(self._threads[-1])

    def every(self, seconds: float, function: Callable[[], object]) -> None:
        """Call `function` at the start and then after each pause, on its own thread. Errors are logged."""

        def repeat() -> None:
            while not self.stopping.is_set():
                try:
                    function()
                except Exception as error:
                    log.warning(
                        "a chore failed", error=str(error), exc_info=not isinstance(error, Unavailable)
                    )
                self.stopping.wait(seconds)

        self.run(repeat, awaited=False)

    def check(self, name: str, attempt: Callable[[], object]) -> None:
        """Call `attempt` again and again. While it raises or hangs, the service is not ready."""
        self._checks.append(check := Check(name, attempt))
        self.every(2 * self.settings.reconcile_seconds, check.repeat)

    def at_exit(self, function: Callable[[], object]) -> None:
        self._at_exit.append(function)

    def out_of_time(self) -> bool:
        """Whether the service is stopping and can wait no longer for running tasks."""
        return time.monotonic() >= self._deadline

    def serve(self, readiness: Readiness) -> int:
        """Serve until `stopping` is set, finish what is running, and give the exit status."""
        self._server.start(self.rules)
        for thread in self._threads:
            thread.start()
        readiness.checks, readiness.phase = self._checks, None
        log.info("listening", address=self._server.address, name=self.name, store=self.settings.store)
        while not self.stopping.wait(HEALTH_SECONDS):
            self._server.set_ready(not readiness.obstacles())
        readiness.phase = "stopping"
        log.info("stopping")
        self._deadline = time.monotonic() + self.settings.drain_seconds
        self._server.set_ready(False)
        for thread in self._awaited:
            thread.join(max(self._deadline - time.monotonic(), 0) + CALL_GRACE_SECONDS)
        self._server.stop(CALL_GRACE_SECONDS)
        for function in self._at_exit:
            function()
        self.broker.close()
        log.info("stopped")
        return int(self._faulted)


def _check_folder(folder: Path | None) -> None:
    """With no `folder`, that of temporary files."""
    with TemporaryFile(dir=folder) as file:
        file.write(b"probe")
