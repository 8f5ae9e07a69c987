"""nginx keeps serving while a node is dead, frozen or lying, and recovers from worse."""

import re
import time

import pytest
from harness import openssl, tls, wait
from harness.cluster import Cluster
from harness.load import Load
from harness.nginx import Nginx
from harness.node import start_together

HEDGE = 5  # seconds; far longer than a handshake, even on a loaded machine
TIMEOUT = 5  # seconds; the combiner's default

LIES = ["wrong", "zero", "huge", "short", "empty", "long", "refuse"]


def seconds(action):
    start = time.monotonic()
    action()
    return time.monotonic() - start


def assert_fails_with_reason(nginx, reason):
    """The reason must be in the log, and the client must not be left waiting."""
    logged = len(nginx.log)
    start = time.monotonic()
    assert not tls.serves(nginx)
    assert time.monotonic() - start < 4 * TIMEOUT
    wait.until(lambda: "hermes" in nginx.log[logged:], "the provider's error in nginx's log")
    assert re.search(reason, nginx.log[logged:], re.IGNORECASE)


@pytest.mark.parametrize("name", "abc")
def test_no_handshake_fails_when_a_node_is_killed(lab, cluster, key, name):
    nginx = Nginx(lab, cluster.split(key), key.cert).start()
    with Load(nginx):
        cluster[name].kill()
    nginx.reload()
    nginx.handshake_with_every_worker()


@pytest.mark.parametrize("name", "abc")
def test_no_handshake_fails_when_a_node_is_frozen(lab, cluster, key, name):
    nginx = Nginx(lab, cluster.split(key), key.cert).start()
    with Load(nginx):
        cluster[name].freeze()
    nginx.reload()
    with Load(nginx):
        cluster[name].thaw()


def test_no_handshake_fails_in_a_rolling_restart(lab, cluster, key):
    nginx = Nginx(lab, cluster.split(key), key.cert).start()
    with Load(nginx) as load:
        for node in cluster:
            node.kill()
            load.advance()
            node.start()
            load.advance()  # or one handshake could find this node down and then lose the next


@pytest.mark.parametrize(("name", "lie"), list(zip("abcabca", LIES, strict=True)))
def test_no_handshake_fails_when_a_node_lies(lab, cluster, key, name, lie):
    key_file = cluster.split(key)
    liar = cluster[name]
    liar.restart(lie=lie)
    nginx = Nginx(lab, key_file, key.cert).start()
    with Load(nginx):
        wait.until(lambda: liar.answers > 0, "the liar to be asked")

    # Control: the lie is fatal once the liar is needed, and still no bad signature gets out.
    next(node for node in cluster if node is not liar).kill()
    assert openssl.sign(lab, key_file, status=1).output == b""


def test_an_honest_build_of_the_liar_can_be_relied_on(lab, cluster, key):
    key_file = cluster.split(key)
    cluster["a"].restart(lie="none")
    cluster["b"].kill()
    openssl.assert_signs_like(lab, key_file, key)


def test_a_frozen_node_is_avoided_until_it_thaws(lab, key):
    cluster = Cluster(lab, 3).start(lie="none")
    patient = lab.provider_env_with(hedge_ms=1000 * HEDGE, timeout_ms=60000)
    nginx = Nginx(lab, cluster.split(key), key.cert, workers=1, env=patient).start()
    node = cluster["b"]

    def is_in_use():
        before = node.answers
        for _ in range(6):
            nginx.handshake()
        return node.answers >= before + 3

    wait.until(is_in_use, "node b to take its part of the load")
    node.freeze()
    # Unless it is avoided, two handshakes in three wait for it. The first that meets it must.
    durations = [seconds(nginx.handshake) for _ in range(60)]
    assert sum(duration >= 0.99 * HEDGE for duration in durations) == 1, durations

    node.thaw()
    wait.until(is_in_use, "node b to be used again")


@pytest.mark.parametrize(("threshold", "lost"), [(2, "ac"), (3, "b"), (2, "abc")])
def test_too_few_nodes_fail_with_a_reason_until_they_return(lab, cluster, key, threshold, lost):
    nginx = Nginx(lab, cluster.split(key, threshold=threshold), key.cert, workers=2).start()
    nginx.handshake_with_every_worker()
    workers = nginx.workers

    for name in lost:
        cluster[name].kill()
    assert_fails_with_reason(nginx, rf"\b{lost[0]}\b.*(refused|closed|reset)")

    start_together([cluster[name] for name in lost])
    nginx.handshake_with_every_worker()
    assert nginx.workers == workers


def test_two_frozen_nodes_fail_with_a_reason_until_they_thaw(lab, cluster, key):
    nginx = Nginx(lab, cluster.split(key), key.cert, workers=1).start()
    workers = {nginx.handshake()}

    for name in "ab":
        cluster[name].freeze()
    assert_fails_with_reason(nginx, r"\ba\b.*(no answer|in time|timed out)")

    for name in "ab":
        cluster[name].thaw()
    wait.until(lambda: tls.serves(nginx), "service to resume")
    with Load(nginx):
        assert nginx.workers == workers


def test_a_liar_in_d_rsa_fails_with_a_reason(lab, cluster, key):
    nginx = Nginx(lab, cluster.split(key, threshold=3), key.cert, workers=1).start()
    cluster["c"].restart(lie="wrong")
    assert_fails_with_reason(nginx, "wrong|verif")
    cluster["c"].restart()
    wait.until(lambda: tls.serves(nginx), "service to resume")
