"""Kafka's command-line tools, started as their scripts in Kafka's bin/ start them."""

import json
import logging
import re
import time
from pathlib import Path

from cluster import Cluster
from confluent_kafka import Consumer, KafkaError, KafkaException
from lab import Lab, require, require_equal
from topics import Record, Topics

CLASSES = {
    "kafka-topics": "org.apache.kafka.tools.TopicCommand",
    "kafka-configs": "org.apache.kafka.tools.ConfigCommand",
    "kafka-producer-perf-test": "org.apache.kafka.tools.ProducerPerformance",
    "kafka-console-consumer": "org.apache.kafka.tools.consumer.ConsoleConsumer",
    "kafka-get-offsets": "org.apache.kafka.tools.GetOffsetShell",
    "kafka-log-dirs": "org.apache.kafka.tools.LogDirsCommand",
    "kafka-consumer-groups": "org.apache.kafka.tools.consumer.group.ConsumerGroupCommand",
    "kafka-delete-records": "org.apache.kafka.tools.DeleteRecordsCommand",
    "kafka-transactions": "org.apache.kafka.tools.TransactionsCommand",
}


def columns(table: str, *names: str) -> list[tuple[str, ...]]:
    """The named columns of the rows below the heading, sorted."""
    lines = [line.split() for line in table.splitlines() if line.strip()]
    at = next((i for i, line in enumerate(lines) if set(names) <= set(line)), None)
    assert at is not None, f"no heading has {names}:\n{table}"
    return sorted(tuple(row[lines[at].index(name)] for name in names) for row in lines[at + 1:])


def require_text(output: str, text: str) -> None:
    require(text in output, f"{text!r} is not in:\n{output}")


