"""hermes-dealer reshare, with and without the original key."""

import contextlib
import os
import pty
import struct
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import admin, build, errors, keys, openssl, wait, wire
from harness.cluster import Cluster
from harness.disk import Disk


def from_key(cluster, key, *flags, **options):
    return cluster.dealer("reshare", "www", "--from-key", key.path, *flags, **options)


def on_terminal(cluster, *arguments):
    """What a reshare writes to its standard error, if that is a terminal."""
    screen, terminal = pty.openpty()
    command = [build.DEALER, "--identity", cluster.cron, "reshare", *arguments]
    subprocess.run(command, stderr=terminal, check=True, timeout=wait.PATIENCE)
    os.close(terminal)
    shown = b""
    with contextlib.suppress(OSError):  # a terminal ends with EIO
        while part := os.read(screen, 4096):
            shown += part
    os.close(screen)
    return shown.decode()


def test_progress_shows_on_a_terminal_and_nowhere_else(cluster, key):
    for name in ("www", "mail"):
        cluster.split(key, name=name)

    *lines, erased, rest = on_terminal(cluster).split("\r")
    assert {f"Resharing keys: {done} of 2" for done in range(3)} <= set(lines)
    assert (erased, rest) == (" " * len(lines[-1]), "")

    assert on_terminal(cluster, "--quiet") == ""
    piped = cluster.reshare()
    assert piped.stderr == ""
    assert "Resharing" not in piped.stdout


def test_it_renews_all_keys_or_the_named_ones(lab, cluster, key):
    assert "no keys" in cluster.reshare().stdout
    key_files = [cluster.split(key), cluster.split(key, name="all", threshold=3)]

    assert cluster.reshare().stdout.splitlines() == [
        "Reshared key all: epoch 2 on nodes a, b, c.",
        "Reshared key www: epoch 2 on nodes a, b, c.",
    ]
    quiet = cluster.reshare("www", "www", "--quiet")
    assert quiet.stdout + quiet.stderr == ""
    assert cluster.epochs() == {"all": 2, "www": 3}
    cluster.dealer("reshare", "all")
    assert cluster.epochs() == {"all": 3, "www": 3}
    cluster.status(status=0)
    for key_file in key_files:
        openssl.assert_signs_like(lab, key_file, key)


def test_overlapping_calls_all_succeed(cluster, key):
    cluster.split(key)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: cluster.reshare(), range(4)))
    assert 2 <= cluster.epochs()["www"] <= 5


def test_a_wrong_name_or_role_changes_nothing(cluster, key):
    cluster.split(key)
    with admin.unchanged(cluster):
        errors.assert_explains(cluster.reshare("www", "wwx", status=1), "no key named wwx")
        errors.assert_explains(cluster.reshare("--unsafe", status=1), "cron identity")
        as_cron = from_key(cluster, key, identity=cluster.cron, status=1)
        errors.assert_explains(as_cron, "cron identity")
        errors.assert_explains(from_key(cluster, keys.rsa(serial=1), status=1), "not the original")
        errors.assert_explains(from_key(cluster, key, "--threshold", 4, status=1), "threshold 4")


def test_without_a_quorum_it_names_the_missing_and_writes_nothing(cluster, key):
    cluster.split(key)
    cluster["b"].stop()
    with admin.unchanged(cluster):
        for refusal in (cluster.reshare("--quiet", status=1), from_key(cluster, key, status=1)):
            errors.assert_explains(refusal, "needs 3 ", f"node b at {cluster['b'].address}")
            assert refusal.stdout == ""
        cluster["a"].stop()
        cluster["c"].stop()
        errors.assert_explains(cluster.reshare(status=1), "no node answers")


def test_one_key_that_cannot_be_reshared_does_not_hold_up_another(lab, key):
    cluster = Cluster(lab, 4).start()
    cluster.split(key)
    cluster.split(key, name="all", threshold=4)
    cluster["a"].stop()
    result = cluster.reshare(status=1)
    errors.assert_explains(result, "key all was not reshared", "node a ")
    assert result.stdout == "Reshared key www: epoch 2 on nodes b, c, d.\n"


