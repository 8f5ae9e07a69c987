"""What a command about one key costs as a cluster grows, and a cluster at its limits."""

import resource
import statistics
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from harness import keys, openssl, procfs, wait
from harness.cluster import Cluster
from harness.node import Node
from harness.ports import HOST
from rig import clusters, measure
from rig.measure import MS
from rig.plans import Plan
from rig.results import Outcome

KEYS_MAX = 4096
CLIENTS_PER_KEY = 4  # which makes 16,384
RSA_ONE_IN = 8
BATCH = 256
FLATNESS_TARGET = 1.25


def _cpu_of_commands() -> float:
    """Of the children that have ended."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


@contextmanager
def _cost(cluster: Cluster) -> Iterator[list[float]]:
    """After the body: elapsed time, the commands' CPU time, and the busiest node's."""
    cost: list[float] = []
    running = [node.process.pid for node in cluster if node.process.running]
    started, before = time.perf_counter(), _cpu_of_commands()
    with measure.cpu_time(running) as used:
        yield cost
    cost += [time.perf_counter() - started, _cpu_of_commands() - before, max(used)]


def _split_cost(cluster: Cluster, name: str) -> list[float]:
    with _cost(cluster) as cost:
        cluster.split(keys.rsa(), name=name)
    cluster.dealer("delete", name, "--yes")
    return cost


def split(plan: Plan, out: Outcome) -> None:
    table = out.table(
        "split",
        "One more split of an RSA-2048 key",
        keys="Keys",
        elapsed_ms="Elapsed, ms",
        dealer_ms="Dealer's CPU, ms",
        node_ms="CPU, busiest node, ms",
    )
    with ExitStack() as stack:
        sides = [stack.enter_context(clusters.running_cluster()) for _ in plan.keys]
        for cluster, count in zip(sides, plan.keys):
            clusters.deal_keys(cluster, keys.rsa(), range(count))
        turns = [
            [_split_cost(cluster, f"new{turn}") for cluster in sides]
            for turn in range(4 * plan.rounds)
        ]
    for count, costs in zip(plan.keys, zip(*turns)):
        table.add(count, *(MS * statistics.median(column) for column in zip(*costs)))
    growth = table.rows[-1]["elapsed_ms"] / table.rows[0]["elapsed_ms"]
    name = f"A split beside {plan.keys[-1]:,} keys, against one beside {plan.keys[0]:,}"
    out.target(name, growth, "", FLATNESS_TARGET)


class FullCluster:
    """Each step fails if its result is wrong, and adds its costs to the table."""

    def __init__(self, cluster: Cluster, count: int, out: Outcome) -> None:
        self.cluster, self.count = cluster, count
        self.ends: list[tuple[Path, keys.Key]] = []  # the first key and the last
        self.table = out.table(
            "limits",
            f"Three nodes with {count:,} keys and {count * CLIENTS_PER_KEY:,} clients",
            step="Step",
            elapsed_s="Elapsed, s",
            dealer_s="Commands' CPU, s",
            node_s="CPU, busiest node, s",
            memory_mib="Peak memory of a node so far, MiB",
        )

    def _note(self, step: str, cost: list[float]) -> None:
        running = (node.process for node in self.cluster if node.process.running)
        self.table.add(step, *cost, max(procfs.peak_mebibytes(it.pid) for it in running))

    def timed(self, step: str, action: Callable[[], object]) -> None:
        with _cost(self.cluster) as cost:
            action()
        self._note(step, cost)

    def _started(self, step: str, node: Node, is_done: Callable[[], bool], *flags: object) -> None:
        """The node's CPU time counts from its start."""
        peers = [it.process.pid for it in self.cluster if it is not node]
        started = time.perf_counter()
        with measure.cpu_time(peers) as used:
            node.start(*flags)
            while not is_done():
                assert time.perf_counter() - started < wait.PATIENCE, f"{step} does not end"
                time.sleep(0.5)
        busiest = max(*used, measure.cpu_seconds(node.process.pid))
        self._note(step, [time.perf_counter() - started, 0.0, busiest])

    def load(self) -> None:
        """All but the last key."""
        rsa = max(1, self.count // RSA_ONE_IN)
        for key, numbers in ((keys.rsa(), range(rsa)), (keys.ec(), range(rsa, self.count - 1))):
            for at in range(0, len(numbers), BATCH):
                batch = numbers[at : at + BATCH]
                files = clusters.deal_keys(self.cluster, key, batch, CLIENTS_PER_KEY)
                self.ends = self.ends or [(files[0], key)]

    def fill(self) -> None:
        cluster, key = self.cluster, keys.ec()
        self.timed(
            "`split` the last key", lambda: self.ends.append((cluster.split(key, name="last"), key))
        )
        for number in range(2, CLIENTS_PER_KEY):
            cluster.grant(f"host{number}", name="last")
        self.timed("`grant` the last client", partial(cluster.grant, "last-host", name="last"))

    def _refused(self, complaint: str, *arguments: object) -> None:
        out = self.cluster.lab.path("refused.key")
        result = self.cluster.dealer(*arguments, "--out", out, status=1)
        assert complaint in result.stderr and not out.exists(), result

    def refuse_more(self) -> None:
        if self.count < KEYS_MAX:
            return
        key = ("keygen", "--name", "more", "--threshold", 2)
        client = ("grant", "last", "--client", "more")
        self.timed("Refuse one more key", partial(self._refused, "room for 4096 keys", *key))
        self.timed("Refuse one more client", partial(self._refused, "16384 clients", *client))

    def sign(self) -> None:
        for key_file, key in self.ends:
            openssl.assert_signs_like(self.cluster.lab, key_file, key)

    def _check_status(self) -> None:
        listed = self.cluster.status(status=0)["keys"]
        assert len(listed) == self.count
        assert sum(len(key["clients"]) for key in listed) == self.count * CLIENTS_PER_KEY

    def observe(self) -> None:
        self.timed("Sign with the first key and the last", self.sign)
        self.timed("Idle for 10 s", partial(time.sleep, 10 * self.count / KEYS_MAX))
        self.timed("`status`", partial(self.cluster.dealer, "status"))
        self.timed("`status --json`", self._check_status)
        self.timed("`reshare` one key", partial(self.cluster.reshare, "last"))

    def restart(self) -> None:
        node, port = self.cluster["a"], self.cluster.lab.port()
        node.stop()
        self._started("Restart a node", node, lambda: True, "--metrics", f"{HOST}:{port}")
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with _cost(self.cluster) as cost, direct.open(f"http://{HOST}:{port}/metrics") as reply:
            series = [line for line in reply.read().splitlines() if not line.startswith(b"#")]
        assert len(series) > self.count and any(b'key="last"' in line for line in series)
        self._note(f"Read {len(series):,} series of metrics", cost)

    def reshare(self) -> None:
        self.timed("`reshare` every key", partial(self.cluster.reshare, "--quiet"))

    def _holds_all(self, node: Node) -> bool:
        return len(node.files("share-*")) == self.count

    def heal(self) -> None:
        node = self.cluster["b"]
        node.wipe()
        self._started("Heal a node with an empty disk", node, partial(self._holds_all, node))

    def replace(self) -> None:
        cluster, witness = self.cluster, self.cluster["a"]
        old_node, old_shares = cluster["c"], set(witness.files("share-*"))
        with _cost(cluster) as cost:
            node = cluster.replace("c")
        old_node.stop()

        def is_renewed() -> bool:
            return self._holds_all(node) and old_shares.isdisjoint(witness.files("share-*"))

        self._started("Heal the new node, and reshare every key", node, is_renewed)
        self._note("The `node replace` before that", cost)

    def back_up(self) -> None:
        cluster, file = self.cluster, self.cluster.lab.path("backup")
        self.timed("`policy set`", partial(cluster.dealer, "policy", "set", "--backups", "on"))
        self.timed("`backup`", partial(cluster.dealer, "backup", "--out", file))
        self.timed("`restore --check`", partial(cluster.dealer, "restore", file, "--check"))
        revoke = ("revoke", "last", "--client", "last-host")
        self.timed("`revoke` under the policy", partial(cluster.dealer, *revoke))
        self.timed("`grant` under the policy", partial(cluster.grant, "next-host", name="last"))


def limits(plan: Plan, out: Outcome) -> None:
    with clusters.running_cluster() as cluster:
        full = FullCluster(cluster, KEYS_MAX if plan.name == "full" else plan.keys[-1], out)
        full.timed("Load all but the last key", full.load)
        full.fill()
        full.refuse_more()
        full.observe()
        full.restart()
        full.reshare()
        full.heal()
        full.replace()
        full.back_up()
        full.sign()
