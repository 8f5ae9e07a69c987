"""Hermes's kernels against OpenSSL's, and Hermes against CIRCL."""

import json
import shutil
import statistics
import sys
from concurrent.futures import ThreadPoolExecutor

from harness import build, keys
from harness.process import run
from rig import clusters, load, machine, measure
from rig.measure import MS
from rig.plans import BUSY, Plan
from rig.results import Outcome


def _times(*command: object) -> dict[str, float]:
    return dict(json.loads(run(*command).stdout))


def bare_kernel(seconds: float) -> float:
    """The CPU time of one of eight RSA-2048 powers, with every processor busy as under load."""
    command = (clusters.PROGRAMS / "bench-kernels", 2048, seconds, "node")
    with ThreadPoolExecutor(machine.processors()) as pool:
        copies = [pool.submit(_times, *command) for _ in range(machine.processors())]
    return statistics.mean(copy.result()["node"] for copy in copies)


def kernels(plan: Plan, out: Outcome) -> None:
    table = out.table(
        "kernels",
        "One power with a share",
        bits="Bits",
        openssl_ms="OpenSSL, ms",
        single_ms="AVX2, ms",
        single_speedup="Speed-up",
        single_512_ms="AVX-512, ms",
        single_512_speedup="Speed-up",
        ifma_ms="IFMA, ms",
        ifma_speedup="Speed-up",
        lanes_ms="AVX2 x4, ms each",
        lanes_speedup="Speed-up",
        ifma_lanes_ms="IFMA x8, ms each",
        ifma_lanes_speedup="Speed-up",
        node_ms="A node's choice for eight, ms each",
        node_speedup="Speed-up",
    )
    for bits in plan.bits:
        times = _times(clusters.PROGRAMS / "bench-kernels", bits, plan.seconds * bits / 3072)
        cells: list[object] = []
        for time in map(times.get, ("single", "single-512", "ifma", "lanes", "ifma-lanes", "node")):
            cells += [MS * time, times["openssl"] / time] if time else [None, None]
        table.add(str(bits), MS * times["openssl"], *cells)


def circl(plan: Plan, out: Outcome) -> None:
    program, key = clusters.PROGRAMS / "circl", keys.rsa()
    if not shutil.which("go"):
        print("Go is not installed, so CIRCL is left out", file=sys.stderr)
        return
    run("go", "build", "-buildvcs=false", "-o", program, cwd=build.SOURCE / "bench/circl")
    turns: dict[str, list[dict[str, float]]] = {}
    natives: list[float] = []
    with clusters.running_cluster() as cluster:
        key_file = cluster.split(key)
        for _ in range(plan.rounds):
            for name, callers in {"one caller": 1, f"{BUSY} callers": BUSY}.items():
                it = load.sign(cluster, key_file, key, plan.seconds / 2, callers)
                natives.append(it.native)
                times = {"signing": it.node_cpu, "combining": it.cpu}
                turns.setdefault(f"Hermes over TLS, {name}", []).append(times)
            times = _times(program, key.path, plan.seconds / 2)
            turns.setdefault("CIRCL tss/rsa, no network", []).append(times)
    table = out.table(
        "circl",
        "CPU time of an RSA-2048 signature, against CIRCL",
        signer="Signer",
        signing_ms="Both shares, ms",
        combining_ms="Combining, ms",
        multiple="Total, x",
    )
    native = statistics.median(natives)
    for name, side in turns.items():
        times = measure.medians(side)
        signing, combining = times["signing"], times["combining"]
        table.add(name, MS * signing, MS * combining, (signing + combining) / native)
