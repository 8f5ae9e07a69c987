"""Proposals as a dishonest admin could make them: well-formed, rightly signed, and wrong."""

import base64
import hashlib
import io
from dataclasses import dataclass
from pathlib import Path

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from . import files
from .wire import blob, read_blob

HEAD_LEN = len(files.MAGIC) + 2 + files.PIN_LEN + 1  # the envelope's, the cluster, the kind
ROSTER, KEY, CLIENT, TOMBSTONE = range(1, 5)


def _hash(domain: str, data: bytes) -> bytes:
    return hashlib.sha256(domain.encode() + b"\0" + data).digest()


def _signature(role_file: Path, hashed: bytes) -> bytes:
    """With the pin in front."""
    key = Ed25519PrivateKey.from_private_bytes(files.seed_of(role_file))
    raw = serialization.Encoding.Raw, serialization.PublicFormat.Raw
    return key.public_key().public_bytes(*raw) + key.sign(hashed)


def digest(entry: bytes) -> bytes:
    if entry[:2] == bytes([2, TOMBSTONE]):
        return _hash("hermes tombstone digest", blob(entry[2:34]) + entry[34:66])
    return _hash("hermes entry digest", entry)


def first_admins_entry(
    signer: Path, kind: int, subject: bytes, body: bytes, generation: int = 1
) -> bytes:
    """In format 1."""
    signed = bytes([1, kind]) + subject + generation.to_bytes(8, "big") + blob(body)
    return signed + _signature(signer, _hash("hermes config entry", signed))[files.PIN_LEN :]


def client_body(key_id: bytes, name: str) -> bytes:
    return key_id + blob(name.encode()) + b"\1" + bytes(4)


def armoured(contents: bytes) -> bytes:
    """Adds the checksum."""
    text = base64.encodebytes(contents + _hash("hermes file checksum", contents))
    return b"-----BEGIN HERMES PROPOSAL-----\n" + text + b"-----END HERMES PROPOSAL-----\n"


def contents_of(proposal: Path) -> bytes:
    return files.decode(proposal.read_bytes())[: -files.CHECKSUM_LEN]


@dataclass
class PolicyProposal:
    head: bytes
    terms: bytes  # up to the roster
    sealed_keys: list[bytes]  # each admin's, and last the parent's
    roster: bytes
    history: bytes  # the chain and the parent's manifest
    entries: list[bytes]

    @classmethod
    def read(cls, path: Path) -> "PolicyProposal":
        stream = io.BytesIO(contents_of(path))
        head, policy = stream.read(HEAD_LEN), io.BytesIO(read_blob(stream))
        read_blob(stream)
        history = blob(read_blob(stream)) + blob(read_blob(stream))
        entries = list(iter(lambda: read_blob(stream), b""))

        policy.read(1 + 8 + 32 + 1)
        admins = [
            (read_blob(policy), policy.read(32), read_blob(policy))
            for _ in range(policy.read(1)[0])
        ]
        for _ in range(policy.read(1)[0]):
            read_blob(policy), policy.read(32), read_blob(policy), policy.read(4)
        policy.read(2 + 32)
        sealed_keys = [*(each[2] for each in admins), read_blob(policy)]
        terms = policy.getvalue()[: policy.tell()]
        return cls(head, terms, sealed_keys, read_blob(policy), history, entries)

    def signed_by(self, signer: Path) -> bytes:
        page = b"".join(sorted({digest(entry) for entry in self.entries}))
        terms = self.terms + blob(self.roster) + b"\1" + _hash("hermes manifest page", page)
        policy = terms + blob(_signature(signer, _hash("hermes policy", terms)))
        endorsement = _signature(
            signer, _hash("hermes proposed policy", _hash("hermes policy", terms))
        )
        entries = b"".join(blob(entry) for entry in self.entries)
        return armoured(self.head + blob(policy) + blob(endorsement) + self.history + entries)
