"""Requests to use a key, sent to one node with none of a combiner's own checks."""

import hashlib
import struct

from . import wire
from .node import Node

DONE = 0
OPERATION_SIGN_PKCS1, OPERATION_DECRYPT, OPERATION_SIGN_ECDSA, OPERATION_SIGN_ED25519 = 1, 3, 4, 5
HASH_SHA256 = 3
NO_NODES = bytes(2)
TICKET_LAYOUT = struct.Struct(">H32sH16s")
DIGEST = hashlib.sha256(b"to be signed").digest()


def _request(operation: int, hash_number: int, data: bytes) -> bytes:
    return struct.pack(">BBBII", operation, hash_number, 0, 0, len(data)) + data + NO_NODES


def ecdsa(ticket: bytes, wants_ticket: bool = False, digest: bytes = DIGEST) -> bytes:
    return _request(OPERATION_SIGN_ECDSA, 0, digest) + ticket + bytes([wants_ticket]) + NO_NODES


def ed25519(commitments: dict[int, bytes], message: bytes = b"") -> bytes:
    """With no commitments, by the nodes' indices, it only asks for one."""
    signers = struct.pack(">H", sum(1 << (index - 1) for index in commitments))
    entries = b"".join(commitments[index] for index in sorted(commitments))
    return _request(OPERATION_SIGN_ED25519, 0, message) + signers + entries + b"\0"


SIGN = _request(OPERATION_SIGN_PKCS1, HASH_SHA256, DIGEST)
DECRYPT = _request(OPERATION_DECRYPT, 0, b"\1" * 256)  # for 2048 bits
TICKET = ecdsa(NO_NODES, wants_ticket=True)
SIGN_WITH_LOST_TICKET = ecdsa(TICKET_LAYOUT.pack(0b11, bytes(32), 0, bytes(16)))
SIGN_WITH_LOST_NONCE = ed25519({1: bytes(64), 2: bytes(64)})


def only_key(node: Node) -> bytes:
    """The id of the node's one key."""
    (key_id,) = {path.name.split("-")[1] for path in node.files("share-*")}
    return bytes.fromhex(key_id)


def body(key_id: bytes, request: bytes = SIGN) -> bytes:
    return bytes(8) + key_id + bytes(32) + request


def use(caller: wire.Caller, key_id: bytes, request: bytes) -> int:
    return outcome(caller.call(wire.Type.USE, body(key_id, request)))


def outcome(reply: wire.Reply) -> int:
    """DONE, or the code of the refusal."""
    return DONE if reply.granted else reply.body[0]
