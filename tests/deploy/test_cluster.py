"""`make cluster`."""

import os
import sys

import psutil

from deploy.servers import Server, free_port
from floodprone import Client
from tests.deploy.tools import ROOT, program


def test_eight_servers_start_on_loopback_and_stop_together(tmp_path):
    program("kafka"), program("minio")
    port, log = free_port(), tmp_path / "cluster.log"
    command = [sys.executable, "-m", "deploy.cluster", "--folder", tmp_path / "cluster", "--port", str(port)]
    path = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(ROOT)]))
    cluster = Server(command, log, lambda: "Ctrl-C" in log.read_text(), {"PYTHONPATH": path})
    try:
        servers = psutil.Process(cluster.start().process.pid).children()
        sockets = [
            found for server in servers for found in server.net_connections() if found.status == "LISTEN"
        ]
        with Client(f"127.0.0.1:{port}") as client:
            assert list(client.maps.list()) == []
        assert len(servers) == 8
        assert {found.laddr.ip.removeprefix("::ffff:") for found in sockets} <= {"127.0.0.1", "::1"}

        servers[-1].kill()

        assert cluster.process.wait(120) == 1
        assert not any(server.is_running() for server in servers)
    finally:
        cluster.stop(120)
