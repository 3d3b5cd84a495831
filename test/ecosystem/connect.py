"""Two Kafka Connect workers in distributed mode, with Debezium reading PostgreSQL exactly once."""

import json
import random
from typing import Any

from cluster import Cluster, http
from lab import INSTALLED, Lab, Process, require_equal
from postgres import Postgres
from topics import Record, Topics

TOPIC = "shop.public.customers"
WORKERS = ("127.0.0.1:8083", "127.0.0.1:8084")

Change = tuple[int, str, str | None, str | None]  # the row's id, Debezium's operation, and the name before and after


class Table:
    """Changes a table at random, and knows what Debezium must report."""

    def __init__(self, postgres: Postgres) -> None:
        self.postgres = postgres
        self.rng = random.Random(1)
        self.rows = {key: f"größe-{key}" for key in range(100)}
        self.changes: list[Change] = [(key, "r", None, name) for key, name in self.rows.items()]
        postgres.execute("create table customers (id int primary key, name text); alter table customers replica identity full;"
                         + "".join(f"insert into customers values ({key}, '{name}');" for key, name in self.rows.items()))

    def change(self, count: int) -> None:
        script = []
        for _ in range(count):
            key, name = self.rng.randrange(200), f"name-{len(self.changes)}"
            if key not in self.rows:
                script.append(f"insert into customers values ({key}, '{name}');")
                self.changes.append((key, "c", None, name))
                self.rows[key] = name
            elif self.rng.random() < 0.6:
                script.append(f"update customers set name = '{name}' where id = {key};")
                self.changes.append((key, "u", self.rows[key], name))
                self.rows[key] = name
            else:
                script.append(f"delete from customers where id = {key};")
                self.changes += [(key, "d", self.rows.pop(key), None), (key, "tombstone", None, None)]
        self.postgres.execute("\n".join(script))


def parse(record: Record) -> Change:
    key = json.loads(str(record.key))["id"]
    if record.value is None:
        return key, "tombstone", None, None
    event = json.loads(record.value)
    return key, event["op"], (event["before"] or {}).get("name"), (event["after"] or {}).get("name")


def new_worker(lab: Lab, cluster: Cluster, address: str) -> Process:
    name = f"worker-{address.split(':')[1]}"
    return lab.process(name, lab.java("apache", "org.apache.kafka.connect.cli.ConnectDistributed", lab.properties(name, {
        "bootstrap.servers": cluster.bootstrap,
        "group.id": "connect",
        "listeners": f"http://{address}",
        "plugin.path": INSTALLED / "debezium",
        "plugin.discovery": "service_load",
        "exactly.once.source.support": "enabled",
        **{f"{part}.converter": "org.apache.kafka.connect.json.JsonConverter" for part in ("key", "value")},
        **{f"{part}.converter.schemas.enable": "false" for part in ("key", "value")},
        **{f"{store}.storage.topic": f"connect-{store}" for store in ("config", "offset", "status")},
        **{f"{store}.storage.replication.factor": len(cluster.nodes) for store in ("config", "offset", "status")},
        "scheduled.rebalance.max.delay.ms": 0,
    }), heap="384m"))


def ask(worker: str, path: str, method: str = "GET", body: object = None) -> Any:
    """None while the worker is starting or its group is rebalancing."""
    try:
        return http(f"http://{worker}/{path}", method, body)
    except OSError:
        return None


def task_owner(worker: str) -> str | None:
    for task in (ask(worker, "connectors/shop/status") or {}).get("tasks", []):
        require_equal(task.get("trace"), None, "the task's failure")
        if task["state"] == "RUNNING":
            return str(task["worker_id"])
    return None


def check(lab: Lab, cluster: Cluster) -> None:
    topics = Topics(cluster)
    table = Table(Postgres(lab))

    def require_changes(what: str) -> None:
        got = map(parse, topics.read_at_least(TOPIC, len(table.changes)))
        require_equal(sorted(got, key=lambda change: change[0]), sorted(table.changes, key=lambda change: change[0]), TOPIC)
        lab.passed(f"{what}: exactly {len(table.changes)} events")

    workers = {address: new_worker(lab, cluster, address) for address in WORKERS}
    for address, worker in workers.items():
        worker.start()
    for address in workers:
        lab.wait_for(f"the worker at {address}", lambda: ask(address, "health"), every=1)
    require_equal([topics.setting(f"connect-{store}", "cleanup.policy") for store in ("config", "offset", "status")],
                  ["compact"] * 3, "the policies of Connect's topics")
    settings = {
        "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
        "exactly.once.support": "required",
        "database.hostname": "127.0.0.1",
        "database.user": "postgres",
        "database.dbname": "postgres",
        "plugin.name": "pgoutput",
        "topic.prefix": "shop",
        "topic.creation.default.partitions": "3",
        "topic.creation.default.replication.factor": str(len(cluster.nodes)),
    }
    http(f"http://{WORKERS[0]}/connectors/shop/config", "PUT", settings)
    owner = lab.wait_for("the task", lambda: task_owner(WORKERS[0]), every=1)
    require_changes("the snapshot")
    table.change(300)
    require_changes("inserts, updates and deletes")

    table.change(300)
    workers[owner].kill()
    table.change(300)
    [other] = set(WORKERS) - {owner}
    lab.wait_for("the other worker to take the task", lambda: task_owner(other) == other, every=1)
    require_changes("the other worker takes over from one that was killed")

    # All that the next worker knows, it reads from Connect's compacted topics.
    table.change(300)
    workers[other].kill()
    cluster.kill()
    cluster.start()
    table.change(300)
    workers[owner].start()
    lab.wait_for("the restarted worker to take the task", lambda: task_owner(owner) == owner, every=1)
    require_equal(ask(owner, "connectors/shop/config"), {**settings, "name": "shop"}, "the connector's settings")
    require_changes("a worker restarts after a kill -9 of both workers and every node")
