"""All keys, key files, threads and paused jobs of a process share a few links to each node."""

import json
import re
import time
import urllib.request
from collections import Counter

import pytest
from harness import build, keys, needs, ports, procfs, released, wait
from harness.cluster import Cluster
from harness.driven import DECRYPT, LANE_EXTRAS, LANES_MAX, ONLY_PAUSE, SIGN, Driven
from harness.keys import Key
from harness.nginx import Nginx
from harness.process import run

ONE_LANE = 3 + LANE_EXTRAS
POOL = 64  # links to released nodes, in the whole process
ACTIVE_MAX = 128  # operations in a lane; more wait in its queue
JOB_STACK, SMALLEST_BLOCK = 32768, 32  # bytes
# What a burst may leave with a loaded key: buffers, and for EC a table that speeds up checks.
KEPT_MAX = {"rsa": 64 * 1024, "ec": 256 * 1024}
PATIENT = 60000
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def start(lab, flags=lambda _: (), old=""):
    """`old` names the nodes that run the released program."""
    cluster = Cluster(lab, 3)
    for node in cluster:
        if node.name in old:
            node.program = [released.programs().auxd]
        node.launch(*flags(node))
    for node in cluster:
        node.wait_until_ready()
    return cluster


def deal(cluster, key, count):
    """Returns the key files of that many keys."""
    folder = cluster.lab.folder("key-files")
    flags = ("--identity", cluster.admin, "--threshold", 2, "--out", folder)
    run(build.DEAL_KEYS, *flags, key.path, *(f"key{number}" for number in range(count)))
    return sorted(folder.glob("*.key"))


def await_one_link_each(host, nodes, loaded):
    def is_settled():
        host.sign(*loaded)
        return set(host.links_to_each(nodes)) == {1}

    wait.until(is_settled, "one link to each node")


class NginxWithFewDescriptors(Nginx):
    @property
    def command(self):
        return ["prlimit", "--nofile=128", *super().command]


def test_hundreds_of_server_blocks_name_one_key_file(lab, cluster):
    key = keys.ec()
    site = Key(cluster.split(key), key.cert)
    sites = {f"site-{number}.test": site for number in range(200)}
    sites["ordinary.test"] = keys.ec(serial=1)
    nginx = NginxWithFewDescriptors(lab, key.path, key.cert, workers=1, sites=sites).start()
    worker = nginx.handshake()
    before = procfs.descriptor_count(worker)
    for name in sites:
        nginx.handshake(site=name)
    wait.until(lambda: procfs.descriptor_count(worker) <= before + ONE_LANE, "visitors to leave")


def test_many_key_files_cost_no_more_descriptors_or_links_than_one(lab, key):
    metrics = {name: f"{ports.HOST}:{lab.port()}" for name in "abc"}
    cluster = start(lab, lambda node: ("--metrics", metrics[node.name]))

    def inbound_links(name):
        with DIRECT.open(f"http://{metrics[name]}/metrics", timeout=wait.PATIENCE) as page:
            return int(re.findall(rb"\nhermes_inbound_links (\d+)", page.read())[0])

    host = Driven(lab, timeout_ms=PATIENT)
    loaded = host.load(*deal(cluster, key, 30), cluster.split(keys.ec(), name="ec"))
    assert host.descriptors == 0
    await_one_link_each(host, cluster, loaded[:1])
    links = host.links(cluster)
    host.sign(*2 * loaded)
    assert (host.links(cluster), host.descriptors) == (links, ONE_LANE)
    # The two other nodes have links to it too.
    wait.until(lambda: all(1 <= inbound_links(name) <= 5 for name in metrics), "few links")

    for each in loaded[:-1]:
        host.do("free", each)
    host.sign(loaded[-1])
    assert host.links(cluster) == links
    host.do("free", loaded[-1])
    assert host.descriptors == 0


