"""Drives kafka-python. clients.py describes the arguments and the output."""

# kafka-python declares no types.
# mypy: disable-error-code="import-untyped"

import sys
import time
from collections.abc import Callable
from pathlib import Path

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, OffsetAndMetadata, TopicPartition
from kafka.admin import ConfigResource, ConfigResourceType
from kafka.errors import ProducerFencedError


def produce(address: str, topic: str, *files: str) -> None:
    for file in map(Path, files):
        producer = KafkaProducer(bootstrap_servers=address.split(","), enable_idempotence=True, linger_ms=50,
                                 compression_type=None if file.name == "none" else file.name)
        results = []
        for line in file.read_bytes().splitlines():
            key, tab, value = line.partition(b"\t")
            results.append(producer.send(topic, value if tab else None, key, [("codec", file.name.encode())]))
        for result in results:
            result.get()
        producer.close()


def consume(address: str, group: str, *topics: str) -> None:
    consumer = KafkaConsumer(*topics, bootstrap_servers=address.split(","), group_id=group, auto_offset_reset="earliest",
                             enable_auto_commit=False, isolation_level="read_committed")
    while not consumer.assignment() or any(consumer.position(p) != consumer.highwater(p) for p in consumer.assignment()):
        for records in consumer.poll(100).values():
            for r in records:
                [(name, codec)] = r.headers
                sys.stdout.buffer.write(f"{r.topic}\t{r.partition}\t{r.offset}\t{name}=".encode()
                                        + b"\t".join([codec, r.key, r.value]) + b"\n")
    consumer.commit()
    consumer.close()


def admin(address: str, topic: str) -> None:
    client = KafkaAdminClient(bootstrap_servers=address.split(","))
    doomed = f"{topic}-deleted"
    client.create_topics({topic: {"num_partitions": 2, "configs": {"retention.ms": "1000000"}}, doomed: {"num_partitions": 1}})
    client.create_partitions({topic: 3})
    client.alter_configs([ConfigResource(ConfigResourceType.TOPIC, topic, {"retention.ms": "2000000"})])
    client.delete_topics([doomed])
    while True:
        partitions = len(client.describe_topics([topic])[0]["partitions"])
        settings = client.describe_configs([ConfigResource(ConfigResourceType.TOPIC, topic)])
        retention = settings["topic"][topic]["retention.ms"]["value"]
        if partitions != 2 and retention != "1000000" and doomed not in client.list_topics():
            print(len(client.describe_cluster()["brokers"]), partitions, retention)
            break
        time.sleep(0.1)
    client.close()


def transact(address: str, group: str, topic: str) -> None:
    producer, successor = (KafkaProducer(bootstrap_servers=address.split(","), transactional_id=group) for _ in range(2))
    producer.init_transactions()
    for number in range(1, 5):
        producer.begin_transaction()
        for partition in range(3):
            producer.send(topic, str(number).encode(), b"key", [("codec", b"none")], partition).get()
        producer.send_offsets_to_transaction({TopicPartition(topic, 0): OffsetAndMetadata(number, "", -1)}, group)
        if number == 2:
            producer.abort_transaction()
        elif number != 4:
            producer.commit_transaction()
    successor.init_transactions()
    try:
        producer.commit_transaction()
    except ProducerFencedError:
        print("fenced")
    producer.close()
    successor.close()


if __name__ == "__main__":
    verbs: list[Callable[..., None]] = [produce, consume, admin, transact]
    {verb.__name__: verb for verb in verbs}[sys.argv[1]](*sys.argv[2:])
