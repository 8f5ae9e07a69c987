"""Hermes' wire format, for saying and hearing what the real programs would keep to themselves."""

import datetime
import enum
import hashlib
import hmac
import socket
import ssl
import struct
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple, Optional, Union

from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from . import files, ports, wait
from .lab import Lab
from .node import Node

HEADER = struct.Struct(">BBBI")  # format, type, kind, tag
FORMAT = 1
PROTOCOL = "hermes/2"  # in ALPN, of a peer that knows policies
KIND_REQUEST, KIND_REPLY, KIND_REFUSAL = range(3)
ERROR_MALFORMED = 2
ERROR_VERSION = 3
ERROR_DENIED = 7
ERROR_REVOKED = 8
ERROR_BUSY = 11
ERROR_NO_STOCK = 19
ERROR_RATE = 20
EMPTY_BLOB = bytes(4)

Type = enum.IntEnum(
    "Type",
    "ROSTER USE POLL FETCH HINT LOCK STORE DEAL HELLO RESHARE PERMIT RUN GENERATE HISTORY "
    "POLICY PROPOSE MANIFEST QUORUM LINK_KEY BACKUP USE_AS LOOKUP ROSTER_NOTES UPDATED",
)
Answers = dict[Type, Callable[[bytes], bytes]]


def _tls_as(lab: Lab, role_file: Path, server: bool, speaks_v2: bool) -> ssl.SSLContext:
    key = Ed25519PrivateKey.from_private_bytes(files.seed_of(role_file))
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "test")])
    date = datetime.datetime(2020, 1, 1, tzinfo=datetime.timezone.utc)
    cert = x509.CertificateBuilder(name, name, key.public_key(), 1, date, date).sign(key, None)
    pem = serialization.Encoding.PEM
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER if server else ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    context.load_cert_chain(lab.file("tls.pem", cert.public_bytes(pem) + secret))
    if speaks_v2:
        context.set_alpn_protocols([PROTOCOL])
    return context


def read_blob(stream: BinaryIO) -> bytes:
    """The next blob or message, or nothing at the end of the stream."""
    return stream.read(int.from_bytes(stream.read(4), "big"))


def blob(contents: bytes) -> bytes:
    return len(contents).to_bytes(4, "big") + contents


def frame(request: int, body: bytes, kind: int = KIND_REQUEST, tag: int = 0) -> bytes:
    return blob(HEADER.pack(FORMAT, request, kind, tag) + body)


def _expand(digest: str, secret: bytes, label: bytes, length: int) -> bytes:
    """HKDF-Expand-Label of RFC 8446 with the hash of no context, for at most one block."""
    label, context = b"tls13 " + label, hashlib.new(digest).digest()
    info = struct.pack(">HB", length, len(label)) + label + bytes([len(context)]) + context
    return hmac.digest(secret, info + b"\1", digest)[:length]


class Reply(NamedTuple):
    granted: bool
    body: bytes


class Caller(ExitStack):
    """A link to a node, with the key of a role file or key file."""

    def __init__(self, node: Node, role_file: Path, speaks_v2: bool = False) -> None:
        super().__init__()
        context = _tls_as(node.lab, role_file, server=False, speaks_v2=speaks_v2)
        self._prepare(context, node)
        plain = socket.create_connection((ports.HOST, node.port), timeout=wait.PATIENCE)
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.link = self.enter_context(context.wrap_socket(plain))
        self._stream = self.enter_context(self.link.makefile("rb"))

    def _prepare(self, context: ssl.SSLContext, node: Node) -> None:
        """For a subclass to change the TLS settings."""

    def send(self, request: Type, body: bytes) -> None:
        self.link.sendall(frame(request, body))

    def call(self, request: Type, body: bytes) -> Reply:
        self.send(request, body)
        return self.receive()

    def exchange(self, message: bytes) -> bytes:
        """Like `call`, with whole messages."""
        self.link.sendall(blob(message))
        return read_blob(self._stream)

    def receive(self) -> Reply:
        reply = read_blob(self._stream)
        return Reply(HEADER.unpack_from(reply)[2] == KIND_REPLY, reply[HEADER.size :])


def _pin_of(key: Ed25519PrivateKey) -> bytes:
    return key.public_key().public_bytes(serialization.Encoding.Raw, serialization.PublicFormat.Raw)


