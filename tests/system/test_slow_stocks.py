"""ECDSA stocks on real nodes: the reserve, the time left, and many keys."""

import time

from harness import build, keys, wait
from harness.driven import Driven
from harness.process import run
from test_metrics import Scraped

MANY_KEYS = 500


def test_the_reserve_outlasts_a_node_and_its_time_left_is_shown(lab):
    cluster = Scraped(lab)
    host = Driven(lab, timeout_ms=60_000)
    (key,) = host.load(cluster.split(keys.ec()))

    def seconds_left_under_demand():
        for _ in range(10):
            host.sign(key)
            time.sleep(0.02)  # the demand
        return cluster.keys()["www"]["stock_seconds"] or 0

    wait.until(lambda: seconds_left_under_demand() >= 60, "a minute of stock")
    assert "SECONDS OF STOCK" in cluster.dealer("status").stdout
    cluster["a"].kill()
    samples = cluster.samples("b")
    assert samples['key_stock_seconds{key="www"}'] > 30
    signatures = 0
    while (refusal := host.refusal(key)) is None:
        signatures += 1
    assert "presigning needs 3 nodes" in refusal
    # If node c was ever slow to answer, some of b's tickets have a as a signer instead.
    assert signatures > max(200, samples['key_presignatures{key="www"}'] / 2)
    assert cluster.keys()["www"]["stock_seconds"] < 30


def test_the_stocks_of_many_keys_do_not_push_each_other_out(lab):
    cluster = Scraped(lab)
    out = lab.folder("keys")
    flags = ("--identity", cluster.admin, "--threshold", 2, "--out", out)
    run(build.DEAL_KEYS, *flags, keys.ec().path, *(f"key{number}" for number in range(MANY_KEYS)))
    run(
        build.BUILD / "bench/bench-turns",
        4,
        0,
        0,
        MANY_KEYS,
        0,
        *out.glob("*.key"),
        env=lab.provider_env_with(timeout_ms=60_000),
    )

    def count_stocked():
        samples = cluster.samples().items()
        return sum(count > 0 for name, count in samples if name.startswith("key_presignatures"))

    wait.until(lambda: count_stocked() == MANY_KEYS, "a stock for every key")