class Tools:
    """Each step goes on from what the earlier ones left."""

    def __init__(self, lab: Lab, cluster: Cluster) -> None:
        self.lab = lab
        self.cluster = cluster
        self.topics = Topics(cluster)

    def run(self, tool: str, arguments: str, *more: str | Path) -> str:
        output = self.lab.run(self.lab.java("apache", CLASSES[tool], "--bootstrap-server", self.cluster.bootstrap, *arguments.split(), *more))
        with (self.lab.logs / "tools.log").open("a") as log:
            log.write(f"{time.strftime('%T')} $ {tool} {arguments}\n{output}\n")
        return output

    def kafka_topics(self) -> None:
        replicas = len(self.cluster.nodes)
        created = self.run("kafka-topics", f"--create --topic orders --partitions 2 --replication-factor {replicas} --config retention.ms=7200000")
        require_equal(created.strip(), "Created topic orders.", "the output")
        self.run("kafka-topics", "--alter --topic orders --partitions 3")
        self.topics.create("doomed", 1)
        self.run("kafka-topics", "--delete --topic doomed")
        require_equal(self.run("kafka-topics", "--list --exclude-internal").split(), ["orders"], "the topics")
        head, *rows = (dict(re.findall(r"(\w+): (\S*)", line)) for line in self.run("kafka-topics", "--describe --topic orders").splitlines())
        require_equal((head["Topic"], head["PartitionCount"]), ("orders", "3"), "the description")
        require("retention.ms=7200000" in head["Configs"].split(","), f"the settings are {head['Configs']}")
        leaders = self.topics.admin.list_topics("orders", 60).topics["orders"].partitions
        require_equal([(row["Partition"], row["Leader"]) for row in rows], [(str(p), str(leaders[p].leader)) for p in range(3)], "the leaders")
        for trouble in ("under-replicated", "under-min-isr", "unavailable"):
            require_equal(self.run("kafka-topics", f"--describe --{trouble}-partitions"), "", f"the {trouble} partitions")

    def kafka_configs(self) -> None:
        def describe(entity: str) -> dict[str, str]:
            return dict(re.findall(r"^ +([\w.]+)=(\S*) sensitive=", self.run("kafka-configs", f"--describe {entity}"), re.MULTILINE))

        altered = self.run("kafka-configs", "--alter --topic orders --add-config max.message.bytes=2000000,cleanup.policy=[compact,delete]"
                                            " --delete-config retention.ms")
        require_text(altered, "Completed updating config for topic orders.")
        require_equal(describe("--topic orders"), {"cleanup.policy": "compact,delete", "max.message.bytes": "2000000"}, "the settings")
        self.run("kafka-configs", "--alter --topic orders --delete-config cleanup.policy")
        settings = describe("--topic orders --all")
        require_equal((settings["cleanup.policy"], settings["retention.ms"]), ("delete", "604800000"), "the defaults")
        require_equal(describe("--broker 1 --all")["num.partitions"], "1", "the broker's default")
        self.run("kafka-configs", "--alter --group billing --add-config consumer.session.timeout.ms=50000")
        require_equal(describe("--group billing"), {"consumer.session.timeout.ms": "50000"}, "the group's settings")

    def kafka_producer_perf_test(self) -> None:
        for extra in ("", "--transactional-id perf --transaction-duration-ms 100"):
            output = self.run("kafka-producer-perf-test", f"--topic orders --num-records 5000 --record-size 200 --throughput -1 {extra}")
            require(output.splitlines()[-1].startswith("5000 records sent, "), output)
        require_equal([len(r.value or "") for r in self.topics.read_at_least("orders", 10_000)], [200] * 10_000, "the records' sizes")

    def kafka_log_dirs(self) -> None:
        report = json.loads(self.run("kafka-log-dirs", "--describe --topic-list orders").splitlines()[-1])
        require_equal(len(report["brokers"]), len(self.cluster.nodes), "the number of brokers")
        directories = [directory for broker in report["brokers"] for directory in broker["logDirs"]]
        require_equal({directory["error"] for directory in directories}, {None}, "the errors")
        sizes = {p["partition"]: p["size"] for directory in directories for p in directory["partitions"]}
        require_equal(sorted(sizes), ["orders-0", "orders-1", "orders-2"], "the partitions")
        require(2_000_000 < sum(sizes.values()) < 3_000_000, f"2 MB of values are said to take {sizes}")

    def kafka_console_consumer(self) -> None:
        self.topics.create("events", 2)
        self.topics.write(Record("events", None, f"event-{i}", 1_700_000_000_000 + 1000 * i, i % 2) for i in range(200))
        for group, protocol in (("audit", "classic"), ("billing", "consumer")):
            output = self.run("kafka-console-consumer", f"--topic events --from-beginning --max-messages 200 --group {group}"
                                                        f" --command-property group.protocol={protocol}")
            require_equal(sorted(output.split()), sorted(f"event-{i}" for i in range(200)), "the records")

    def kafka_consumer_groups(self) -> None:
        def groups(arguments: str) -> str:
            return self.run("kafka-consumer-groups", arguments)

        require_equal(columns(groups("--list --type --state"), "GROUP", "TYPE", "STATE"),
                      [("audit", "Classic", "Empty"), ("billing", "Consumer", "Empty")], "the groups")
        reset = groups("--reset-offsets --group audit --topic events --to-datetime 2023-11-14T22:14:20.000Z --execute")
        require_equal(columns(reset, "PARTITION", "NEW-OFFSET"), [("0", "30"), ("1", "30")], "the offsets after 60 seconds")
        groups("--reset-offsets --group billing --topic events:1 --shift-by -25 --execute")
        for group, protocol, offsets in (("audit", "classic", (30, 30)), ("billing", "consumer", (100, 75))):
            member = Consumer({**self.topics.config, "group.id": group, "group.protocol": protocol, "client.id": "member",
                               "enable.auto.commit": False})
            try:
                member.subscribe(["events"])
                self.lab.wait_for("an assignment", lambda: member.poll(0.1) is not None and len(member.assignment()) == 2)
                require_equal(columns(groups(f"--describe --group {group}"), "PARTITION", "CURRENT-OFFSET", "LOG-END-OFFSET", "LAG", "CLIENT-ID"),
                              [(str(p), str(o), "100", str(100 - o), "member") for p, o in enumerate(offsets)], f"the lag of {group}")
                require_equal(columns(groups(f"--describe --group {group} --members"), "CLIENT-ID", "#PARTITIONS"), [("member", "2")], "the members")
                require_text(groups(f"--describe --group {group} --state"), "Stable")
                require_text(groups(f"--delete --group {group}"), "GroupNotEmptyException")
            finally:
                member.close()
        require_equal(columns(groups("--delete-offsets --group billing --topic events:0"), "PARTITION", "STATUS"), [("0", "Successful")], "the result")
        require_equal(columns(groups("--describe --group billing"), "PARTITION", "CURRENT-OFFSET"), [("1", "75")], "the offsets left")
        require_text(groups("--delete --group audit"), "was successful")
        require_equal(groups("--list").split(), ["billing"], "the groups left")

    def kafka_delete_records(self) -> None:
        request = self.lab.write("delete.json", json.dumps({"version": 1, "partitions": [
            {"topic": "events", "partition": 0, "offset": 40}, {"topic": "events", "partition": 1, "offset": -1}]}))
        output = self.run("kafka-delete-records", "--offset-json-file", request)
        require_equal(sorted(re.findall(r"partition: events-(\d)\s+low_watermark: (\d+)", output)), [("0", "40"), ("1", "100")], output)
        require_equal([(r.partition, r.offset) for r in self.topics.read("events")], [(0, o) for o in range(40, 100)], "the records left")

    def kafka_get_offsets(self) -> None:
        for end, offsets in (("earliest", (40, 100)), ("latest", (100, 100))):
            require_equal(self.run("kafka-get-offsets", f"--topic events --time {end}").split(),
                          [f"events:{p}:{offset}" for p, offset in enumerate(offsets)], f"the {end} offsets")

    def kafka_transactions(self) -> None:
        def transactions(arguments: str) -> str:
            return self.run("kafka-transactions", arguments)

        self.topics.create("payments", 1)
        silent = logging.Logger("silent", logging.CRITICAL + 1)  # being fenced is logged as fatal
        producer = self.topics.producer({"transactional.id": "till", "transaction.timeout.ms": 600_000, "logger": silent})
        producer.init_transactions(60)
        producer.begin_transaction()
        self.topics.write([Record("payments", None, "open")], producer)
        require_equal(columns(transactions("list"), "TransactionalId", "TransactionState"),
                      [("perf", "CompleteCommit"), ("till", "Ongoing")], "the transactions")
        [(producer_id, *described)] = columns(transactions("describe --transactional-id till"),
                                              "ProducerId", "TransactionState", "TransactionTimeoutMs", "TopicPartitions")
        require_equal(described, ["Ongoing", "600000", "payments-0"], "the description")
        require_equal(columns(transactions("describe-producers --topic payments --partition 0"),
                              "ProducerId", "LastSequence", "CurrentTransactionStartOffset"), [(producer_id, "0", "0")], "the producers")
        require_equal(columns(transactions("find-hanging --topic payments --max-transaction-timeout 0"), "Topic"), [], "the hanging transactions")
        transactions("abort --topic payments --partition 0 --start-offset 0")
        require_equal((self.topics.ends("payments"), self.topics.read("payments")), ([2], []), "the end and the records after an abort")
        transactions("forceTerminateTransaction --transactionalId till")
        try:
            producer.commit_transaction(60)
        except KafkaException as error:
            require_equal(error.args[0].code(), KafkaError._FENCED, f"the code of {error}")
        else:
            raise AssertionError("a transaction committed after it was terminated")


def check(lab: Lab, cluster: Cluster) -> None:
    tools = Tools(lab, cluster)
    for step in (tools.kafka_topics, tools.kafka_configs, tools.kafka_producer_perf_test, tools.kafka_log_dirs, tools.kafka_console_consumer,
                 tools.kafka_consumer_groups, tools.kafka_delete_records, tools.kafka_get_offsets, tools.kafka_transactions):
        step()
        lab.passed(step.__name__.replace("_", "-"))
