"""Flink's exactly-once Kafka sink: see flink/RunningSums.java for the job."""

import random
from collections import Counter

from cluster import Cluster
from faults import Faults
from lab import Lab, require, require_equal
from topics import Record, Topics, by_key

OUTPUTS = ("sums", "pooled-sums")


def deposit(number: int) -> list[Record]:
    rng = random.Random(number)
    account = f"account-{rng.randrange(20)}"
    return [Record("deposits", account, f"{account} {rng.randrange(1, 1000)}")]


def running_sums(deposits: list[Record]) -> list[Record]:
    sums: Counter[str] = Counter()
    output = []
    for record in deposits:
        account, amount = str(record.value).split()
        sums[account] += int(amount)
        output.append(Record("", account, f"{account} {sums[account]}"))
    return output


def check(lab: Lab, cluster: Cluster) -> None:
    topics = Topics(cluster)
    for name in ("deposits", *OUTPUTS):
        topics.create(name, 3)
    checkpoints = lab.directory / "checkpoints"
    job = lab.process("flink", lab.java("flink", "RunningSums", cluster.bootstrap, checkpoints, heap="512m"))
    faults = Faults(cluster, topics, OUTPUTS[0])
    with topics.feeding(deposit, per_second=30) as sent:
        job.start()
        faults.await_progress()
        lab.passed("the job commits")

        faults.kill_each_node(job)

        # To resume is to commit the checkpoint's transactions again, and to abort the later ones.
        faults.kill_in_transaction(job, job, *cluster.nodes.values())
        cluster.start()
        latest = max(checkpoints.glob("*/chk-*/_metadata"), key=lambda file: int(file.parent.name.removeprefix("chk-")))
        job.start(latest.parent)
        faults.await_progress()
        require("Restoring job" in job.output(), "the job did not resume from its checkpoint")
        lab.passed(f"killed with every node during a transaction, it resumes from {latest.parent.name}")

    expected = running_sums(sent)
    lab.wait_for("the job's offsets", lambda: topics.committed("running-sums", "deposits") == topics.ends("deposits"))
    for name in OUTPUTS:
        require_equal(by_key(topics.read_at_least(name, len(expected))), by_key(expected), name)
        lab.wait_for(f"the last transaction in {name} to end", lambda: not topics.in_transaction(name))
        require_equal(len(topics.read(name)), len(expected), f"the number of records in {name}")
        lab.passed(f"{name} holds exactly the {len(expected)} records expected")
    lab.passed(f"readers skip {faults.require_aborted()} aborted records")
