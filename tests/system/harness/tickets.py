"""A client that takes and redeems ECDSA tickets as it pleases."""

import io
import struct
from pathlib import Path
from typing import NamedTuple, Optional

from . import wait, wire
from .node import Node

OPERATION_SIGN_ECDSA = 4
TICKET = struct.Struct(">H32sH16s")
NO_NODES = bytes(2)


class Ticket(NamedTuple):
    signers: int  # bit 0 is node a
    batch: bytes
    position: int
    tag: bytes


class Client(wire.Caller):
    """The node must hold one key only."""

    def __init__(self, node: Node, key_file: Path) -> None:
        super().__init__(node, key_file)
        self._key_id = bytes.fromhex(node.files("adopted-*")[0].name.split("-")[1])

    def _use(self, digest: bytes, ticket: Optional[Ticket]) -> wire.Reply:
        common = bytes(8) + self._key_id + bytes(32)
        request = struct.pack(">BBBII", OPERATION_SIGN_ECDSA, 0, 0, 0, len(digest)) + digest
        wish = TICKET.pack(*ticket) + b"\0" if ticket else NO_NODES + b"\1"
        return self.call(wire.Type.USE, common + request + NO_NODES + wish + NO_NODES)

    def ask(self) -> Optional[Ticket]:
        reply = self._use(b"", None)
        return Ticket(*TICKET.unpack(reply.body[-TICKET.size :])) if reply.granted else None

    def take(self) -> Ticket:
        ticket = wait.until(self.ask, "a ticket")
        assert ticket is not None
        return ticket

    def redeem(self, ticket: Ticket, digest: bytes = b"digest") -> bytes:
        """The node's r and share of s, or nothing if it has no such presignature."""
        reply = self._use(digest, ticket)
        assert reply.granted, reply
        body = io.BytesIO(reply.body)

        def blob() -> bytes:
            return body.read(int.from_bytes(body.read(4), "big"))

        blob()  # roster
        body.read(1)  # the count of RSA answers
        blob()  # epochs
        return blob()
