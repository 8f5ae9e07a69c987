"""State files that are no files at all, read-only directories, and disks from old snapshots."""

import os
import random
import shutil

import pytest
from harness import errors, keys, namespaces, needs, openssl, ports, released, shares, wait
from harness.cluster import Cluster
from harness.node import start_together
from harness.process import run
from test_status_alarms import DIRECT


def make_directory(path):
    path.unlink()
    path.mkdir()
    (path / "notes").write_text("the operator's")


def make_fifo(path):
    path.unlink()
    os.mkfifo(path)


def make_link(path):
    path.unlink()
    path.symlink_to("nowhere")


FAULTS = {
    "2 MiB": (lambda path: os.truncate(path, 2 << 20), "too large"),
    "1 GiB": (lambda path: os.truncate(path, 1 << 30), "too large"),
    "directory": (make_directory, "not a regular file"),
    "fifo": (make_fifo, "not a regular file"),
    "link": (make_link, "not a regular file"),
    "unreadable": (lambda path: path.chmod(0), "Permission denied"),
}
LEFTOVERS = ("unfinished", "discarded-share-0", "erasing-share-0")


def sealing(lab):
    path = lab.file("state-key", random.randbytes(32).hex().encode())
    path.chmod(0o600)
    return ["--state-key", path]


def turn_link_keys_on(cluster):
    cluster.dealer("policy", "set", "--link-keys", "on")
    wait.until(lambda: all(node.files("link-keys") for node in cluster), "the link keys")


def problems(cluster):
    return "\n".join(cluster.status()["problems"])


def await_health(cluster):
    wait.until(lambda: not problems(cluster), "a healthy cluster")


@pytest.mark.parametrize("sealed", [False, True])
def test_a_node_heals_whatever_lies_in_the_place_of_its_files(lab, cluster, key, sealed):
    key_file = cluster.split(key)
    node, flags = cluster["c"], sealing(lab) if sealed else []
    node.restart(*flags)
    for spoil, cause in (fault for name, fault in FAULTS.items() if name != "unreadable"):
        shares.settle(cluster)
        node.stop()
        spoilt = [
            path for kind in ("share", "adopted", "entry") for path in node.files(kind + "-*")
        ]
        for name in (*LEFTOVERS, "lock"):
            (node.state / name).write_bytes(b"left over")
            spoil(node.state / name)
        for path in spoilt:
            spoil(path)
        node.start(*flags)
        await_health(cluster)
        for path in spoilt:
            assert os.path.lexists(node.state / f"damaged-{path.name}")
            assert any(path.name in line and cause in line for line in node.log.splitlines())
        assert "healed epoch" in node.log
        cluster.reshare()
        await_health(cluster)
        assert not node.files("damaged-share-*")
        (node.state / "lock").rename(lab.path("lock"))
    kept = node.files("*/notes")
    assert len(kept) == len(spoilt) + len(LEFTOVERS), "the node deleted what was not its own"
    cluster["a"].kill()
    openssl.assert_signs_like(lab, key_file, key)


def test_a_share_that_cannot_be_overwritten_shows_until_it_is(cluster, key):
    cluster.split(key)
    shares.settle(cluster)
    node = cluster["c"]
    node.stop()
    (share,) = node.files("share-*")
    share.chmod(0)
    node.start()
    await_health(cluster)
    assert "Permission denied" in node.log
    cluster.reshare()
    wait.until(lambda: node.files("discarded-*") or node.files("foreign-*"), "the erasure")
    (left,) = node.files("discarded-*")
    wait.until(lambda: problems(cluster), "status to show it")
    left.chmod(0o600)
    await_health(cluster)
    assert not left.exists()


@pytest.mark.parametrize("sealed", [False, True])
def test_a_file_that_cannot_be_healed_is_named_and_nothing_changes(lab, cluster, key, sealed):
    cluster.split(key)
    turn_link_keys_on(cluster)
    node, flags = cluster["c"], sealing(lab) if sealed else []
    node.restart(*flags)
    node.stop()
    for name in ("owner", "policies", "link-keys"):
        path = node.state / name
        good = shutil.copy(path, lab.path(name))
        for spoil, cause in FAULTS.values():
            spoil(path)
            before = node.files()
            errors.assert_explains(run(*node.command(*flags), status=1), name, cause)
            assert node.files() == before
            path.rename(lab.path("spoilt"))
            shutil.copy(good, path)
    node.start(*flags)
    await_health(cluster)


def set_by_permissions(node, writable):
    run("chmod", "-R", "u+w" if writable else "a-w", node.state)


def set_by_mount(node, writable):
    if not writable:
        run("mount", "--bind", node.state, node.state)
    run("mount", "-o", f"remount,bind,{'rw' if writable else 'ro'}", node.state)