@pytest.mark.parametrize("old", ["", "abc"], ids=["new", "released"])
def test_revoking_a_key_file_disturbs_no_other(lab, key, old):
    cluster = start(lab, old=old)
    cluster.split(key)
    names = ["early", "dialler", "attached", "one", "two"]
    host = Driven(lab, timeout_ms=PATIENT)
    early, dialler, attached, *others = host.load(*map(cluster.grant, names))

    def revoke(number):
        cluster.dealer("revoke", "www", "--client", names[number])
        for _ in range(3):
            assert re.search("revoked|not know|denied", host.refusal(number))

    revoke(early)  # the first to dial, and refused
    host.sign(*6 * [dialler], *6 * [attached])
    with host.signing(others):
        for number in (attached, dialler):
            revoke(number)
            host.advance()
    assert old or max(host.links_to_each(cluster)) <= LANES_MAX

    # A new link must not depend on the key file that dialled the old one.
    for node in cluster:
        node.stop()
    cluster.start()
    assert host.refusal(dialler)
    host.sign(*others)


def test_each_key_file_has_its_own_rate_and_audit_lines_on_a_shared_link(lab, key):
    logs = {name: lab.folder(f"log-{name}") / "audit" for name in "abc"}
    cluster = start(lab, lambda node: ("--audit-log", logs[node.name]))
    cluster.split(key, threshold=3)
    rate, host = 2, Driven(lab, timeout_ms=PATIENT)
    started = time.monotonic()
    files = [cluster.grant("slow", "--rate", rate), cluster.grant("free"), cluster.grant("rare")]
    slow, free, rare = host.load(*files)

    refusals = []
    for _ in range(12):
        refusals.append(host.refusal(slow))
        host.sign(free, free)
    host.sign(rare)
    assert host.links_to_each(cluster) == [1, 1, 1]
    assert refusals.count(None) <= rate * (1.25 + time.monotonic() - started) + 2
    assert all("limit" in refusal for refusal in refusals if refusal)

    def has_every_use(log):
        lines = map(json.loads, log.read_text().split("\n")[:-1])
        uses = Counter(line["client"] for line in lines if line["event"] == "use")
        # Each grant made one signature.
        return (uses["free"], uses["rare"]) == (25, 2) and uses["slow"] > refusals.count(None)

    wait.until(lambda: all(map(has_every_use, logs.values())), "each use under its own name")


