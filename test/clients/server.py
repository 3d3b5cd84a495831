"""A real server process on free loopback ports."""

import json
import socket
import struct
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

CODECS = ["none", "gzip", "snappy", "lz4", "zstd"]


class BatchHeader(NamedTuple):
    codec: str
    producer_id: int


class Server:
    def __init__(self, binary: str, directory: Path) -> None:
        self.binary = binary
        self.directory = directory
        self.log = directory / "server.log"
        self.process: subprocess.Popen[bytes] | None = None
        self.kafka = ""
        self.http = ""

    def start(self) -> None:
        ready = self.directory / "ready.json"
        ready.unlink(missing_ok=True)
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                [self.binary, "serve", "--data-dir", self.directory / "data", "--ready-file", ready,
                 *(f"--listen={name}=127.0.0.1:0" for name in ("kafka", "http", "peer"))],
                stdout=log, stderr=log)
        deadline = time.monotonic() + 30
        while not ready.exists():
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError("the server did not start")
            time.sleep(0.02)
        addresses = json.loads(ready.read_text())
        self.kafka, self.http = addresses["kafka"], addresses["http"]

    def kill(self) -> None:
        if self.process is not None:
            self.process.kill()
            self.process.wait()

    def command(self, *args: str) -> str:
        return subprocess.run([self.binary, "--server", f"http://{self.http}", *args],
                              check=True, stdout=subprocess.PIPE, text=True, timeout=30).stdout

    def batches(self, topic: str, partition: int) -> Iterator[BatchHeader]:
        """Reads stored batches with Fetch v4, since no client shows their headers."""
        limit = 16 << 20
        name = struct.pack(">h", len(topic)) + topic.encode()
        request = (struct.pack(">hhih", 1, 4, 0, -1) + struct.pack(">iiiib", -1, 0, 0, limit, 0)
                   + struct.pack(">i", 1) + name + struct.pack(">iiqi", 1, partition, 0, limit))
        host, port = self.kafka.rsplit(":", 1)
        with socket.create_connection((host, int(port)), timeout=10) as connection, connection.makefile("rb") as reply:
            connection.sendall(struct.pack(">i", len(request)) + request)
            body = reply.read(int.from_bytes(reply.read(4), "big"))
        partition_fields = struct.Struct(">ihqqii")
        at = 12 + len(name) + 4
        error = partition_fields.unpack_from(body, at)[1]
        if error != 0:
            raise RuntimeError(f"fetching {topic}/{partition} failed with code {error}")
        at += partition_fields.size
        while at < len(body):
            length, attributes, producer_id = struct.unpack_from(">8xi9xh20xq", body, at)
            yield BatchHeader(CODECS[attributes & 7], producer_id)
            at += 12 + length
