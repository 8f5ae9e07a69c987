"""Which links a full node sheds, and what the provider does when its link is shed."""

import functools
import select
import socket
import ssl
import struct
import threading
import time
from contextlib import suppress

import pytest
from harness import build, openssl, ports, shares, wait, wire
from harness.cluster import Cluster

EMPTY_OFFER = wire.frame(wire.Type.ROSTER, wire.EMPTY_BLOB)
# With 64 descriptors a node has 32 links, and keeps 8 of them for handshakes.
KNOWN_LINKS_MAX = 24


@pytest.fixture
def key_file(cluster, key):
    """Every node is needed to sign."""
    key_file = cluster.split(key, threshold=3)
    shares.settle(cluster)
    return key_file


def is_heard(caller):
    caller.link.sendall(EMPTY_OFFER)
    return caller.receive().body[0] == wire.ERROR_MALFORMED


def isolate_with_32_links(cluster: Cluster):
    """Without the other nodes, all of its links are the test's."""
    for node in cluster:
        node.stop()
    node = cluster["a"]
    node.program = ["prlimit", "--nofile=64", build.AUXD]
    node.launch()
    node.process.wait_for_log("listening")
    return node


def test_strangers_displace_no_client_of_a_full_node(lab, cluster, key_file):
    node = isolate_with_32_links(cluster)
    clients = [lab.enter_context(wire.Caller(node, key_file)) for _ in range(KNOWN_LINKS_MAX)]
    assert all(is_heard(client) for client in clients)
    strangers = [
        lab.enter_context(socket.create_connection((ports.HOST, node.port), wait.PATIENCE))
        for _ in range(60)
    ]
    assert strangers[0].recv(1) == b""
    assert all(is_heard(client) for client in clients)

    # The admin gets past them, and it does displace a client.
    with wire.Caller(node, cluster.admin) as admin:
        assert is_heard(admin)
        assert clients[0].receive().body[0] == wire.ERROR_BUSY


def test_a_link_in_mid_handshake_outlasts_idle_ones(lab, cluster, key_file):
    node = isolate_with_32_links(cluster)
    clients = [lab.enter_context(wire.Caller(node, key_file)) for _ in range(KNOWN_LINKS_MAX)]
    assert all(is_heard(client) for client in clients)
    # More than there are places for, and all at once.
    node.freeze()
    heard = []

    def dial():
        heard.append(is_heard(lab.enter_context(wire.Caller(node, key_file))))

    callers = [threading.Thread(target=dial) for _ in range(KNOWN_LINKS_MAX)]
    for caller in callers:
        caller.start()
    wait.until(lambda: waiting_to_be_accepted(node.port) == len(callers), "the callers to connect")
    node.thaw()
    for caller in callers:
        caller.join()
    assert heard == [True] * len(callers)
    assert clients[0].receive().body[0] == wire.ERROR_BUSY


def test_a_node_that_was_held_up_reads_its_links_before_it_judges_them(lab, cluster, key_file):
    node = isolate_with_32_links(cluster)
    # One too many, and none of them is idle until it has been unused for 2 s.
    clients = [lab.enter_context(wire.Caller(node, key_file)) for _ in range(KNOWN_LINKS_MAX)]
    newest = lab.enter_context(wire.Caller(node, key_file))
    assert is_heard(newest)
    node.freeze()
    # On a slow machine, the first has been idle already.
    clients = [client for client in clients if not select.select([client.link], [], [], 0)[0]]
    for client in clients:
        client.link.sendall(EMPTY_OFFER)
    time.sleep(2)  # the passing of time is what is tested
    node.thaw()
    assert all(client.receive().body[0] == wire.ERROR_MALFORMED for client in clients)


def test_the_dealer_and_peers_pass_connections_that_a_full_node_holds(lab, cluster, key_file):
    node = cluster["a"]
    node.program = ["prlimit", "--nofile=64", build.AUXD]
    node.restart()
    # The node must wait for each of these in turn, so the queue takes a long time to clear.
    for _ in range(600):
        link = lab.enter_context(socket.create_connection((ports.HOST, node.port), wait.PATIENCE))
        link.sendall(client_hello())
    cluster.reshare()
    assert "unreachable: no answer" not in "".join(each.log for each in cluster)
    assert waiting_to_be_accepted(node.port) > 0


@functools.cache
def client_hello():
    sent = ssl.MemoryBIO()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    with suppress(ssl.SSLWantReadError):
        context.wrap_bio(ssl.MemoryBIO(), sent, server_hostname="node").do_handshake()
    return sent.read()


def waiting_to_be_accepted(port):
    with open("/proc/net/tcp") as table:
        rows = [line.split() for line in table]
    listening = (row for row in rows if row[1].endswith(f":{port:04X}") and row[3] == "0A")
    return sum(int(row[4].split(":")[1], 16) for row in listening)


def copy(source, sink):
    with suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)


def relay(near, port):
    with near, socket.create_connection((ports.HOST, port)) as far:
        threading.Thread(target=copy, args=(far, near), daemon=True).start()
        copy(near, far)


def reset_clients(listener, port, resets):
    """Resets a client's link for each item that it takes from the list, and relays the rest."""
    with suppress(OSError):
        while True:
            link = listener.accept()[0]
            if b"hermes-role" in link.recv(4096, socket.MSG_PEEK) or not resets:
                threading.Thread(target=relay, args=(link, port), daemon=True).start()
                continue
            resets.pop()
            link.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            link.close()


def test_the_provider_dials_again_after_resets_in_mid_handshake(lab, cluster, key_file, key):
    node, hidden, resets = cluster["a"], lab.port(), [1, 2, 3]
    node.restart("--listen", f"{ports.HOST}:{hidden}")
    listener = lab.enter_context(socket.create_server((ports.HOST, node.port)))
    lab.callback(listener.shutdown, socket.SHUT_RDWR)
    threading.Thread(target=reset_clients, args=(listener, hidden, resets), daemon=True).start()
    cluster.status()
    assert len(resets) == 3, "the dealer and the nodes claim a role in their hellos"
    openssl.assert_signs_like(lab, key_file, key)
    assert resets == []
