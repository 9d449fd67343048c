"""A real Kafka broker and a real MinIO on free loopback ports, for tests and `make cluster`."""

import base64
import os
import secrets
import socket
import subprocess
import time
import urllib.request
import uuid
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Self

from deploy.programs import find

START_SECONDS = 180


_ports_given: set[int] = set()


def free_port() -> int:
    """A port, never the same twice, below the range from which the system gives them to outgoing connections.

    One from that range could be taken by a client's retries while its server restarts.
    """
    while True:
        port = 15000 + secrets.randbelow(17000)
        if port in _ports_given:
            continue
        _ports_given.add(port)
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        return port


def accepts(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def answers(url: str) -> bool:
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=5):
            return True
    except OSError:
        return False


class Server:
    """A child process that logs to a file, and keeps its ports and data from one start to the next."""

    def __init__(
        self,
        command: Sequence[str | Path],
        log: Path,
        ready: Callable[[], bool],
        environment: Mapping[str, str] | None = None,
    ) -> None:
        self.log = log
        self.process: subprocess.Popen[bytes] | None = None
        self._command, self._ready, self._environment = command, ready, environment or {}

    @property
    def running(self) -> bool:
        return self.process is not None and self.process.poll() is None

    def launch(self) -> Self:
        """Start without waiting, so that several servers come up side by side."""
        if not self.running:
            self.log.parent.mkdir(parents=True, exist_ok=True)
            with self.log.open("ab") as log:
                self.process = subprocess.Popen(
                    self._command,
                    env={**os.environ, **self._environment},
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    process_group=0,  # Ctrl-C reaches only the parent, which stops them in order.
                )
        return self

    def start(self) -> Self:
        """Start, unless launched already, and wait until it answers."""
        self.launch()
        deadline = time.monotonic() + START_SECONDS
        while not self._ready():
            if not self.running or time.monotonic() > deadline:
                self.kill()
                tail = self.log.read_text(errors="replace")[-2000:]
                raise RuntimeError(f"{Path(self._command[0]).name} did not start. {self.log} ends:\n{tail}")
            time.sleep(0.1)
        return self

    def stop(self, grace_seconds: float = 30) -> None:
        if self.process is not None:
            self.process.terminate()
            try:
                self.process.wait(grace_seconds)
            except subprocess.TimeoutExpired:
                self.kill()

    def kill(self) -> None:
        if self.process is not None:
            self.process.kill()
            self.process.wait()

    def restart(self) -> None:
        """Crash, and come back."""
        self.kill()
        self.start()

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.kill()


class Broker(Server):
    """Apache Kafka in KRaft mode, one node. `properties` add to its configuration, or override it."""

    def __init__(self, folder: Path, properties: Mapping[str, str] | None = None) -> None:
        port, controller = free_port(), f"127.0.0.1:{free_port()}"
        self.address = f"127.0.0.1:{port}"
        self.settings = {"FLOODPRONE_KAFKA": self.address}
        listeners = f"PLAINTEXT://{self.address},CONTROLLER://{controller}"
        configuration = {
            "process.roles": "broker,controller",
            "node.id": "1",
            "listeners": listeners,
            "advertised.listeners": listeners,
            "controller.listener.names": "CONTROLLER",
            "controller.quorum.voters": f"1@{controller}",
            "log.dirs": (folder / "data").resolve().as_posix(),
            "offsets.topic.replication.factor": "1",
            "offsets.topic.num.partitions": "1",
            "group.initial.rebalance.delay.ms": "0",
            "group.min.session.timeout.ms": "1000",
            "auto.create.topics.enable": "false",
            # After a crash the broker may register again only once its old session has lapsed.
            "broker.session.timeout.ms": "3000",
            "broker.heartbeat.interval.ms": "500",
            "log.cleaner.dedupe.buffer.size": str(8 << 20),
            "log.index.size.max.bytes": str(1 << 20),
        } | dict(properties or {})
        folder.mkdir(parents=True, exist_ok=True)
        file = folder / "server.properties"
        file.write_text("".join(f"{key}={value}\n" for key, value in configuration.items()))
        # The quick compiler and the serial collector: this broker is small and shares its cores.
        java = [str(find("java")), "-Xmx384m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp"]
        java.append(str(find("kafka") / "*"))
        if not (folder / "data" / "meta.properties").exists():
            cluster = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
            formatting = ["kafka.tools.StorageTool", "format", f"--cluster-id={cluster}", "-c", str(file)]
            done = subprocess.run([*java, *formatting], capture_output=True, text=True)
            if done.returncode:
                raise RuntimeError(f"Kafka, which needs Java 17, could not format {folder}:\n{done.stderr}")
        super().__init__([*java, "kafka.Kafka", file], folder / "kafka.log", lambda: accepts(port))


class ObjectStore(Server):
    """MinIO with one drive, under keys made up for this object. It starts with no bucket."""

    def __init__(self, folder: Path) -> None:
        self.address = f"127.0.0.1:{free_port()}"
        self.endpoint = f"http://{self.address}"
        self.access_key, self.secret_key = "floodprone", secrets.token_hex(16)
        self.settings = {
            "FLOODPRONE_S3_ENDPOINT": self.endpoint,
            "AWS_ACCESS_KEY_ID": self.access_key,
            "AWS_SECRET_ACCESS_KEY": self.secret_key,
        }
        # --no-compat skips the MD5 of each object, which nothing reads.
        flags = ["--no-compat", f"--certs-dir={folder}/certs", f"--address={self.address}"]
        super().__init__(
            [find("minio"), "server", folder / "data", *flags],
            folder / "minio.log",
            lambda: answers(f"{self.endpoint}/minio/health/cluster"),
            {
                "MINIO_ROOT_USER": self.access_key,
                "MINIO_ROOT_PASSWORD": self.secret_key,
                "MINIO_UPDATE": "off",
                "MINIO_BROWSER": "off",
            },
        )
