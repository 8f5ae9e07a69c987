"""Commands about one key ask only about that key, and still see what a full read would."""

import io
import socket
import struct
import threading
from contextlib import contextmanager, suppress

import pytest
from harness import build, errors, keys, ports, shares, uses, wire
from harness.cluster import Cluster
from harness.process import run
from harness.wire import Type

TOTALS = struct.Struct(">II32s")
CURSOR_LEN = 40
PAGE_HEADER_LEN = CURSOR_LEN + 13
OTHER_KEYS = 40


class Meter:
    """Relays a node's address, and counts what the node sends on links opened since `reset`."""

    def __init__(self, lab, node):
        self.hidden = lab.port()
        self._socket = lab.enter_context(socket.create_server((ports.HOST, node.port)))
        lab.callback(self._socket.shutdown, socket.SHUT_RDWR)
        self.reset()
        threading.Thread(target=self._accept, daemon=True).start()

    def reset(self):
        self.sizes = []

    def _accept(self):
        with suppress(OSError):
            while True:
                caller = self._socket.accept()[0]
                threading.Thread(target=self._relay, args=(caller,), daemon=True).start()

    def _relay(self, caller):
        with suppress(OSError), caller, socket.create_connection((ports.HOST, self.hidden)) as node:
            threading.Thread(target=self._copy, args=(caller, node, []), daemon=True).start()
            self._copy(node, caller, self.sizes)

    @staticmethod
    def _copy(source, target, sizes):
        with suppress(OSError):
            target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(65536):
                sizes.append(len(data))
                target.sendall(data)
        with suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)


def test_a_command_about_one_key_does_not_read_the_others(lab, key):
    cluster = Cluster(lab)
    meter = Meter(lab, cluster["a"])
    for node in cluster:
        node.launch(*(("--listen", f"{ports.HOST}:{meter.hidden}") if node.name == "a" else ()))
    for node in cluster:
        node.wait_until_ready()
    names = (f"key{number}+4" for number in range(OTHER_KEYS))
    run(build.DEAL_KEYS, "--identity", cluster.admin, "--threshold", 2, key.path, *names)

    def bytes_sent(*arguments):
        meter.reset()
        cluster.dealer(*arguments)
        return sum(meter.sizes)

    everything = bytes_sent("status")
    new = ("--threshold", 2, "--out")
    for command in (
        ("split", key.path, "--name", "www", *new, lab.path("www.key")),
        ("keygen", "--name", "made", *new, lab.path("made.key")),
        ("grant", "www", "--client", "host", "--out", lab.path("host.key")),
        ("revoke", "www", "--client", "host"),
        ("reshare", "www", "--from-key", key.path),
        ("reshare", "www"),
        ("delete", "www", "--yes"),
    ):
        assert bytes_sent(*command) < everything / 2, command


def look_up(node, role_file, *topics):
    """The counts of keys and clients, and the entries."""
    with wire.Caller(node, role_file, speaks_v2=True) as caller:
        reply = caller.call(Type.LOOKUP, wire.blob(b"".join(topics)))
    assert reply.granted, reply
    page = io.BytesIO(reply.body[TOTALS.size + PAGE_HEADER_LEN :])
    entries = []
    while entry := wire.read_blob(page):
        entries.append(entry)
        wire.read_blob(page)
    return TOTALS.unpack_from(reply.body)[:2], entries


def test_totals_follow_every_change_and_the_newest_entry_comes_along(cluster, key):
    node = cluster["a"]
    cluster.split(key)
    cluster.split(key, name="mail")
    cluster.grant("newest-client")
    totals, [newest] = look_up(node, cluster.admin)
    assert totals == (2, 3) and b"newest-client" in newest
    cluster.dealer("revoke", "mail", "--client", "mail")
    assert look_up(node, cluster.admin)[0] == (2, 2)
    cluster.dealer("delete", "www", "--yes")
    before = look_up(node, cluster.admin)
    assert before[0] == (1, 0)
    node.restart()
    assert look_up(node, cluster.admin) == before
    with wire.Caller(node, cluster.admin) as caller:
        for topics in (bytes(33), bytes(32 * 1025)):
            assert b"malformed" in caller.call(Type.LOOKUP, wire.blob(topics)).body


def test_an_issuer_is_told_only_of_its_own_keys(lab, cluster, key):
    node = cluster["a"]
    cluster.split(key, name="of-the-admins")
    key_id = uses.only_key(node)
    cluster.set_admins(names="ana", quorum=1)
    issuer = cluster.add_issuer("acme", "acme-")
    flags = ("--name", "acme-www", "--threshold", 2, "--out", lab.path("www.key"))
    cluster.dealer("split", key.path, *flags, identity=issuer)
    for file, counts, sees in ((issuer, (1, 1), False), (cluster.signers[0], (2, 2), True)):
        totals, entries = look_up(node, file, key_id)
        assert totals == counts
        assert any(b"of-the-admins" in entry for entry in entries) == sees


@contextmanager
def stuck_node(cluster, totals):
    """Stands for node c, and keeps reporting what c has now, with these totals."""
    node = cluster["c"]
    shares.settle(cluster)
    with wire.Caller(node, cluster.admin) as caller:
        page = caller.call(Type.POLL, bytes(CURSOR_LEN)).body
    node.stop()

    def ask_a(body):
        with wire.Caller(cluster["a"], cluster.admin, speaks_v2=True) as caller:
            return caller.call(Type.POLICY, body).body

    answers = {
        Type.POLICY: ask_a,
        Type.LOCK: lambda body: body,
        Type.STORE: lambda _: b"",
        Type.POLL: lambda _: page,
        Type.LOOKUP: lambda _: TOTALS.pack(*totals, bytes(32)) + page,
    }
    with wire.Listener(node, node.identity, answers, speaks_v2=True) as listener:
        yield listener


def test_a_lagging_node_revives_no_key_and_no_client(lab, cluster, key):
    cluster.split(key)
    cluster.split(key, name="old")
    cluster.grant("gone")
    with stuck_node(cluster, (2, 3)) as stuck:
        cluster.dealer("delete", "old", "--yes")
        cluster.dealer("revoke", "www", "--client", "gone")
        cluster.grant("newer")  # so that neither tombstone comes along as the newest entry
        grant = ("grant", "--out", lab.path("refused.key"), "--client")
        errors.assert_explains(cluster.dealer(*grant, "x", "old", status=1), "no key named old")
        cluster.grant("gone")
        errors.assert_explains(cluster.dealer(*grant, "gone", "www", status=1), "already has")
        assert Type.LOOKUP in stuck.heard


@pytest.mark.parametrize("claimed", [0, 2**32 - 1])
def test_false_totals_neither_lift_a_limit_nor_block_a_command(lab, cluster, claimed):
    cluster.split(keys.rsa())
    cluster.grant("second")

    def grant(client, status):
        """This dealer has room for three clients."""
        flags = ("--identity", cluster.admin, "--client", client, "--out", lab.path("host.key"))
        return run(build.CROWDED_DEALER, "grant", "www", *flags, status=status)

    with stuck_node(cluster, (claimed, claimed)):
        grant("third", 0)
        errors.assert_explains(grant("fourth", 1), "room for 16384 clients")
