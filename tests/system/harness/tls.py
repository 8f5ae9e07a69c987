"""A TLS client that makes a full handshake every time and checks the certificate."""

import socket
import ssl
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

from . import ports, wait

TLS12 = ssl.TLSVersion.TLSv1_2
TLS13 = ssl.TLSVersion.TLSv1_3
VERSIONS = (TLS12, TLS13)

# TLS 1.2 cipher suites, by what the server has to do with its key.
SIGNING = "ECDHE"
DECRYPTING = "kRSA"


class Server(Protocol):
    def handshake(self, version: ssl.TLSVersion = TLS13) -> object:
        """Raises OSError unless the server proves that it has its key."""


def client_context(cert: Path, version: ssl.TLSVersion, ciphers: str = SIGNING) -> ssl.SSLContext:
    context = ssl.create_default_context(cafile=cert)
    context.minimum_version = context.maximum_version = version
    context.set_ciphers(ciphers)
    return context


@contextmanager
def connect(
    port: int,
    cert: Path,
    version: ssl.TLSVersion,
    ciphers: str = SIGNING,
    site: str = "",
    before_tls: Callable[[socket.socket], None] = lambda _: None,
) -> Iterator[ssl.SSLSocket]:
    """`site` is an SNI name other than localhost. The server must still have `cert`'s key."""
    context = client_context(cert, version, ciphers)
    context.check_hostname = not site
    with socket.create_connection((ports.HOST, port), timeout=wait.PATIENCE) as plain:
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        before_tls(plain)
        with context.wrap_socket(plain, server_hostname=site or "localhost") as stream:
            yield stream


def http_get(port: int, cert: Path, version: ssl.TLSVersion) -> str:
    with connect(port, cert, version) as stream:
        return get_page(stream)


def get_page(stream: ssl.SSLSocket) -> str:
    """The body of the page at /."""
    with stream.makefile("rb") as reader:
        stream.sendall(f"GET / HTTP/1.0\r\nHost: {stream.server_hostname}\r\n\r\n".encode())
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
