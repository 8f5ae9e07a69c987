"""A name server on the loopback of a network namespace that the test has made and entered."""

import socket
import struct
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from .lab import Lab
from .namespaces import private_files

ADDRESS = "127.0.0.53"
HEADER_LEN = 12
TYPE_A = b"\0\1"
ANSWER, NO_SUCH_NAME = 0x8180, 0x8183


class NameServer(ExitStack):
    """It is silent for as long as it has no `addresses`."""

    def __init__(self, lab: Lab) -> None:
        super().__init__()
        self.lab = lab
        self.addresses: dict[str, str] = {}
        self.asked: list[str] = []
        self._socket = self.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        self._socket.bind((ADDRESS, 53))
        thread = threading.Thread(target=self._serve, daemon=True)
        thread.start()
        self.callback(thread.join)
        self.callback(self._socket.sendto, b"", (ADDRESS, 53))

    @contextmanager
    def in_use(self, hosts: str = "") -> Iterator[None]:
        """Processes that start meanwhile have this server and this hosts file, and no other."""
        files = {
            "/etc/hosts": hosts,
            "/etc/resolv.conf": f"nameserver {ADDRESS}\n",
            "/etc/nsswitch.conf": "hosts: files dns\n",
        }
        with private_files(self.lab, files):
            yield

    def _serve(self) -> None:
        while (received := self._socket.recvfrom(512))[0]:
            query, asker = received
            labels, at = [], HEADER_LEN
            while query[at]:
                labels.append(query[at + 1 : at + 1 + query[at]].decode().lower())
                at += 1 + query[at]
            name = ".".join(labels)
            self.asked.append(name)
            if self.addresses:
                self._socket.sendto(
                    query[:2] + self._reply(name, query[HEADER_LEN : at + 5]), asker
                )

    def _reply(self, name: str, question: bytes) -> bytes:
        address, record = self.addresses.get(name), b""
        if address and question[-4:-2] == TYPE_A:
            record = struct.pack(
                ">HHHIH4s", 0xC000 | HEADER_LEN, 1, 1, 0, 4, socket.inet_aton(address)
            )
        flags = ANSWER if address else NO_SUCH_NAME
        return struct.pack(">5H", flags, 1, bool(record), 0, 0) + question + record
