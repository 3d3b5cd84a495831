"""The clients under test, behind one interface.

To produce is to send files of "key TAB value" lines, idempotently. Each file is
named after its codec, which also goes in the header "codec".

To consume is to join a group, read to the end of the topics, commit and leave,
printing "topic TAB partition TAB offset TAB header=value TAB key TAB value" lines.

A driver program takes `produce ADDRESS TOPIC FILE...` or `consume ADDRESS GROUP TOPIC...`.
"""

import subprocess
import sys
from pathlib import Path
from typing import Protocol

TIMEOUT_SECONDS = 45


def run(*command: str) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, encoding="utf-8", timeout=TIMEOUT_SECONDS).stdout


class Client(Protocol):
    def produce(self, address: str, topic: str, files: list[Path]) -> None: ...

    def consume(self, address: str, group: str, topics: list[str]) -> str: ...


class Kcat:
    def produce(self, address: str, topic: str, files: list[Path]) -> None:
        for file in files:
            run("kcat", "-P", "-b", address, "-t", topic, "-K", "\t", "-H", f"codec={file.name}",
                "-X", f"compression.codec={file.name}", "-X", "enable.idempotence=true", "-X", "linger.ms=50",
                "-l", str(file))

    def consume(self, address: str, group: str, topics: list[str]) -> str:
        return run("kcat", "-b", address, "-q", "-e", "-X", "auto.offset.reset=earliest",
                   "-f", r"%t\t%p\t%o\t%h\t%k\t%s\n", "-G", group, *topics)


class Driver:
    def __init__(self, *command: str) -> None:
        self.command = command

    def produce(self, address: str, topic: str, files: list[Path]) -> None:
        run(*self.command, "produce", address, topic, *map(str, files))

    def consume(self, address: str, group: str, topics: list[str]) -> str:
        return run(*self.command, "consume", address, group, *topics)


def all_clients(classpath: str) -> dict[str, Client]:
    return {
        "kcat": Kcat(),
        "python": Driver(sys.executable, str(Path(__file__).with_name("confluent.py"))),
        "java": Driver("java", "-XX:TieredStopAtLevel=1", "-Xmx256m", "-cp", classpath,
                       "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "Client"),
    }
