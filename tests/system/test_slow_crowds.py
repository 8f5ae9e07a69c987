"""More links than a node has room for, and cold bursts, cost no signature with either provider."""

import json
import resource
from pathlib import Path

import pytest
from harness import build, keys, released, shares
from harness.cluster import Cluster
from harness.process import run

KEYS = {"rsa": keys.rsa, "ec": keys.ec}
# The machine may be busy. A lost link fails a signature whatever the time-out.
TIMEOUT_MS = 20_000
# A node keeps 96 for itself.
DESCRIPTORS_FOR_160_LINKS = 256


@pytest.fixture(params=["released", "current"])
def env(request, lab):
    programs = released.programs() if request.param == "released" else released.CURRENT
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (limits[1], limits[1]))
    lab.callback(resource.setrlimit, resource.RLIMIT_NOFILE, limits)
    config = Path(lab.provider_env_with(timeout_ms=TIMEOUT_MS)["OPENSSL_CONF"]).read_text()
    assert str(build.PROVIDER) in config
    config = config.replace(str(build.PROVIDER), str(programs.provider))
    return {**lab.provider_env, "OPENSSL_CONF": str(lab.file("openssl.cnf", config.encode()))}


def assert_burst_signs(env, callers, seconds, key_files):
    # Where Linux shares the processor by session, this keeps the threads from starving the nodes.
    load = ("setsid", "--wait", build.BUILD / "bench/bench-load")
    result = run(*load, "burst", callers, seconds, *key_files, env=env)
    print(result.stdout)
    assert json.loads(result.stdout)["failures"] == 0, result


@pytest.mark.parametrize("kind", KEYS)
def test_400_key_files_on_160_links(lab, env, kind):
    cluster = Cluster(lab, 3).start()
    key_files = [cluster.split(KEYS[kind]())]
    key_files += [cluster.grant(f"client{number}") for number in range(9)]
    shares.settle(cluster)
    for node in cluster:
        node.program = ["prlimit", f"--nofile={DESCRIPTORS_FOR_160_LINKS}", build.AUXD]
        node.restart()
    # A released provider opens links for each loading of a file, and 400 grants are slow.
    for callers in (8, 400):
        assert_burst_signs(env, callers, 1, 40 * key_files)


def test_a_cold_burst_of_1000_threads(lab, env):
    cluster = Cluster(lab, 4).start()
    key_file = cluster.split(keys.ec())
    shares.settle(cluster)
    assert_burst_signs(env, 1000, 1, [key_file])
