"""One nginx worker with very many sites, in a burst, and while the nodes are silent."""

import itertools
import os
import signal
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from harness import keys, procfs, wait
from harness.cluster import Cluster
from harness.keys import Key
from rig import clusters, load, measure, workers
from rig.load import Load
from rig.measure import MS
from rig.plans import Plan
from rig.relay import DelayedCluster
from rig.results import Outcome
from rig.workers import BLOCKING, LOCAL, NO_PROVIDER, WITH_MODULE, Worker

TARGET_SITES = 1000
BURST_DELAY_MS = 5
OUTAGE_VISITS_A_SECOND = 40
# A visit takes about 2 ms. One that takes longer than this counts, whole, as a stall.
STALL_SECONDS = 0.025


def _visit_all(worker: Worker) -> tuple[int, float]:
    """Returns the worker's descriptors and its MiB afterwards."""
    with ThreadPoolExecutor(4) as visitors:
        list(visitors.map(worker.fetch, worker.sites))
    wait.until(
        lambda: all(port != worker.port for port, _ in procfs.connections(worker.pid)),
        "the visitors' connections to close",
    )
    used = procfs.descriptor_count(worker.pid), procfs.peak_mebibytes(worker.pid)
    worker.process.stop()
    return used


def many_sites(plan: Plan, out: Outcome) -> None:
    count = plan.keys[-1]
    table = out.table(
        "sites",
        f"One nginx worker with {count:,} sites, all visited",
        key="Key",
        set_up="Set-up",
        descriptors="Descriptors",
        memory_mib="Peak memory, MiB",
    )
    for kind in plan.server_keys:
        key = clusters.KEYS[kind]()
        with clusters.running_cluster() as cluster:
            lab = cluster.lab
            # Copies, since newer versions of nginx load each path only once.
            copies = [lab.file("copy.key", key.path.read_bytes()) for _ in range(count)]
            sites = workers.sites_of(copies, key.cert)
            local = _visit_all(Worker(lab, key, sites=sites, env=NO_PROVIDER))
            sites = workers.sites_of(clusters.deal_keys(cluster, key, range(count)), key.cert)
            split = _visit_all(Worker(lab, key, sites=sites, module=True))
        table.add(kind, LOCAL, *local)
        table.add(kind, WITH_MODULE, *split)
        name, judged = f"A worker with {count:,} {kind} key files", count >= TARGET_SITES
        out.target(f"{name}: more descriptors", split[0] - local[0], "", 16, judged=judged)
        ratio = split[1] / local[1]
        out.target(f"{name}: memory, against local keys", ratio, "", 1.5, judged=judged)


def _unread_hellos(port: int) -> int:
    rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()[1:]]
    return sum(
        int(row[1][-4:], 16) == port
        and row[3] == procfs.TCP_ESTABLISHED
        and int(row[4].partition(":")[2], 16) > 0
        for row in rows
    )


def _all_at_once(worker: Worker, count: int) -> tuple[Load, float]:
    """The worker is stopped until every hello has arrived. Also returns the seconds from then."""
    with ThreadPoolExecutor(1) as background:
        os.kill(worker.pid, signal.SIGSTOP)
        try:
            visits = background.submit(load.visit, worker, 0, count, may_fail=True)
            wait.until(lambda: visits.done() or _unread_hellos(worker.port) >= count, "the hellos")
        finally:
            os.kill(worker.pid, signal.SIGCONT)
        elapsed = measure.elapsed(visits.result)
        return visits.result(), elapsed


def _links(worker: Worker, cluster: Cluster) -> set[tuple[int, int]]:
    """The relay cannot count a worker's dials, because busy nodes redial one another."""
    ports = {node.port for node in cluster}
    return {ends for ends in procfs.connections(worker.pid) if ends[1] in ports}


