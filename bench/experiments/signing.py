"""One signature with three nodes and threshold 2, against one with the whole key."""

import statistics

from harness import keys
from rig import clusters, edwards, load, machine, measure
from rig.load import Load
from rig.measure import MS, US
from rig.plans import BUSY, Plan
from rig.relay import DelayedCluster
from rig.results import Outcome

from . import arithmetic


def _tabulate(out: Outcome, name: str, title: str, loads: dict[int, Load]) -> None:
    table = out.table(
        name,
        title,
        callers="Callers",
        native_us="Native, µs",
        latency_us="Latency, µs",
        percentile_99_us="99%, µs",
        client_cpu_us="Server CPU, µs",
        node_cpu_us="CPU of all nodes, µs",
        per_second="Signatures a second",
    )
    for count, it in loads.items():
        times = (it.native, it.median, it.percentile_99, it.cpu, it.node_cpu)
        table.add(count, *(US * time for time in times), it.rate)


def rsa(plan: Plan, out: Outcome) -> None:
    key = keys.rsa()
    rounds, efficiencies = [], []
    with clusters.running_cluster() as cluster:
        key_file = cluster.split(key)
        idle = load.sign(cluster, key_file, key, 4 * plan.seconds)
        for _ in range(plan.rounds):
            rounds.append(load.sign(cluster, key_file, key, 1.5 * plan.seconds, BUSY))
            # A signature takes two powers.
            efficiencies.append(2 * arithmetic.bare_kernel(plan.seconds / 2) / rounds[-1].node_cpu)
    busy = sorted(rounds, key=lambda it: it.node_cpu / it.native)[len(rounds) // 2]
    _tabulate(out, "rsa", "RSA-2048", {1: idle, BUSY: busy})
    out.target("RSA-2048 latency, idle", idle.multiple, "x", 3.8, floor=3.3)
    name = f"RSA-2048 CPU of all nodes per signature, {BUSY} callers"
    out.target(
        name, busy.node_cpu / busy.native, "x", 4.0 if machine.has_ifma() else 4.5, floor=4.4
    )
    name = "A node's throughput over TLS, against its bare kernel's"
    out.target(name, 100 * statistics.median(efficiencies), "%", 97, at_least=True)


def p256(plan: Plan, out: Outcome) -> None:
    key = keys.ec()
    with clusters.running_cluster() as cluster:
        key_file = cluster.split(key)
        loads = {n: load.sign(cluster, key_file, key, 4 * plan.seconds, n) for n in (1, BUSY)}
    _tabulate(out, "p256", "P-256", loads)
    one = loads[1]
    out.target("P-256 latency", one.multiple, "x", 6, floor=4.7)
    name = "P-256 latency, 99th percentile against the median"
    out.target(name, one.percentile_99 / one.median, " times", 3)
    for callers, it, most in (("one caller", one, 9), (f"{BUSY} callers", loads[BUSY], 6)):
        name = f"P-256 CPU of all nodes per signature, with presigning, {callers}"
        out.target(name, it.node_cpu / it.native, "x", most, floor=5.5)


def ed25519(plan: Plan, out: Outcome) -> None:
    key = keys.ed25519()
    with clusters.running_cluster() as cluster:
        key_file = cluster.split(key)
        loads = {n: load.sign(cluster, key_file, key, 4 * plan.seconds, n) for n in (1, BUSY)}
    _tabulate(out, "ed25519", "Ed25519", loads)
    signer, verifier = (time / loads[1].native for time in edwards.bare_times(plan.seconds))
    out.target("Ed25519 latency", loads[1].multiple, "x", 8.5, floor=round(signer + verifier, 1))
    for callers, it in (("one caller", loads[1]), (f"{BUSY} callers", loads[BUSY])):
        name = f"Ed25519 CPU of all nodes per signature, {callers}"
        out.target(name, it.node_cpu / it.native, "x", 12, floor=round(2 * signer, 1))
    with machine.one_processor(), clusters.running_cluster() as cluster:
        alone = load.sign(cluster, cluster.split(key), key, 4 * plan.seconds)
    name = "Ed25519 CPU of all nodes per signature, one caller, with all on one processor"
    out.target(name, alone.node_cpu / alone.native, "x", 12, judged=False)

    delay_ms = plan.delays_ms[-1]
    with clusters.laboratory() as lab:
        distant = DelayedCluster(lab)
        key_file = distant.split(key)
        distant.delay(delay_ms)
        far = load.sign(distant, key_file, key, 2 * plan.seconds)
    name = f"Ed25519 on a warm link: whole round trips of {delay_ms} ms in a signature's latency"
    out.target(name, MS * far.median // delay_ms, "", 1)


def first(plan: Plan, out: Outcome) -> None:
    table = out.table(
        "first",
        "The first signature of a new process",
        key="Key",
        kept="Kept",
        load_ms="Starting OpenSSL and loading the key, ms",
        sign_ms="First signature, ms",
        cpu_ms="CPU for both, ms",
        process_cpu_ms="With the process's start, ms",
        node_cpu_ms="CPU of all nodes, ms",
    )
    count = 1 + int(15 * plan.seconds)
    with clusters.running_cluster() as cluster:
        for name, make in clusters.KEYS.items():
            key_file = cluster.split(make(), name=name)
            sides = {"local": (make().path, None), "Hermes": (key_file, cluster.lab.provider_env)}
            with measure.cpu_time(clusters.pids(cluster)) as nodes:
                turns = [[load.first(*side) for side in sides.values()] for _ in range(count)]
            for kept, samples in zip(sides, zip(*turns)):
                times = measure.medians(samples)
                node_cpu = MS * sum(nodes) / count if kept == "Hermes" else None
                table.add(name, kept, *(MS * time for time in times.values()), node_cpu)
            local, split = (row["cpu_ms"] for row in table.rows[-2:])
            figure = f"{name}: a new process's CPU to load the key and sign, against a local key"
            out.target(figure, split / local, "", 2)
