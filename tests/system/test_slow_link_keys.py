"""With link keys on, a copy of a node's file and disk is worth nothing after the next reshare."""

import shutil

import pytest
from harness import admin, openssl, shares, wait
from harness.cluster import Cluster
from harness.load import Load
from harness.nginx import Nginx
from harness.node import Node, start_together


def set_link_keys(cluster, setting):
    cluster.dealer("policy", "set", "--link-keys", setting)
    wait.until(
        lambda: all(bool(node.files("link-keys")) == (setting == "on") for node in cluster),
        f"link keys to be {setting}",
    )


def reshare_everywhere(cluster):
    cluster.reshare()
    shares.settle(cluster)


def steal(node, with_disk=True):
    """Returns a copy that would run at the node's address."""
    copy = Node(node.lab, f"{node.name}-copy", node.lab.path("stolen.pem"), node.port)
    shutil.copy(node.identity, copy.identity)
    if with_disk:
        node.copy_state(copy.state)
    return copy


def held(node):
    return {path.name for path in node.files("share-*")}


def alarms(cluster):
    nodes = cluster.status()["nodes"]
    return {node["name"]: sorted(node["link_alarms"]) for node in nodes if node["link_alarms"]}


def await_alarms(cluster, expected):
    wait.until(lambda: alarms(cluster) == expected, f"the alarms {expected}")


def await_health(cluster):
    shares.settle(cluster)
    wait.until(lambda: cluster.dealer("status", status=None).status == 0, "a healthy status")
    assert alarms(cluster) == {}


LOCKED_OUT = {"a": ["c"], "b": ["c"], "c": ["a", "b"]}


@pytest.mark.parametrize("setting", ["on", "off"])
def test_a_copy_started_after_a_reshare_is_healed_only_with_link_keys_off(cluster, key, setting):
    cluster.split(key)
    set_link_keys(cluster, setting)
    reshare_everywhere(cluster)
    copy = steal(cluster["c"])
    stolen = held(copy)
    reshare_everywhere(cluster)
    cluster["c"].stop()
    copy.start()
    if setting == "off":
        wait.until(lambda: held(copy) == held(cluster["a"]) != stolen, "the copy to be healed")
        assert alarms(cluster) == {}
        return
    await_alarms(cluster, LOCKED_OUT)
    cluster.dealer("status", status=1)
    cluster.reshare(status=1)
    assert held(copy) == stolen != held(cluster["a"])
    assert all("link alarm" in node.log for node in (cluster["a"], cluster["b"], copy))

    copy.stop()
    cluster["c"].start()
    await_alarms(cluster, {})
    reshare_everywhere(cluster)


def test_a_copy_started_before_a_reshare_locks_the_real_node_out(cluster, key):
    key_file = cluster.split(key)
    set_link_keys(cluster, "on")
    reshare_everywhere(cluster)
    real = cluster["c"]
    real.stop()
    copy = Node(real.lab, "c-copy", real.identity, real.port)
    shutil.copytree(real.state, copy.state)
    copy.start()
    cluster.reshare()
    shares.settle([cluster["a"], cluster["b"], copy])
    copy.stop()

    real.start()
    await_alarms(cluster, LOCKED_OUT)
    assert held(real).isdisjoint(held(copy))

    real.stop()
    cluster.replace("c").start()
    await_health(cluster)
    cluster["a"].stop()
    openssl.assert_signs_like(cluster.lab, key_file, key)


@pytest.mark.parametrize("with_disk", [False, True], ids=["files", "files-and-disks"])
@pytest.mark.parametrize("setting", ["on", "off"])
def test_two_nodes_copied_three_epochs_apart(lab, key, setting, with_disk):
    cluster = Cluster(lab, 4).start()
    cluster.split(key)
    set_link_keys(cluster, setting)
    reshare_everywhere(cluster)
    copies = [steal(cluster["a"], with_disk)]
    for _ in range(3):
        reshare_everywhere(cluster)
    copies.append(steal(cluster["b"], with_disk))
    reshare_everywhere(cluster)
    current = held(cluster["c"])
    for name in "ab":
        cluster[name].stop()
    start_together(copies)
    if setting == "off":
        loot = shares.current([*copies, cluster["c"], cluster["d"]])
        assert shares.give_away(key, [loot[copy.name] for copy in copies], "t-rsa")
        return
    wait.until(lambda: all(alarms(cluster).get(name) == ["a", "b"] for name in "cd"), "the alarms")
    cluster.reshare(status=1)
    assert all(held(copy).isdisjoint(current) for copy in copies)
    assert held(copies[0]).isdisjoint(held(copies[1]))


def test_an_empty_disk_needs_node_replace(cluster, key):
    cluster.split(key)
    set_link_keys(cluster, "on")
    reshare_everywhere(cluster)
    cluster["c"].wipe()
    cluster["c"].start()
    wait.until(lambda: all(alarms(cluster).get(name) == ["c"] for name in "ab"), "the alarms")
    assert held(cluster["c"]) == set()

    cluster["c"].stop()
    cluster.replace("c").start()
    await_health(cluster)
    reshare_everywhere(cluster)


def test_turning_them_on_and_off_under_load_fails_no_handshake(lab, cluster, any_key):
    nginx = Nginx(lab, cluster.split(any_key), any_key.cert).start()
    with Load(nginx) as load:
        for setting in ("on", "off", "on"):
            set_link_keys(cluster, setting)
            for _ in range(5):
                load.advance(5)
                cluster.reshare()
    admin.await_key(cluster, epoch=16)
    assert not any("link alarm" in node.log for node in cluster)
