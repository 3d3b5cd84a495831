"""Drives confluent-kafka. clients.py describes the arguments and the output."""

import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, AlterConfigOpType, ConfigEntry, ConfigResource, ResourceType  # type: ignore[attr-defined]
from confluent_kafka.cimpl import NewPartitions, NewTopic


def delivered(error: KafkaError | None, _: Message) -> None:
    if error is not None:
        raise KafkaException(error)


def text(field: str | bytes | None) -> str:
    if not isinstance(field, bytes):
        raise TypeError(f"a record has {field!r} in place of bytes")
    return field.decode()


def produce(address: str, topic: str, *files: str) -> None:
    for file in map(Path, files):
        producer = Producer({
            "bootstrap.servers": address,
            "enable.idempotence": True,
            "compression.type": file.name,
            "linger.ms": 50,
        })
        for line in file.read_bytes().splitlines():
            key, tab, value = line.partition(b"\t")
            producer.produce(topic, value if tab else None, key, headers={"codec": file.name}, on_delivery=delivered)
        producer.flush()


def consume(address: str, group: str, *topics: str) -> None:
    protocol = os.environ["GROUP_PROTOCOL"]
    consumer = Consumer({
        "bootstrap.servers": address,
        "group.id": group,
        "auto.offset.reset": "earliest",
        "enable.auto.commit": False,
        "enable.partition.eof": True,
        "group.protocol": protocol,
        # The other clients rebalance eagerly.
        **({"partition.assignment.strategy": "cooperative-sticky"} if protocol == "classic" else {}),
    })
    consumer.subscribe(list(topics))
    ended: set[tuple[str | None, int | None]] = set()
    while not ended or len(ended) < len(consumer.assignment()):
        message = consumer.poll(0.1)
        if message is None:
            continue
        error = message.error()
        if error is None:
            [(name, codec)] = dict(message.headers() or []).items()
            fields = [message.topic(), message.partition(), message.offset(), f"{name}={text(codec)}",
                      text(message.key()), text(message.value())]
            sys.stdout.buffer.write("\t".join(map(str, fields)).encode() + b"\n")
        elif error.code() == KafkaError._PARTITION_EOF:
            ended.add((message.topic(), message.partition()))
        else:
            raise KafkaException(error)
    for committed in consumer.commit(asynchronous=False):
        if committed.error is not None:
            raise KafkaException(committed.error)
    consumer.close()


def admin(address: str, topic: str) -> None:
    client = AdminClient({"bootstrap.servers": address})
    doomed = f"{topic}-deleted"
    for created in client.create_topics([NewTopic(topic, 2, config={"retention.ms": "1000000"}), NewTopic(doomed, 1)]).values():
        created.result()
    client.create_partitions([NewPartitions(topic, 3)])[topic].result()
    resource = ConfigResource(ResourceType.TOPIC, topic, incremental_configs=[
        ConfigEntry("retention.ms", "2000000", incremental_operation=AlterConfigOpType.SET)])
    client.incremental_alter_configs([resource])[resource].result()
    client.delete_topics([doomed])[doomed].result()
    while True:
        metadata = client.list_topics()
        retention = client.describe_configs([resource])[resource].result()["retention.ms"].value
        if doomed not in metadata.topics and retention != "1000000":
            print(len(metadata.brokers), len(metadata.topics[topic].partitions), retention)
            return
        time.sleep(0.1)


def transact(address: str, group: str, topic: str) -> None:
    producer, successor = (Producer({"bootstrap.servers": address, "transactional.id": group}) for _ in range(2))
    consumer = Consumer({"bootstrap.servers": address, "group.id": group})
    producer.init_transactions()
    for number in range(1, 5):
        producer.begin_transaction()
        for partition in range(3):
            producer.produce(topic, str(number), "key", partition, headers={"codec": "none"}, on_delivery=delivered)
        producer.flush()
        producer.send_offsets_to_transaction([TopicPartition(topic, 0, number)], consumer.consumer_group_metadata())
        if number == 2:
            producer.abort_transaction()
        elif number != 4:
            producer.commit_transaction()
    successor.init_transactions()
    try:
        producer.commit_transaction()
    except KafkaException as error:
        print("fenced" if error.args[0].code() == KafkaError._FENCED else error)
    consumer.close()


def rebalance(address: str, group: str, pattern: str) -> None:
    first, second = (Consumer({"bootstrap.servers": address, "group.id": group, "group.protocol": "consumer"}) for _ in range(2))

    def settle(members: list[Consumer], total: int = 0) -> int:
        while True:
            for member in members:
                if (message := member.poll(0.05)) is not None:
                    raise KafkaException(message.error())
            shares = [len(member.assignment()) for member in members]
            distinct = {(p.topic, p.partition) for member in members for p in member.assignment()}
            if all(shares) and len(distinct) >= total:
                print(*shares)
                return len(distinct)

    first.subscribe([pattern])
    total = settle([first])
    second.subscribe([pattern])
    settle([first, second], total)
    first.close()
    settle([second], total)
    second.close()


if __name__ == "__main__":
    verbs: list[Callable[..., None]] = [produce, consume, admin, transact, rebalance]
    {verb.__name__: verb for verb in verbs}[sys.argv[1]](*sys.argv[2:])
