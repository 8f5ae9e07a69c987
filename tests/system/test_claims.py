"""The dealer and the metrics believe what the admin signed, not what K - 1 nodes agree on."""

import io
import struct
import urllib.request
from contextlib import ExitStack, contextmanager

import pytest
from harness import admin, errors, ports, wait, wire
from harness.cluster import Cluster
from harness.disk import Disk

CURSOR_LEN = 40
PAGE_FLAGS = struct.pack(">??QHB", False, True, 0, 0, 0)
EPOCH = struct.Struct(">32sQQQBBHH")
MODE_T_RSA = 2


def key_item(cluster):
    """The entry of the only key, and the fields of the epoch that node a has adopted."""
    with wire.Caller(cluster["a"], cluster.admin) as caller:
        page = io.BytesIO(caller.call(wire.Type.POLL, bytes(CURSOR_LEN)).body)
    page.read(CURSOR_LEN + len(PAGE_FLAGS))
    while entry := wire.read_blob(page):
        if holdings := wire.read_blob(page):
            return entry, EPOCH.unpack_from(holdings, 1)
    raise AssertionError("node a reports no key")


@contextmanager
def two_liars(cluster, threshold, mask, generations_back=0):
    """Nodes d and e claim to have adopted one invented epoch, and agree to every change."""
    entry, (_, key_generation, roster_generation, *_) = key_item(cluster)
    rank = (key_generation - generations_back, roster_generation, 99)
    epoch = EPOCH.pack(bytes(32), *rank, MODE_T_RSA, threshold, mask, mask)
    item = wire.blob(entry) + wire.blob(b"\1" + epoch + bytes(9) + epoch)
    answers = {
        wire.Type.POLL: lambda cursor: cursor + PAGE_FLAGS + item,
        wire.Type.LOCK: lambda acquire: acquire,
        wire.Type.STORE: lambda _: b"",
        wire.Type.FETCH: lambda _: wire.EMPTY_BLOB,
    }
    with ExitStack() as stack:
        for node in (cluster["d"], cluster["e"]):
            node.stop()
            stack.enter_context(wire.Listener(node, node.identity, answers))
        yield


@pytest.mark.parametrize(
    ("threshold", "mask", "generations_back"),
    [(2, 0b11000, 0), (2, 0b11000, 1), (3, 0b11100, 0)],
    ids=["threshold", "threshold of an earlier deal", "mask"],
)
def test_two_liars_choose_nothing(lab, key, threshold, mask, generations_back):
    cluster = Cluster(lab, 5).start()
    cluster.split(key, threshold=3)
    with two_liars(cluster, threshold, mask, generations_back):
        found = cluster.keys()["www"]
        assert (found["threshold"], found["epoch"], found["holders"]) == (3, 1, ["a", "b", "c"])

        cluster["c"].stop()
        found = cluster.status(status=2)["keys"][0]
        assert (found["threshold"], found["can_sign"], found["excluded"]) == (3, False, [])
        with admin.unchanged(cluster):
            refusal = cluster.dealer("node", "remove", "a", status=1)
        errors.assert_explains(refusal, "key www needs 3 nodes to sign")
        cluster.dealer("node", "remove", "a", "--unsafe")  # control: nothing else is in the way


def test_the_metrics_and_status_agree_on_a_node_that_cannot_write(lab, cluster, key):
    disk, port = Disk(lab), lab.port()
    cluster["a"].restart("--metrics", f"{ports.HOST}:{port}")
    cluster["c"].restart(env=disk.env)
    cluster.split(key)
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def await_spare(spare):
        def is_shown():
            with direct.open(f"http://{ports.HOST}:{port}/metrics", timeout=wait.PATIENCE) as page:
                return f'key_resharing_spare{{key="www"}} {spare}\n' in page.read().decode()

        admin.await_key(cluster, can_reshare=spare >= 0)
        wait.until(is_shown, f"a spare of {spare}")

    await_spare(0)
    disk.set("full")
    cluster.reshare(status=1)
    await_spare(-1)
    disk.set("healthy")
    await_spare(0)
