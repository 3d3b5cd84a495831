"""One real Kafka broker."""

from cluster import Cluster
from lab import Lab


class Kafka(Cluster):
    def __init__(self, lab: Lab, host: str) -> None:
        settings = lab.properties(f"kafka-{host}", {
            "node.id": 1,
            "process.roles": "broker,controller",
            "listeners": f"PLAINTEXT://{host}:9092,CONTROLLER://{host}:9093",
            "controller.listener.names": "CONTROLLER",
            "controller.quorum.voters": f"1@{host}:9093",
            "log.dirs": lab.directory / host,
            "log.cleaner.backoff.ms": 1000,
            "log.cleaner.dedupe.buffer.size": 4 << 20,
            "offsets.topic.num.partitions": 2,
            "offsets.topic.replication.factor": 1,
            "transaction.state.log.num.partitions": 2,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
        })
        cluster_id = host.replace(".", "-").ljust(22, "A")  # any 16 bytes in base64
        lab.run(lab.java("apache", "kafka.tools.StorageTool", "format", "--cluster-id", cluster_id, "--config", settings))
        self.node = lab.process(f"kafka-{host}", lab.java("apache", "kafka.Kafka", settings, heap="384m"))
        super().__init__(lab, {host: self.node})

    def ready(self) -> bool:
        return "Kafka Server started" in self.node.output()
