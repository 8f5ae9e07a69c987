"""Searching bytes for pieces of a private key."""

from collections.abc import Iterable

from cryptography.hazmat.primitives.serialization import load_pem_private_key

from .keys import Key

# Any 31 bytes in a row contain one of the pieces, and no piece turns up by chance.
PIECE_LEN = 16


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
    blank = bytes(4096)  # most of a process's memory, and slow to search
    return {
        name
        for haystack in (whole.replace(blank, b"\0" * PIECE_LEN) for whole in haystacks)
        for name in pieces
        if any(piece in haystack for piece in pieces[name])
    }


def rsa_numbers(key: Key) -> dict[str, int]:
    """The private numbers, and the modulus n, whose presence shows that a search saw the key."""
    numbers = load_pem_private_key(key.path.read_bytes(), None).private_numbers()
    private = {name: getattr(numbers, name) for name in ("d", "p", "q", "dmp1", "dmq1", "iqmp")}
    return {**private, "n": numbers.public_numbers.n}
