import socket
from types import SimpleNamespace

import grpc
import pytest

from floodprone.client import connection
from floodprone.client.client import Client
from floodprone.client.connection import Connection, GatewayError
from floodprone.errors import InputError


class Broken(grpc.RpcError):
    def code(self):
        return grpc.StatusCode.UNAVAILABLE

    def details(self):
        return "connection reset"


class Clock:
    now = 0.0

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds


class Stream(SimpleNamespace):
    """Gives `items`, stays silent for `silence` seconds, and then breaks unless it is the `last`."""

    def __iter__(self):
        yield from self.items
        connection.time.sleep(self.silence)
        if not self.last:
            raise Broken

    def cancel(self):
        pass


def watched(monkeypatch, *streams):
    monkeypatch.setattr(connection, "time", Clock())
    left = [Stream(items=items, silence=silence, last=False) for items, silence in streams]
    left[-1].last = True
    return Connection(patience_seconds=5).stream(lambda request, metadata: left.pop(0), lambda: None)


def test_a_quiet_stream_outlives_restarts_that_are_hours_apart(monkeypatch):
    assert list(watched(monkeypatch, (["first"], 1), ([], 7200), ([], 1), (["last"], 0))) == ["first", "last"]


def test_one_outage_is_waited_out_only_for_so_long(monkeypatch):
    with pytest.raises(GatewayError, match="is unavailable"):
        list(watched(monkeypatch, (["first"], 1), *[([], 1)] * 9))


def test_an_address_where_no_gateway_runs_is_named():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{reserved.getsockname()[1]}"

        with pytest.raises(GatewayError, match=f"{address} is unavailable.*Check that it runs"):
            Client(address, patience_seconds=0).job("any")


@pytest.mark.parametrize("address", ["gateway", "https://gateway:443", "gateway:port"])
def test_what_is_not_an_address_is_refused(address):
    with pytest.raises(InputError, match="Write HOST:PORT"):
        Client(address)
