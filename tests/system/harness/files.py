"""Damaged and edited copies of role files and key files."""

import base64
import hashlib
import re
from pathlib import Path

PEM_BLOCK = re.compile(rb"(-----BEGIN [^\n]+\n)(.*?)(-----END )", re.DOTALL)
MAGIC = b"HERMES"
CHECKSUM_DOMAIN = b"hermes file checksum\0"
CHECKSUM_LEN = 32
SEED_OFFSET = len(MAGIC) + 3  # past the file's kind, its format and the role
SEED_LEN = PIN_LEN = 32


def decode(pem: bytes) -> bytes:
    """The contents of every PEM block."""
    return b"".join(base64.b64decode(block[1]) for block in PEM_BLOCK.findall(pem))


def _with_contents(pem: bytes, contents: bytes) -> bytes:
    text = base64.b64encode(contents)
    lines = b"".join(text[at : at + 64] + b"\n" for at in range(0, len(text), 64))
    return PEM_BLOCK.sub(lambda block: block[1] + lines + block[3], pem)


def flip_a_bit(data: bytes) -> bytes:
    middle = len(data) // 2
    return data[:middle] + bytes([data[middle] ^ 1]) + data[middle + 1 :]


DAMAGE = {
    "flipped bit": lambda pem: _with_contents(pem, flip_a_bit(decode(pem))),
    "cut short": lambda pem: pem[:-200],
}


def _seed_position(contents: bytes) -> slice:
    start = contents.index(MAGIC) + SEED_OFFSET
    return slice(start, start + SEED_LEN)


def seed_of(file: Path) -> bytes:
    """The Ed25519 key of a role file or key file."""
    contents = decode(file.read_bytes())
    return contents[_seed_position(contents)]


def roster_of(role_file: Path) -> bytes:
    """Its roster entry, as a blob."""
    contents = decode(role_file.read_bytes())
    return contents[_seed_position(contents).stop + PIN_LEN : -CHECKSUM_LEN]


def with_identity_of(file: Path, donor: Path) -> bytes:
    """A well-formed copy of `file` that trusts the same nodes but shows them the donor's TLS key.

    A whole file from another cluster would hang up first, and so never test the nodes' own check.
    """
    contents = bytearray(decode(file.read_bytes()))
    contents[_seed_position(contents)] = seed_of(donor)
    return _resealed(file, contents)


def without_known_addresses(key_file: Path) -> bytes:
    """A well-formed copy that has only the host names of nodes on localhost."""
    numeric = re.compile(rb"127\.0\.0\.1:|\[::1\]:")
    contents = numeric.sub(lambda found: b"x" * len(found[0]), decode(key_file.read_bytes()))
    return _resealed(key_file, bytearray(contents))


def with_byte(file: Path, position: int, value: int) -> bytes:
    """A copy of any Hermes file, with one byte of its envelope changed and the checksum right."""
    stored = file.read_bytes()
    contents = bytearray(stored if stored.startswith(MAGIC) else decode(stored))
    contents[contents.index(MAGIC) + position] = value
    return _resealed(file, contents)


def _resealed(file: Path, contents: bytearray) -> bytes:
    covered = contents[contents.index(MAGIC) : -CHECKSUM_LEN]
    contents[-CHECKSUM_LEN:] = hashlib.sha256(CHECKSUM_DOMAIN + covered).digest()
    stored = file.read_bytes()
    return bytes(contents) if stored.startswith(MAGIC) else _with_contents(stored, bytes(contents))
