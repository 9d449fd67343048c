"""Runs Kafka, MinIO and the six services on loopback until Ctrl-C, or until one of them ends.

python -m deploy.cluster [--folder .cluster] [--port 50051]
"""

import argparse
import signal
import sys
import threading
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

from filelock import FileLock, Timeout

from deploy.programs import Missing
from deploy.servers import Broker, ObjectStore, Server, accepts, free_port

SERVICES = ("gateway", "ingestion", "sampling", "training", "tuning", "prediction")
ANY_PORT = "127.0.0.1:0"


class Service(Server):
    """One `floodprone-service NAME` process, on its own ports, and with its own cache unless told."""

    def __init__(self, name: str, folder: Path, settings: Mapping[str, str], port: int | None = None) -> None:
        port = port or free_port()
        self.address, self.metrics = f"127.0.0.1:{port}", f"127.0.0.1:{free_port()}"
        environment = {
            "FLOODPRONE_CACHE": str(folder / "cache"),
            **settings,
            "FLOODPRONE_LISTEN": self.address,
            "FLOODPRONE_METRICS_LISTEN": self.metrics,
        }
        if environment.get("FLOODPRONE_HTTP_LISTEN") == ANY_PORT:
            environment["FLOODPRONE_HTTP_LISTEN"] = f"127.0.0.1:{free_port()}"
        self.http = environment.get("FLOODPRONE_HTTP_LISTEN")
        program = Path(sys.executable).with_name("floodprone-service")
        super().__init__([program, name], folder / f"{name}.log", lambda: accepts(port), environment)


def serve(folder: Path, port: int, stopping: threading.Event) -> int:
    broker, store = Broker(folder / "kafka"), ObjectStore(folder / "minio")
    settings = broker.settings | store.settings | {"FLOODPRONE_STORE": "s3://floodprone"}
    # What one service has just written, the next then reads without a download.
    settings["FLOODPRONE_CACHE"] = str(folder / "cache")
    settings["FLOODPRONE_HTTP_LISTEN"] = ANY_PORT
    services = [Service(n, folder / n, settings, port if n == "gateway" else None) for n in SERVICES]
    with ExitStack() as running:
        for group in ([broker, store], services):
            for server in group:
                running.callback(server.launch().stop)
            for server in group:
                server.start()
        print(f"The gateway is at {services[0].address}. Data and logs are in {folder}. Ctrl-C stops all.")
        print(f"Its site is at http://{services[0].http}")
        sys.stdout.flush()
        while not stopping.wait(0.5):
            if ended := [server for server in (broker, store, *services) if not server.running]:
                print(f"A server ended, so the rest are stopping. See {ended[0].log}", file=sys.stderr)
                return 1
    return 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--folder", type=Path, default=Path(".cluster"), help="for data and logs")
    parser.add_argument("--port", type=int, default=50051, help="the gateway's")
    options = parser.parse_args()
    if accepts(options.port):
        sys.exit(f"Port {options.port} is in use. Stop what listens there, or choose another with --port.")
    stopping = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: stopping.set())
    folder = options.folder.resolve()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        with FileLock(folder / "cluster.lock", timeout=0):
            print("Starting Kafka, MinIO and the services. It takes about half a minute.", flush=True)
            return serve(folder, options.port, stopping)
    except Timeout:
        sys.exit(f"A cluster is already running over {folder}. Choose another with --folder.")
    except (Missing, RuntimeError) as reason:
        sys.exit(str(reason))


if __name__ == "__main__":
    sys.exit(main())
