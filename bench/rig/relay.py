"""A cluster whose every link passes through a relay on loopback that delays it."""

import mmap
import struct

from harness.cluster import Cluster
from harness.lab import Lab
from harness.node import Node
from harness.ports import HOST

from . import clusters

DELAY = struct.Struct("Q")  # one way, in microseconds, as relay.c reads it


class DelayedCluster(Cluster):
    """The roster has the relay's addresses, and the nodes listen elsewhere."""

    def __init__(self, lab: Lab, size: int = 3) -> None:
        super().__init__(lab, size)
        control = lab.file("relay", bytes(DELAY.size))
        with control.open("r+b") as file:
            self._control = lab.enter_context(mmap.mmap(file.fileno(), 0))
        self._hidden = hidden = {node: lab.port() for node in self}
        routes = [port for node in self for port in (node.port, hidden[node])]
        self.relay = lab.spawn("relay", [clusters.PROGRAMS / "bench-relay", control, *routes])
        self.relay.wait_for_log("^relaying")
        for node in self:
            node.launch("--listen", self.listening_address(node))
        for node in self:
            node.wait_until_ready()

    def listening_address(self, node: Node) -> str:
        return f"{HOST}:{self._hidden[node]}"

    def delay(self, round_trip_ms: int) -> None:
        """Half in each direction, on open links too."""
        DELAY.pack_into(self._control, 0, 500 * round_trip_ms)
