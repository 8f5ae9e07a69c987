"""Four nodes, nginx and the dealer, each on a host of its own, in a network that fails.

With a threshold of 2, RSA signs with any two nodes. ECDSA and reshares need three that reach each
other.
"""

from contextlib import ExitStack, contextmanager

import pytest
from harness import shares, tls, wait
from harness.cluster import Cluster
from harness.load import Load
from harness.network import Network
from harness.traffic import Traffic, all_hold_both_keys, nginx_with_both_keys

NODES = ["a", "b", "c", "d"]
HOSTS = [*NODES, "web", "dealer"]


def cut_off(*names, among=HOSTS):
    """Two directions: from these hosts to the others, and back."""
    others = [name for name in among if name not in names]
    return [(names, others), (others, names)]


FAULTS = {
    "an IPv4 node is cut off": cut_off("a"),
    "an IPv6 node is heard but hears nothing": cut_off("b")[1:],
    "a named node hears but is not heard": cut_off("c")[:1],
    "one node loses its peers, and another the web server": [
        *cut_off("a", among=NODES),
        *cut_off("d", among=["web"]),
    ],
}


class Deployment:
    """The test's own thread stays on the dealer's host."""

    def __init__(self, lab):
        self.network = network = Network(lab, HOSTS)
        lab.enter_context(network["dealer"].entered())
        hosts = [network["a"].ipv4, f"[{network['b'].ipv6}]", network["c"].name, network["d"].name]
        self.cluster = Cluster(lab, 4, host=hosts)
        for node in self.cluster:
            with network[node.name].entered():
                node.launch()
        for node in self.cluster:
            node.wait_until_ready()
        self.nginx = nginx_with_both_keys(self.cluster)
        with network["web"].entered():
            self.nginx.start()

    @contextmanager
    def traffic(self):
        with ExitStack() as stack:
            with self.network["web"].entered():
                traffic = stack.enter_context(Traffic(self.nginx))
            yield traffic
        print(traffic)

    def converge(self):
        shares.settle(self.cluster)
        wait.until(lambda: all_hold_both_keys(self.cluster), "every node to hold both keys")


@pytest.fixture
def site(lab):
    return Deployment(lab)


def test_no_handshake_fails_while_a_quorum_is_reachable(site):
    with site.traffic() as traffic:
        for fault, directions in FAULTS.items():
            print(fault)
            dropped = site.network.dropped
            with site.network.losing(*directions):
                site.cluster.reshare()
                traffic.advance(20)
                assert site.network.dropped > dropped
            site.converge()


def test_idle_links_that_were_dropped_in_silence(site):
    with site.traffic():
        pass
    assert site.network.forget_connections(*NODES) > len(NODES)
    site.cluster.reshare()
    assert site.network.dropped > 0
    site.converge()

    site.network.forget_connections(*NODES)
    with site.traffic() as traffic:
        traffic.advance()
        site.cluster.reshare()
        site.converge()


def test_two_halves_sign_with_rsa_but_neither_reshares(site):
    with site.network["web"].entered(), Load(site.nginx, clients=1) as load:
        halves = cut_off("a", "b", "web", among=NODES)
        with site.network["dealer"].entered(), site.network.losing(*halves):
            assert "needs 3 nodes" in site.cluster.reshare("rsa", status=1).stderr
            load.advance()
    site.converge()
    assert site.cluster.keys()["rsa"]["epoch"] == 1


def test_control_without_a_quorum_nothing_signs_until_the_network_is_back(site):
    with site.network["web"].entered():
        with site.network.losing(*cut_off("web", among=NODES[1:])):
            assert not tls.serves(site.nginx)
        wait.until(lambda: tls.serves(site.nginx), "service to resume")
