"""A TLS client that makes a full handshake every time and checks the certificate."""

import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

from . import ports, wait

TLS12 = ssl.TLSVersion.TLSv1_2
TLS13 = ssl.TLSVersion.TLSv1_3
VERSIONS = (TLS12, TLS13)


class Server(Protocol):
    def handshake(self, version: ssl.TLSVersion = TLS13) -> object:
        """Raises OSError unless the server proves that it has its key."""


@contextmanager
def connect(port: int, cert: Path, version: ssl.TLSVersion) -> Iterator[ssl.SSLSocket]:
    context = ssl.create_default_context(cafile=cert)
    context.minimum_version = context.maximum_version = version
    context.set_ciphers("ECDHE")  # so that the server has to sign
    with socket.create_connection((ports.HOST, port), timeout=wait.PATIENCE) as plain:
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with context.wrap_socket(plain, server_hostname="localhost") as stream:
            yield stream


def http_get(port: int, cert: Path, version: ssl.TLSVersion) -> str:
    """The body of the page at /."""
    with connect(port, cert, version) as stream, stream.makefile("rb") as reader:
        stream.sendall(b"GET / HTTP/1.0\r\nHost: localhost\r\n\r\n")
        head, _, body = reader.read().decode().partition("\r\n\r\n")
    if " 200 " not in head.partition("\r\n")[0]:
        raise ConnectionError(f"the server answered {head!r}")
    return body


def serves(server: Server) -> bool:
    try:
        server.handshake()
    except OSError:
        return False
    return True
