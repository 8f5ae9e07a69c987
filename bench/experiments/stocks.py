"""ECDSA stocks: across a reshare at a distance, with many keys, and through a reboot."""

import time
from collections.abc import Sequence

from harness import keys
from rig import clusters, measure, turns
from rig.measure import MS
from rig.plans import BUSY, Plan
from rig.relay import DelayedCluster
from rig.results import Outcome

FAR_MS = 300
HOT_KEYS = 4
REBOOT_RATE = 100
REBOOT_SECONDS = 60


def _is_smoke(plan: Plan) -> bool:
    return plan.name == "smoke"


def far_reshare(plan: Plan, out: Outcome) -> None:
    table = out.table(
        "far-reshare",
        "P-256 across a reshare of four distant nodes",
        callers="Callers",
        first_ms="First signature, ms",
        reshare_s="Reshare, s",
        signatures="Signatures",
        failures="Failed",
        round_trips="Slowest, round trips",
    )
    far_ms, seconds = (1, 0.1) if _is_smoke(plan) else (FAR_MS, 15)
    for callers in (1,) if _is_smoke(plan) else (1, 64):
        with clusters.laboratory() as lab:
            cluster = DelayedCluster(lab, 4)
            files = [cluster.split(keys.ec())]
            cluster.delay(far_ms)
            time.sleep(seconds / 2)  # for the nodes to measure it
            first = turns.result(turns.start(cluster, files, callers=1, warm_up=0, seconds=0))
            load = turns.start(
                cluster, files, callers=callers, warm_up=30 * callers, seconds=seconds
            )
            elapsed = measure.elapsed(cluster.reshare)
            it = turns.result(load)
        trips = MS * it["slowest"] / far_ms
        table.add(callers, MS * first["slowest"], elapsed, it["count"], it["failures"], trips)
    out.target("Failed signatures across a distant reshare", _sum(table.rows, "failures"), "", 0)
    slowest = max(row["round_trips"] for row in table.rows)
    out.target("The slowest of them", slowest, " round trips", 3)


def _sum(rows: Sequence[dict[str, float]], column: str) -> float:
    return sum(row[column] for row in rows)


def many_keys(plan: Plan, out: Outcome) -> None:
    table = out.table(
        "ec-keys",
        "P-256 by keys in use",
        keys="Keys",
        hot="Hot keys",
        per_second="Signatures a second",
        failures="Failed",
        node_cpu_ms="CPU of all nodes, ms",
    )
    most = plan.keys[-1]
    seconds = 5 * plan.seconds
    with clusters.running_cluster() as cluster:
        files = clusters.deal_keys(cluster, keys.ec(), range(most))
        for count, hot in ((1, 0), (most, 0), (most, min(HOT_KEYS, most))):
            load = turns.start(
                cluster, files[:count], callers=BUSY, warm_up=10 * most, seconds=seconds, hot=hot
            )
            with measure.cpu_time(clusters.pids(cluster)) as used:
                it = turns.result(load)
            cpu_ms = MS * sum(used) / it["count"]
            table.add(count, hot, it["count"] / seconds, it["failures"], cpu_ms)
    one, *many = (row["node_cpu_ms"] for row in table.rows)
    out.target(f"P-256 CPU of all nodes with {most:,} keys, against one", max(many) / one, "", 2)


def reboot(plan: Plan, out: Outcome) -> None:
    table = out.table(
        "reboot",
        f"One of three nodes is down right after a reshare, at {REBOOT_RATE} signatures a second",
        reshare_s="Reshare, s",
        before_s="Stock before, s",
        down_s="Down, s",
        after_s="Stock after, s",
        signatures="Signatures",
        failures="Failed",
    )
    warm_up, down = (1, 0.0) if _is_smoke(plan) else (12 * REBOOT_RATE, REBOOT_SECONDS)
    with clusters.running_cluster() as cluster:
        files = [cluster.split(keys.ec())]
        load = turns.start(
            cluster, files, callers=8, warm_up=warm_up, seconds=1.2 * down, rate=REBOOT_RATE
        )
        elapsed = measure.elapsed(cluster.reshare)
        before = cluster.keys()["www"].get("stock_seconds")
        cluster["b"].kill()
        time.sleep(down)
        after = cluster.keys()["www"].get("stock_seconds")
        cluster["b"].start()
        it = turns.result(load)
    table.add(elapsed, before, down, after, it["count"], it["failures"])
    out.target("Failed signatures while one of three nodes reboots", it["failures"], "", 0)
