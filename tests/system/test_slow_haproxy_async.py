"""With ssl-mode-async, HAProxy's one thread goes on working while a signature is awaited."""

import re
import socket
import ssl
import struct
import time
from concurrent import futures
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
from harness import keys, ports, procfs, tls, wait
from harness.driven import LANE_EXTRAS, LANES_MAX
from harness.haproxy import Haproxy, HaproxyAsync
from harness.keys import Key
from harness.load import Load

NO_TIMEOUT = 600_000
ORDINARY = "ordinary.test"
CROWD = 20
ONE_LANE = 3 + LANE_EXTRAS


def start(setup, lab, key_file, key, timeout_ms, **settings):
    env = lab.provider_env_with(timeout_ms=timeout_ms, **settings)
    sites = {ORDINARY: keys.ec(serial=1)}
    haproxy = setup(lab, key_file, key.cert, workers=1, sites=sites, env=env).start()
    haproxy.handshake(site=ORDINARY)
    (worker,) = haproxy.workers
    return haproxy, worker


def links(worker, node):
    return sum(port == node.port for _, port in procfs.connections(worker))


def waits(worker):
    """The provider has a timer for each connection that has waited and is still open, beside the
    one for its links."""
    return max(0, procfs.open_files(worker).count("anon_inode:[timerfd]") - 1)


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
        wait.until(lambda: waits(worker) == CROWD, "every signature to be waiting at once")
        assert [links(worker, each) for each in cluster] == [1, 1, 1]
        haproxy.handshake(site=ORDINARY)
        assert not any(handshake.done() for handshake in waiting)
    assert [handshake.result() for handshake in waiting] == CROWD * ["Hello from HAProxy"]
    assert procfs.thread_count(worker) == 1


def test_threads_and_key_files_share_a_few_links(lab, cluster, any_key):
    key_file = cluster.split(any_key)
    sites = {f"{name}.test": Key(cluster.grant(name), any_key.cert) for name in "uvwxyz"}
    env = lab.provider_env_with(timeout_ms=NO_TIMEOUT)
    haproxy = HaproxyAsync(lab, key_file, any_key.cert, workers=4, sites=sites, env=env).start()
    with Load(haproxy), ThreadPoolExecutor(CROWD) as clients:
        visits = [clients.submit(haproxy.handshake, site=site) for site in 8 * [*sites]]
        leave([say_hello(haproxy, tls.TLS13) for _ in range(CROWD)], with_reset=True)
        assert all(visit.result() for visit in visits)
    (worker,) = haproxy.workers
    assert procfs.thread_count(worker) == 4
    assert max(links(worker, node) for node in cluster) <= LANES_MAX
    wait.until(lambda: waits(worker) < LANES_MAX, "only the links' timers to be left")


def test_a_signature_that_fails_without_waiting_does_not_crash_it(lab, cluster, any_key):
    """HAProxy aborts at the close of a connection with a descriptor that no pause has shown it."""
    haproxy, worker = start(HaproxyAsync, lab, cluster.split(any_key), any_key, NO_TIMEOUT)
    for node in cluster:
        node.kill()
    for _ in range(5):
        assert not tls.serves(haproxy)
    haproxy.handshake(site=ORDINARY)
    assert haproxy.workers == {worker}


def test_each_handshake_gets_its_whole_time_while_the_nodes_are_silent(lab, cluster, key):
    timeout = 0.3
    haproxy, worker = start(HaproxyAsync, lab, cluster.split(key), key, int(1000 * timeout))
    for node in cluster:
        node.freeze()
    for _ in range(3):
        started = time.monotonic()
        assert not tls.serves(haproxy)
        assert time.monotonic() - started > 0.9 * timeout
    haproxy.wait_for_log("nodes did not answer in time")
    for node in cluster:
        node.thaw()
    wait.until(lambda: tls.serves(haproxy), "service to resume")
    assert haproxy.workers == {worker}


