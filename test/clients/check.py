"""Runs each client against three nodes. clients.py says what each step asks of it."""

import argparse
import random
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from batches import batch_headers
from clients import Client, all_clients
from cluster import Millrace
from lab import open_lab, require, require_equal
from secure import check_secure_cluster

PARTITIONS = 3
RECORDS_PER_CODEC = 200
WORDS = ["mill", "race", "wheel", "größe", "水車", "naïve", '"quoted"', "a,b;c", "🌊"]


class Topic:
    """What a client has sent to its topic, as "header TAB key TAB value" lines in the order sent."""

    def __init__(self, cluster: Millrace, client: Client) -> None:
        self.cluster = cluster
        self.client = client
        self.name = f"from-{client.name}"
        self.sent: list[str] = []
        cluster.api("topics", "POST", {"name": self.name, "partitions": PARTITIONS})

    def produce(self) -> None:
        files = []
        for codec in self.client.codecs:
            lines = [self.line(len(self.sent) + i) for i in range(RECORDS_PER_CODEC)]
            files.append(self.cluster.lab.write(f"{self.name}/{codec}", "".join(line + "\n" for line in lines)))
            self.sent += [f"codec={codec}\t{line}" for line in lines]
        self.client.produce(self.name, files)

    def line(self, number: int) -> str:
        words = random.Random(number).choices(WORDS, k=20_000 if number % 400 == 399 else 30)
        return f"key-{number % 50}\t{self.name} {number} {' '.join(words)}"

    def check_storage(self) -> None:
        """A client that misjudges the server stops compressing, and says nothing."""
        headers = [h for partition in range(PARTITIONS) for h in batch_headers(self.cluster, self.name, partition)]
        require_equal({h.codec for h in headers}, set(self.client.codecs), f"the codecs in {self.name}")
        require(all(h.producer_id >= 0 for h in headers), f"{self.name} holds a batch that is not idempotent")


class Group:
    """What a consumer group has read so far."""

    def __init__(self, name: str, topics: list[Topic]) -> None:
        self.name = name
        self.topics = topics
        self.next_offsets: Counter[tuple[str, str]] = Counter()
        self.received: dict[str, list[str]] = {topic.name: [] for topic in topics}

    def consume(self, client: Client, protocol: str = "classic") -> None:
        """Checks that the client goes on where the group stopped, and gets exactly the rest."""
        left = sum(len(topic.sent) for topic in self.topics) - self.next_offsets.total()
        for line in client.consume(self.name, list(self.received), left, protocol).splitlines():
            topic, partition, offset, record = line.split("\t", 3)
            require_equal(int(offset), self.next_offsets[topic, partition], f"{self.name}'s next offset of {topic}/{partition}")
            self.next_offsets[topic, partition] += 1
            self.received[topic].append(record)
        for sent in self.topics:
            # The sort is stable, so this compares each key's records in order.
            require_equal(sorted(self.received[sent.name], key=key_of), sorted(sent.sent, key=key_of),
                          f"the records that {self.name} got from {sent.name}")


def key_of(record: str) -> str:
    return record.split("\t")[1]


def reads(client: Client, topic: Topic) -> bool:
    return set(topic.client.codecs) <= set(client.codecs)


