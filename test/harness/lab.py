"""Runs programs for a scenario, keeps their logs, and ends them with it."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

INSTALLED = Path(os.environ["INSTALLED"])  # see setup.sh

Command = Sequence[str | Path]


def require(condition: object, complaint: str) -> None:
    if not condition:
        raise AssertionError(complaint)


def require_equal(got: T, expected: T, what: str) -> None:
    if isinstance(got, list) and isinstance(expected, list) and got != expected:
        at = next((i for i, (a, b) in enumerate(zip(got, expected)) if a != b), min(len(got), len(expected)))
        raise AssertionError(f"{what}: got {len(got)} and expected {len(expected)}; from number {at} on, "
                             f"got {got[at:at + 3]!r:.600} and expected {expected[at:at + 3]!r:.600}")
    require(got == expected, f"{what}: got {got!r:.2000} and expected {expected!r:.2000}")


class Process:
    """A program that is meant to run until it is killed. Its log spans its restarts."""

    def __init__(self, command: Command, log: Path, user: str | None) -> None:
        self.command = command
        self.log = log
        self.user = user
        self.child: subprocess.Popen[bytes] | None = None
        self.log_start = 0

    def start(self, *more: str | Path) -> None:
        with self.log.open("ab") as log:
            self.log_start = log.tell()
            self.child = subprocess.Popen([*self.command, *more], stdin=subprocess.DEVNULL, stdout=log, stderr=log,
                                          user=self.user, cwd="/", start_new_session=True)

    def output(self) -> str:
        """What the program has printed since it was last started."""
        return self.log.read_bytes()[self.log_start:].decode(errors="replace")

    def check(self) -> None:
        if self.child is not None and self.child.poll() is not None:
            raise AssertionError(f"{self.log.stem} stopped by itself with status {self.child.returncode}: see {self.log}")

    def kill(self) -> None:
        """Sends SIGKILL to the program and its children."""
        if self.child is not None:
            child, self.child = self.child, None
            if child.poll() is None:
                os.killpg(child.pid, signal.SIGKILL)
                child.wait()

    @contextmanager
    def frozen(self) -> Iterator[None]:
        assert self.child is not None
        self.child.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            if self.child is not None:
                self.child.send_signal(signal.SIGCONT)


class Lab:
    def __init__(self, directory: Path, logs: Path) -> None:
        self.directory = directory
        self.logs = logs
        self.processes: list[Process] = []
        self.started = time.monotonic()

    def process(self, name: str, command: Command, user: str | None = None) -> Process:
        self.processes.append(Process(command, self.logs / f"{name}.log", user))
        return self.processes[-1]

    def run(self, command: Command, *, stdin: str = "", env: Mapping[str, str] = {}, user: str | None = None,
            timeout: float = 120) -> str:
        """Runs a program to its end, and returns its standard output."""
        with tempfile.TemporaryFile("w+", errors="replace") as errors:
            try:
                return subprocess.run(command, input=stdin, stdout=subprocess.PIPE, stderr=errors, encoding="utf-8",
                                      env={**os.environ, **env}, user=user, cwd="/", timeout=timeout, check=True).stdout
            except (subprocess.CalledProcessError, subprocess.TimeoutExpired) as error:
                errors.seek(0)
                raise AssertionError(f"{error}\n{str(error.stdout)[-1000:]}\n{errors.read()[-6000:]}") from None

    def java(self, install: str, *args: str | Path, heap: str = "256m", level: str = "info") -> Command:
        """A command for what install_java put under that name, tuned for short runs on few cores."""
        home = INSTALLED / install
        return ["java", f"-Xmx{heap}", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData",
                "-Dfile.encoding=UTF-8", f"-Djava.io.tmpdir={self.directory}",
                f"-Dorg.slf4j.simpleLogger.defaultLogLevel={level}", "-Dorg.slf4j.simpleLogger.showDateTime=true",
                "-Dorg.slf4j.simpleLogger.dateTimeFormat=HH:mm:ss.SSS", "-cp", f"{home}/classes:{home}/jars/*", *args]

    def write(self, name: str, text: str) -> Path:
        file = self.directory / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text, encoding="utf-8")
        return file

    def properties(self, name: str, settings: Mapping[str, object]) -> Path:
        return self.write(f"{name}.properties", "".join(f"{key}={value}\n" for key, value in settings.items()))

    def wait_for(self, what: str, condition: Callable[[], T | None], timeout: float = 180, every: float = 0.2) -> T:
        """Returns the first true result. Fails at once if a program has stopped by itself."""
        deadline = time.monotonic() + timeout
        while True:
            for process in self.processes:
                process.check()
            if result := condition():
                return result
            require(time.monotonic() < deadline, f"waited {timeout:.0f} s in vain for {what}")
            time.sleep(every)

    def passed(self, what: str) -> None:
        sys.stdout.write(f"ok {time.monotonic() - self.started:5.1f}s  {what}\n")
        sys.stdout.flush()


@contextmanager
def open_lab(name: str) -> Iterator[Lab]:
    routes = Path("/proc/self/net/route").read_text().splitlines()[1:]
    require(not routes, "this network namespace is not private: use the run script")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    logs = INSTALLED / "logs" / name
    shutil.rmtree(logs, ignore_errors=True)
    logs.mkdir(parents=True)
    with tempfile.TemporaryDirectory(prefix=f"millrace-{name}-") as directory:
        lab = Lab(Path(directory), logs)
        try:
            yield lab
        except Exception:
            print(f"The logs are in {logs}", file=sys.stderr)
            raise
        finally:
            for process in reversed(lab.processes):
                process.kill()
