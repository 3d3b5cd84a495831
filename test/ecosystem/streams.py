"""Kafka Streams with exactly_once_v2: see apache/Shop.java for the application."""

import random
import re
import shutil
import time
from collections import Counter

from cluster import Cluster
from faults import Faults
from lab import Lab, require, require_equal
from topics import Record, Topics, by_key

PARTITIONS = 2
CUSTOMERS = 20
WINDOW_MILLIS = 60_000
CHANGELOG = "shop-totals-changelog"


def region(customer: str | None) -> str:
    return f"region-{int(str(customer).removeprefix('customer-')) % 7}"


def event(start: int, number: int) -> list[Record]:
    """An order, and mostly its payment. One payment in five is too late to be joined."""
    rng = random.Random(number)
    at = start + number * 100
    records = [Record("orders", f"order-{number}", f"customer-{rng.randrange(CUSTOMERS)}", at)]
    if rng.random() < 0.9:
        records.append(Record("payments", f"order-{number}", f"paid-{rng.randrange(1000)}", at + rng.randrange(12_500)))
    return records


def expected_output(sent: list[Record]) -> dict[str, list[Record]]:
    """Counts are not cached, so each one must appear: 1, 2, 3, with no gap or repeat."""
    output: dict[str, list[Record]] = {"paid-orders": [], "orders-by-minute": [], "orders-by-customer": []}
    counts: Counter[str] = Counter()
    orders = {r.key: r for r in sent if r.topic == "orders"}
    for order in orders.values():
        window = f"{region(order.value)}@{order.timestamp - order.timestamp % WINDOW_MILLIS}"
        for topic, key in (("orders-by-minute", window), ("orders-by-customer", str(order.value))):
            counts[key] += 1
            output[topic].append(Record(topic, key, str(counts[key])))
    for payment in (r for r in sent if r.topic == "payments"):
        order = orders[payment.key]
        if payment.timestamp - order.timestamp <= 10_000:
            output["paid-orders"].append(Record("paid-orders", order.key, f"{order.value} {payment.value}"))
    return output


def check(lab: Lab, cluster: Cluster) -> None:
    topics = Topics(cluster)
    topics.create("customers", PARTITIONS, {"cleanup.policy": "compact"})
    for name in ("orders", "payments", *expected_output([])):
        topics.create(name, PARTITIONS)
    start = (int(time.time()) - 6 * 3600) * 1000
    topics.write(Record("customers", f"customer-{i}", region(f"customer-{i}"), start - 1) for i in range(CUSTOMERS))

    state = lab.directory / "state"
    application = lab.process("streams", lab.java("apache", "Shop", lab.properties("streams", {
        "bootstrap.servers": cluster.bootstrap,
        "application.id": "shop",
        "processing.guarantee": "exactly_once_v2",
        "state.dir": state,
        "statestore.cache.max.bytes": 0,
        "commit.interval.ms": 2000,
        # The rest only shortens waits: for a killed member to expire, and for compaction.
        "consumer.session.timeout.ms": 10_000,
        "topic.segment.ms": 1000,
        "topic.min.cleanable.dirty.ratio": 0.01,
    })))
    faults = Faults(cluster, topics, "orders-by-minute")
    with topics.feeding(lambda number: event(start, number), per_second=30) as sent:
        application.start()
        faults.await_progress()
        lab.passed("the application commits")

        faults.kill_in_transaction(application, application)
        application.start()
        faults.await_progress()
        lab.passed("it goes on after its own kill -9 during a transaction")

        faults.kill_each_node(application)

        lab.wait_for("the changelog to be compacted", lambda: min(r.offset for r in topics.read(CHANGELOG)) > 100, every=1)
        counted = len(topics.read("orders-by-customer"))
        faults.kill_in_transaction(application, application, *cluster.nodes.values())
        shutil.rmtree(state)
        cluster.start()
        application.start()
        faults.await_progress()
        restored = sum(map(int, re.findall(rf"^restored {CHANGELOG}-\d+ (\d+)$", application.output(), re.MULTILINE)))
        require(CUSTOMERS <= restored < counted, f"{restored} records were restored for {counted} counts of {CUSTOMERS} keys")
        lab.passed(f"killed with every node, and its state deleted, it restores {counted} or more counts from {restored} records")

    expected = expected_output(sent)
    for name, records in expected.items():
        topics.read_at_least(name, len(records))
    for name in ("orders", "payments"):
        lab.wait_for(f"the offsets of {name}", lambda: topics.committed("shop", name) == topics.ends(name))
    for name, records in expected.items():
        require_equal(by_key(topics.read(name)), by_key(records), name)
        lab.passed(f"{name} holds exactly the {len(records)} records expected")
    lab.passed(f"readers skip {faults.require_aborted()} aborted records")

    repartition = "shop-by-minute-repartition"
    lab.wait_for("the application to trim its repartition topic", lambda: not topics.read(repartition), every=1)
    require(sum(topics.ends(repartition)) >= len(expected["orders-by-minute"]), f"{repartition} was not used")
    lab.passed("it deletes the repartitioned records that it has used")
