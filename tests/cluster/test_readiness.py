"""A service that cannot do its work says so, or ends."""

import shutil
import signal
import sys
import time
from threading import Event, Thread

import pytest

from deploy.servers import free_port
from floodprone.store.records import FolderStore
from floodprone_services.gateway.web import process as web
from floodprone_services.runtime.errors import Unavailable
from floodprone_services.runtime.node import Node
from floodprone_services.runtime.queues import kafka
from floodprone_services.runtime.queues.broker import EVENTS, Member, MemoryBroker
from floodprone_services.runtime.readiness import Readiness
from floodprone_services.runtime.server import Server
from floodprone_services.runtime.settings import Settings
from tests.cluster.rig import QUICK, Cluster, eventually, obstacles, passes


@pytest.fixture
def node(tmp_path):
    settings = Settings()
    server = Server("127.0.0.1:0", settings)
    return Node("training", settings, server, FolderStore(tmp_path), MemoryBroker(), Event())


@pytest.mark.parametrize("end", [lambda: 1 / 0, lambda: None, sys.exit], ids=["raises", "returns", "exits"])
def test_a_service_whose_worker_thread_ends_exits_with_a_fault(node, end):
    node.run(end)
    assert node.serve(readiness := Readiness()) == 1 and readiness.obstacles() == ["stopping"]


def test_a_service_is_not_ready_while_it_lacks_a_folder_or_its_tokens(tmp_path, object_store):
    (scratch := tmp_path / "scratch").mkdir()
    (tokens := tmp_path / "tokens").write_text(f"duty write {'x' * 20}")
    settings = {"TMPDIR": scratch, "cache": tmp_path / "cache", "tokens_file": tokens}
    with Cluster(tmp_path, object_store, **QUICK, **settings) as cluster:
        service = cluster.start("all")
        for name, path in {"scratch disk": scratch, "cache": tmp_path / "cache", "tokens": tokens}.items():
            eventually(lambda: not obstacles(service))
            shutil.move(path, tmp_path / "away")
            eventually(lambda: obstacles(service) == [name])  # noqa: B023
            shutil.move(tmp_path / "away", path)


def test_an_http_server_that_hangs_is_reported_and_replaced(node, tmp_path, monkeypatch):
    monkeypatch.setenv("FLOODPRONE_STORE", str(tmp_path))
    monkeypatch.setenv("FLOODPRONE_HTTP_LISTEN", f"127.0.0.1:{free_port()}")
    server = web._ServerProcess(node)
    Thread(target=server.supervise, daemon=True).start()
    try:
        first, started = server._process, server._heard
        eventually(lambda: server._heard > started)
        first.send_signal(signal.SIGSTOP)
        with monkeypatch.context() as impatient:
            impatient.setattr(web, "SILENT_SECONDS", 1)
            eventually(lambda: not passes(server.check))
        eventually(lambda: server._process is not first and passes(server.check))
    finally:
        node.stopping.set()
        server.stop()


def test_a_consumer_that_hangs_is_reported(tmp_path, broker, monkeypatch):
    monkeypatch.setattr(kafka, "STUCK_SECONDS", 0.2)
    with Cluster(tmp_path, broker, **QUICK) as cluster:
        queues, stop = cluster.broker, Event()

        def hang(holding):
            time.sleep(0.3)
            with pytest.raises(Unavailable, match="the consumer of events has hung"):
                queues.check()
            stop.set()

        queues.check()
        queues.consume(EVENTS, Member("gateway"), print, stop, hang)
