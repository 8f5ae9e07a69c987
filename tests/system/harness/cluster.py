"""A cluster of nodes, and the dealer that manages it."""

import json
import string
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Optional, Union

from . import build
from .keys import Key
from .lab import Lab
from .node import Node, start_together
from .ports import HOST
from .process import Environment, Result, run


class Cluster:
    """Nodes a, b, c and so on, after `hermes-dealer init`. None runs until `start`."""

    dealer_program = build.DEALER

    def __init__(
        self,
        lab: Lab,
        size: int = 3,
        ports: Sequence[int] = (),
        host: Union[str, Sequence[str]] = HOST,  # of all nodes, or of each
        dealer: Path = build.DEALER,
    ) -> None:
        self.lab = lab
        self.dealer_program = dealer
        self.directory = lab.path("cluster")
        self.admin = self.directory / "admin.pem"
        self.cron = self.directory / "cron.pem"
        self.nodes = {
            name: Node(lab, name, self.directory / f"node-{name}.pem", port)
            for name, port in zip(string.ascii_lowercase, ports or [None] * size, strict=False)
        }
        hosts = [host] * len(self.nodes) if isinstance(host, str) else host
        roster = [f"{node.name}={hosts[index]}:{node.port}" for index, node in enumerate(self)]
        run(dealer, "init", "--out", self.directory, *roster)

    def __getitem__(self, name: str) -> Node:
        return self.nodes[name]

    def __iter__(self) -> Iterator[Node]:
        return iter(self.nodes.values())

    def start(self, lie: Optional[str] = None) -> "Cluster":
        start_together(self.nodes.values(), lie)
        return self

    def dealer(
        self,
        *arguments: object,
        identity: Optional[Path] = None,
        status: Optional[int] = 0,
        env: Environment = None,
    ) -> Result:
        """Runs hermes-dealer, as the admin unless `identity` says otherwise."""
        command = (self.dealer_program, "--identity", identity or self.admin, *arguments)
        return run(*command, status=status, env=env)

    def split(
        self, key: Union[Key, Path], *flags: object, threshold: int = 2, name: str = "www"
    ) -> Path:
        """Returns the key file."""
        source = key.path if isinstance(key, Key) else key
        out = self.lab.path(f"{name}.key")
        self.dealer("split", source, "--name", name, "--threshold", threshold, "--out", out, *flags)
        return out

    def grant(self, client: str, *flags: object, name: str = "www") -> Path:
        """Returns the new key file."""
        out = self.lab.path(f"{client}.key")
        self.dealer("grant", name, "--client", client, "--out", out, *flags)
        return out

    def reshare(self, *arguments: object, status: Optional[int] = 0) -> Result:
        """As cron."""
        return self.dealer("reshare", *arguments, identity=self.cron, status=status)

    def add(self, name: str) -> Node:
        """Returns the new node, not yet running."""
        return self._enrol("add", name)

    def replace(self, name: str, *flags: object) -> Node:
        """Returns the successor, at a new address with an empty disk, not yet running."""
        return self._enrol("replace", name, *flags)

    def _enrol(self, verb: str, name: str, *flags: object) -> Node:
        node = Node(self.lab, name, self.lab.path(f"node-{name}.pem"))
        self.dealer("node", verb, f"{name}={node.address}", "--out", node.identity, *flags)
        self.nodes[name] = node
        return node

    def status(self, status: Optional[int] = None) -> dict[str, Any]:
        return json.loads(self.dealer("status", "--json", status=status).stdout)

    def keys(self) -> dict[str, dict[str, Any]]:
        """The status of each key, by name."""
        return {key["name"]: key for key in self.status()["keys"]}

    def epochs(self) -> dict[str, int]:
        return {name: key["epoch"] for name, key in self.keys().items()}
