"""Drives confluent-kafka. clients.py describes the arguments and the output."""

import sys
from pathlib import Path

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer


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
            key, value = line.split(b"\t", 1)
            producer.produce(topic, value, key, headers={"codec": file.name}, on_delivery=delivered)
        producer.flush()


def consume(address: str, group: str, *topics: str) -> None:
    consumer = Consumer({
        "bootstrap.servers": address,
        "group.id": group,
        "auto.offset.reset": "earliest",
        "enable.auto.commit": False,
        "enable.partition.eof": True,
        # The other two clients rebalance eagerly.
        "partition.assignment.strategy": "cooperative-sticky",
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


if __name__ == "__main__":
    verb = {"produce": produce, "consume": consume}[sys.argv[1]]
    verb(*sys.argv[2:])
