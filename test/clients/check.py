"""Has each client produce with every codec and consume in a group, across a kill -9."""

import argparse
import random
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from clients import Client, all_clients
from server import CODECS, Server

PARTITIONS = 3
RECORDS_PER_CODEC = 400
WORDS = ["mill", "race", "wheel", "größe", "水車", "naïve", '"quoted"', "a,b;c", "🌊"]


def require(condition: bool, complaint: str) -> None:
    if not condition:
        raise AssertionError(complaint)


class Topic:
    """What was sent to a topic, as "header TAB key TAB value" lines in the order sent."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.sent: list[str] = []

    def produce(self, server: Server, client: Client) -> None:
        files = [server.directory / codec for codec in CODECS]
        for file in files:
            lines = [self.line(len(self.sent) + i) for i in range(RECORDS_PER_CODEC)]
            file.write_text("".join(line + "\n" for line in lines), encoding="utf-8")
            self.sent += [f"codec={file.name}\t{line}" for line in lines]
        client.produce(server.kafka, self.name, files)

    def line(self, number: int) -> str:
        words = random.Random(number).choices(WORDS, k=20_000 if number % 1000 == 999 else 30)
        return f"key-{number % 50}\t{self.name} {number} {' '.join(words)}"

    def check_storage(self, server: Server) -> None:
        """A client that misjudges the server stops compressing, and says nothing."""
        headers = [h for partition in range(PARTITIONS) for h in server.batches(self.name, partition)]
        codecs = {h.codec for h in headers}
        require(codecs == set(CODECS), f"{self.name} holds batches of the codecs {sorted(codecs)} alone")
        require(all(h.producer_id >= 0 for h in headers), f"{self.name} holds a batch that is not idempotent")


class Group:
    """What a consumer group has read so far."""

    def __init__(self, name: str, topics: list[Topic]) -> None:
        self.name = name
        self.topics = topics
        self.next_offsets: Counter[tuple[str, str]] = Counter()
        self.received: dict[str, list[str]] = {topic.name: [] for topic in topics}

    def consume(self, server: Server, client: Client) -> None:
        """Checks that the client goes on where the group stopped, and gets exactly the rest."""
        for line in client.consume(server.kafka, self.name, list(self.received)).splitlines():
            topic, partition, offset, record = line.split("\t", 3)
            expected = self.next_offsets[topic, partition]
            require(int(offset) == expected, f"{self.name} got offset {offset} of {topic}/{partition}, not {expected}")
            self.next_offsets[topic, partition] += 1
            self.received[topic].append(record)
        for sent in self.topics:
            received = self.received[sent.name]
            # The sort is stable, so this compares each key's records in order.
            require(sorted(received, key=key_of) == sorted(sent.sent, key=key_of),
                    f"the {len(received)} records that {self.name} got are not the {len(sent.sent)} sent to {sent.name}")


def key_of(record: str) -> str:
    return record.split("\t")[1]


def check(server: Server, clients: dict[str, Client]) -> None:
    started = time.monotonic()

    def passed(what: str) -> None:
        print(f"ok {time.monotonic() - started:5.1f}s  {what}", flush=True)

    topics = {name: Topic(f"from-{name}") for name in clients}
    groups = {name: Group(f"{name}-readers", list(topics.values())) for name in clients}
    server.start()
    for name, client in clients.items():
        server.command("topic", "create", topics[name].name, "-p", str(PARTITIONS))
        topics[name].produce(server, client)
        topics[name].check_storage(server)
        passed(f"{name} produces idempotently with every codec")
    for name, client in clients.items():
        groups[name].consume(server, client)
        passed(f"{name} reads every client's records in a group")

    server.kill()
    server.start()
    for name, client in clients.items():
        topics[name].produce(server, client)
    for name, client in clients.items():
        groups[name].consume(server, client)
        passed(f"{name} resumes from its offsets after the server is killed")

    names = list(clients)
    topics[names[0]].produce(server, clients[names[0]])
    for name, successor in zip(names, names[1:] + names[:1]):
        groups[name].consume(server, clients[successor])
        passed(f"{successor} resumes from the offsets that {name} committed")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", required=True)
    parser.add_argument("--classpath", required=True)
    parser.add_argument("clients", nargs="*")
    args = parser.parse_args()
    known = all_clients(args.classpath)
    if unknown := set(args.clients) - set(known):
        parser.error(f"unknown client {', '.join(sorted(unknown))}: choose from {', '.join(known)}")

    with tempfile.TemporaryDirectory(prefix="millrace-clients-") as directory:
        server = Server(args.binary, Path(directory))
        try:
            check(server, {name: known[name] for name in args.clients or known})
        except Exception:
            print("The server's log:\n" + server.log.read_text(), file=sys.stderr)
            raise
        finally:
            server.kill()


if __name__ == "__main__":
    main()
