"""A reshare makes a stolen share worthless, and leaves nothing of the old epoch to steal."""

import itertools

import pytest
from harness import errors, exposure, keys, leaks, openssl, shares, wait
from harness.cluster import Cluster
from harness.disk import Disk

MODES = pytest.mark.parametrize(("mode", "threshold"), [("t-rsa", 2), ("d-rsa", 3)])


def in_memory(cluster, numbers):
    return leaks.find_words(numbers, exposure.dump(cluster))


def wait_until_clean(cluster, numbers, step):
    """A node may still be at work: it answers before it wipes, and presigns in the background."""
    wait.until(lambda: not in_memory(cluster, numbers), f"no share in memory after {step}")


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
        numbers = {name: shares.random_part(number) for name, number in numbers.items()}
        assert leaks.find(numbers, errors.snapshot(node.state).values()) == {"new"}


OVERWRITE_FAULTS = pytest.mark.parametrize("fault", ["overwrite", "overwrite sync"])


def status_text(cluster):
    return cluster.dealer("status", status=None).stdout


@OVERWRITE_FAULTS
def test_a_failed_overwrite_is_no_erasure_and_is_tried_again(lab, cluster, key, fault):
    disk, node, log = Disk(lab), cluster["a"], lab.folder("log") / "audit"
    node.restart("--audit-log", log, env=disk.env)
    key_file = cluster.split(key)
    shares.settle(cluster)
    with node.files("share-*")[0].open("rb", buffering=0) as blocks:
        disk.set(fault)
        cluster.reshare()
        for _ in range(2):
            node.process.wait_for_log("cannot erase a share")
            assert "an older epoch is not yet erased on a" in status_text(cluster)
            assert '"event":"erase"' not in log.read_text()
            openssl.assert_signs_like(lab, key_file, key)
            node.restart("--audit-log", log, env=disk.env)
        node.process.wait_for_log("can be written again")
        cluster.reshare()  # which the old share must not hold up
        disk.set("healthy")
        wait.until(lambda: log.read_text().count('"event":"erase"') == 2, "both erasures")
        assert not any(blocks.read())
    wait.until(lambda: "not yet erased" not in status_text(cluster), "status to clear")
    shares.settle(cluster)
    assert not node.files("damaged-*")


@OVERWRITE_FAULTS
def test_a_deleted_key_is_overwritten_in_the_end(lab, cluster, key, fault):
    disk, node = Disk(lab), cluster["a"]
    node.restart(env=disk.env)
    cluster.split(key)
    shares.settle(cluster)
    with node.files("share-*")[0].open("rb", buffering=0) as blocks:
        disk.set(fault)
        cluster.dealer("delete", "www", "--yes", status=None)
        for _ in range(2):
            node.process.wait_for_log("cannot erase a (key|share)")
            assert "node a cannot write" in status_text(cluster)
            node.restart(env=disk.env)
        disk.set("healthy")
        node.process.wait_for_log("can be written again")
        assert not any(blocks.read())
    assert not node.files("*share-*")


@pytest.mark.parametrize(("kind", "threshold"), [("rsa", 2), ("rsa", 3), ("ec", 2), ("ed25519", 2)])
def test_no_share_stays_in_memory(lab, kind, threshold):
    """Without secret pages, so that the search reaches every stack and heap."""
    key = keys.KINDS[kind]()
    cluster = exposure.start(lab, exposure.old_machine())
    key_file = cluster.split(key, threshold=threshold)
    numbers = shares.secret_parts(cluster)

    def sign():
        for _ in range(4):  # so that each signing thread has handled the share
            openssl.assert_signs_like(lab, key_file, key)

    def reshare():
        before = shares.current(cluster)
        cluster.reshare()
        for name, after in shares.current(cluster).items():
            change = abs(after.value - before[name].value)
            numbers[f"{name}'s change in epoch {after.epoch}"] = shares.random_part(change)

    def heal():
        cluster["c"].wipe()
        cluster["c"].start()

    def load():
        for node in cluster:
            node.restart()

    steps = [sign, reshare, load, sign, reshare] + ([heal, sign] if threshold == 2 else [])
    wait_until_clean(cluster, numbers, "the deal")
    for step in steps:
        step()
        numbers.update(shares.secret_parts(cluster))
        wait_until_clean(cluster, numbers, step.__name__)


@pytest.mark.parametrize("kind", keys.KINDS)
def test_no_delta_pad_nonce_or_old_presignature_stays_in_memory(lab, kind):
    key = keys.KINDS[kind]()
    cluster = exposure.start(lab, exposure.old_machine(), flaw="telltale")
    openssl.assert_signs_like(lab, cluster.split(key), key)
    stock = exposure.told(cluster, "presignature")
    if key.is_ec:
        wait_until_clean(cluster, stock, "presigning")
        wait.until(  # the control
            lambda: in_memory(cluster, exposure.told(cluster, "batch-key")), "a key to be readable"
        )
        stock |= exposure.told(cluster, "batch-key")
    nonces = exposure.told(cluster, "nonce")
    assert bool(nonces) == (kind == "ed25519")
    wait_until_clean(cluster, nonces, "signing")

    cluster.reshare()
    deltas = exposure.told(cluster, "delta")
    assert len(deltas) >= 6
    wait_until_clean(cluster, stock | deltas, "the reshare")

    cluster["c"].wipe()
    cluster["c"].start()
    shares.settle(cluster)
    healing = exposure.told(cluster, "heal")
    assert len(healing) >= 4  # a pad and a donation from each donor
    wait_until_clean(cluster, healing, "the heal")


def test_control_a_share_that_is_not_wiped_is_found(lab, any_key):
    cluster = exposure.start(lab, exposure.old_machine(), flaw="unwiped")
    cluster.split(any_key)
    old = shares.secret_parts(cluster)
    cluster.reshare()
    shares.settle(cluster)
    # Each new batch of presignatures adds to the copies, which may move them during a dump.
    wait.until(lambda: in_memory(cluster, old) == set(old), "every old share to be found")
