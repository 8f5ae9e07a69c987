"""Searching bytes for pieces of a private key."""

import sys
from collections.abc import Iterable

from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    load_pem_private_key,
)

from .keys import Key

# Any 31 bytes in a row contain one of the pieces, and no piece turns up by chance.
PIECE_LEN = 16
WORD_LEN = 8
PAGE_LEN = 4096


def _forms(number: int) -> tuple[bytes, ...]:
    """As in DER, as OpenSSL's and GMP's limbs on a little-endian machine, and as text."""
    big_endian = number.to_bytes((number.bit_length() + 7) // 8, "big")
    text = big_endian.hex().encode()
    return big_endian, big_endian[::-1], text, text.upper()


def _pieces(number: int) -> list[bytes]:
    return [
        form[at : at + PIECE_LEN]
        for form in _forms(number)
        for at in range(0, len(form) - PIECE_LEN + 1, PIECE_LEN)
    ]


def find(numbers: dict[str, int], haystacks: Iterable[bytes]) -> set[str]:
    """The names of the numbers of which some haystack holds a piece."""
    pieces = {name: _pieces(number) for name, number in numbers.items()}
    blank = bytes(PAGE_LEN)  # most of a process's memory, and slow to search
    return {
        name
        for haystack in (whole.replace(blank, b"\0" * PIECE_LEN) for whole in haystacks)
        for name in pieces
        if any(piece in haystack for piece in pieces[name])
    }


def pages_of(haystacks: Iterable[bytes]) -> set[bytes]:
    """Overlapping pieces, so that a set of them holds what many dumps have in common only once."""
    return {
        haystack[at : at + PAGE_LEN + WORD_LEN]
        for haystack in haystacks
        for at in range(0, len(haystack), PAGE_LEN)
    }


def _windows(data: bytes, length: int) -> list[bytes]:
    return [data[at : at + length] for at in range(len(data) - length + 1)]


def find_words(numbers: dict[str, int], pages: Iterable[bytes]) -> set[str]:
    """Stricter than `find`: any 8 bytes in a row, in either byte order, at any address."""
    owners: dict[bytes, set[str]] = {}
    for name, number in numbers.items():
        for form in _forms(number)[:2]:
            for word in _windows(form, WORD_LEN):
                owners.setdefault(word, set()).add(name)
    # Any 8 bytes cover 4 aligned ones, which are much faster to sift.
    halves = {int.from_bytes(half, sys.byteorder) for word in owners for half in _windows(word, 4)}
    return {
        name
        for page in pages
        if not halves.isdisjoint(memoryview(page).cast("I"))
        for word in owners.keys() & _windows(page, WORD_LEN)
        for name in owners[word]
    }


def private_numbers(key: Key) -> dict[str, int]:
    loaded = load_pem_private_key(key.path.read_bytes(), None)
    if key.kind == "ed25519":
        seed = loaded.private_bytes(Encoding.Raw, PrivateFormat.Raw, NoEncryption())
        return {"seed": int.from_bytes(seed, "big")}
    numbers = loaded.private_numbers()
    names = ("private_value",) if key.is_ec else ("d", "p", "q", "dmp1", "dmq1", "iqmp")
    return {name: getattr(numbers, name) for name in names}


def rsa_numbers(key: Key) -> dict[str, int]:
    """The private numbers, and the modulus n, whose presence shows that a search saw the key."""
    private = private_numbers(key)
    public = load_pem_private_key(key.path.read_bytes(), None).public_key().public_numbers()
    return {**private, "n": public.n}
