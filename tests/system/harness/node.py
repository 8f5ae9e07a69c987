"""One hermes-auxd, across its restarts."""

import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Optional

from . import build, ports
from .lab import Lab
from .process import Environment, Process


class Node:
    process: Process  # the latest run

    def __init__(self, lab: Lab, name: str, identity: Path, port: Optional[int] = None) -> None:
        self.lab = lab
        self.name = name
        self.identity = identity
        self.port = port or lab.port()
        self.address = f"{ports.HOST}:{self.port}"
        self.state = lab.path(f"state-{name}")
        self.program: list[object] = [build.AUXD]  # or another build, or a wrapper and then one
        self.env: dict[str, str] = {}  # for every run

    def readdress(self) -> None:
        """Takes a new port. Neither the roster nor a running node knows of it."""
        self.port = self.lab.port()
        self.address = f"{ports.HOST}:{self.port}"

    def command(self, *flags: object, lie: Optional[str] = None) -> list[object]:
        program = [build.LYING_AUXD] if lie else self.program
        return [*program, "--identity", self.identity, "--state-dir", self.state, *flags]

    def launch(self, *flags: object, lie: Optional[str] = None, env: Environment = None) -> None:
        """Starts the node without waiting. `lie` is one from tests/faults/lying_*.c.

        The lie "none" gives an honest node that counts its answers.
        """
        env = {**self.env, **(env or {}), **({"HERMES_FAULT_LIE": lie} if lie else {})}
        self.process = self.lab.spawn(f"node-{self.name}", self.command(*flags, lie=lie), env)

    def wait_until_ready(self) -> None:
        self.process.wait_for_log(r"\bready\b")

    def start(self, *flags: object, lie: Optional[str] = None, env: Environment = None) -> None:
        self.launch(*flags, lie=lie, env=env)
        self.wait_until_ready()

    def restart(self, *flags: object, lie: Optional[str] = None, env: Environment = None) -> None:
        self.stop()
        self.start(*flags, lie=lie, env=env)

    def stop(self) -> None:
        assert self.process.stop() == 0, self.log

    def kill(self) -> None:
        self.process.kill()

    def freeze(self) -> None:
        self.process.freeze()

    def thaw(self) -> None:
        self.process.thaw()

    @contextmanager
    def frozen(self) -> Iterator[None]:
        """To read its disk as a snapshot would. A running node renames files at any time."""
        self.freeze()
        try:
            yield
        finally:
            self.thaw()

    def copy_state(self, target: Path) -> Path:
        with self.frozen():
            return shutil.copytree(self.state, target)

    def wipe(self) -> None:
        """The VM and its disk are gone; only the role file is left."""
        self.kill()
        shutil.rmtree(self.state)

    @property
    def log(self) -> str:
        return self.process.log

    @property
    def answers(self) -> int:
        """How often this run used a share. Only a node started with a `lie` counts."""
        return self.tally("answer")

    def tally(self, event: str) -> int:
        """Likewise for "request" and, in ECDSA, "lie"."""
        return self.log.count(f"tally: {event}")

    def files(self, pattern: str = "*") -> list[Path]:
        return sorted(self.state.glob(pattern))


def start_together(nodes: Collection[Node], lie: Optional[str] = None) -> None:
    """A node waits for its peers before it is ready, so all are launched first."""
    for node in nodes:
        node.launch(lie=lie)
    for node in nodes:
        node.wait_until_ready()