def own_attachment(role_file: Path) -> bytes:
    """With no proof, as for the file that dialled the link."""
    return _pin_of(Ed25519PrivateKey.from_private_bytes(files.seed_of(role_file))) + b"\0"


class SharedLink(Caller):
    """A link that other key files can attach to."""

    def __init__(self, node: Node, role_file: Path) -> None:
        super().__init__(node, role_file, speaks_v2=True)
        (line,) = (line for line in self._secrets.read_text().splitlines() if "EXPORTER" in line)
        secret = bytes.fromhex(line.split()[-1])
        digest = f"sha{8 * len(secret)}"
        derived = _expand(digest, secret, b"EXPERIMENTAL hermes link", len(secret))
        self.exporter = _expand(digest, derived, b"exporter", 32)

    def _prepare(self, context: ssl.SSLContext, node: Node) -> None:
        """The ssl module has no exporter, but it logs the secret behind it."""
        self._secrets = node.lab.path("tls-secrets")
        context.keylog_filename = str(self._secrets)

    def attachment(self, identity: Union[Path, bytes], proved: bool = True) -> bytes:
        """For a role file, a key file or a seed."""
        seed = identity if isinstance(identity, bytes) else files.seed_of(identity)
        key = Ed25519PrivateKey.from_private_bytes(seed)
        pin = _pin_of(key)
        claim = hashlib.sha256(b"hermes attachment\0" + pin + self.exporter).digest()
        return pin + (b"\1" + key.sign(claim) if proved else b"\0")

    def pipeline(self, bodies: Sequence[bytes]) -> list[Reply]:
        """Sends all of them as USE_AS at once. The replies are matched to them by their tags."""
        self.link.sendall(
            b"".join(frame(Type.USE_AS, body, tag=tag) for tag, body in enumerate(bodies))
        )
        replies = {}
        for _ in bodies:
            message = read_blob(self._stream)
            _, request, kind, tag = HEADER.unpack_from(message)
            assert request == Type.USE_AS, message
            replies[tag] = Reply(kind == KIND_REPLY, message[HEADER.size :])
        return [replies[tag] for tag in range(len(bodies))]

    def last_words(self) -> bytes:
        """Waits for the node to close the link, and returns what it sent until then."""
        words = b""
        with suppress(ConnectionError, ssl.SSLError):
            while message := read_blob(self._stream):
                words += message
        return words


def is_denied(node: Node, role_file: Path, request: Type) -> bool:
    """Whether the node refuses the request for who sent it, and not for its missing body."""
    with Caller(node, role_file) as caller:
        reply = caller.call(request, b"")
    return not reply.granted and reply.body[0] == ERROR_DENIED


class Listener:
    """Stands at a stopped node's address with a role file's key, and notes what it is sent.

    It grants every roster offer, so that only the caller's own check of its key holds anything
    back. `answers` turns the bodies of other requests into replies. At any other it hangs up.
    """

    def __init__(
        self,
        node: Node,
        role_file: Path,
        answers: Optional[Answers] = None,
        speaks_v2: bool = False,
    ) -> None:
        self.heard: list[Type] = []
        self._answers: Answers = {Type.ROSTER: lambda _: EMPTY_BLOB, **(answers or {})}
        self._tls = _tls_as(node.lab, role_file, server=True, speaks_v2=speaks_v2)
        self._socket = socket.create_server((ports.HOST, node.port))

    def __enter__(self) -> "Listener":
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._socket.shutdown(socket.SHUT_RDWR)
        self._socket.close()

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                plain = self._socket.accept()[0]
                threading.Thread(target=self._listen, args=(plain,), daemon=True).start()

    def _listen(self, plain: socket.socket) -> None:
        with (
            suppress(OSError),
            self._tls.wrap_socket(plain, server_side=True) as link,
            link.makefile("rb") as stream,
        ):
            while message := read_blob(stream):
                _, request, _, tag = HEADER.unpack_from(message)
                self.heard.append(Type(request))
                if not self.answer(link, Type(request), tag, message[HEADER.size :]):
                    return

    def answer(self, link: ssl.SSLSocket, request: Type, tag: int, body: bytes) -> bool:
        """False hangs up."""
        if request in self._answers:
            link.sendall(frame(request, self._answers[request](body), KIND_REPLY, tag))
        return request in self._answers
