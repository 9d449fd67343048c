"""A real Kubernetes control plane on loopback. It has no node, so pods are admitted but stay Pending."""

import json
import secrets
import ssl
import subprocess
import urllib.request
from contextlib import ExitStack, contextmanager

from deploy.servers import Server, accepts, free_port
from tests.deploy.tools import output, program
from tests.services.certificates import make_certificates


class ControlPlane:
    def __init__(self, folder):
        self.folder, self.token = make_certificates(folder), secrets.token_hex(16)
        self.port = free_port()
        self.url, self.config = f"https://127.0.0.1:{self.port}", folder / "kubeconfig"
        trust = ssl.create_default_context(cafile=folder / "ca.crt")
        handlers = urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=trust)
        self._opener = urllib.request.build_opener(*handlers)
        cluster = {"server": self.url, "certificate-authority": str(folder / "ca.crt")}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": self.token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        self.config.write_text(json.dumps(config))
        self.config.chmod(0o600)

    def request(self, path, body=None):
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        request = urllib.request.Request(self.url + path, body and json.dumps(body).encode(), headers)
        with self._opener.open(request, timeout=60) as reply:
            return reply.read()

    def items(self, group, namespace, kind):
        return json.loads(self.request(f"/{group}/namespaces/{namespace}/{kind}"))["items"]

    def restricted_namespace(self, name):
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        self.request("/api/v1/namespaces", {"metadata": {"name": name, "labels": labels}})

    def helm(self, *arguments):
        return output("helm", "--kubeconfig", self.config, *arguments)

    def _ready(self):
        try:
            return self.request("/readyz") == b"ok"
        except OSError:
            return False

    @contextmanager
    def running(self):
        folder, port, peer = self.folder, free_port(), f"http://127.0.0.1:{free_port()}"
        etcd_url = f"http://127.0.0.1:{port}"
        (folder / "tokens.csv").write_text(f"{self.token},admin,1,system:masters\n")
        subprocess.run(["openssl", "genrsa", "-out", folder / "accounts.key", "2048"], check=True)
        etcd = {
            "data-dir": folder / "etcd",
            "listen-client-urls": etcd_url,
            "advertise-client-urls": etcd_url,
        }
        etcd |= {"listen-peer-urls": peer, "initial-advertise-peer-urls": peer}
        etcd |= {"initial-cluster": f"default={peer}"}
        api = {
            "etcd-servers": etcd_url,
            "bind-address": "127.0.0.1",
            "advertise-address": "127.0.0.1",
            "secure-port": self.port,
            "endpoint-reconciler-type": "none",
            "tls-cert-file": folder / "server.crt",
            "tls-private-key-file": folder / "server.key",
            "token-auth-file": folder / "tokens.csv",
            "authorization-mode": "RBAC",
            "service-account-issuer": self.url,
            "service-account-key-file": folder / "accounts.key",
            "service-account-signing-key-file": folder / "accounts.key",
            "service-cluster-ip-range": "10.0.0.0/24",
        }
        manager = {"kubeconfig": self.config, "secure-port": 0, "leader-elect": "false"}
        manager |= {"controllers": "deployment,replicaset,statefulset,serviceaccount"}
        with ExitStack() as stack:
            for name, flags, ready in (
                ("etcd", etcd, lambda: accepts(port)),
                ("kube-apiserver", api, self._ready),
                ("kube-controller-manager", manager, lambda: True),
            ):
                command = [program(name), *(f"--{flag}={value}" for flag, value in flags.items())]
                stack.enter_context(Server(command, folder / f"{name}.log", ready))
            yield self
