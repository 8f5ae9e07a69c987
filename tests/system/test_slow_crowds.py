"""More links than a node has room for, and cold bursts, with either provider."""

import json
import resource

import pytest
from harness import build, keys, released, shares
from harness.cluster import Cluster
from harness.process import run

KEYS = {"rsa": keys.rsa, "ec": keys.ec}
# The machine may be busy. A lost link fails a signature whatever the time-out.
TIMEOUT_MS = 60_000
# A node keeps 96 for itself.
DESCRIPTORS_FOR_160_LINKS = 256


@pytest.fixture(params=["released", "current"])
def programs(request):
    return released.programs() if request.param == "released" else released.CURRENT


@pytest.fixture
def env(programs, lab):
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (limits[1], limits[1]))
    lab.callback(resource.setrlimit, resource.RLIMIT_NOFILE, limits)
    return programs.provider_env(lab, timeout_ms=TIMEOUT_MS)


def failures_in_burst(env, callers, key_files):
    """Some operation must succeed."""
    # Where Linux shares the processor by session, this keeps the threads from starving the nodes.
    load = ("setsid", "--wait", build.BUILD / "bench/bench-load")
    result = run(*load, "burst", callers, 1, *key_files, env=env)
    print(result.stdout, result.stderr)
    return json.loads(result.stdout)["failures"]


@pytest.mark.parametrize("kind", KEYS)
def test_400_key_files_on_160_links(lab, programs, env, kind):
    cluster = Cluster(lab, 3).start()
    key_files = [cluster.split(KEYS[kind]())]
    key_files += [cluster.grant(f"client{number}") for number in range(9)]
    shares.settle(cluster)
    for node in cluster:
        node.program = ["prlimit", f"--nofile={DESCRIPTORS_FOR_160_LINKS}", build.AUXD]
        node.restart()
    logged = {node: len(node.log) for node in cluster}
    # A released provider opens links for each loading of a file, and 400 grants are slow.
    key_files *= 40

    # 400 threads on a busy processor answer so late that a full node takes their handshakes for
    # abandoned ones, and a released provider does not dial again.
    assert failures_in_burst(env, 400, key_files) == 0 or programs != released.CURRENT
    assert failures_in_burst(env, 8, key_files) == 0
    for node in cluster:
        assert "unreachable: the connection was closed" not in node.log[logged[node] :]


def test_a_cold_burst_of_1000_threads(lab, env):
    cluster = Cluster(lab, 4).start()
    key_file = cluster.split(keys.ec())
    shares.settle(cluster)
    assert failures_in_burst(env, 1000, [key_file]) == 0
