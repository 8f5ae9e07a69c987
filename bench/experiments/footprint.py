"""A node with nothing to do, and one with very many keys and clients."""

import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import keys, procfs
from harness.cluster import Cluster
from harness.nginx import Nginx
from harness.shares import settle
from rig import clusters, load, measure
from rig.measure import MS
from rig.plans import Plan
from rig.results import Outcome

from .resharing import time_passes

TARGET_KEYS = 1000
# A pass is linear if a key in the largest costs at most this many times a key in the smallest.
GROWTH_TARGET = 1.5
BACKUP_TARGET_SECONDS = 10


def _memory(cluster: Cluster) -> float:
    return max(map(procfs.peak_mebibytes, clusters.pids(cluster)))


def _idle_percent(cluster: Cluster, seconds: float) -> float:
    with measure.cpu_time(clusters.pids(cluster)) as used:
        elapsed = measure.elapsed(lambda: time.sleep(seconds))
    return 100 * max(used) / elapsed


def idle(plan: Plan, out: Outcome) -> None:
    with clusters.running_cluster() as cluster:
        clusters.deal_keys(cluster, keys.rsa(), range(5))
        clusters.deal_keys(cluster, keys.ec(), range(5, 10))
        time.sleep(plan.reshare_pause)
        percent = _idle_percent(cluster, 5 * plan.seconds)
        out.target("Idle node with 10 keys: CPU", percent, "% of a core", 1)
        out.target("Idle node with 10 keys: memory", _memory(cluster), " MiB", 20)


def _handshakes_during_pass(cluster: Cluster, nginx: Nginx) -> list[float]:
    """Any failed handshake ends the experiment."""
    with ThreadPoolExecutor(1) as background:
        reshare = background.submit(cluster.reshare)
        latencies = [measure.elapsed(nginx.handshake)]
        while not reshare.done():
            time.sleep(0.02)  # a probe, not a load
            latencies.append(measure.elapsed(nginx.handshake))
        reshare.result()
    return latencies


def _links_of_children(pid: int) -> int:
    files = (file for child in procfs.children(pid) for file in procfs.open_files(child))
    return sum(file.startswith("socket:") for file in files)


def _with_clients(plan: Plan, out: Outcome, crowded: Cluster, key_files: list[Path]) -> None:
    key, count = keys.rsa(), len(key_files)
    command = (clusters.LOAD_PROGRAM, "hold", *key_files)
    holder = crowded.lab.spawn("clients", command, crowded.lab.provider_env)
    holder.wait_for_log("^holding")
    with clusters.running_cluster() as empty:
        sides = ((empty, empty.split(key)), (crowded, key_files[-1]))
        turns = [
            [load.sign(*side, key, plan.seconds / 2) for side in sides] for _ in range(plan.rounds)
        ]
        table = out.table(
            "many-keys",
            "Many keys, each with a connected client",
            keys="Keys",
            links="Idle links to the nodes",
            latency_ms="Latency, ms",
            idle_percent="Idle CPU, % of a core",
            memory_mib="Peak memory, MiB",
        )
        sizes = ((1, 0), (count, _links_of_children(holder.pid)))
        for size, (cluster, _), loads in zip(sizes, sides, zip(*turns)):
            latency = MS * statistics.median(it.median for it in loads)
            table.add(*size, latency, _idle_percent(cluster, plan.seconds), _memory(cluster))
    holder.stop()
    name, judged = f"Node with {count:,} keys and {count:,} clients", count >= TARGET_KEYS
    out.target(f"{name}: memory", _memory(crowded), " MiB", 150, judged=judged)
    ratio = statistics.median(many.median / one.median for one, many in turns)
    out.target(f"{name}: latency, against one key's", 100 * ratio, "%", 110, judged=judged)


def many_keys(plan: Plan, out: Outcome) -> None:
    key = keys.rsa()
    passes = out.table(
        "passes",
        "A reshare of many keys",
        keys="Keys",
        elapsed_s="Elapsed, s",
        cpu_ms="CPU per key, busiest node, ms",
        handshakes="Handshakes meanwhile",
        median_ms="Median, ms",
        worst_ms="Worst, ms",
    )
    key_files: list[Path] = []
    with clusters.running_cluster() as cluster:
        for count in plan.keys:
            key_files += clusters.deal_keys(cluster, key, range(len(key_files), count))
            # Two passes, so that the CPU time includes no signature.
            cpu, elapsed = time_passes(cluster, 1)
            nginx = Nginx(cluster.lab, key_files[0], key.cert, workers=1).start()
            probes = _handshakes_during_pass(cluster, nginx)
            nginx.process.stop()
            spread = (len(probes), MS * statistics.median(probes), MS * max(probes))
            passes.add(count, elapsed, MS * max(cpu) / count, *spread)
        time.sleep(plan.reshare_pause)
        _with_clients(plan, out, cluster, key_files)
    name = f"CPU per key in a reshare of {plan.keys[-1]:,} keys, against one of {plan.keys[0]:,}"
    out.target(name, passes.rows[-1]["cpu_ms"] / passes.rows[0]["cpu_ms"], "", GROWTH_TARGET)


def backup(plan: Plan, out: Outcome) -> None:
    count = plan.keys[-1]
    table = out.table(
        "backup",
        "A backup of many RSA-2048 keys",
        keys="Keys",
        elapsed_s="Elapsed, s",
        cpu_s="CPU, busiest node, s",
        size_mib="File, MiB",
    )
    with clusters.running_cluster() as cluster:
        clusters.deal_keys(cluster, keys.rsa(), range(count))
        cluster.dealer("policy", "set", "--backups", "on")
        settle(cluster)
        file = cluster.lab.path("backup")
        with measure.cpu_time(clusters.pids(cluster)) as used:
            elapsed = measure.elapsed(
                lambda: cluster.dealer("backup", "--out", file, identity=cluster.cron)
            )
        table.add(count, elapsed, max(used), file.stat().st_size / 2**20)
    name = f"A backup of {count:,} keys"
    out.target(name, elapsed, " s", BACKUP_TARGET_SECONDS, judged=count >= TARGET_KEYS)
