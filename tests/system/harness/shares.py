"""The shares on the nodes' disks, read as a thief would read them."""

import io
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

from cryptography.hazmat.primitives.serialization import load_pem_private_key

from . import files, wait, wire
from .keys import Key
from .node import Node

DELTA = math.factorial(16)


@dataclass(frozen=True)
class Share:
    index: int
    epoch: int
    value: int


def _parse(path: Path, index: int) -> Share:
    file = io.BytesIO(path.read_bytes())
    file.read(len(files.MAGIC) + 2)  # kind and format
    record = io.BytesIO(wire.read_blob(file))
    file.read(8)  # date
    record.read(1)  # format
    wire.read_blob(record)  # key entry
    wire.read_blob(record)  # roster
    record.read(32)  # parent
    epoch = int.from_bytes(record.read(8), "big")
    return Share(index, epoch, int.from_bytes(wire.read_blob(file), "big"))


def are_settled(nodes: Iterable[Node]) -> bool:
    """The nodes hold the same epochs, one for each key, and are writing nothing."""
    patterns = ("adopted-*", "share-*", "unfinished", "erasing-*", "discarded-*")
    listings = [
        [path.name for pattern in patterns for path in found(pattern)]
        for found in (node.files for node in nodes)
    ]
    kinds = [name.partition("-")[0] for name in listings[0]]
    return (
        all(listing == listings[0] for listing in listings)
        and 0 < kinds.count("share") == kinds.count("adopted")
        and set(kinds) == {"adopted", "share"}
    )


def settle(nodes: Iterable[Node]) -> None:
    """Only watches the disks, so that whatever the nodes achieve, they achieve unaided."""
    wait.until(lambda: are_settled(nodes), "the nodes to hold the same epochs and no other")


def current(nodes: Iterable[Node]) -> dict[str, Share]:
    """Each node's share of the cluster's only key. The nodes are in the order of the roster."""
    settle(nodes)
    return {
        node.name: _parse(node.files("share-*")[0], index) for index, node in enumerate(nodes, 1)
    }


def random_part(number: int) -> int:
    """The top of an RSA share is a public offset, which every epoch has in common."""
    return number % 2**2048


def secret_parts(nodes: Iterable[Node]) -> dict[str, int]:
    """The random part of every share of every key."""
    settle(nodes)
    return {
        f"{node.name}/{path.name}": random_part(_parse(path, 0).value)
        for node in nodes
        for path in node.files("share-*")
    }


def _weight(share: Share, shares: Sequence[Share]) -> Fraction:
    others = (other.index for other in shares if other is not share)
    return math.prod(Fraction(index, index - share.index) for index in others)


def give_away(key: Key, shares: Sequence[Share], mode: str) -> bool:
    """Whether the shares combine to the private exponent, or in T-RSA to its known multiple."""
    public = load_pem_private_key(key.path.read_bytes(), None).public_key().public_numbers()
    if mode == "d-rsa":
        multiple, exponent = 1, sum(share.value for share in shares)
    else:
        multiple = DELTA**2  # one DELTA is in the shares, and one clears the denominators
        exponent = sum(int(DELTA * _weight(share, shares)) * share.value for share in shares)
    return pow(2, exponent * public.e, public.n) == pow(2, multiple, public.n)
