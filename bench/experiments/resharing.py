"""What a reshare costs."""

import statistics
import time

from harness import keys
from harness.cluster import Cluster
from harness.shares import settle
from rig import clusters, measure
from rig.measure import MS
from rig.plans import Plan
from rig.results import Outcome, Table

CPU_TARGETS_MS = {3: 25, 10: 60}


def time_passes(cluster: Cluster, count: int, pause: float = 0) -> tuple[list[float], float]:
    """Each node's CPU time and the elapsed time, in seconds for one pass."""
    settle(cluster)
    time.sleep(pause)
    elapsed = 0.0
    with measure.cpu_time(clusters.pids(cluster)) as used:
        for _ in range(count):
            elapsed += measure.elapsed(cluster.reshare)
            time.sleep(pause)
        settle(cluster)
    return [cpu / count for cpu in used], elapsed / count


def _table(out: Outcome, name: str, title: str) -> Table:
    return out.table(
        name,
        title,
        nodes="Nodes",
        threshold="Threshold",
        pace="Reshares",
        elapsed_ms="Elapsed, ms",
        mean_cpu_ms="CPU, mean node, ms",
        most_cpu_ms="CPU, busiest node, ms",
    )


def _add_rows(plan: Plan, table: Table, size: int, link_keys: bool) -> float:
    """Returns the busiest node's CPU time in the last row, in ms."""
    threshold = max(2, size // 2)
    pauses = {"back to back": 0.0}
    if size in CPU_TARGETS_MS:
        pauses["spaced"] = plan.reshare_pause
    with clusters.running_cluster(size) as cluster:
        cluster.split(keys.rsa(), threshold=threshold)
        if link_keys:
            cluster.dealer("policy", "set", "--link-keys", "on")
            cluster.reshare()  # so that first contact is over
        for pace, pause in pauses.items():
            cpu, elapsed = time_passes(cluster, 1 + int(2 * plan.seconds), pause)
            times = (elapsed, statistics.mean(cpu), max(cpu))
            table.add(size, threshold, pace, *(MS * it for it in times))
    return MS * max(cpu)


def by_size(plan: Plan, out: Outcome) -> None:
    table = _table(out, "reshare", "One reshare of an RSA-2048 key")
    for size in plan.reshare_sizes:
        cpu_ms = _add_rows(plan, table, size, link_keys=False)
        if size in CPU_TARGETS_MS:
            name = f"A spaced reshare's CPU on the busiest of {size} nodes"
            out.target(name, cpu_ms, " ms", CPU_TARGETS_MS[size])


def with_link_keys(plan: Plan, out: Outcome) -> None:
    table = _table(out, "link-keys", "One reshare of an RSA-2048 key, with link keys on")
    for size, target in CPU_TARGETS_MS.items():
        cpu_ms = _add_rows(plan, table, size, link_keys=True)
        name = f"With link keys, a spaced reshare's CPU on the busiest of {size} nodes"
        out.target(name, cpu_ms, " ms", target)
