"""Full TLS 1.3 handshakes with the distribution's servers."""

import statistics
import time
from concurrent.futures import ThreadPoolExecutor

from harness import keys
from harness.apache import Apache
from harness.cluster import Cluster
from harness.dovecot import Dovecot, DovecotLongLived
from harness.nginx import Nginx
from harness.server import Server
from rig import clusters, load, measure
from rig.measure import MS
from rig.plans import Plan
from rig.results import Outcome
from rig.workers import NO_PROVIDER

VISITORS = 4
SERVERS: dict[str, type[Server]] = {
    "nginx": Nginx,
    "Apache": Apache,
    "Dovecot": Dovecot,
    "Dovecot, long-lived": DovecotLongLived,
}


def _turn(cluster: Cluster, server: Server, seconds: float) -> dict[str, float]:
    pids = [server.process.pid, *clusters.pids(cluster)]
    with measure.cpu_time(pids, measure.family_cpu_seconds) as used:
        it = load.visit(server, seconds, VISITORS)
    return {
        "rate": it.rate,
        "latency": MS * it.median,
        "server": MS * used[0] / it.count,
        "nodes": MS * sum(used[1:]) / it.count,
    }


def _compare(plan: Plan, cluster: Cluster, pair: list[Server]) -> list[dict[str, float]]:
    seconds = plan.seconds * (0.6 if isinstance(pair[0], Nginx) else 0.3)
    for server in pair:
        load.visit(server.start(), seconds / 5, VISITORS)
    turns = [[_turn(cluster, server, seconds) for server in pair] for _ in range(plan.rounds)]
    with ThreadPoolExecutor() as pool:  # Dovecot takes a second to stop
        list(pool.map(lambda server: server.process.stop(), pair))
    return [measure.medians(side) for side in zip(*turns)]


def against_local_key(plan: Plan, out: Outcome) -> None:
    table = out.table(
        "servers",
        "Servers, against a local key",
        server="Server",
        key="Key",
        kept="Kept",
        per_second="Handshakes a second",
        latency_ms="Latency, ms",
        server_cpu_ms="Server CPU, ms",
        node_cpu_ms="CPU of all nodes, ms",
    )
    for kind in plan.server_keys:
        key = clusters.KEYS[kind]()
        with clusters.running_cluster() as cluster:
            lab, key_file = cluster.lab, cluster.split(key)
            for name, make in SERVERS.items():
                plain = make(lab, key.path, key.cert, workers=1, env=NO_PROVIDER)
                local, split = _compare(plan, cluster, [plain, make(lab, key_file, key.cert, 1)])
                table.add(name, kind, "local", *{**local, "nodes": None}.values())
                table.add(name, kind, "Hermes", *split.values())


def _rate_with_reshare(cluster: Cluster, nginx: Nginx, period: float) -> float:
    with ThreadPoolExecutor(1) as background:
        visits = background.submit(load.visit, nginx, period, VISITORS)
        time.sleep(period / 5)  # early, so that the links it renews are renewed within the period
        cluster.reshare()
        return visits.result().rate


def while_resharing(plan: Plan, out: Outcome) -> None:
    """Each period with a reshare stands between two without, which cancels a steady drift."""
    key, period = keys.rsa(), plan.reshare_period
    table = out.table(
        "reshare-load",
        f"nginx's handshakes a second, in periods of {period:g} s",
        before="No reshare",
        during="One reshare",
        after="No reshare",
        percent="Against their mean, %",
    )
    with clusters.running_cluster() as cluster:
        nginx = Nginx(cluster.lab, cluster.split(key), key.cert, workers=1).start()
        load.visit(nginx, period / 10, VISITORS)
        before = load.visit(nginx, period, VISITORS).rate
        for _ in range(max(1, round(2.5 * plan.seconds))):
            during = _rate_with_reshare(cluster, nginx, period)
            after = load.visit(nginx, period, VISITORS).rate
            table.add(before, during, after, 200 * during / (before + after))
            before = after
    figure = statistics.median(row["percent"] for row in table.rows)
    name = f"Handshake rate with a reshare every {period:g} s, against none"
    out.target(name, figure, "%", 98, at_least=True)
