"""Nodes with less protection than usual, and dumps of their memory."""

import re
from collections.abc import Iterable
from typing import Optional

from . import build, leaks, procfs
from .cluster import Cluster
from .lab import Lab
from .node import Node


def old_machine(lacks: str = "memfd_secret,pkey_alloc") -> dict[str, str]:
    """The environment in which these calls fail."""
    return {**build.preload(build.OLD_MACHINE), "HERMES_FAULT_LACKS": lacks}


def start(lab: Lab, env: Optional[dict[str, str]] = None, flaw: Optional[str] = None) -> Cluster:
    """`flaw` is one from tests/faults/exposed_node.c."""
    cluster = Cluster(lab, 3)
    for node in cluster:
        node.env = dict(env or {})
        if flaw:
            node.program = [build.EXPOSED_AUXD]
            node.env["HERMES_FAULT_FLAW"] = flaw
    return cluster.start()


def dump(nodes: Iterable[Node]) -> set[bytes]:
    return leaks.pages_of(part for node in nodes for part in procfs.memory(node.process.pid))


def told(nodes: Iterable[Node], what: str) -> dict[str, int]:
    """The secrets of one kind that nodes with the flaw "telltale" have logged."""
    texts = [text for node in nodes for text in re.findall(rf"told {what} (\w+)\n", node.log)]
    return {f"{what} {text}": int(text, 16) ^ (16 ** len(text) - 1) for text in texts}