def test_the_next_node_leads_when_the_first_cannot(lab, key):
    cluster, disk = Cluster(lab, 4).start(), Disk(lab)
    cluster["a"].restart(env=disk.env)
    cluster.split(key)
    disk.set("full")
    assert "on nodes b, c, d." in cluster.reshare().stdout
    assert cluster.epochs()["www"] <= 3  # one from each leader
    assert "on nodes b, c, d." in cluster.reshare().stdout
    assert "refused cron: it cannot write" in cluster["a"].log

    status = cluster.keys()["www"]
    assert (status["holders"], status["stale_holders"]) == (["b", "c", "d"], ["a"])
    assert (status["sign_survives"], status["reshare_survives"]) == (1, 0)
    disk.set("healthy")
    admin.await_key(cluster, stale_holders=[], sign_survives=2, reshare_survives=1)


@pytest.mark.parametrize("generation", [0, 2**62], ids=["an old epoch", "an invented epoch"])
def test_a_leaders_word_is_not_believed(lab, key, generation):
    cluster = Cluster(lab, 4).start()
    cluster.split(key)
    cluster["a"].stop()
    no_error = b"\0" + wire.EMPTY_BLOB
    epoch = struct.pack(">32xQQQBBHH", generation, generation, 99, 2, 2, 0xFFFF, 0b1111)
    answers = {
        wire.Type.POLL: lambda cursor: cursor + struct.pack(">??QHB", False, True, 0, 0, 0),
        wire.Type.RESHARE: lambda key_id: key_id + no_error + epoch,
    }
    with wire.Listener(cluster["a"], cluster["a"].identity, answers) as liar:
        assert cluster.reshare().stdout == "Reshared key www: epoch 2 on nodes b, c, d.\n"
    assert wire.Type.RESHARE in liar.heard


def test_a_reshare_makes_the_epoch_young_again(cluster, key):
    cluster.split(key)
    wait.until(lambda: cluster.keys()["www"]["epoch_age"] >= 1, "the epoch to age")
    stopwatch = time.monotonic()
    cluster.reshare()
    assert cluster.keys()["www"]["epoch_age"] <= time.monotonic() - stopwatch


def test_from_key_changes_threshold_and_mode_under_the_same_key_file(lab, key):
    cluster = Cluster(lab, 4).start()
    key_file = cluster.split(key)
    for epoch, threshold, mode in ((2, 4, "d-rsa"), (4, 3, "t-rsa"), (6, 2, "t-rsa")):
        from_key(cluster, key, "--threshold", threshold)
        status = cluster.keys()["www"]
        assert (status["epoch"], status["threshold"], status["mode"]) == (epoch, threshold, mode)
        cluster.reshare()
        openssl.assert_signs_like(lab, key_file, key)
    admin.await_key(cluster, holders=["a", "b", "c", "d"])
    cluster["a"].stop()
    cluster["b"].stop()
    openssl.assert_signs_like(lab, key_file, key)


@pytest.mark.parametrize("threshold", [2, 3])
def test_from_key_recovers_from_the_loss_of_every_share(lab, cluster, key, threshold):
    key_file = cluster.split(key, threshold=threshold)
    cluster["a"].wipe()
    cluster["b"].wipe()
    cluster["c"].stop()
    cluster["c"].files("share-*")[0].unlink()
    cluster.start()
    assert "--from-key" in " ".join(cluster.status(status=2)["problems"])
    openssl.sign(lab, key_file, status=1)
    errors.assert_explains(cluster.reshare(status=1), "--from-key")

    assert from_key(cluster, key, "--quiet").stdout == ""
    assert cluster.keys()["www"]["threshold"] == threshold
    cluster.reshare()
    openssl.assert_signs_like(lab, key_file, key)


def test_a_cluster_that_lost_its_config_too_needs_a_new_split(lab, cluster, key):
    cluster.split(key)
    for node in cluster:
        node.wipe()
    cluster.start()
    errors.assert_explains(from_key(cluster, key, status=1), "no key named www", "split")
    openssl.assert_signs_like(lab, cluster.split(key), key)


def test_only_unsafe_heals_with_too_few_witnesses(lab, key):
    """Three holders of a threshold-3 epoch, none of which has adopted it, are one too few."""
    cluster = Cluster(lab, 5).start()
    key_file = cluster.split(key, threshold=3)
    for node in cluster:
        node.stop()
        for path in node.files("adopted-*") + (node.files("share-*") if node.name in "de" else []):
            path.unlink()
    cluster.start()
    cluster.dealer("reshare", status=1)
    assert not cluster["e"].files("share-*")
    assert "on nodes a, b, c, d, e." in cluster.dealer("reshare", "--unsafe").stdout
    openssl.assert_signs_like(lab, key_file, key)
