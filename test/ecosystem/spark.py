"""Spark Structured Streaming, from a topic to a topic: see spark/WordCounts.java for the job."""

import random
from collections import Counter

from cluster import Cluster
from lab import Lab, require, require_equal
from topics import Record, Topics

# Spark's launcher passes these.
OPENS = [f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in ("java.lang", "java.lang.invoke", "java.nio", "java.util", "sun.nio.ch")]


def check(lab: Lab, cluster: Cluster) -> None:
    topics = Topics(cluster)
    topics.create("lines", 3)
    topics.create("counts", 3)
    rng = random.Random(1)
    counts: Counter[str] = Counter()
    checkpoints = lab.directory / "checkpoints"

    def write_and_count() -> None:
        producer = topics.producer({"transactional.id": "writer"})
        producer.init_transactions(60)
        for commit in (True, False, True):
            lines = [" ".join(f"word-{rng.randrange(50)}" for _ in range(8)) for _ in range(300)]
            producer.begin_transaction()
            topics.write((Record("lines", line, line) for line in lines), producer)
            if commit:
                producer.commit_transaction(60)
                counts.update(" ".join(lines).split())
            else:
                producer.abort_transaction(60)
        lab.wait_for("the markers", lambda: not topics.in_transaction("lines"))
        lab.run(lab.java("spark", *OPENS, "WordCounts", cluster.bootstrap, checkpoints, heap="768m"),
                env={"SPARK_LOCAL_IP": "127.0.0.1"}, timeout=400)
        latest: Counter[str] = Counter()
        for record in topics.read("counts"):
            word, count = str(record.key), int(str(record.value))
            require(count > latest[word], f"the count of {word} went from {latest[word]} to {count}")
            latest[word] = count
        require_equal(sorted(latest.items()), sorted(counts.items()), "the counts")

    write_and_count()
    lab.passed(f"the job counts exactly {counts.total()} committed words, and none that was aborted")
    cluster.kill()
    cluster.start()
    write_and_count()
    lab.passed(f"after a kill -9 of every node, it resumes from its checkpoint and reaches exactly {counts.total()}")