def test_released_nodes_get_links_from_a_bounded_pool(lab, key):
    cluster = start(lab, old="ab")
    host = Driven(lab, timeout_ms=PATIENT)
    loaded = host.load(*deal(cluster, key, POOL // 2 + 16))
    for each in 2 * loaded:
        host.sign(each)
        assert host.descriptors <= POOL + 2 * ONE_LANE
    assert host.links_to_each([cluster["c"]]) == [1]

    cluster["c"].kill()
    with host.signing(loaded, threads=8):
        host.advance(len(loaded))
    # Even with the pool in use, each lane may have one link to each released node.
    assert host.descriptors <= POOL + LANES_MAX * (ONE_LANE + 2)


def test_two_clusters_share_nothing(lab, cluster, key):
    second = Cluster(lab, 3).start()
    host = Driven(lab, timeout_ms=PATIENT)
    first_keys = host.load(cluster.split(key), cluster.grant("more"))
    second_keys = host.load(second.split(key), second.grant("more"))
    await_one_link_each(host, [*cluster, *second], first_keys + second_keys)
    links = host.links(second)

    for node in cluster:
        node.kill()
    assert "too few nodes are reachable" in host.refusal(first_keys[0])
    host.sign(*second_keys)
    for each in first_keys:
        host.do("free", each)
    host.sign(*second_keys)
    assert (host.links(second), host.descriptors) == (links, ONE_LANE)


@pytest.mark.parametrize("order", [1, -1], ids=["oldest first", "newest first"])
def test_key_files_of_different_rosters_and_policies_share_links(lab, cluster, key, order):
    files = [cluster.split(key)]
    cluster["c"].kill()
    cluster.replace("c").start()
    files.append(cluster.grant("second-roster"))
    for names in ("ana ben", "ben cy"):
        cluster.set_admins(names=names)
        files.append(cluster.grant(names.replace(" ", "-")))
    wait.until(lambda: cluster["c"].files("share-*"), "the new node to be healed")

    host = Driven(lab, timeout_ms=PATIENT)
    loaded = host.load(*files[::order])
    await_one_link_each(host, cluster, loaded)
    wait.until(lambda: host.sign(*loaded) or host.descriptors == ONE_LANE, "one client")
    cluster["a"].kill()  # so even the oldest key file needs the node that it does not name
    host.sign(*loaded)


def test_a_thousand_threads_sign_without_a_failure(lab, cluster, any_key):
    host = Driven(lab, timeout_ms=PATIENT)
    loaded = host.load(cluster.split(any_key), cluster.grant("more"))
    host.do("start", 1000, loaded[0], len(loaded))
    host.advance()
    assert host.descriptors <= LANES_MAX * ONE_LANE
    assert host.do("stop") >= 1000


def test_forks_while_threads_sign(lab, cluster, any_key):
    if build.sanitizer_runtimes():  # a child hangs if one of the host's threads was in its malloc
        needs.unavailable("a sanitizer whose allocator is safe across fork")
    host = Driven(lab, timeout_ms=PATIENT)
    loaded = host.load(cluster.split(any_key), cluster.grant("more"))
    with host.signing(loaded, threads=4):
        for each in 5 * loaded:
            host.do("fork", each)
    assert max(host.links_to_each(cluster)) <= LANES_MAX


@pytest.mark.parametrize("kind", ["rsa", "ec"])
def test_forks_while_jobs_are_paused(lab, cluster, kind):
    host = Driven(lab, timeout_ms=PATIENT)
    (www,) = host.load(cluster.split(keys.KINDS[kind]()))
    await_one_link_each(host, cluster, [www])
    for node in cluster:
        node.freeze()
    host.do("pause", ACTIVE_MAX + 12, www, SIGN)
    for node in cluster:
        node.thaw()
    host.do("fork", www)
    host.do("finish")


@pytest.mark.parametrize(("kind", "task"), [("rsa", SIGN), ("rsa", DECRYPT), ("ec", SIGN)])
def test_abandoned_jobs_leak_nothing_and_hold_up_no_other(lab, cluster, kind, task):
    host = Driven(lab, timeout_ms=PATIENT)
    rights = "sign,decrypt" if task == DECRYPT else "sign"
    key_file = cluster.split(keys.KINDS[kind](), "--allow", rights)
    lost = ACTIVE_MAX + 12

    def heap_growth(lost_task):
        """With the key still loaded, and once it is freed."""
        before = host.do("heap")
        (www,) = host.load(key_file)
        await_one_link_each(host, cluster, [www])
        warm = host.do("heap")
        for node in cluster:
            node.freeze()
        host.do("pause", lost, www, lost_task)  # they take every active place, and some queue
        host.do("pause", 5, www, task)
        assert host.links_to_each(cluster) == [1, 1, 1]
        host.do("abandon", lost)
        for node in cluster:
            node.thaw()
        host.do("finish")
        assert host.descriptors == ONE_LANE
        loaded = host.do("heap") - warm
        host.do("free", www)
        assert host.descriptors == 0
        return loaded, host.do("heap") - before

    heap_growth(task)  # whatever is allocated only once
    # OpenSSL cannot free a paused job, even one that never met the provider.
    openssls, ours = heap_growth(ONLY_PAUSE), heap_growth(task)
    if not build.sanitizer_runtimes():
        assert openssls[1] > lost * JOB_STACK
        assert ours[0] - openssls[0] < KEPT_MAX[kind]
        assert ours[1] - openssls[1] < lost * SMALLEST_BLOCK // 2
