"""A reshare makes a stolen share worthless, and leaves nothing of the old epoch to steal."""

import itertools

import pytest
from harness import errors, leaks, openssl, procfs, shares, wait
from harness.cluster import Cluster

MODES = pytest.mark.parametrize(("mode", "threshold"), [("t-rsa", 2), ("d-rsa", 3)])


def random_part(number):
    """The top of a share is a public offset, which every epoch has in common."""
    return number % 2**2048


def in_memory(node, numbers):
    return leaks.find(numbers, procfs.memory(node.process.pid))


@pytest.mark.parametrize(
    ("mode", "size", "threshold"), [("t-rsa", 3, 2), ("t-rsa", 4, 3), ("d-rsa", 3, 3)]
)
def test_shares_combine_only_within_one_epoch(lab, key, mode, size, threshold):
    cluster = Cluster(lab, size).start()
    cluster.split(key, threshold=threshold)
    stolen = [shares.current(cluster)]
    cluster.reshare()
    stolen.append(shares.current(cluster))
    assert [epoch["a"].epoch for epoch in stolen] == [1, 2]

    for names in itertools.combinations(cluster.nodes, threshold):
        for loot in itertools.product(*([epoch[name] for epoch in stolen] for name in names)):
            is_control = len({share.epoch for share in loot}) == 1
            assert shares.give_away(key, loot, mode) == is_control, loot


@MODES
def test_old_shares_leave_the_disk(cluster, key, mode, threshold):
    cluster.split(key, threshold=threshold)
    old = shares.current(cluster)
    # An open file outlives its name, and so shows what is left in its blocks.
    with cluster["a"].files("share-*")[0].open("rb", buffering=0) as blocks:
        assert any(blocks.read())
        cluster.reshare()
        new = shares.current(cluster)
        wait.until(lambda: blocks.seek(0) == 0 and not any(blocks.read()), "zeros in the old file")

    assert cluster.keys()["www"]["mode"] == mode
    for node in cluster:
        numbers = {"old": old[node.name].value, "new": new[node.name].value}
        numbers = {name: random_part(number) for name, number in numbers.items()}
        assert leaks.find(numbers, errors.snapshot(node.state).values()) == {"new"}


@MODES
@pytest.mark.parametrize("origin", ["dealt", "loaded", "reshared"])
def test_old_shares_leave_memory(lab, cluster, key, mode, threshold, origin):
    key_file = cluster.split(key, threshold=threshold)
    if origin == "reshared":
        cluster.reshare()
    old = shares.current(cluster)
    for node in cluster if origin == "loaded" else ():
        node.restart()
    for _ in range(4):  # so that the signing threads have handled the share
        openssl.assert_signs_like(lab, key_file, key)
    cluster.reshare()
    new = shares.current(cluster)
    cluster.status(status=0)  # no node lists the old epoch any more

    for node in cluster:
        before, after = old[node.name].value, new[node.name].value
        numbers = {"old": before, "new": after, "difference": abs(after - before)}
        numbers = {name: random_part(number) for name, number in numbers.items()}
        assert in_memory(node, numbers) == {"new"}, f"{mode}, node {node.name}"


def test_a_heal_leaves_no_share_behind(cluster, key):
    cluster.split(key)
    old = shares.current(cluster)
    cluster["c"].wipe()
    cluster["c"].start()
    assert shares.current(cluster) == old
    numbers = {name: random_part(share.value) for name, share in old.items()}
    for node in cluster:
        assert in_memory(node, numbers) == {node.name}

    cluster.reshare()
    shares.settle(cluster)
    cluster.status(status=0)
    for node in cluster:
        assert in_memory(node, numbers) == set()
