"""Keeps the HTTP server running, in a process of its own.

Drawing tiles holds Python's lock, and in the gateway's process would slow every gRPC call and every job.
"""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress

from prometheus_client import Counter

from floodprone.client.connection import is_loopback
from floodprone.errors import InputError
from floodprone_services.runtime.errors import Unavailable
from floodprone_services.runtime.logs import log
from floodprone_services.runtime.node import Node
from floodprone_services.runtime.settings import PREFIX

REQUESTS = Counter("floodprone_http_requests", "HTTP requests that were answered.", ["address", "status"])
STOP_SECONDS = 8
# It sends its counts every few seconds, from the loop that answers requests.
SILENT_SECONDS = 60


def mount(node: Node) -> None:
    if not (address := node.settings.http_listen):
        return
    if not is_loopback(address) and not node.settings.tokens_file:
        raise InputError(
            f"{PREFIX}HTTP_LISTEN={address} would let anyone who can reach this machine publish maps. "
            f"Set {PREFIX}TOKENS_FILE, or listen on 127.0.0.1."
        )
    server = _ServerProcess(node)
    node.run(server.supervise, awaited=False)
    node.check("HTTP server", server.check)
    node.at_exit(server.stop)


class _ServerProcess:
    """It writes lines of JSON: first whether it could start, then its counts. It ends with its input."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._start()

    def _start(self) -> None:
        command = [sys.executable, "-P", "-m", f"{__package__}.server"]
        environment = os.environ | {
            "OPENBLAS_NUM_THREADS": "1",  # Its idle threads spin between tiles.
            "GDAL_CACHEMAX": "32",  # MB. The server keeps blocks itself, and GDAL would take 5% of memory.
        }
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment
        )
        assert self._process.stdin and self._process.stdout
        self._input, self._output = self._process.stdin, self._process.stdout
        if fault := json.loads(self._output.readline() or '"the HTTP server could not start."'):
            raise InputError(fault)
        self._heard, self._listening = time.monotonic(), True

    def supervise(self) -> None:
        while True:
            for line in self._output:
                self._heard = time.monotonic()
                for address, status, count in json.loads(line):
                    REQUESTS.labels(address, status).inc(count)
            self._listening = False
            status = self._process.wait()
            if self._node.stopping.wait(1):
                return
            log.error("the HTTP server ended, and is starting again", status=status)
            self._start()

    def check(self) -> None:
        if not self._listening:
            raise Unavailable("it ended, and is starting again.")
        if time.monotonic() > self._heard + SILENT_SECONDS:
            self._process.kill()
            raise Unavailable(f"it has hung for {SILENT_SECONDS} s, and will start again.")

    def stop(self) -> None:
        self._input.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(STOP_SECONDS)
        self._process.kill()
