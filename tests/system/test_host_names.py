"""Nodes that are named by host name: stored addresses come first, and no look-up holds a thread."""

import socket

import pytest
from harness import wait
from harness.cluster import Cluster
from harness.driven import Driven
from harness.lab import NO_HEDGE
from harness.name_server import NameServer
from harness.namespaces import Namespace, private_hosts_file

HOME, NEW_HOME = "127.0.0.1", "127.0.0.2"
NAMES = [f"{name}.hermes.test" for name in "abc"]
# Seconds. Far above a signature on a loaded machine, and below any wait for a silent resolver.
AT_ONCE = 4


@pytest.fixture
def resolver(lab):
    lab.enter_context(Namespace(lab).entered())
    return lab.enter_context(NameServer(lab))


@pytest.fixture
def cluster(lab, resolver):
    """The nodes and the dealer find the names in their hosts file."""
    lab.enter_context(private_hosts_file(lab, f"{HOME} localhost {' '.join(NAMES)}\n"))
    named = Cluster(lab, 3, host=NAMES)
    for node in named:
        node.launch("--listen", node.address)
    for node in named:
        node.wait_until_ready()
    return named


def start_host(resolver, hosts="", **settings):
    with resolver.in_use(hosts):
        return Driven(resolver.lab, **settings)


def test_nothing_is_looked_up_while_the_stored_addresses_work(resolver, cluster, key):
    key_file = cluster.split(key)
    host = start_host(resolver, **NO_HEDGE)  # a link that is slow to open starts a look-up
    loaded = host.load(key_file)
    assert (resolver.asked, host.descriptors) == ([], 0)
    host.sign(*10 * loaded)
    assert resolver.asked == []


def test_a_silent_resolver_holds_up_neither_a_signature_nor_a_failure(resolver, cluster, key):
    key_file = cluster.split(key)
    cluster["a"].kill()
    patient, hasty = start_host(resolver, **NO_HEDGE), start_host(resolver, timeout_ms=300)
    (www,) = patient.load(key_file)

    def signs_beside_a_look_up():
        refusal, seconds = patient.timed_refusal(www)
        assert refusal is None
        assert seconds < AT_ONCE
        return NAMES[0] in resolver.asked

    wait.until(signs_beside_a_look_up, "a look-up of the dead node")
    for _ in range(10):
        signs_beside_a_look_up()
    assert set(resolver.asked) == {NAMES[0]}
    patient.do("fork", www)
    patient.do("free", www)
    assert patient.descriptors == 0

    cluster["b"].kill()
    (www,) = hasty.load(key_file)
    for _ in range(2):
        refusal, seconds = hasty.timed_refusal(www)
        assert "node a" in refusal
        assert seconds < AT_ONCE


@pytest.mark.parametrize(
    ("source", "old_address"), [("dns", "refuses"), ("hosts", "refuses"), ("dns", "is silent")]
)
def test_a_node_that_moved_is_found(lab, resolver, cluster, key, source, old_address):
    key_file = cluster.split(key, threshold=3)
    node = cluster["a"]
    node.restart("--listen", f"{NEW_HOME}:{node.port}")
    resolver.addresses = {NAMES[1]: HOME, NAMES[2]: HOME}
    if source == "dns":
        resolver.addresses[NAMES[0]] = NEW_HOME
    hosts = f"{NEW_HOME} {NAMES[0]}\n" if source == "hosts" else ""
    if old_address == "is silent":
        lab.enter_context(socket.create_server((HOME, node.port)))
        host = start_host(resolver, hosts, timeout_ms=500)
        host.await_service(*host.load(key_file))
    else:
        host = start_host(resolver, hosts, timeout_ms=60000)
        host.sign(*host.load(key_file))
    assert (NAMES[0] in resolver.asked) == (source == "dns")


def test_an_empty_chroot_needs_no_look_up(lab, resolver, cluster, key):
    key_file = cluster.split(key, threshold=3)
    host = start_host(resolver, timeout_ms=60000)
    (www,) = host.load(key_file)
    host.do("chroot", lab.folder("empty"))
    host.sign(www)

    node = cluster["a"]
    node.kill()
    refusal, seconds = host.timed_refusal(www)
    assert "too few nodes are reachable" in refusal
    assert seconds < AT_ONCE
    node.start("--listen", node.address)
    host.await_service(www)
    assert resolver.asked == []
