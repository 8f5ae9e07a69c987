"""What a reshare costs."""

import statistics
import time

from harness import keys
from harness.cluster import Cluster
from harness.shares import settle
from rig import clusters, measure
from rig.measure import MS
from rig.plans import Plan
from rig.results import Outcome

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


def by_size(plan: Plan, out: Outcome) -> None:
    table = out.table(
        "reshare",
        "One reshare of an RSA-2048 key",
        nodes="Nodes",
        threshold="Threshold",
        pace="Reshares",
        elapsed_ms="Elapsed, ms",
        mean_cpu_ms="CPU, mean node, ms",
        most_cpu_ms="CPU, busiest node, ms",
    )
    for size in plan.reshare_sizes:
        threshold = max(2, size // 2)
        paces = {"back to back": (1 + int(2 * plan.seconds), 0.0)}
        if size in CPU_TARGETS_MS:
            paces["spaced"] = (1 + int(2 * plan.seconds), plan.reshare_pause)
        with clusters.running_cluster(size) as cluster:
            cluster.split(keys.rsa(), threshold=threshold)
            for pace, (count, pause) in paces.items():
                cpu, elapsed = time_passes(cluster, count, pause)
                times = (elapsed, statistics.mean(cpu), max(cpu))
                table.add(size, threshold, pace, *(MS * it for it in times))
        if size in CPU_TARGETS_MS:
            name = f"A spaced reshare's CPU on the busiest of {size} nodes"
            out.target(name, MS * max(cpu), " ms", CPU_TARGETS_MS[size])
