"""A client that takes and redeems ECDSA tickets as it pleases."""

import io
from pathlib import Path
from typing import NamedTuple, Optional

from . import uses, wait, wire
from .cluster import Cluster
from .node import Node


class Ticket(NamedTuple):
    signers: int  # bit 0 is node a
    batch: bytes
    position: int
    tag: bytes

    def encode(self) -> bytes:
        return uses.TICKET_LAYOUT.pack(*self)


class Client(wire.Caller):
    """The node must hold one key only."""

    def __init__(self, node: Node, key_file: Path) -> None:
        super().__init__(node, key_file)
        self._key_id = uses.only_key(node)

    def _use(self, request: bytes) -> wire.Reply:
        return self.call(wire.Type.USE, uses.body(self._key_id, request))

    def ask(self) -> Optional[Ticket]:
        reply = self._use(uses.ecdsa(uses.NO_NODES, wants_ticket=True, digest=b""))
        layout = uses.TICKET_LAYOUT
        return Ticket(*layout.unpack(reply.body[-layout.size :])) if reply.granted else None

    def take(self) -> Ticket:
        ticket = wait.until(self.ask, "a ticket")
        assert ticket is not None
        return ticket

    def redeem(self, ticket: Ticket, digest: bytes = b"digest") -> bytes:
        """The node's r and share of s, or nothing if it has no such presignature."""
        reply = self._use(uses.ecdsa(ticket.encode(), digest=digest))
        assert reply.granted, reply
        body = io.BytesIO(reply.body)
        wire.read_blob(body)  # roster
        body.read(1)  # the count of RSA answers
        wire.read_blob(body)  # epochs
        return wire.read_blob(body)


def await_stock_without(cluster: Cluster, key_file: Path, lost: Node) -> None:
    """The next node leads it. A batch's first ticket promises more."""
    nodes = list(cluster)
    index = nodes.index(lost)
    with Client(nodes[(index + 1) % len(nodes)], key_file) as client:

        def is_found() -> bool:
            ticket = client.take()
            return ticket.position == 0 and not ticket.signers & (1 << index)

        wait.until(is_found, f"presignatures that do without node {lost.name}")
