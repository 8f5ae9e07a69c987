"""Signing as nodes, threshold, callers and distance grow."""

import functools
import itertools
import statistics

from harness import keys
from harness.cluster import Cluster
from rig import clusters, load, measure
from rig.measure import MS
from rig.plans import BUSY, Plan
from rig.relay import DelayedCluster
from rig.results import Outcome

from .resharing import time_passes


def sharing(plan: Plan, out: Outcome) -> None:
    table = out.table(
        "sharing",
        "RSA-2048 by nodes and threshold",
        nodes="Nodes",
        threshold="Threshold",
        latency_ms="Latency, ms",
        network_ms="Network and nodes, ms",
        combining_ms="Combining, ms",
        node_cpu_ms="CPU of all nodes, ms",
        per_second=f"Signatures a second, {BUSY} callers",
    )
    key = keys.rsa()
    for size, group in itertools.groupby(plan.sharings, lambda it: it[0]):
        with clusters.running_cluster(size) as cluster:
            for _, threshold in group:
                key_file = cluster.split(key, threshold=threshold, name=f"key{threshold}")
                one = load.sign(cluster, key_file, key, 0.3 * plan.seconds)
                busy = load.sign(cluster, key_file, key, 0.5 * plan.seconds, BUSY)
                times = (one.median, one.median - one.cpu, one.cpu, one.node_cpu)
                table.add(size, threshold, *(MS * time for time in times), busy.rate)


def callers(plan: Plan, out: Outcome) -> None:
    table = out.table(
        "callers",
        "Concurrent callers",
        key="Key",
        callers="Callers",
        per_second="Signatures a second",
        latency_ms="Latency, ms",
        percentile_99_ms="99%, ms",
        client_cpu_ms="Server CPU, ms",
        node_cpu_ms="CPU of all nodes, ms",
        failures="Failed",
        cold_failures="Failed in the warm-up",
    )
    for name, make in clusters.KEYS.items():
        with clusters.running_cluster() as cluster:
            key_file = cluster.split(make())
            for count in plan.callers:
                seconds = plan.seconds * (0.5 + count / 500)
                it = load.sign(cluster, key_file, make(), seconds, count, may_fail=True)
                times = (MS * time for time in (it.median, it.percentile_99, it.cpu, it.node_cpu))
                table.add(name, count, it.rate, *times, it.failures, it.cold_failures)


def threads(plan: Plan, out: Outcome) -> None:
    many = plan.callers[-1]
    table = out.table(
        "threads",
        "Signatures a second by threads",
        key="Key",
        kept="Kept",
        few=f"{BUSY} threads",
        many=f"{many:,} threads",
        percent="%",
    )
    for name, make in clusters.KEYS.items():
        key = make()
        with clusters.running_cluster() as cluster:
            sides = {"local": (key.path, 1), "Hermes": (cluster.split(key), plan.few_rounds)}
            for kept, (key_file, rounds) in sides.items():
                sign = functools.partial(load.sign, cluster, key_file, key, plan.seconds / 2)
                turns = [(sign(BUSY).rate, sign(many).rate) for _ in range(rounds)]
                percent = statistics.median(100 * crowd / few for few, crowd in turns)
                table.add(name, kept, *map(statistics.median, zip(*turns)), percent)
        figure = f"{name} signatures a second with {many:,} threads, against {BUSY}"
        out.target(figure, percent, "%", 80, at_least=True)


def _time_keygen(cluster: Cluster, threshold: int, name: str) -> float:
    flags = ("--curve", "P-256", "--threshold", threshold, "--out", cluster.lab.path("new.key"))
    elapsed = measure.elapsed(lambda: cluster.dealer("keygen", "--name", name, *flags))
    cluster.dealer("delete", name, "--yes")
    return elapsed


def ecdsa(plan: Plan, out: Outcome) -> None:
    table = out.table(
        "ecdsa",
        "P-256 by nodes",
        nodes="Nodes",
        threshold="Threshold",
        latency_ms="Latency, ms",
        node_cpu_ms="CPU of all nodes, ms",
        per_second=f"Signatures a second, {BUSY} callers",
        keygen_ms="Key generation, ms",
        reshare_ms="Reshare, ms",
        reshare_cpu_ms="Its CPU, busiest node, ms",
    )
    key = keys.ec()
    for size in plan.ecdsa_sizes:
        threshold = (size + 1) // 2
        with clusters.running_cluster(size) as cluster:
            key_file = cluster.split(key, threshold=threshold)
            cpu, reshare = time_passes(cluster, plan.rounds)
            keygens = [_time_keygen(cluster, threshold, f"new{n}") for n in range(plan.rounds)]
            one, busy = (load.sign(cluster, key_file, key, plan.seconds / 2, n) for n in (1, BUSY))
        changes = (MS * time for time in (statistics.median(keygens), reshare, max(cpu)))
        table.add(size, threshold, MS * one.median, MS * one.node_cpu, busy.rate, *changes)


def delay(plan: Plan, out: Outcome) -> None:
    table = out.table(
        "delay",
        "Added delay",
        key="Key",
        delay_ms="Added round-trip time, ms",
        latency_ms="Latency, ms",
        percentile_99_ms="99%, ms",
        round_trips="Round trips per signature",
    )
    for name, make in clusters.KEYS.items():
        with clusters.laboratory() as lab:
            cluster = DelayedCluster(lab)
            key_file = cluster.split(make())
            undelayed = 0.0
            for added in (0, *plan.delays_ms):
                cluster.delay(added)
                it = load.sign(cluster, key_file, make(), plan.seconds * (0.3 + added / 100))
                undelayed = undelayed or it.median
                trips = MS * (it.median - undelayed) / added if added else None
                table.add(name, added, MS * it.median, MS * it.percentile_99, trips)
