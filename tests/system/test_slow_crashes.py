"""Nodes and overlapping cron runs die at random moments, and the cluster always comes back.

HERMES_SEED repeats a run's choices, though not its timing. HERMES_CRASH_ROUNDS makes it longer.
"""

import os
import random
import signal
import time
from contextlib import ExitStack

import pytest
from harness import build, openssl, shares, wait
from harness.cluster import Cluster
from harness.node import start_together
from harness.process import CRASH_REPORT, Process

ROUNDS = int(os.environ.get("HERMES_CRASH_ROUNDS", "6"))


def kill_together(processes):
    """None gets the time to notice that another has died."""
    for process in processes:
        process.signal(signal.SIGSTOP)
    for process in processes:
        process.kill()


def time_a_reshare(cluster):
    started = time.monotonic()
    cluster.reshare()
    return time.monotonic() - started


def strike(cluster, victims, pass_seconds):
    """Returns whether the kill caught the nodes between two epochs."""
    command = [build.DEALER, "--identity", cluster.cron, "reshare", "--quiet"]
    with ExitStack() as cleanup:
        runs = []
        for _ in range(random.randint(1, 3)):
            runs.append(Process(command, cluster.lab.path("cron.log")))
            cleanup.callback(runs[-1].kill)
            time.sleep(random.uniform(0, pass_seconds))
        doomed = [run for run in runs if random.random() < 0.5]
        kill_together([node.process for node in victims] + doomed)
        interrupted = not shares.are_settled(cluster)

        start_together(victims)
        wait.until(lambda: not any(run.running for run in runs), "the surviving cron runs to end")
    for run in runs:
        assert run in doomed or run.stop() in (0, 1), run.log
        assert not CRASH_REPORT.search(run.log), run.log
    return interrupted


@pytest.mark.parametrize(("size", "thresholds"), [(3, (2, 2, 3)), (4, (2, 3, 4))])
def test_the_cluster_comes_back_signing_and_resharing(lab, key, size, thresholds):
    cluster = Cluster(lab, size).start()
    nodes = list(cluster)
    key_files = [
        cluster.split(key, threshold=threshold, name=f"key{number}")
        for number, threshold in enumerate(thresholds)
    ]
    pass_seconds = time_a_reshare(cluster)

    rounds = interruptions = 0
    while rounds < ROUNDS or interruptions < ROUNDS // 4:
        assert rounds < 10 * ROUNDS, "the kills keep missing the reshares"
        # Strikes come in bursts, so that some hit the recovery from the one before.
        for _ in range(random.randint(1, 3)):
            count = size if rounds % 3 == 0 else random.randint(0, size)
            interruptions += strike(cluster, random.sample(nodes, count), pass_seconds)
        for key_file in key_files:
            openssl.assert_signs_like(lab, key_file, key)
        before = cluster.epochs()
        pass_seconds = time_a_reshare(cluster)  # the machine's load changes
        assert all(epoch > before[name] for name, epoch in cluster.epochs().items())
        rounds += 1

    cluster.reshare()  # an interrupted attempt may outrank its sibling, but not the epoch after
    shares.settle(cluster)
    cluster.status(status=0)
    assert not [path for node in cluster for path in node.files("damaged-*")]
    print(f"{rounds} rounds; {interruptions} strikes fell between two epochs")
