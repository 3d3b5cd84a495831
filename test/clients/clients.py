"""The clients under test, behind one interface.

Each but kcat has a driver program, which takes VERB ADDRESSES ARG...

produce TOPIC FILE...
    Sends files of "key TAB value" lines, idempotently. Each file is named after its
    codec, which also goes in the header "codec". A line with no tab is a tombstone.

consume GROUP TOPIC...
    Joins the group, reads committed records to the end of the topics, commits and
    leaves. Prints "topic TAB partition TAB offset TAB header=value TAB key TAB value".

admin TOPIC
    Creates the topic with 2 partitions and retention.ms=1000000, grows it to 3 and
    sets retention.ms=2000000. Creates and deletes TOPIC-deleted. Prints the numbers
    of brokers and partitions, and the setting, once it sees the changes.

transact GROUP TOPIC
    With the group's name as transactional id, runs four transactions. Number N, from
    1, sends the value N to partitions 0, 1 and 2, and offset N of partition 0 for the
    group. It commits 1, aborts 2, commits 3, and leaves 4 open while a second producer
    takes the id. Prints "fenced" if 4 then cannot commit.

rebalance GROUP PATTERN
    Under KIP-848, subscribes one member, then a second, then closes the first. Prints
    how many partitions each member has once each step has settled.

share GROUP TOPIC
    Sends the numbers 0 to 29 to three partitions, and reads them in a share group. By
    the remainder of 5, it releases a 1 once, rejects a 2, and renews a 3 once. Prints each
    number and its delivery count as it settles it, then checks and deletes the group.
"""

import sys
from dataclasses import dataclass
from pathlib import Path

from batches import CODECS
from cluster import Cluster
from lab import INSTALLED, Command

HERE = Path(__file__).resolve().parent


@dataclass
class Client:
    name: str
    cluster: Cluster
    driver: Command
    verbs: tuple[str, ...] = ("admin", "transact")  # besides produce and consume
    codecs: tuple[str, ...] = tuple(CODECS)

    def run(self, verb: str, *args: str | Path, **env: str) -> str:
        return self.cluster.lab.run([*self.driver, verb, self.cluster.bootstrap, *args], env=env, timeout=90)

    def produce(self, topic: str, files: list[Path]) -> None:
        self.run("produce", topic, *files)

    def consume(self, group: str, topics: list[str], expected: int, protocol: str = "classic") -> str:
        """The number expected is for sarama and kafkajs, which do not show their positions."""
        return self.run("consume", group, *topics, EXPECTED_RECORDS=str(expected), GROUP_PROTOCOL=protocol)


class Kcat(Client):
    def produce(self, topic: str, files: list[Path]) -> None:
        for file in files:
            self.kcat("-P", "-t", topic, "-K", "\t", "-H", f"codec={file.name}", "-X", f"compression.codec={file.name}",
                      "-X", "enable.idempotence=true", "-X", "linger.ms=50", "-l", file)

    def consume(self, group: str, topics: list[str], expected: int, protocol: str = "classic") -> str:
        return self.kcat("-q", "-e", "-X", "auto.offset.reset=earliest", "-f", r"%t\t%p\t%o\t%h\t%k\t%s\n", "-G", group, *topics)

    def kcat(self, *args: str | Path) -> str:
        return self.cluster.lab.run([*self.driver, "-b", self.cluster.bootstrap, *args], timeout=90)


def all_clients(cluster: Cluster) -> list[Client]:
    every_verb = ("admin", "transact", "rebalance")
    return [
        Client("java", cluster, cluster.lab.java("java", "Client", level="warn"), (*every_verb, "share")),
        Client("confluent", cluster, [sys.executable, HERE / "confluent.py"], every_verb),
        Kcat("kcat", cluster, ["kcat"], verbs=()),
        Client("sarama", cluster, [INSTALLED / "sarama"]),
        Client("kafka-python", cluster, [sys.executable, HERE / "kafka_python.py"]),
        Client("kafkajs", cluster, ["node", INSTALLED / "kafkajs" / "client.js"], codecs=("none", "gzip")),
    ]
