"""A cluster of nodes, and the dealer that manages it."""

import json
import string
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType
from typing import Any, Optional, Union

from . import build
from .keys import Key
from .lab import Lab
from .node import Node, start_together
from .ports import HOST
from .process import Environment, Result, run


@dataclass(frozen=True)
class Admin:
    name: str
    path: Path
    pin: str

    @property
    def listed(self) -> str:
        """The value for --admin."""
        return f"{self.name}={self.pin}"


class Cluster:
    """Nodes a, b, c and so on, after `hermes-dealer init`. None runs until `start`."""

    dealer_program = build.DEALER
    quorum: Sequence[Path] = ()
    admins: Mapping[str, Admin] = MappingProxyType({})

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

    @property
    def signers(self) -> Sequence[Path]:
        return self.quorum or [self.admin]

    def start(self, lie: Optional[str] = None) -> "Cluster":
        start_together(self.nodes.values(), lie)
        return self

    def dealer(
        self,
        *arguments: object,
        identity: Union[Path, Sequence[Path], None] = None,
        status: Optional[int] = 0,
        env: Environment = None,
        stdin: bytes = b"",
    ) -> Result:
        """Runs hermes-dealer, as the admin or a quorum unless `identity` says otherwise."""
        files = [identity] if isinstance(identity, (Path, str)) else identity or self.signers
        flags = [word for path in files for word in ("--identity", path)]
        return run(self.dealer_program, *flags, *arguments, status=status, env=env, stdin=stdin)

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

    def new_admin(self, name: str, *flags: object) -> Admin:
        """An identity that no policy lists yet."""
        description, path = self.lab.path("cluster.pem"), self.lab.path(f"{name}.pem")
        self.dealer("describe", "--out", description, identity=self.cron)
        made = run(
            self.dealer_program, "admin", "new", "--cluster", description, "--out", path, *flags
        )
        return Admin(name, path, made.stdout.strip())

    def set_admins(self, *flags: object, names: str = "ana ben cy", quorum: int = 2) -> list[Admin]:
        """Sets a policy with these admins, and makes those that are new. `dealer` then acts as
        the first `quorum` of them."""
        admins = [self.admins.get(name) or self.new_admin(name) for name in names.split()]
        listed = [word for admin in admins for word in ("--admin", admin.listed)]
        files = dict.fromkeys([*self.signers, *(admin.path for admin in admins)])
        self.dealer("policy", "set", *listed, "--quorum", quorum, *flags, identity=list(files))
        self.admins = {admin.name: admin for admin in admins}
        self.quorum = [admin.path for admin in admins[:quorum]]
        return admins

    def change_policy(self, *arguments: object) -> Result:
        """Runs `policy set` or `issuer` with every admin's file, so that each stores the policy."""
        return self.dealer(*arguments, identity=[admin.path for admin in self.admins.values()])

    def set_policy(self, *flags: object) -> Result:
        """Keeps the admins. Without `set_admins`, admin.pem stays the only one."""
        return self.change_policy("policy", "set", *flags)

    def add_issuer(self, name: str, prefix: str, *flags: object) -> Path:
        out = self.lab.path(f"{name}.pem")
        self.change_policy("issuer", "add", name, "--prefix", prefix, "--out", out, *flags)
        return out

    def update(self, path: Path, *flags: object) -> Result:
        """In place."""
        return run(self.dealer_program, "update", path, "--out", path, "--force", *flags)

    def policy(self) -> dict[str, Any]:
        return json.loads(self.dealer("policy", "show", "--json", identity=self.cron).stdout)

    def status(self, status: Optional[int] = None) -> dict[str, Any]:
        return json.loads(self.dealer("status", "--json", status=status).stdout)

    def keys(self) -> dict[str, dict[str, Any]]:
        """The status of each key, by name."""
        return {key["name"]: key for key in self.status()["keys"]}

    def epochs(self) -> dict[str, int]:
        return {name: key["epoch"] for name, key in self.keys().items()}
