"""Hosts on one switch that has no way out, and faults in that switch.

Packets are dropped between the hosts and not in them, so that no sender is told.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from .lab import Lab
from .namespaces import Namespace, private_hosts_file

RULES = """
table bridge faults {
    counter dropped {}
    chain forward { type filter hook forward priority 0; }
    chain forgotten { type filter hook forward priority 1; }
}
"""
DROP = 'counter name "dropped" drop'


class Host(Namespace):
    """Its addresses and its name are from the ranges that are kept for examples and tests."""

    def __init__(self, lab: Lab, name: str, number: int) -> None:
        super().__init__(lab)
        self.port = f"to-{name}"
        self.name = f"{name}.hermes.test"
        self.ipv4 = f"192.0.2.{number}"
        self.ipv6 = f"2001:db8::{number}"

    def connections(self) -> set[tuple[int, int]]:
        """The local and remote port of each established connection with another host."""
        listing = self.run("ss", "-Htn", "state", "established").stdout
        ends = [line.split()[2:4] for line in listing.splitlines() if "127.0.0.1" not in line]
        return {(int(near.split(":")[-1]), int(far.split(":")[-1])) for near, far in ends}


class Network:
    def __init__(self, lab: Lab, names: Sequence[str]) -> None:
        self._switch = Namespace(lab)
        self._switch.ip("link add switch type bridge mcast_snooping 0", "link set switch up")
        self._nft(RULES)
        self.hosts = {name: Host(lab, name, number) for number, name in enumerate(names, 1)}
        for host in self.hosts.values():
            self._plug_in(host)
        lines = [f"{h.ipv4} {h.name}\n{h.ipv6} {h.name}\n" for h in self.hosts.values()]
        lab.enter_context(private_hosts_file(lab, "".join(["127.0.0.1 localhost\n", *lines])))

    def __getitem__(self, name: str) -> Host:
        return self.hosts[name]

    def _plug_in(self, host: Host) -> None:
        self._switch.ip(
            f"link add {host.port} type veth peer name eth0 netns {host.path}",
            f"link set {host.port} master switch up",
        )
        host.ip(
            f"address add {host.ipv4}/24 dev eth0",
            f"address add {host.ipv6}/64 dev eth0 nodad",
            "link set eth0 up",
        )

    def _nft(self, *commands: str) -> None:
        self._switch.run("nft", "-f", "-", stdin="\n".join([*commands, ""]))

    @property
    def dropped(self) -> int:
        """How many TCP packets the faults have cost so far."""
        listing = self._switch.run("nft", "-j", "list counter bridge faults dropped")
        return json.loads(listing.stdout)["nftables"][-1]["counter"]["packets"]

    def _rule(self, senders: Iterable[str], receivers: Iterable[str]) -> str:
        ins, outs = (", ".join(self[name].port for name in side) for side in (senders, receivers))
        match = f"iifname {{ {ins} }} oifname {{ {outs} }} meta l4proto tcp"
        return f"add rule bridge faults forward {match} {DROP}"

    @contextmanager
    def losing(self, *directions: tuple[Iterable[str], Iterable[str]]) -> Iterator[None]:
        """Each direction is the names of senders and of receivers. All TCP between them is lost."""
        self._nft(*(self._rule(*direction) for direction in directions))
        try:
            yield
        finally:
            self._nft("flush chain bridge faults forward")

    def forget_connections(self, *names: str) -> int:
        """Drops these hosts' present connections for good, as a firewall does after a quiet
        spell. New connections pass. Returns how many there were."""
        pairs = {pair for name in names for pair in self[name].connections()}
        ports = ", ".join(f"{near} . {far}, {far} . {near}" for near, far in pairs)
        self._nft(f"add rule bridge faults forgotten tcp sport . tcp dport {{ {ports} }} {DROP}")
        return len(pairs)