def check_read_only(lab, set_writable, flags):
    cluster = Cluster(lab, 3).start()
    both = {"rsa": keys.rsa(), "ec": keys.ec()}
    key_files = {name: cluster.split(key, name=name) for name, key in both.items()}
    node = cluster["c"]
    if flags:
        turn_link_keys_on(cluster)
        node.restart(*flags)
    shares.settle(cluster)
    old = node.files("share-*")[0]
    unerased = old.read_bytes()
    cluster.reshare()
    shares.settle(cluster)
    node.stop()
    (node.state / "lock").unlink()
    (node.state / f"erasing-{old.name}").write_bytes(unerased)
    (node.state / "unfinished").write_bytes(b"half")
    make_fifo(node.files("adopted-*")[0])
    set_writable(node, False)

    address = f"{ports.HOST}:{lab.port()}"

    def metrics():
        with DIRECT.open(f"http://{address}/metrics", timeout=wait.PATIENCE) as reply:
            return reply.read().decode()

    node.start(*flags, "--metrics", address)
    assert "cannot write its state directory" in problems(cluster)
    assert "hermes_state_writable 0" in metrics()
    second = node.command(*flags, "--listen", f"{ports.HOST}:{lab.port()}")
    errors.assert_explains(run(*second, status=1), "in use by another")
    openssl.assert_signs_like(lab, key_files["ec"], both["ec"])  # presigning takes all three
    cluster["a"].stop()
    openssl.assert_signs_like(lab, key_files["rsa"], both["rsa"])
    cluster["a"].start()

    set_writable(node, True)
    await_health(cluster)
    assert "hermes_state_writable 1" in metrics()
    cluster.reshare()
    shares.settle(cluster)
    assert not node.files("damaged-*")


@pytest.mark.parametrize("custody", [False, True])
def test_a_node_signs_from_a_directory_that_it_may_not_write(lab, custody):
    check_read_only(lab, set_by_permissions, sealing(lab) if custody else [])


def test_a_node_signs_from_a_read_only_mount(lab):
    needs.root("to mount")
    with namespaces.private_mounts(lab):
        check_read_only(lab, set_by_mount, sealing(lab))


def take_snapshots(cluster, names):
    shares.settle(cluster)
    return {name: cluster[name].copy_state(cluster.lab.path(name)) for name in names}


def go_back(cluster, snapshots):
    shares.settle(cluster)
    for name in snapshots:
        cluster[name].wipe()
    for name, snapshot in snapshots.items():
        shutil.copytree(snapshot, cluster[name].state)
    start_together([cluster[name] for name in snapshots])


def age_and_go_back(cluster, names):
    snapshots = take_snapshots(cluster, names)
    for _ in range(3):
        cluster.reshare()
    go_back(cluster, snapshots)


def test_two_restored_nodes_of_three_recover_an_ec_key_unaided(lab, cluster):
    key_file = cluster.split(keys.ec())
    age_and_go_back(cluster, "bc")
    assert {share.epoch for share in shares.current(cluster).values()} == {5}
    openssl.assert_signs_like(lab, key_file, keys.ec())


@pytest.mark.parametrize(("size", "old", "restored"), [(3, "c", "ab"), (4, "b", "abc")])
def test_recovery_works_beside_a_released_node(lab, key, size, old, restored):
    cluster = Cluster(lab, size)
    cluster[old].program = [released.programs().auxd]
    key_file = cluster.start().split(key)
    snapshots = take_snapshots(cluster, restored)
    cluster.reshare()
    go_back(cluster, snapshots)
    assert min(share.epoch for share in shares.current(cluster).values()) >= 2
    openssl.assert_signs_like(lab, key_file, key)


def test_reshare_names_only_the_nodes_that_hold_its_epoch(lab, key):
    cluster = Cluster(lab, 4).start()
    cluster.split(key)
    snapshots = take_snapshots(cluster, "abc")
    for _ in range(3):
        cluster.reshare()
    shares.settle(cluster)
    cluster["d"].stop()
    set_by_permissions(cluster["d"], False)
    cluster["d"].start()
    go_back(cluster, snapshots)
    assert "on nodes a, b, c." in cluster.reshare().stdout
    set_by_permissions(cluster["d"], True)
    await_health(cluster)


def test_status_asks_for_unsafe_where_too_few_can_check_each_other(lab, key):
    cluster = Cluster(lab, 5).start()
    key_file = cluster.split(key, threshold=3)
    age_and_go_back(cluster, "cde")
    assert "later epoch of a, b, as if c, d, e were restored" in problems(cluster)
    assert "reshare --unsafe" in problems(cluster)
    assert "on nodes a, b, c, d, e." in cluster.dealer("reshare", "--unsafe").stdout
    cluster["d"].kill()
    cluster["e"].kill()
    openssl.assert_signs_like(lab, key_file, key)


def test_status_asks_for_new_identities_with_link_keys(lab, cluster):
    key_file = cluster.split(keys.ec())
    turn_link_keys_on(cluster)
    age_and_go_back(cluster, "ab")
    wait.until(lambda: "node replace --unsafe" in problems(cluster), "the cure")
    for name in "ab":
        node = cluster[name]
        node.identity = lab.path(f"node-{name}.pem")
        cluster.dealer("node", "replace", name, "--unsafe", "--out", node.identity)
        node.restart()
    await_health(cluster)
    openssl.assert_signs_like(lab, key_file, keys.ec())


def test_status_asks_for_a_deal_where_no_old_epoch_can_serve(cluster, key):
    cluster.split(key)
    deal = ("reshare", "www", "--from-key", key.path)
    snapshots = take_snapshots(cluster, "ab")
    cluster.dealer(*deal)
    go_back(cluster, snapshots)
    assert "they predate its last deal" in problems(cluster)
    cluster.dealer(*deal)

    snapshots = take_snapshots(cluster, "a")
    cluster.reshare()
    snapshots |= take_snapshots(cluster, "b")
    cluster.reshare()
    go_back(cluster, snapshots)
    assert "no epoch is on 2 nodes, as if a, b went back" in problems(cluster)
    cluster.dealer(*deal)
    await_health(cluster)
