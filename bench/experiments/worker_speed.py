"""The CPU time and the rate of one nginx worker, blocking and with the module."""

import statistics
from concurrent.futures import ThreadPoolExecutor

from harness import keys
from rig import clusters, load, machine, measure, workers
from rig.measure import US
from rig.plans import Plan
from rig.relay import DelayedCluster
from rig.results import Outcome
from rig.workers import BLOCKING, LOCAL, WITH_MODULE, Worker

VISITORS = 32
NEAR_MS, FAR_MS = 5, 50

Turns = list[dict[str, float]]


def _ratio(field: str, these: Turns, those: Turns) -> float:
    """A VM's speed drifts, so each turn is compared with its neighbour."""
    return statistics.median(a[field] / b[field] for a, b in zip(these, those))


def server_cpu(plan: Plan, out: Outcome) -> None:
    table = out.table(
        "server-cpu",
        "The server's CPU time with RSA-2048",
        work="For",
        local_us="Local key, µs",
        hermes_us="Hermes, µs",
        ratio="Ratio",
    )
    key, ifma = keys.rsa(), machine.has_ifma()
    with clusters.running_cluster() as cluster:
        key_file = cluster.split(key)
        one = load.sign(cluster, key_file, key, 1.5 * plan.seconds)
        servers = workers.each_set_up(cluster.lab, key, key_file)
        turns: dict[str, Turns] = {name: [] for name in servers}
        for seconds in (0.05, *[0.2] * plan.rounds):
            for name, worker in servers.items():
                turns[name].append(worker.turn(seconds * plan.seconds, VISITORS))
    table.add("a signature", US * one.native, US * one.cpu, one.cpu / one.native)
    figure = "The server's CPU per RSA-2048 signature"
    out.target(figure, one.cpu / one.native, "x", 0.35 if ifma else 0.25, floor=0.16)
    local = turns[LOCAL][1:]  # the first turn is the warm-up
    for name, how in ((BLOCKING, "blocking"), (WITH_MODULE, "with the module")):
        ratio = _ratio("cpu", turns[name][1:], local)
        times = (measure.medians(side)["cpu"] for side in (local, turns[name][1:]))
        table.add(f"a handshake in nginx, {how}", *times, ratio)
        figure = f"nginx's CPU per RSA handshake, {how}, against a local key"
        out.target(figure, ratio, "", 0.85 if ifma else 0.6, floor=0.55)


def _turn_at(
    cluster: DelayedCluster, worker: Worker, delay_ms: int, seconds: float, visitors: int
) -> dict[str, float]:
    cluster.delay(delay_ms)
    return worker.turn(seconds, visitors, cluster.relay.pid)


def _rates(plan: Plan, kind: str) -> dict[tuple[str, int], Turns]:
    """By set-up and delay. More visitors would only lengthen a blocking worker's queue."""
    key, seconds = clusters.KEYS[kind](), plan.seconds
    cases = [(LOCAL, 0, 0.25, VISITORS), (BLOCKING, 0, 0.25, 4), (BLOCKING, NEAR_MS, 0.25, 4)]
    cases += [(WITH_MODULE, delay, 0.35, VISITORS) for delay in (0, NEAR_MS)] * plan.rounds
    if kind == "P-256":
        cases += [(BLOCKING, FAR_MS, 0.5, 4)]
        cases += [(WITH_MODULE, FAR_MS, 0.75, 2 * VISITORS)] * plan.few_rounds
    turns: dict[tuple[str, int], Turns] = {}
    with clusters.laboratory() as lab:
        cluster = DelayedCluster(lab)
        servers = workers.each_set_up(lab, key, cluster.split(key))
        for worker in servers.values():
            worker.turn(seconds / 10, VISITORS)
        for name, delay, part, visitors in cases:
            turn = _turn_at(cluster, servers[name], delay, part * seconds, visitors)
            turns.setdefault((name, delay), []).append(turn)
    return turns


def at_a_distance(plan: Plan, out: Outcome) -> None:
    table = out.table(
        "module-delay",
        "One nginx worker at a distance from the nodes",
        key="Key",
        set_up="Set-up",
        delay_ms="Added round-trip time, ms",
        per_second="Handshakes a second",
        worker_cpu_us="Worker's CPU, µs",
        relay_cpu_us="Relay's CPU, µs",
    )
    for kind in clusters.KEYS:
        turns = _rates(plan, kind)
        for name, delay in sorted(turns, key=lambda case: (case[0] != LOCAL, case)):
            it = measure.medians(turns[name, delay])
            added, relay = (None, None) if name == LOCAL else (delay, it["others"])
            table.add(kind, name, added, it["rate"], it["cpu"], relay)
        percent = 100 * _ratio("rate", turns[WITH_MODULE, NEAR_MS], turns[WITH_MODULE, 0])
        figure = f"{kind} handshake rate with the module at {NEAR_MS} ms, against 0 ms"
        out.target(figure, percent, "%", 85, at_least=True)
        if (BLOCKING, FAR_MS) in turns:
            fast, slow = (measure.medians(turns[it, FAR_MS]) for it in (WITH_MODULE, BLOCKING))
            figure = f"{kind} handshake rate with the module at {FAR_MS} ms, against blocking"
            out.target(figure, fast["rate"] / slow["rate"], " times", 20, at_least=True)


def with_ordinary_keys(plan: Plan, out: Outcome) -> None:
    """Drift between turns exceeds the margin, so the two workers are loaded at the same time."""
    table = out.table(
        "module-cost",
        "nginx's CPU time per handshake with an ordinary key",
        key="Key",
        without_us="Without the module, µs",
        with_us="With it, µs",
        percent="%",
    )
    for kind in plan.server_keys:
        key, turns = clusters.KEYS[kind](), []
        # A process keeps the luck of its memory layout, so each turn has new ones.
        for _ in range(plan.many_rounds):
            with clusters.laboratory() as lab, ThreadPoolExecutor(2) as pool:
                pair = [Worker(lab, key, module=module) for module in (False, True)]
                for part in (0.05, 0.4):
                    turn = list(pool.map(Worker.turn, pair, [part * plan.seconds] * 2, [4, 4]))
                turns.append(turn)
        without, loaded = (list(side) for side in zip(*turns))
        percent = 100 * _ratio("cpu", loaded, without)
        table.add(kind, *(measure.medians(side)["cpu"] for side in (without, loaded)), percent)
        figure = f"nginx's CPU with the module and an ordinary {kind} key, against no module"
        out.target(figure, percent, "%", 103)