def burst(plan: Plan, out: Outcome) -> None:
    table = out.table(
        "burst",
        f"A burst of {plan.burst} handshakes",
        key="Key",
        set_up="Set-up",
        elapsed_ms="Elapsed, ms",
        failures="Failed",
        dials="New dials",
    )
    for kind in plan.server_keys:
        key = clusters.KEYS[kind]()
        with clusters.laboratory() as lab:
            cluster = DelayedCluster(lab)
            servers = workers.each_set_up(lab, key, cluster.split(key), "multi_accept on;")
            for worker in servers.values():
                worker.turn(plan.seconds / 10, 1)
            cluster.delay(BURST_DELAY_MS)
            for name, worker in servers.items():
                before = _links(worker, cluster)
                visits, elapsed = _all_at_once(worker, plan.burst)
                dials = len(_links(worker, cluster) - before)
                table.add(kind, name, MS * elapsed, visits.failures, dials)
    for field, what in (("failures", "failures"), ("dials", "new dials")):
        total = sum(row[field] for row in table.rows if row["set_up"] != LOCAL)
        out.target(f"A burst of {plan.burst} handshakes: {what}", total, "", 0)


def _keep_visiting(worker: Worker, done: threading.Event) -> int:
    """Visitors come at a steady rate, whatever became of earlier ones. Returns how many failed."""
    sites = itertools.cycle(worker.sites)
    visits: list[Future[None]] = []
    with ThreadPoolExecutor(400) as visitors:
        while not visits or not done.wait(1 / OUTAGE_VISITS_A_SECOND):
            visits.append(visitors.submit(worker.fetch, next(sites)))
        failures = sum(visit.done() and visit.exception() is not None for visit in visits)
        worker.process.kill()  # or the last visitors would wait for their time-outs
    return failures


def _watch_ordinary_site(worker: Worker, seconds: float) -> tuple[float, float, int]:
    """The longest stall, the stalled part of the other time, and the other sites' failures."""
    done = threading.Event()
    latencies: list[float] = []
    with ThreadPoolExecutor(1) as background:
        failures = background.submit(_keep_visiting, worker, done)
        started = time.monotonic()
        try:
            while (elapsed := time.monotonic() - started) < seconds or not latencies:
                latencies.append(measure.elapsed(worker.fetch))
                time.sleep(0.002)
        finally:
            done.set()
    stalls = [latency for latency in latencies if latency > STALL_SECONDS]
    longest = max(stalls, default=0.0)
    return longest, (sum(stalls) - longest) / (elapsed - longest), failures.result()


def _outage_workers(plan: Plan, cluster: Cluster, key: Key) -> dict[str, Worker]:
    lab, half = cluster.lab, plan.outage_sites // 2
    rsa = workers.sites_of(clusters.deal_keys(cluster, key, range(half)), key.cert)
    ec = clusters.deal_keys(cluster, keys.ec(), range(half, plan.outage_sites))
    split = rsa | {f"ec-{name}": it for name, it in workers.sites_of(ec, keys.ec().cert).items()}
    whole = {name: key if name in rsa else keys.ec() for name in split}
    env = lab.provider_env_with(timeout_ms=plan.outage_timeout_ms)
    return {
        LOCAL: Worker(lab, key, sites=whole, env=NO_PROVIDER),
        BLOCKING: Worker(lab, key, sites=split, env=env),
        WITH_MODULE: Worker(lab, key, sites=split, env=env, module=True),
    }


def outage(plan: Plan, out: Outcome) -> None:
    table = out.table(
        "outage",
        f"An ordinary site beside {plan.outage_sites} others, while the nodes are silent",
        set_up="The other sites",
        seconds="Watched, s",
        longest_ms="Longest stall, ms",
        percent="Stalled, % of the other time",
        failures="Failed visits to the other sites",
    )
    timeout = plan.outage_timeout_ms / MS
    watched = {LOCAL: 0.2 * timeout, BLOCKING: 3 * timeout, WITH_MODULE: 1.4 * timeout}
    with clusters.running_cluster() as cluster:
        servers = _outage_workers(plan, cluster, keys.rsa())
        for worker in servers.values():
            for site in worker.sites:
                worker.fetch(site)
        for node in cluster:
            node.freeze()
        for name, worker in servers.items():
            longest, part, failures = _watch_ordinary_site(worker, watched[name])
            table.add(name, watched[name], MS * longest, 100 * part, failures)
    _, blocking, module = table.rows
    name = "An ordinary site in an outage"
    # The margin is for the visit itself, and for the handshakes that queued before it.
    longest = 100 * blocking["longest_ms"] / plan.outage_timeout_ms
    out.target(f"{name}: longest stall", longest, "% of `timeout_ms`", 105)
    out.target(f"{name}: other stalls", blocking["percent"], "% of the time", 10)
    out.target(f"{name}: longest stall with the module", module["longest_ms"], " ms", 0)
