"""Servers as real processes, each on a loopback address of its own."""

import json
import os
import urllib.request
from abc import ABC, abstractmethod
from typing import Any

from lab import Lab, Process


def http(url: str, method: str = "GET", body: object = None) -> Any:
    request = urllib.request.Request(url, None if body is None else json.dumps(body).encode(),
                                     {"Content-Type": "application/json"}, method=method)
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=60) as response:
        return json.loads(response.read() or "null")


class Cluster(ABC):
    def __init__(self, lab: Lab, nodes: dict[str, Process]) -> None:
        self.lab = lab
        self.nodes = nodes  # by host
        self.bootstrap = ",".join(f"{host}:9092" for host in nodes)

    @abstractmethod
    def ready(self) -> bool: ...

    def start(self) -> None:
        """Starts the nodes that are down, and waits until all is well."""
        for node in self.nodes.values():
            if node.child is None:
                node.start()
        self.lab.wait_for("the cluster to be healthy", self.ready)

    def kill(self) -> None:
        for node in self.nodes.values():
            node.check()
            node.kill()


class Millrace(Cluster):
    """Three nodes with the default settings."""

    HOSTS = ["127.0.0.1", "127.0.0.2", "127.0.0.3"]

    def __init__(self, lab: Lab) -> None:
        super().__init__(lab, {
            host: lab.process(f"millrace-{host}", [os.path.abspath(os.environ["MILLRACE_BINARY"]), "serve", "--bind", host,
                                                   "--data-dir", lab.directory / host, "--cluster", ",".join(self.HOSTS)])
            for host in self.HOSTS})

    def ready(self) -> bool:
        try:
            return all(http(f"http://{host}:8080/v1/status")["state"] == "healthy" for host in self.HOSTS)
        except OSError:
            return False

    def api(self, path: str, method: str = "GET", body: object = None) -> Any:
        return http(f"http://{self.HOSTS[0]}:8080/v1/namespaces/public/default/{path}", method, body)
