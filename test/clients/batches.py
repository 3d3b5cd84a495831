"""Reads the headers of stored batches with Fetch v4, since no client shows them."""

import socket
import struct
from typing import NamedTuple

from cluster import Millrace

CODECS = ["none", "gzip", "snappy", "lz4", "zstd"]
NOT_LEADER = 6


class BatchHeader(NamedTuple):
    codec: str
    producer_id: int
    records: int
    offset_next: int


def batch_headers(cluster: Millrace, topic: str, partition: int) -> list[BatchHeader]:
    headers: list[BatchHeader] = []
    while batches := fetch(cluster, topic, partition, headers[-1].offset_next if headers else 0):
        at = 0
        while at < len(batches):
            base, length, attributes, delta, producer_id, records = struct.unpack_from(">qi9xhi16xq6xi", batches, at)
            headers.append(BatchHeader(CODECS[attributes & 7], producer_id, records, base + delta + 1))
            at += 12 + length
    return headers


def fetch(cluster: Millrace, topic: str, partition: int, offset: int) -> bytes:
    limit = 16 << 20
    name = struct.pack(">h", len(topic)) + topic.encode()
    request = (struct.pack(">hhih", 1, 4, 0, -1) + struct.pack(">iiiib", -1, 0, 0, limit, 0)
               + struct.pack(">i", 1) + name + struct.pack(">iiqi", 1, partition, offset, limit))
    partition_fields = struct.Struct(">ihqqii")
    at = 12 + len(name) + 4
    for host in cluster.nodes:
        with socket.create_connection((host, 9092), timeout=30) as connection, connection.makefile("rb") as reply:
            connection.sendall(struct.pack(">i", len(request)) + request)
            body = reply.read(int.from_bytes(reply.read(4), "big"))
        error = partition_fields.unpack_from(body, at)[1]
        if error == 0:
            return body[at + partition_fields.size:]
        if error != NOT_LEADER:
            break
    raise RuntimeError(f"fetching {topic}/{partition} failed with code {error}")
