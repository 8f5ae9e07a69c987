"""What the nodes get done when they are asked for three times as much as they can do."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness.cluster import Cluster
from harness.process import Process
from harness.shares import settle
from rig import clusters, load, measure, turns
from rig.measure import MS
from rig.plans import Plan
from rig.results import Outcome

OVERLOAD = 3
PROCESSES = 4
PEAK_CALLERS = (24, 128)
# Each waiting signature takes a thread, so the default of 5 s would need too many of them.
TIMEOUT_MS = 2000
CALLERS_MAX = 3000
# Nodes and threshold. With P-256, three nodes cost little more than their callers do, so half of
# the processors could not ask them for three times their peak.
SHARINGS = {"RSA-2048": (3, 2), "P-256": (7, 4)}


@contextmanager
def _cluster_apart(size: int) -> Iterator[Cluster]:
    """On half of the processors. The load, which costs more as it grows, gets the others."""
    processors = sorted(os.sched_getaffinity(0))
    half = len(processors) // 2
    try:
        os.sched_setaffinity(0, processors[:half] or processors)
        with clusters.running_cluster(size) as cluster:
            os.sched_setaffinity(0, processors[half:])
            yield cluster
    finally:
        os.sched_setaffinity(0, processors)


def _start_arrivals(cluster: Cluster, key_file: Path, rate: float, seconds: float) -> Process:
    callers = min(CALLERS_MAX, 1 + int(rate * min(seconds, TIMEOUT_MS / MS)))
    command = (clusters.LOAD_PROGRAM, "arrive", key_file, rate, callers, seconds)
    env = cluster.lab.provider_env_with(timeout_ms=TIMEOUT_MS)
    return cluster.lab.spawn("arrivals", command, env)


def _rates(processes: list[Process]) -> list[float]:
    """Of signatures, of failures, and of arrivals that found no thread."""
    for process in processes:
        process.wait_for_log(r"^\{.*\}$")
    counts = [json.loads(process.log.splitlines()[-1]) for process in processes]
    return [
        sum(it[name] / it["elapsed"] for it in counts) for name in ("count", "failures", "missed")
    ]


def _peak(cluster: Cluster, key_file: Path, plan: Plan) -> float:
    """The callers never pause, or the nodes would presign in time that is not counted."""
    rates, seconds = [], 3 * plan.seconds
    for callers in (min(most, plan.burst) for most in PEAK_CALLERS):
        run = turns.start(
            cluster, [key_file], callers=callers, warm_up=10 * callers, seconds=seconds
        )
        rates.append(turns.result(run)["count"] / seconds)
    return max(rates)


def _quiet_latency(cluster: Cluster, key_file: Path) -> float:
    """That of a new process, which has to get its handshakes through too."""
    return load.first(key_file, cluster.lab.provider_env)["sign"]


def three_times_capacity(plan: Plan, out: Outcome) -> None:
    table = out.table(
        "overload",
        "Nodes that are asked for three times their peak",
        key="Key",
        nodes="Nodes",
        peak="Peak, a second",
        signed="Signed, a second",
        failed="Failed, a second",
        missed="Found no thread, a second",
        quiet_ms="A quiet client's first signature, ms",
        reshare_ms="A reshare, ms",
    )
    for name in plan.server_keys:
        key = clusters.KEYS[name]()
        size, threshold = SHARINGS[name]
        with _cluster_apart(size) as cluster:
            key_file = cluster.split(key, threshold=threshold)
            quiet_file = cluster.grant("quiet")
            settle(cluster)
            peak = _peak(cluster, key_file, plan)
            rate, seconds = OVERLOAD * peak / PROCESSES, 10 * plan.seconds
            crowd = [_start_arrivals(cluster, key_file, rate, seconds) for _ in range(PROCESSES)]
            for process in crowd:
                process.wait_for_log("^counting$")
            quiet = _quiet_latency(cluster, quiet_file)
            reshare = measure.elapsed(cluster.reshare)
            signed, failed, missed = _rates(crowd)
        table.add(name, size, peak, signed, failed, missed, MS * quiet, MS * reshare)
        title = f"{name} throughput at three times capacity, against the peak"
        out.target(title, 100 * signed / peak, "%", 90, at_least=True)
