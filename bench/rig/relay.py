"""A cluster whose every link passes through a relay on loopback that delays it."""

import queue
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from harness.cluster import Cluster
from harness.lab import Lab
from harness.ports import HOST


def _spawn(function: Callable[..., None], *arguments: object) -> None:
    threading.Thread(target=function, args=arguments, daemon=True).start()


class DelayedCluster(Cluster):
    """The roster has the relays' addresses, and the nodes listen elsewhere."""

    round_trip = 0.0  # seconds, half in each direction; it may change at any time

    def __init__(self, lab: Lab) -> None:
        super().__init__(lab)
        for node in self:
            hidden = lab.port()
            listener = lab.enter_context(socket.create_server((HOST, node.port)))
            lab.callback(listener.shutdown, socket.SHUT_RDWR)
            _spawn(self._accept, listener, hidden)
            node.launch("--listen", f"{HOST}:{hidden}")
        for node in self:
            node.wait_until_ready()

    def _accept(self, listener: socket.socket, port: int) -> None:
        with suppress(OSError):
            while True:
                _spawn(self._relay, listener.accept()[0], port)

    def _relay(self, near: socket.socket, port: int) -> None:
        with suppress(OSError), near, socket.create_connection((HOST, port)) as far:
            for end in (near, far):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            back = threading.Thread(target=self._carry, args=(far, near), daemon=True)
            back.start()
            self._carry(near, far)
            back.join()

    def _carry(self, source: socket.socket, sink: socket.socket) -> None:
        """Another thread reads, so that the delays of data in flight overlap as on a wire."""
        in_flight: queue.SimpleQueue[tuple[float, bytes]] = queue.SimpleQueue()

        def receive() -> None:
            with suppress(OSError):
                while data := source.recv(1 << 16):
                    in_flight.put((time.monotonic() + self.round_trip / 2, data))
            in_flight.put((0.0, b""))

        _spawn(receive)
        with suppress(OSError):
            for due, data in iter(in_flight.get, (0.0, b"")):
                time.sleep(max(0.0, due - time.monotonic()))
                sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)
