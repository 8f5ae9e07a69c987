"""With ssl-mode-async, HAProxy's one thread goes on working while a signature is awaited."""

import socket
import ssl
import struct
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pytest
from harness import build, keys, ports, procfs, tls, wait
from harness.haproxy import Haproxy, HaproxyAsync

NO_TIMEOUT = 600_000
ORDINARY = "ordinary.test"
CROWD = 20
IDLE_LINKS_MAX = 64


def start(setup, lab, key_file, key, timeout_ms):
    env = lab.provider_env_with(timeout_ms=timeout_ms)
    sites = {ORDINARY: keys.ec(serial=1)}
    haproxy = setup(lab, key_file, key.cert, workers=1, sites=sites, env=env).start()
    haproxy.handshake(site=ORDINARY)
    (worker,) = haproxy.workers
    return haproxy, worker


def links(worker, node):
    return sum(port == node.port for _, port in procfs.connections(worker))


def waits(worker):
    """The provider has a timer for each connection that has waited and is still open."""
    return procfs.open_files(worker).count("anon_inode:[timerfd]")


def say_hello(haproxy, version):
    """A connection that has sent its ClientHello, and will send nothing more."""
    outgoing = ssl.MemoryBIO()
    context = tls.client_context(haproxy.cert, version)
    with suppress(ssl.SSLWantReadError):
        context.wrap_bio(ssl.MemoryBIO(), outgoing, server_hostname="localhost").do_handshake()
    client = socket.create_connection((ports.HOST, haproxy.port))
    client.sendall(outgoing.read())
    return client


@pytest.mark.parametrize("version", tls.VERSIONS)
def test_waiting_signatures_do_not_block_other_connections(lab, cluster, key, version):
    haproxy, worker = start(HaproxyAsync, lab, cluster.split(key, threshold=3), key, NO_TIMEOUT)
    node = cluster["a"]
    node.freeze()
    with ThreadPoolExecutor(CROWD) as clients, ExitStack() as finally_:
        finally_.callback(node.thaw)
        waiting = [clients.submit(haproxy.handshake, version) for _ in range(CROWD)]
        wait.until(lambda: links(worker, node) == CROWD, "every signature to be waiting at once")
        haproxy.handshake(site=ORDINARY)
        assert not any(handshake.done() for handshake in waiting)
    assert [handshake.result() for handshake in waiting] == CROWD * ["Hello from HAProxy"]
    assert procfs.thread_count(worker) == 1


def test_without_the_mode_a_waiting_signature_blocks_them(lab, cluster, key):
    haproxy, worker = start(Haproxy, lab, cluster.split(key, threshold=3), key, NO_TIMEOUT)
    node = cluster["a"]
    node.freeze()
    with ThreadPoolExecutor(1) as clients, say_hello(haproxy, tls.TLS13):
        wait.until(lambda: links(worker, node), "the signature to be waiting")
        other = clients.submit(haproxy.handshake, site=ORDINARY)
        with suppress(Exception):
            other.result(timeout=0.5)
        blocked = not other.done()
        node.thaw()
    assert blocked
    assert other.result()


@pytest.mark.parametrize("outcome", ["answer", "time-out"])
def test_clients_that_leave_in_mid_wait_leave_nothing_behind(lab, cluster, key, outcome):
    timeout_ms = NO_TIMEOUT if outcome == "answer" else 200
    haproxy, worker = start(HaproxyAsync, lab, cluster.split(key, threshold=3), key, timeout_ms)
    node = cluster["a"]
    idle = procfs.descriptor_count(worker)

    def only_links_are_left():
        return not waits(worker) and procfs.descriptor_count(worker) <= idle + IDLE_LINKS_MAX

    def crowd_comes_and_goes():
        node.freeze()
        clients = [say_hello(haproxy, tls.VERSIONS[i % 2]) for i in range(CROWD)]
        if outcome == "answer":
            wait.until(lambda: waits(worker) >= CROWD, "the whole crowd to be waiting")
        else:
            haproxy.handshake(site=ORDINARY)
        for client in clients[::3]:  # these leave with a reset
            client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        for client in clients:
            client.close()
        haproxy.handshake(site=ORDINARY)
        if outcome == "time-out":
            wait.until(only_links_are_left, "the waits to run out")
        node.thaw()
        wait.until(only_links_are_left, "HAProxy to close what the crowd left")
        wait.until(lambda: tls.serves(haproxy), "service to resume")

    growth = []
    for _ in range(7):
        before = procfs.private_memory(worker)
        crowd_comes_and_goes()
        growth.append(procfs.private_memory(worker) - before)
    assert haproxy.workers == {worker}
    # The heap grows whenever more wait at once than ever before. A job that is never finished would
    # keep its stack and its connection's state, over 20 KiB, and do so in every round.
    if not build.sanitizer_runtimes():  # they hold on to freed memory
        assert min(growth) < CROWD * 5000, growth
