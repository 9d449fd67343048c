"""The HTTP server's process: its socket, TLS and limits on connections."""

import asyncio
import json
import math
import os
import socket
import ssl
import sys
from contextlib import suppress
from threading import Event, Thread
from typing import Any

import uvicorn
from uvicorn.protocols.http.h11_impl import H11Protocol

from floodprone.errors import InputError
from floodprone_services.gateway.web.app import App
from floodprone_services.gateway.web.backend import Backend
from floodprone_services.runtime.logs import log, log_as_json
from floodprone_services.runtime.security.audit import BATCH_SECONDS
from floodprone_services.runtime.settings import PREFIX, Settings, read_settings

MAX_CONNECTIONS = 900  # Each is a file, of which a process may often have only 1,024 open.
MAX_HEAD_BYTES = 32 << 10
IDLE_SECONDS = 15


class _Connection(H11Protocol):
    """Drops a client that sends no whole request, or stops reading. uvicorn would wait for ever."""

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._seen: object = self._progress()
        self._watch = self.loop.call_later(self.timeout_keep_alive, self._drop_if_stalled)

    def connection_lost(self, exc: Exception | None) -> None:
        self._watch.cancel()
        super().connection_lost(exc)

    def _progress(self) -> object:
        return self.cycle, self.cycle and self.cycle.response_complete, self.transport.get_write_buffer_size()

    def _drop_if_stalled(self) -> None:
        our_turn = self.cycle and not self.cycle.response_complete and not self.flow.write_paused
        if self._progress() == self._seen and not our_turn:
            self.transport.abort()
        self._seen = self._progress()
        self._watch = self.loop.call_later(self.timeout_keep_alive, self._drop_if_stalled)

    def resume_writing(self) -> None:
        self._seen = None
        super().resume_writing()


def _listen(address: str) -> socket.socket:
    host, _, port = address.rpartition(":")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host.strip("[]"), int(port)), family=family, backlog=2048)
    except (OSError, OverflowError) as error:
        raise InputError(f"{PREFIX}HTTP_LISTEN: cannot listen on {address} ({error}).") from None
    # Otherwise each answer's body waits 40 ms for the client to acknowledge its head.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


class _Tls:
    """The same files as gRPC's, read again when they are renewed."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._loaded = settings, [b""]
        self.renew()
        self.context = self._current
        self.context.sni_callback = lambda connection, *_: setattr(connection, "context", self._current)

    def renew(self) -> None:
        certificate, key, clients = (
            self._settings.tls_cert,
            self._settings.tls_key,
            self._settings.tls_client_ca,
        )
        assert certificate
        try:
            contents = [path.read_bytes() for path in (certificate, key, clients) if path]
            if contents == self._loaded:
                return
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate, key)
            if clients:
                context.verify_mode = ssl.CERT_REQUIRED
                context.load_verify_locations(clients)
        except OSError as error:
            raise InputError(f"TLS cannot be set up ({error}). Check the {PREFIX}TLS_* settings.") from None
        self._current, self._loaded = context, contents


def _tell_gateway(message: object) -> None:
    with suppress(BrokenPipeError):
        os.write(sys.stdout.fileno(), json.dumps(message).encode() + b"\n")


def main() -> None:
    settings, stopping = read_settings(), Event()
    log_as_json("gateway-http", settings.log_level)
    assert settings.http_listen
    if hasattr(os, "nice"):
        os.nice(5)  # When cores are short, a gRPC call goes before a tile.
    try:
        listener, tls = _listen(settings.http_listen), _Tls(settings) if settings.tls_cert else None
        backend = Backend(settings)
    except InputError as error:
        return _tell_gateway(str(error))
    app = App(backend)

    async def send_counts() -> None:
        _tell_gateway(app.take_counts())

    config = uvicorn.Config(
        app.routes,
        http=_Connection,
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,  # An address may hold a map's key.
        server_header=False,
        limit_concurrency=MAX_CONNECTIONS,
        h11_max_incomplete_event_size=MAX_HEAD_BYTES,
        timeout_keep_alive=min(IDLE_SECONDS, math.ceil(settings.stall_seconds / 2)),
        timeout_graceful_shutdown=5,
        callback_notify=send_counts,
        timeout_notify=1,
        ssl_context_factory=(lambda *_: tls.context) if tls else None,
    )
    server = uvicorn.Server(config)

    def do_chores() -> None:
        while not stopping.wait(BATCH_SECONDS):
            backend.audit.flush()
            try:
                if tls:
                    tls.renew()
            except InputError as error:
                log.warning("the certificate stays as it was", error=str(error))

    def stop_with_gateway() -> None:
        while os.read(sys.stdin.fileno(), 1):
            pass
        server.should_exit = True

    for function in (do_chores, stop_with_gateway):
        Thread(target=function, daemon=True).start()
    log.info("listening", address=settings.http_listen)
    _tell_gateway(None)
    try:
        with suppress(KeyboardInterrupt):
            asyncio.run(server.serve([listener]))
    finally:
        stopping.set()
        backend.audit.flush()


if __name__ == "__main__":
    main()
