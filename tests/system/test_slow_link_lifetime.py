"""Links that carried a secret end within seconds, with their keys, whatever the network does."""

import io
import os
import random
import socket
import threading
import time
from contextlib import ExitStack, suppress

import pytest
from harness import exposure, files, leaks, ports, procfs, wait, wire
from harness.cluster import Cluster
from harness.wire import Type


class CloseSwallower(ExitStack):
    """Stands at a node's roster address, and passes on everything but a caller's close."""

    def __init__(self, node):
        super().__init__()
        self.target = node.lab.port()
        self.abandoned = set()  # links that the caller has closed and the node has not
        self._socket = self.enter_context(socket.create_server((ports.HOST, node.port)))
        self.callback(self._socket.shutdown, socket.SHUT_RDWR)
        self.swallowed = 0
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with suppress(OSError):
            while True:
                caller = self._socket.accept()[0]
                threading.Thread(target=self._relay, args=(caller,), daemon=True).start()

    @staticmethod
    def _copy(source, sink):
        with suppress(OSError):
            while data := source.recv(65536):
                with suppress(OSError):
                    sink.sendall(data)

    def _relay(self, caller):
        with suppress(OSError), caller, socket.create_connection((ports.HOST, self.target)) as node:
            back = threading.Thread(target=self._copy, args=(node, caller), daemon=True)
            back.start()
            self._copy(caller, node)
            self.swallowed += 1
            self.abandoned.add(node)
            back.join()
            self.abandoned.discard(node)


def test_a_node_closes_the_links_of_reshares_when_the_senders_close_is_lost(lab, key):
    cluster = Cluster(lab, 3)
    relay = lab.enter_context(CloseSwallower(cluster["c"]))
    cluster["c"].launch("--listen", f"{ports.HOST}:{relay.target}")
    for name in "ab":
        cluster[name].launch()
    for node in cluster:
        node.wait_until_ready()
    cluster.split(key)
    harmless = set(relay.abandoned)  # the test signature's, among others

    reshares = 6
    for _ in range(reshares):
        cluster.reshare()
    # Each reshare leaves cron's link, which carried no secret, and one from each other node.
    wait.until(lambda: relay.swallowed >= 3 * reshares, "the senders to close their links")
    wait.until(lambda: len(relay.abandoned - harmless) <= reshares + 2, "node c to close them", 20)
    assert len(relay.abandoned) >= reshares


class Recorded(wire.Caller):
    """A link whose traffic secrets the test knows."""

    def __init__(self, node, role_file, monkeypatch):
        self._log = node.lab.path("keys.log")
        plain = wire._tls_as

        def logging(*arguments, **options):
            context = plain(*arguments, **options)
            context.keylog_filename = str(self._log)
            return context

        with monkeypatch.context() as patch:
            patch.setattr(wire, "_tls_as", logging)
            super().__init__(node, role_file)
        self.node, self.role_file = node, role_file
        assert self.is_open()

    def is_open(self):
        return self.call(Type.ROSTER, files.roster_of(self.node.identity)).granted

    def secrets_in_node(self):
        lines = [line.split() for line in self._log.read_text().splitlines() if line[0] != "#"]
        return leaks.find(
            {row[0]: int(row[2], 16) for row in lines}, procfs.memory(self.node.process.pid)
        )

    def await_close(self, patience):
        self.link.settimeout(patience)
        with suppress(ConnectionError):
            while self.link.recv(4096):
                continue


def the_deal_again(node):
    """The record and share in the node's own file."""
    stored = io.BytesIO(node.files("share-*")[0].read_bytes()[len(files.MAGIC) + 2 :])
    record = wire.read_blob(stored)
    stored.read(8)
    return wire.blob(record) + wire.blob(wire.read_blob(stored))


@pytest.fixture
def readable(lab, key):
    """A cluster in which root can search every page."""
    cluster = exposure.start(lab, exposure.old_machine())
    cluster.split(key)
    return cluster


def test_the_link_of_a_deal_does_not_outlive_the_dealt_share(readable, monkeypatch):
    node = readable["a"]
    with Recorded(node, readable.admin, monkeypatch) as link:
        assert link.call(Type.DEAL, the_deal_again(node)).granted
        assert "CLIENT_TRAFFIC_SECRET_0" in link.secrets_in_node()
        readable.reshare()
        link.await_close(15)
        wait.until(lambda: not link.secrets_in_node(), "the node to wipe the link's keys", 4)


def test_a_link_that_carried_a_run_message_is_closed_and_wiped(readable, monkeypatch):
    with Recorded(readable["a"], readable["b"].identity, monkeypatch) as link:
        link.call(Type.HELLO, random.randbytes(32))
        assert "CLIENT_TRAFFIC_SECRET_0" in link.secrets_in_node()
        link.send(Type.RUN, b"")
        link.await_close(15)
        wait.until(lambda: not link.secrets_in_node(), "the node to wipe the link's keys", 4)


def crowd_out(link):
    for _ in range(64):
        link.enter_context(wire.Caller(link.node, link.role_file)).call(Type.LOCK, b"\0")


ENDINGS = {
    "it is one too many": crowd_out,
    "the peer closes": lambda link: link.link.shutdown(socket.SHUT_RDWR),
    "a bad record": lambda link: os.write(link.link.fileno(), b"\x17\x03\x03\x00\x20" + bytes(32)),
    "an oversized message": lambda link: link.link.sendall(b"\xff" * 8),
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_links_keys_are_wiped_however_it_ends(readable, monkeypatch, ending):
    with Recorded(readable["a"], readable.admin, monkeypatch) as link:
        assert link.secrets_in_node()
        ENDINGS[ending](link)
        wait.until(lambda: not link.secrets_in_node(), "the node to wipe the link's keys", 20)


def test_idle_links_that_may_carry_secrets_are_closed(readable, key, monkeypatch):
    node = readable["a"]
    with ExitStack() as stack:
        began = time.monotonic()
        client, dealt, admin, peer = (
            stack.enter_context(Recorded(node, identity, monkeypatch))
            for identity in (readable.grant("idle"), *2 * [readable.admin], readable["b"].identity)
        )
        assert dealt.call(Type.DEAL, the_deal_again(node)).granted
        dealt.await_close(50)
        for link in (admin, peer):
            link.await_close(2 * wait.PATIENCE)
            assert time.monotonic() - began >= 60
        wait.until(lambda: not admin.secrets_in_node() | peer.secrets_in_node(), "the wipe")
        assert client.is_open()
    assert "unreachable" not in node.log.partition("ready")[2]
