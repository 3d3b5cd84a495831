"""Kills programs at moments when an application is known to be in mid-stream."""

import time

from cluster import Cluster
from lab import Process, require
from topics import Topics


class Faults:
    """Watches a topic to which the application writes in transactions, while its input keeps coming."""

    def __init__(self, cluster: Cluster, topics: Topics, output: str) -> None:
        self.lab = cluster.lab
        self.cluster = cluster
        self.topics = topics
        self.output = output

    def await_progress(self) -> None:
        """Waits until every partition has committed a record that was written from now on."""
        ends = self.lab.wait_for(f"{self.output} to be served", lambda: self.topics.ends(self.output, committed=False))
        self.lab.wait_for(f"new commits to {self.output}", lambda: len(
            {r.partition for r in self.topics.read(self.output) if r.offset >= ends[r.partition]}) == len(ends), every=1)

    def kill_in_transaction(self, application: Process, *victims: Process) -> None:
        """The application is frozen from the look until the kill, so that it cannot commit in between."""
        def attempt() -> bool:
            if not self.topics.in_transaction(self.output):
                return False
            with application.frozen():
                time.sleep(0.5)  # for a commit that it has already asked for
                if not self.topics.in_transaction(self.output):
                    return False
                for victim in victims:
                    victim.kill()
                return True

        self.lab.wait_for(f"an open transaction in {self.output}", attempt)

    def kill_each_node(self, application: Process) -> None:
        """So every leader and coordinator is killed, wherever it is."""
        for host, node in self.cluster.nodes.items():
            self.kill_in_transaction(application, node)
            if len(self.cluster.nodes) > 1:
                self.await_progress()
            self.cluster.start()
            self.await_progress()
            self.lab.passed(f"it goes on after a kill -9 of node {host} during a transaction")

    def require_aborted(self) -> int:
        aborted = len(self.topics.read(self.output, committed=False)) - len(self.topics.read(self.output))
        require(aborted > 0, f"no kill left an aborted record in {self.output}")
        return aborted
