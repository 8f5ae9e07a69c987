"""A presignature is used once, costs one round trip, and cannot be taken from another client.

HERMES_SIGNATURES makes the search for a repeated r longer.
"""

import itertools
import os
import random
import statistics
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from cryptography.hazmat.primitives.asymmetric.utils import decode_dss_signature
from harness import build, keys, openssl, procfs, shares, tickets, wait
from harness.cluster import Cluster
from harness.lab import NO_HEDGE
from harness.process import run

SIGNATURES = int(os.environ.get("HERMES_SIGNATURES", "5000"))
THRESHOLD = 2
# Keeping what a hoarder sends would cost more than this. Its 100 tickets a second cost less.
MEMORY_SLACK = 1024 * 1024

CLIENTS = [
    {"children": 3, "threads": 1, "count": 40},
    {"children": 0, "threads": 6, "count": 40},
    {"children": 12, "threads": 1, "count": 1},
    {"children": 2, "threads": 3, "count": 10},
]


@pytest.fixture
def key():
    return keys.ec()


def repeats(signatures):
    return len(signatures) - len({decode_dss_signature(der)[0] for der in signatures})


def test_no_r_repeats_while_nodes_are_killed_and_reshared(lab, key):
    cluster = Cluster(lab, 4).start()
    key_file = cluster.split(key)
    env = lab.provider_env_with(timeout_ms=30000)
    signatures, done = [], threading.Event()

    def keep_signing(kinds):
        for kind in itertools.cycle(kinds):
            if done.is_set():
                return
            signatures.extend(openssl.sign_many(key_file, env, **kind))

    with ThreadPoolExecutor() as pool:
        clients = [pool.submit(keep_signing, kinds) for kinds in (CLIENTS, CLIENTS[::-1])]
        try:
            for kills, node in enumerate(itertools.cycle(cluster)):
                if kills >= 4 and (len(signatures) >= SIGNATURES or any(c.done() for c in clients)):
                    break
                node.kill()
                if kills % 3:
                    cluster.reshare()
                node.start()
                shares.settle(cluster)
                cluster.reshare()
        finally:
            done.set()
        for client in clients:
            client.result()
    print(f"{len(signatures)} signatures, {kills} kills, epoch {cluster.keys()['www']['epoch']}")
    assert len(signatures) >= SIGNATURES
    assert repeats(signatures) == 0


def test_a_hasty_client_that_finds_every_node_late_still_signs(lab, cluster, key):
    """It comes to hold only tickets with a signer that it shuns."""
    env = lab.provider_env_with(hedge_ms=1, timeout_ms=30000)
    signatures = openssl.sign_many(cluster.split(key), env, children=1, threads=8, count=40)
    assert repeats(signatures) == 0


def test_control_nodes_that_reuse_a_presignature_are_found_out(lab, key):
    key_file = Cluster(lab, 3).start(lie="reuse").split(key)
    assert repeats(openssl.sign_many(key_file, lab.provider_env, **CLIENTS[0])) > 0


@pytest.mark.parametrize("size", [3, 4])
def test_a_new_process_asks_for_a_ticket_and_a_warm_one_only_its_signers(lab, key, size):
    """A stock that runs dry on a loaded machine adds a few requests."""
    cluster = Cluster(lab, size).start(lie="none")
    key_file = cluster.split(key)
    env = lab.provider_env_with(**NO_HEDGE)

    def requests(action):
        before = sum(node.tally("request") for node in cluster)
        action()
        return sum(node.tally("request") for node in cluster) - before

    def sign_once():
        run("openssl", "dgst", "-sign", key_file, env=env)

    assert statistics.median(requests(sign_once) for _ in range(9)) == 1 + THRESHOLD
    count = 400
    warm = requests(lambda: openssl.sign_many(key_file, env, count=count))
    print(f"{warm} requests for {count + 2} signatures")
    assert THRESHOLD * count < warm < (THRESHOLD + 0.25) * count


def test_a_ticket_is_answered_once_and_a_forged_one_burns_nothing(cluster, key):
    with tickets.Client(cluster["a"], cluster.split(key)) as client:
        ticket, neighbour = client.take(), client.take()
        for forged in (
            ticket._replace(tag=bytes(16)),
            ticket._replace(tag=neighbour.tag),
            ticket._replace(batch=bytes(32)),
            ticket._replace(position=0xFFFF),
        ):
            assert not client.redeem(forged)
        assert client.redeem(ticket)
        assert not client.redeem(ticket)
        assert not client.redeem(ticket, b"another digest")


def test_a_hoarder_starves_nobody_and_grows_no_node(lab, key):
    """The admin may use any key, and is a client with an account of its own."""
    cluster = Cluster(lab, 3)
    for node in cluster:
        node.launch("--stock-seconds", 0)  # a reserve would grow with the honest signatures
    for node in cluster:
        node.wait_until_ready()
    key_file = cluster.split(key)
    hoard, refusals = [], []

    def hoard_and_forge(node, rounds):
        with tickets.Client(node, cluster.admin) as client:
            ticket = client.take()
            for _ in range(rounds):
                taken = client.ask()
                (hoard if taken else refusals).append(taken)
                assert not client.redeem(ticket._replace(tag=random.randbytes(16)), bytes(500))

    def sign_beside_hoarders():
        with ThreadPoolExecutor() as pool:
            hoarders = [pool.submit(hoard_and_forge, node, 2500) for node in cluster]
            while not all(hoarder.done() for hoarder in hoarders):
                openssl.sign_many(key_file, lab.provider_env, count=10)
            for hoarder in hoarders:
                hoarder.result()
        return [procfs.private_memory(node.process.pid) for node in cluster]

    with tickets.Client(cluster["a"], cluster.admin) as client:
        wait.until(lambda: not all(client.ask() for _ in range(500)), "the hoarder to be slowed")
    before, after = sign_beside_hoarders(), sign_beside_hoarders()
    print(f"{len(hoard)} taken, {len(refusals)} refused; memory {before} -> {after}")
    assert len(hoard) > 700
    assert refusals, "the hoarder was never slowed"
    if not build.sanitizer_runtimes():
        assert all(now <= then + MEMORY_SLACK for then, now in zip(before, after, strict=True))
