"""A process that hosts the provider, and loads, signs, forks and pauses when the test says so."""

import select
import subprocess
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Optional

from . import build, procfs, wait
from .lab import Lab
from .node import Node
from .process import CRASH_REPORT, environment

PROGRAM = build.BUILD / "tests/provider/provider-driven"
SIGN, DECRYPT, ONLY_PAUSE = range(3)  # what a job does
EXACT_HEAP = {"GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}  # cached blocks count as in use
# A lane has a link to each node, an epoll and a timer. Threads that contend get further lanes.
LANES_MAX = 4
LANE_EXTRAS = 2


class RefusedError(Exception):
    """With the provider's reason."""


class Driven:
    """`settings` go in the provider's section of openssl.cnf."""

    def __init__(self, lab: Lab, **settings: object) -> None:
        self._log = lab.path("driven.log")
        with self._log.open("wb") as log:
            self._child = subprocess.Popen(
                [PROGRAM],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                bufsize=0,
                env=environment({**lab.provider_env_with(**settings), **EXACT_HEAP}),
            )
        self.pid = self._child.pid
        lab.push(self._finish)
        self.do("heap")
        self._at_start = procfs.descriptor_count(self.pid)

    def _finish(self, failure: object, *_: object) -> None:
        with self._child as child:
            try:
                if failure is None:
                    child.communicate(timeout=wait.PATIENCE)
            finally:
                child.kill()
        log = self._log.read_text(errors="replace")
        assert not CRASH_REPORT.search(log), log
        assert failure is not None or child.returncode == 0, log

    def do(self, *words: object) -> int:
        """A command of tests/provider/driven.c."""
        commands, answers = self._child.stdin, self._child.stdout
        assert commands
        assert answers
        commands.write(" ".join(map(str, words)).encode() + b"\n")
        poller = select.poll()
        poller.register(answers, select.POLLIN)
        assert poller.poll(1000 * wait.PATIENCE), f"no answer to {words}"
        verdict, _, rest = answers.readline().decode().strip().partition(" ")
        assert verdict, f"the host ended with {self._child.wait()} during {words}"
        if verdict != "ok":
            raise RefusedError(rest)
        return int(rest)

    def load(self, *key_files: Path) -> list[int]:
        return [self.do("load", path) for path in key_files]

    def sign(self, *keys: int) -> None:
        for key in keys:
            self.do("sign", key)

    def refusal(self, key: int) -> Optional[str]:
        """None if it signs."""
        try:
            self.sign(key)
        except RefusedError as reason:
            return str(reason)
        return None

    def timed_refusal(self, key: int) -> tuple[Optional[str], float]:
        start = time.monotonic()
        return self.refusal(key), time.monotonic() - start

    def await_service(self, key: int) -> None:
        wait.until(lambda: self.refusal(key) is None, "service to resume")

    def advance(self, signatures: int = 20) -> None:
        """Waits until the threads of `signing` have made that many more."""
        goal = self.do("count") + signatures
        wait.until(lambda: self.do("count") >= goal, f"{signatures} signatures")

    @contextmanager
    def signing(self, keys: Sequence[int], threads: int = 2) -> Iterator[None]:
        """Threads sign with these consecutive keys, and none may fail."""
        self.do("start", threads, keys[0], len(keys))
        self.advance()
        yield
        self.advance()
        self.do("stop")

    @property
    def descriptors(self) -> int:
        """How many the provider has open."""
        return procfs.descriptor_count(self.pid) - self._at_start

    def links(self, nodes: Iterable[Node]) -> set[tuple[int, int]]:
        ports = {node.port for node in nodes}
        return {ends for ends in procfs.connections(self.pid) if ends[1] in ports}

    def links_to_each(self, nodes: Iterable[Node]) -> list[int]:
        return [len(self.links([node])) for node in nodes]
