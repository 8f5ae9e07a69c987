"""An outage costs a process one wait, however many keys it has."""

import time

import pytest
from harness import keys, tls, wait
from harness.driven import SIGN, Driven, RefusedError
from harness.keys import Key
from harness.nginx import Nginx

ORDINARY = "ordinary.test"


def freeze(cluster):
    for node in cluster:
        node.freeze()


def thaw(cluster):
    for node in cluster:
        node.thaw()


def test_hermes_sites_hold_up_an_ordinary_one_only_once(lab, cluster, key):
    timeout = 4
    cluster.split(key)
    split = {f"site-{n}.test": Key(cluster.grant(f"site-{n}"), key.cert) for n in range(4)}
    split["ec.test"] = Key(cluster.split(keys.ec(), name="ec"), keys.ec().cert)
    env = lab.provider_env_with(timeout_ms=int(1000 * timeout))
    sites = {**split, ORDINARY: keys.ec(serial=1)}
    nginx = Nginx(lab, key.path, key.cert, workers=1, sites=sites, env=env).start()

    def serves(site):
        try:
            return nginx.handshake(tls.TLS13, site=site)
        except OSError:
            return False

    def stall(site):
        start = time.monotonic()
        assert not serves(site)
        assert serves(ORDINARY)
        return time.monotonic() - start

    assert serves("site-0.test")
    freeze(cluster)
    first, *later = map(stall, split)
    assert first > 0.9 * timeout
    assert sum(later) < timeout, later

    thaw(cluster)
    # Until the allowance for waits has come back, a key that has failed gets only a short trial.
    wait.until(lambda: all(map(serves, split)), "service to resume")


def test_a_caller_that_keeps_trying_is_blocked_for_a_small_part_of_the_time(lab, cluster, key):
    host = Driven(lab, timeout_ms=300)
    (www,) = host.load(cluster.split(key))
    freeze(cluster)
    assert "did not answer in time" in host.refusal(www)

    waits, start = [], time.monotonic()
    for _ in range(10):
        refusal, seconds = host.timed_refusal(www)
        assert "did not answer in time" in refusal
        waits.append(seconds)
        time.sleep(0.2)  # the host's other work
    # The limit is a tenth. The rest allows for a loaded machine.
    assert sum(waits) < (time.monotonic() - start) / 3, waits
    thaw(cluster)
    host.await_service(www)


def test_a_paused_job_gets_its_whole_time_in_an_outage(lab, cluster, key):
    timeout = 0.5
    host = Driven(lab, timeout_ms=int(1000 * timeout))
    (www,) = host.load(cluster.split(key))
    freeze(cluster)
    assert host.refusal(www)
    start = time.monotonic()
    host.do("pause", 3, www, SIGN)
    with pytest.raises(RefusedError, match="did not answer in time"):
        host.do("finish")
    assert time.monotonic() - start > 0.9 * timeout


def test_an_ec_key_without_stock_fails_at_once_and_spares_an_rsa_key(lab, cluster, key):
    timeout = 40
    host = Driven(lab, timeout_ms=1000 * timeout)
    rsa, ec = host.load(cluster.split(key), cluster.split(keys.ec(), name="ec"))
    cluster["c"].kill()
    failures = 0
    while failures < 3:  # the first come once the stock has run out
        refusal, seconds = host.timed_refusal(ec)
        assert seconds < timeout / 4
        assert refusal is None or "presigning needs 3 nodes" in refusal
        failures += refusal is not None
        host.sign(rsa)
    cluster["c"].start()
    host.await_service(ec)