def blocks(haproxy, node):
    """Whether a signature that waits for the node holds up a connection that needs none."""
    node.freeze()
    with ThreadPoolExecutor(1) as clients, say_hello(haproxy, tls.TLS13):
        other = clients.submit(haproxy.handshake, site=ORDINARY)
        futures.wait([other], timeout=1)
        blocked = not other.done()
        node.thaw()
    assert other.result()
    return blocked


def test_without_the_mode_a_waiting_signature_blocks_them(lab, cluster, key):
    haproxy, _ = start(Haproxy, lab, cluster.split(key, threshold=3), key, NO_TIMEOUT)
    wait.until(lambda: blocks(haproxy, cluster["a"]), "a connection to be held up")


def leave(clients, with_reset):
    for client in clients:
        client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", with_reset, 0))
        client.close()


@pytest.mark.parametrize("outcome", ["answer", "time-out"])
def test_clients_that_leave_in_mid_wait_leave_no_descriptors(lab, cluster, key, outcome):
    timeout_ms = NO_TIMEOUT if outcome == "answer" else 200
    haproxy, worker = start(HaproxyAsync, lab, cluster.split(key, threshold=3), key, timeout_ms)
    node = cluster["a"]
    idle = procfs.descriptor_count(worker)

    def only_links_are_left():
        return not waits(worker) and procfs.descriptor_count(worker) <= idle + ONE_LANE

    for _ in range(4):
        node.freeze()
        clients = [say_hello(haproxy, tls.VERSIONS[i % 2]) for i in range(CROWD)]
        if outcome == "answer":
            wait.until(lambda: waits(worker) >= CROWD, "the whole crowd to be waiting")
        leave(clients[: CROWD // 2], with_reset=True)
        leave(clients[CROWD // 2 :], with_reset=False)
        haproxy.handshake(site=ORDINARY)
        if outcome == "time-out":
            wait.until(only_links_are_left, "the waits to run out")
        node.thaw()
        wait.until(only_links_are_left, "HAProxy to close what the crowd left")
        wait.until(lambda: tls.serves(haproxy), "service to resume")
    assert haproxy.workers == {worker}


def test_a_worker_stops_pausing_once_it_has_lost_too_many_jobs(lab, cluster, key):
    key_file = cluster.split(key, threshold=3)
    haproxy, worker = start(
        HaproxyAsync, lab, key_file, key, NO_TIMEOUT, max_lost_jobs=5, hedge_ms=NO_TIMEOUT // 2
    )
    node = cluster["a"]

    def lose(count):
        """Gets anywhere only while signatures are paused. No answer or timer may resume one."""
        for each in cluster:
            each.freeze()
        clients = [say_hello(haproxy, tls.TLS13) for _ in range(count)]
        wait.until(lambda: waits(worker) == count, "every client to be waiting")
        leave(clients, with_reset=True)
        haproxy.handshake(site=ORDINARY)
        for each in cluster:
            each.thaw()
        wait.until(lambda: not waits(worker), "HAProxy to drop their jobs")

    lose(4)
    lose(CROWD)
    wait.until(lambda: blocks(haproxy, node), "a connection to be held up")
    with haproxy.connect() as stream:
        assert not waits(worker)
        haproxy.converse(stream)

    haproxy.reload()
    (worker,) = haproxy.workers
    lose(2)


def test_a_burst_that_uses_up_the_descriptors_does_not_crash_it(lab, cluster, key):
    """With a limit above the size of HAProxy's table, this ends in a failed check in fd_insert."""
    haproxy, worker = start(HaproxyAsync, lab, cluster.split(key, threshold=3), key, NO_TIMEOUT)
    limits = Path(f"/proc/{worker}/limits").read_text()
    limit = int(re.findall(r"open files +(\d+)", limits)[0])
    cluster["a"].freeze()
    with ExitStack() as clients:
        for _ in range(150):
            clients.enter_context(say_hello(haproxy, tls.TLS13))
        wait.until(lambda: procfs.descriptor_count(worker) > limit - 10, "descriptors to run out")
        cluster["a"].thaw()
    wait.until(lambda: tls.serves(haproxy), "service to resume")
    assert haproxy.workers == {worker}
