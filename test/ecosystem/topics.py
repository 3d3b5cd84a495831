"""How scenarios write their input and read their results: through confluent-kafka."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, NamedTuple

from cluster import Cluster
from confluent_kafka import Consumer, IsolationLevel, KafkaError, KafkaException, Message, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, ConfigResource, OffsetSpec, ResourceType  # type: ignore[attr-defined]
from confluent_kafka.cimpl import NewTopic
from lab import require, require_equal


class Record(NamedTuple):
    topic: str
    key: str | None
    value: str | None
    timestamp: int = 0  # 0 when writing means now
    partition: int = -1  # -1 when writing means the key's
    offset: int = -1
    headers: tuple[tuple[str, str | bytes | None], ...] = ()


def text(field: str | bytes | None) -> str | None:
    # A changelog's counts are binary.
    return field.decode(errors="surrogateescape") if isinstance(field, bytes) else field


class Topics:
    def __init__(self, cluster: Cluster) -> None:
        self.lab = cluster.lab
        # Nodes are killed on purpose, so lost connections are not worth logging.
        self.config: dict[str, Any] = {"bootstrap.servers": cluster.bootstrap, "log_level": 2, "reconnect.backoff.max.ms": 500}
        self.admin = AdminClient(self.config)

    def create(self, name: str, partitions: int, settings: Mapping[str, str] = {}) -> None:
        self.admin.create_topics([NewTopic(name, partitions, config=dict(settings))])[name].result()
        self.lab.wait_for(f"{name} to be served", lambda: self.ends(name))

    def partitions(self, topic: str) -> list[int]:
        described = self.admin.list_topics(timeout=60).topics.get(topic)
        return sorted(described.partitions) if described else []

    def setting(self, topic: str, name: str) -> str:
        resource = ConfigResource(ResourceType.TOPIC, topic)
        return str(self.admin.describe_configs([resource])[resource].result()[name].value)

    def producer(self, settings: Mapping[str, object] = {}) -> Producer:
        return Producer({**self.config, "enable.idempotence": True, "partitioner": "murmur2_random", **settings})

    def write(self, records: Iterable[Record], producer: Producer | None = None) -> None:
        def delivered(error: KafkaError | None, _: Message) -> None:
            require_equal(error, None, "the error of a write")

        if producer is None:
            producer = self.producer()
        for r in records:
            producer.produce(r.topic, r.value, r.key, r.partition, timestamp=r.timestamp, headers=list(r.headers), on_delivery=delivered)
            producer.poll(0)
        require_equal(producer.flush(120), 0, "the number of records left unacknowledged")

    @contextmanager
    def feeding(self, event: Callable[[int], list[Record]], per_second: int) -> Iterator[list[Record]]:
        """Writes events 0, 1, 2... until the block ends, when the list holds all their records."""
        sent: list[Record] = []
        stop = threading.Event()

        def records() -> Iterator[Record]:
            for number in range(per_second * 1800):
                if stop.wait(1 / per_second):
                    return
                sent.extend(batch := event(number))
                yield from batch

        with ThreadPoolExecutor(1) as pool:
            feeder = pool.submit(self.write, records())
            try:
                yield sent
            finally:
                stop.set()
                feeder.result()

    def ends(self, topic: str, committed: bool = True) -> list[int]:
        """Each partition's end offset; none while the topic is missing or a leader does not answer."""
        try:
            latest = OffsetSpec.latest()  # type: ignore[no-untyped-call]
            asked = {TopicPartition(topic, p): latest for p in self.partitions(topic)}
            level = IsolationLevel.READ_COMMITTED if committed else IsolationLevel.READ_UNCOMMITTED
            answers = self.admin.list_offsets(asked, isolation_level=level, request_timeout=5) if asked else {}
            return [answers[p].result().offset for p in asked]
        except KafkaException:
            return []

    def in_transaction(self, topic: str) -> bool:
        # In this order, a stable offset below the end proves an open transaction.
        ends, stable = self.ends(topic, committed=False), self.ends(topic)
        return any(s < e for s, e in zip(stable, ends))

    def read(self, topic: str, committed: bool = True) -> list[Record]:
        """Reads to the end, and returns the records by partition and offset."""
        left = set(self.partitions(topic))
        records = []
        consumer = Consumer({**self.config, "group.id": "unused", "enable.auto.commit": False, "enable.partition.eof": True,
                             "auto.offset.reset": "earliest", "fetch.wait.max.ms": 50,
                             "isolation.level": "read_committed" if committed else "read_uncommitted"})
        try:
            consumer.assign([TopicPartition(topic, p, 0) for p in left])
            deadline = time.monotonic() + 120
            while left:
                require(time.monotonic() < deadline, f"partitions {left} of {topic} were not read to their ends")
                if (m := consumer.poll(0.1)) is None:
                    continue
                partition, offset = m.partition(), m.offset()
                assert partition is not None and offset is not None
                if (error := m.error()) is None:
                    records.append(Record(topic, text(m.key()), text(m.value()), m.timestamp()[1], partition, offset,
                                          tuple(dict(m.headers() or []).items())))
                else:
                    require_equal(error.code(), KafkaError._PARTITION_EOF, f"reading {topic}: {error}")
                    left.discard(partition)
        finally:
            consumer.close()
        return sorted(records, key=lambda r: (r.partition, r.offset))

    def read_at_least(self, topic: str, count: int) -> list[Record]:
        self.lab.wait_for(f"{count} committed records in {topic}", lambda: len(self.read(topic)) >= count, every=1)
        return self.read(topic)

    def committed(self, group: str, topic: str) -> list[int]:
        consumer = Consumer({**self.config, "group.id": group, "isolation.level": "read_uncommitted"})
        try:
            return [p.offset for p in consumer.committed([TopicPartition(topic, p) for p in self.partitions(topic)], 60)]
        finally:
            consumer.close()

    def commit(self, group: str, topic: str, offsets: list[int]) -> None:
        consumer = Consumer({**self.config, "group.id": group})
        try:
            consumer.commit(offsets=[TopicPartition(topic, p, o) for p, o in enumerate(offsets)], asynchronous=False)
        finally:
            consumer.close()


def by_key(records: Iterable[Record]) -> list[tuple[str | None, str | None]]:
    """Keys and values, in the order that Kafka promises: each key's own."""
    return sorted(((r.key, r.value) for r in records), key=lambda pair: pair[0] or "")