class Checks:
    def __init__(self, cluster: Millrace, clients: list[Client]) -> None:
        self.cluster = cluster
        self.clients = clients
        self.passed = 0

    def each(self, what: str, check: Callable[[Client], None], verb: str | None = None) -> None:
        """Runs the clients side by side, since they mostly wait."""
        def one(client: Client) -> None:
            check(client)
            self.cluster.lab.passed(f"{client.name} {what}")

        with ThreadPoolExecutor(len(self.clients)) as pool:
            self.passed += len(list(pool.map(one, [c for c in self.clients if verb is None or verb in c.verbs])))

    def records(self) -> None:
        topics = {c.name: Topic(self.cluster, c) for c in self.clients}
        groups = {c.name: Group(f"{c.name}-readers", [t for t in topics.values() if reads(c, t)]) for c in self.clients}

        def produce(client: Client) -> None:
            topics[client.name].produce()
            topics[client.name].check_storage()

        def take_over(client: Client) -> None:
            alike = [c for c in self.clients if c.codecs == client.codecs]
            groups[alike[alike.index(client) - 1].name].consume(client)

        self.each("produces idempotently with each of its codecs", produce)
        self.each("reads the clients' records in a group", lambda c: groups[c.name].consume(c))
        self.cluster.kill()
        self.cluster.start()
        self.each("produces after every node was killed", produce)
        self.each("resumes from the offsets committed before, by another client if it can", take_over)
        self.each("produces again", produce, "rebalance")
        self.each("resumes a classic group under KIP-848", lambda c: groups[c.name].consume(c, "consumer"), "rebalance")

    def admin(self) -> None:
        def check(client: Client) -> None:
            name = f"made-by-{client.name}"
            require_equal(client.run("admin", name).split(), ["3", "3", "2000000"], "brokers, partitions and retention")
            topic = self.cluster.api(f"topics/{name}")
            require_equal((topic["partitions"], {s["name"]: s["value"] for s in topic["settings"] if s["set"]}),
                          (3, {"retention.ms": "2000000"}), name)
            self.cluster.lab.wait_for(f"{name}-deleted to go", lambda: not self.cluster.api(f"topics?prefix={name}-")["topics"], 10)

        self.each("creates, grows, alters, describes and deletes topics", check, "admin")

    def transactions(self) -> None:
        def check(client: Client) -> None:
            name = f"{client.name}-transactions"
            self.cluster.api("topics", "POST", {"name": name, "partitions": PARTITIONS})
            require_equal(client.run("transact", name, name).strip(), "fenced", "the first producer's fate")
            committed = [(p["partition"], p["committed"]) for p in self.cluster.api(f"subscriptions/{name}")["partitions"]]
            require_equal(committed, [(0, 3)], f"the offsets of {name}")
            stored = [sum(h.records for h in batch_headers(self.cluster, name, p)) for p in range(PARTITIONS)]
            require_equal(stored, [8] * PARTITIONS, f"the records and markers in {name}")
            got = [line.split("\t") for line in client.consume(f"{name}-readers", [name], 2 * PARTITIONS).splitlines()]
            require_equal(sorted((int(fields[1]), int(fields[2]), fields[-1]) for fields in got),
                          [(p, offset, value) for p in range(PARTITIONS) for offset, value in ((0, "1"), (4, "3"))],
                          f"the committed records of {name}")

        self.each("commits, aborts, is fenced, and reads only what was committed", check, "transact")

    def rebalance(self) -> None:
        for name in ("shared-a", "shared-b", "other"):
            self.cluster.api("topics", "POST", {"name": name, "partitions": PARTITIONS})
        self.each("shares a pattern's partitions between members under KIP-848", lambda c: require_equal(
            c.run("rebalance", f"{c.name}-sharers", "^shared-.*").splitlines(), ["6", "3 3", "6"], "the assignments"), "rebalance")

    def share(self) -> None:
        def check(client: Client) -> None:
            name = f"{client.name}-work"
            self.cluster.api("topics", "POST", {"name": name, "partitions": PARTITIONS})
            require_equal(sorted(client.run("share", name, name).splitlines()),
                          sorted(f"{n} {2 if n % 5 == 1 else 1}" for n in range(30)), "the records and their deliveries")

        self.each("accepts, releases, rejects and renews records in a share group", check, "share")

    def compaction(self) -> None:
        self.cluster.api("topics", "POST", {"name": "compacted", "settings": {
            "cleanup.policy": "compact", "segment.ms": "100", "min.cleanable.dirty.ratio": "0.01", "delete.retention.ms": "100"}})
        # Keys 0 to 4 keep their last value. Tombstones for the rest end the topic, and then go too.
        values = [f"key-{i % 10}\t{i}\n" for i in range(100)]
        tombstones = [f"key-{i}\n" for i in range(5, 10)]
        writer = next(c for c in all_clients(self.cluster) if c.name == "confluent")
        writer.produce("compacted", [self.cluster.lab.write("compacted/gzip", "".join(values)),
                                     self.cluster.lab.write("compacted/none", "".join(tombstones))])
        self.cluster.lab.wait_for("compaction", lambda: sum(h.records for h in batch_headers(self.cluster, "compacted", 0)) == 5, 60)
        last = batch_headers(self.cluster, "compacted", 0)[-1]
        require_equal((last.records, last.offset_next), (0, 105), "the size and end of the last batch")
        self.each("reads to the end of a topic whose last records were compacted away", lambda c: require_equal(
            c.consume(f"{c.name}-compacted", ["compacted"], 5).splitlines(),
            [f"compacted\t0\t{i}\tcodec=gzip\tkey-{i % 10}\t{i}" for i in range(90, 95)], "the records"))
        writer.produce("compacted", [self.cluster.lab.write("compacted/none", "key-9\tback\n")])
        self.each("goes on across the gap", lambda c: require_equal(
            c.consume(f"{c.name}-compacted", ["compacted"], 1), "compacted\t0\t105\tcodec=none\tkey-9\tback\n", "the records"))


def main() -> None:
    steps = {step.__name__: step for step in (
        Checks.records, Checks.admin, Checks.transactions, Checks.rebalance, Checks.share, Checks.compaction)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="the clients and steps to run; all by default")
    names = set(parser.parse_args().names)
    with open_lab("clients") as lab:
        cluster = Millrace(lab)
        clients = {client.name: client for client in all_clients(cluster)}
        if unknown := names - {*clients, *steps, "secure"}:
            parser.error(f"unknown name {', '.join(sorted(unknown))}: choose from {', '.join([*clients, *steps, 'secure'])}")
        checks = Checks(cluster, [clients[name] for name in clients if name in names] or list(clients.values()))
        if names != {"secure"}:
            cluster.start()
            for name in [name for name in steps if name in names] or steps:
                steps[name](checks)
            cluster.kill()
        if not names or "secure" in names:
            checks.passed += check_secure_cluster(lab)
    print(f"{checks.passed} passed, 0 failed")


if __name__ == "__main__":
    main()
