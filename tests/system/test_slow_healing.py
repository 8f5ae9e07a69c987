"""Nodes that fall behind catch up with no command, and a bad disk loses nothing."""

import re
import shutil

import pytest
from harness import errors, files, openssl, shares, wait
from harness.cluster import Cluster
from harness.disk import Disk


def assert_signs_with_only(cluster, names, key_file, key):
    """With exactly a threshold of nodes running, each one's share has to be right."""
    for node in cluster:
        if node.name not in names:
            node.kill()
    openssl.assert_signs_like(cluster.lab, key_file, key)


def epochs(nodes):
    return {share.epoch for share in shares.current(nodes).values()}


@pytest.mark.parametrize(("name", "missed"), [("a", 1), ("d", 5)])
def test_four_nodes_reshare_without_one_which_then_catches_up(lab, key, name, missed):
    cluster = Cluster(lab, 4).start()
    key_file = cluster.split(key)
    shares.settle(cluster)
    cluster[name].kill()
    for _ in range(missed):
        cluster.reshare()
    assert cluster.keys()["www"]["epoch"] == 1 + missed

    cluster[name].start()
    assert epochs(cluster) == {1 + missed}
    assert_signs_with_only(cluster, {name, "c"}, key_file, key)


def test_a_node_that_was_frozen_through_reshares_catches_up(lab, key):
    cluster = Cluster(lab, 4).start()
    key_file = cluster.split(key)
    cluster["d"].freeze()
    cluster.reshare()
    cluster["d"].thaw()
    assert epochs(cluster) == {2}
    assert_signs_with_only(cluster, "cd", key_file, key)


@pytest.mark.parametrize(("size", "threshold", "signers"), [(3, 2, "ab"), (5, 3, "abe")])
def test_an_empty_node_gets_its_very_shares_back(lab, key, size, threshold, signers):
    cluster = Cluster(lab, size).start()
    key_file = cluster.split(key, threshold=threshold)
    cluster.reshare()
    before = shares.current(cluster)
    cluster["a"].wipe()
    cluster["a"].start()
    assert shares.current(cluster) == before

    cluster.reshare()
    assert_signs_with_only(cluster, signers, key_file, key)


@pytest.mark.parametrize("damage", [files.flip_a_bit, lambda data: data[:99]], ids=["bit", "cut"])
def test_a_damaged_share_is_set_aside_and_healed(cluster, any_key, damage):
    key_file = cluster.split(any_key)
    shares.settle(cluster)
    node = cluster["a"]
    (share,) = node.files("share-*")
    node.stop()
    share.write_bytes(damage(share.read_bytes()))
    node.start()
    assert re.search(rf"{share.name}: .*damaged.*setting it aside", node.log)

    wait.until(share.exists, "the share to be healed")
    cluster.reshare()  # which needs all three
    shares.settle(cluster)
    assert not node.files("damaged-*"), "what is left of an old share must go with its epoch"
    openssl.assert_signs_like(cluster.lab, key_file, any_key)


def test_a_damaged_share_that_cannot_be_healed_is_kept_aside(lab, cluster, key):
    key_file = cluster.split(key, threshold=3)
    shares.settle(cluster)
    node = cluster["a"]
    (share,) = node.files("share-*")
    node.stop()
    damaged = files.flip_a_bit(share.read_bytes())
    share.write_bytes(damaged)
    node.start()
    assert (node.state / f"damaged-{share.name}").read_bytes() == damaged
    assert not cluster.keys()["www"]["can_sign"]

    cluster.dealer("reshare", "www", "--from-key", key.path)
    openssl.assert_signs_like(lab, key_file, key)


def test_a_node_restored_from_a_backup_catches_up(lab, cluster, key):
    key_file = cluster.split(key)
    shares.settle(cluster)
    node = cluster["a"]
    backup = node.copy_state(lab.path("backup"))
    for _ in range(3):
        cluster.reshare()
    before = shares.current(cluster)

    node.wipe()
    shutil.copytree(backup, node.state)
    node.start()
    assert shares.current(cluster) == before
    assert_signs_with_only(cluster, "ab", key_file, key)


def test_every_disk_can_be_lost_in_turn(lab, cluster, key):
    key_files = [cluster.split(key, name=f"key{number}") for number in range(20)]
    shares.settle(cluster)
    for node in cluster:
        node.wipe()
        node.start()
        shares.settle(cluster)
    cluster.reshare()
    for key_file in key_files:
        openssl.assert_signs_like(lab, key_file, key)


def test_node_replace_alone_repairs_three_nodes(cluster, key):
    name = "a"  # the node that would lead
    key_file = cluster.split(key)
    before = shares.current(cluster)
    cluster[name].wipe()
    cluster.reshare(status=1)

    cluster.replace(name).start()
    # The nodes reshare by themselves, because the dead node's share may be in other hands.
    wait.until(lambda: cluster.keys()["www"]["epoch"] > 1, "a reshare that nobody asked for")
    after = shares.current(cluster)
    assert not shares.give_away(key, [before[name], after["b"]], "t-rsa")
    assert shares.give_away(key, [after[name], after["b"]], "t-rsa")

    cluster.reshare()
    assert_signs_with_only(cluster, {name, "b"}, key_file, key)


def test_a_node_that_slept_through_roster_changes_catches_up(lab, key):
    cluster = Cluster(lab, 4).start()
    key_file = cluster.split(key)
    shares.settle(cluster)
    sleeper = cluster["d"]
    sleeper.kill()
    cluster.add("e").start()
    for name in "ab":
        shares.settle([node for node in cluster if node is not sleeper])
        cluster.reshare()
        cluster[name].wipe()
        cluster.replace(name, "--unsafe").start()  # with the sleeper, two shares are out of sight
    cluster.split(key, name="new")

    sleeper.start()
    shares.settle(cluster)
    cluster.reshare()
    assert_signs_with_only(cluster, "ad", key_file, key)


@pytest.mark.parametrize(
    ("fault", "name", "threshold"), [("fsync", "a", 2), ("fsync", "c", 3), ("full", "b", 2)]
)
def test_a_bad_disk_stops_resharing_but_not_signing(lab, cluster, key, fault, name, threshold):
    key_file = cluster.split(key, threshold=threshold)
    shares.settle(cluster)
    disk = Disk(lab)
    node = cluster[name]
    node.restart(env=disk.env)

    disk.set(fault)
    assert f"node {name} " in cluster.reshare(status=1).stderr
    assert cluster.keys()["www"]["epoch"] == 1
    openssl.assert_signs_like(lab, key_file, key)
    with errors.untouched(*(other.state for other in cluster if other is not node)):
        cluster.reshare(status=1)

    disk.set("healthy")
    wait.until(lambda: cluster.reshare(status=None).status == 0, "resharing to resume")
    cluster.reshare()  # the failed attempt may outrank its sibling, but not the epoch after
    assert min(epochs(cluster)) > 1
    openssl.assert_signs_like(lab, key_file, key)


def test_four_nodes_reshare_around_a_failing_fsync(lab, key):
    cluster = Cluster(lab, 4).start()
    key_file = cluster.split(key)
    shares.settle(cluster)
    disk = Disk(lab)
    cluster["a"].restart(env=disk.env)

    disk.set("fsync")
    for _ in range(3):
        cluster.reshare()
    assert cluster.keys()["www"]["holders"] == ["b", "c", "d"]

    disk.set("healthy")
    assert min(epochs(cluster)) >= 4
    assert_signs_with_only(cluster, "ab", key_file, key)
