"""The clusters in tests/fixtures, as earlier releases left them."""

import json
import shutil
from pathlib import Path
from typing import NamedTuple

from . import build
from .cluster import Cluster
from .lab import Lab
from .node import Node

ROOT = build.SOURCE / "tests/fixtures"

# They are signed into the roster, so these clusters only ever run in a network namespace.
PORTS = {"a": 7411, "b": 7412, "c": 7413}
# Of cy.pem, the encrypted role file.
PASSPHRASE = "not a secret"
# The command of the one conversation in which a node draws nonces.
SIGN_ED25519 = "sign-ed25519"


class Conversation(NamedTuple):
    """What passed over one link to node a, without TLS and without the lengths."""

    command: str
    role_file: str
    exchanges: list[tuple[bytes, bytes]]
    speaks_v2: bool = False


def save_conversations(folder: Path, conversations: list[Conversation]) -> None:
    fields = [conversation._asdict() for conversation in conversations]
    (folder / "wire.json").write_text(json.dumps(fields, indent=1, default=bytes.hex) + "\n")


class StoredCluster(Cluster):
    """A private copy of a fixture. No node runs until `start`."""

    def __init__(self, lab: Lab, fixture: Path) -> None:
        self.lab = lab
        self.directory = shutil.copytree(fixture, lab.path(fixture.name))
        for path in self.directory.rglob("*"):  # git keeps no modes
            path.chmod(0o700 if path.is_dir() else 0o600)
        self.admin = self.directory / "admin.pem"
        self.cron = self.directory / "cron.pem"
        self.nodes = {
            name: Node(lab, name, self.directory / f"node-{name}.pem", port)
            for name, port in PORTS.items()
        }
        for node in self:
            node.state = self.directory / f"state-{node.name}"
        if (self.directory / "description.pem").exists():
            self.quorum = [self.directory / "ana.pem", self.directory / "ben.pem"]
            self["c"].program += ["--state-key", self.directory / "state-c.key"]

    def conversations(self) -> list[Conversation]:
        stored = json.loads((self.directory / "wire.json").read_text())
        for fields in stored:
            fields["exchanges"] = [tuple(map(bytes.fromhex, pair)) for pair in fields["exchanges"]]
        return [Conversation(**fields) for fields in stored]
