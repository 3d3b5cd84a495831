"""MirrorMaker 2 copies a topic, its settings and a group's offsets from a real Kafka broker."""

import random
import time

from apache import Kafka
from cluster import Cluster
from confluent_kafka.cimpl import NewPartitions
from lab import Lab, require_equal
from topics import Record, Topics

COPY = "old.orders"
SETTINGS = {"retention.ms": "86400000", "max.message.bytes": "2000000"}


def orders(first: int, count: int, partitions: int) -> list[Record]:
    start = (int(time.time()) - 3600) * 1000
    return [Record("orders", f"key-{i % 40}" if i % 7 else None, f"水車 {i} " * random.Random(i).randrange(100) if i % 11 else None,
                   start + i, i % partitions, headers=(("number", str(i)),)) for i in range(first, first + count)]


def check(lab: Lab, cluster: Cluster) -> None:
    kafka = Kafka(lab, "127.0.0.9")
    kafka.start()
    source, target = Topics(kafka), Topics(cluster)
    source.create("orders", 3, SETTINGS)
    source.write(orders(0, 3000, 3))

    replicas = len(cluster.nodes)
    mirror = lab.process("mirror", lab.java("mirror", "org.apache.kafka.connect.mirror.MirrorMaker", lab.properties("mirror", {
        "clusters": "old, new",
        "old.bootstrap.servers": kafka.bootstrap,
        "new.bootstrap.servers": cluster.bootstrap,
        "old->new.enabled": "true",
        "old->new.topics": "orders",
        "new->old.emit.heartbeats.enabled": "false",
        "offset-syncs.topic.location": "target",
        "sync.group.offsets.enabled": "true",
        "offset.lag.max": 0,
        "new.offset.flush.interval.ms": 2000,
        "plugin.discovery": "service_load",
        "replication.factor": replicas,
        **{f"{name}.topic.replication.factor": replicas for name in ("checkpoints", "heartbeats", "offset-syncs")},
        **{f"{store}.storage.replication.factor": replicas for store in ("config", "offset", "status")},
        **{f"{job}.interval.seconds": 2 for job in ("refresh.topics", "refresh.groups", "emit.checkpoints", "sync.group.offsets",
                                                   "sync.topic.configs")},
    }), heap="384m"))

    def require_copy(what: str) -> None:
        originals = [r._replace(topic=COPY) for r in source.read("orders")]
        require_equal(target.read_at_least(COPY, len(originals)), originals, COPY)
        lab.passed(f"{what}: the same {len(originals)} records, with their partitions, offsets, timestamps and headers")

    mirror.start()
    require_copy("it copies what was there")
    require_equal({name: target.setting(COPY, name) for name in SETTINGS}, SETTINGS, "the copy's settings")

    source.admin.create_partitions([NewPartitions("orders", 5)])["orders"].result()
    lab.wait_for("the copy to grow", lambda: len(target.partitions(COPY)) == 5)
    source.write(orders(3000, 2000, 5))
    require_copy("it follows new partitions and records")

    # MirrorMaker translates an offset exactly only at the end of a partition.
    ends = source.ends("orders")
    source.commit("billing", "orders", ends)
    lab.wait_for("the group's offsets to be copied", lambda: target.committed("billing", COPY) == ends, every=1)
    lab.passed("it copies a group's offsets")
    lab.wait_for("a heartbeat", lambda: sum(target.ends("heartbeats")))
