"""hermes-dealer delete erases one key everywhere, for good."""

import shutil

import pytest
from harness import admin, errors, openssl, wait, wire
from harness.cluster import Cluster
from harness.disk import Disk
from harness.node import start_together


def test_it_erases_one_key_and_frees_its_name(lab, cluster, key):
    doomed, other = cluster.split(key), cluster.split(key, name="other")
    openssl.assert_signs_like(lab, doomed, key)
    cluster.dealer("delete", "www", "--yes")
    assert [len(node.files("share-*")) for node in cluster] == [1, 1, 1]
    assert list(cluster.keys()) == ["other"]
    openssl.assert_signs_like(lab, other, key)

    openssl.assert_signs_like(lab, cluster.split(key), key)
    assert "deleted" in openssl.sign(lab, doomed, status=1).stderr


def test_refusals_erase_nothing(cluster, key):
    cluster.split(key)
    with admin.unchanged(cluster):
        assert "--yes" in cluster.dealer("delete", "www", status=64).stderr
        errors.assert_explains(cluster.dealer("delete", "wwx", "--yes", status=1), "no key named")
        command = ("delete", "www", "--yes")
        as_cron = cluster.dealer(*command, identity=cluster.cron, status=1)
        errors.assert_explains(as_cron, "cron identity")
        cluster["b"].stop()
        cluster["c"].stop()
        errors.assert_explains(cluster.dealer(*command, status=1), "needs 2 of the 3")


def test_it_reaches_a_node_that_was_down_or_is_restored(lab, cluster, key):
    cluster.split(key)
    node = cluster["c"]
    node.stop()
    backup = shutil.copytree(node.state, lab.path("backup"))
    assert "Node c will take" in cluster.dealer("delete", "www", "--yes").stdout
    for state in (node.state, backup):
        node.state = state
        assert node.files("share-*")
        node.start()
        wait.until(lambda: not node.files("share-*"), "the share to be erased")
        assert cluster.keys() == {}
        node.stop()


def stop(cluster, names):
    for name in names:
        cluster[name].stop()


def start(cluster, names):
    start_together([cluster[name] for name in names])


@pytest.mark.parametrize(
    "command",
    [("delete", "www", "--yes"), ("revoke", "www", "--client", "www")],
    ids=lambda c: c[0],
)
def test_it_fails_until_too_few_nodes_are_left_to_sign(lab, key, command):
    cluster = Cluster(lab, 5).start()
    key_file = cluster.split(key)
    stop(cluster, "de")
    for _ in range(2):
        failure = cluster.dealer(*command, status=1)
        errors.assert_explains(failure, "nodes d, e can still sign", "needs 4 of the 5")
        assert failure.stdout == ""

    stop(cluster, "abc")
    start(cluster, "de")
    openssl.assert_signs_like(lab, key_file, key)  # the message is true
    stop(cluster, "e")
    start(cluster, "abc")
    assert "on a, b, c, d." in cluster.dealer(*command).stdout
    openssl.sign(lab, key_file, status=1)
    errors.assert_explains(cluster.dealer(*command, status=1), "may live on at e")


def test_a_repeat_spares_a_newer_key_of_that_name(lab, key):
    cluster = Cluster(lab, 5).start()
    cluster.split(key)
    stop(cluster, "de")
    cluster.dealer("delete", "www", "--yes", status=1)
    assert [node.name for node in cluster if node.files("share-*")] == ["d", "e"]
    start(cluster, "de")
    newer = cluster.split(key)
    errors.assert_explains(cluster.dealer("delete", "www", "--yes", status=1), "newer key")
    openssl.assert_signs_like(lab, newer, key)
    cluster.dealer("delete", "www", "--yes")
    assert cluster.keys() == {}


def test_nodes_with_a_bad_disk_do_not_count_as_done(lab, key):
    cluster, disk = Cluster(lab, 5), Disk(lab)
    cluster["d"].env = cluster["e"].env = disk.env
    cluster.start().split(key)
    disk.set("fsync")
    errors.assert_explains(cluster.dealer("delete", "www", "--yes", status=1), "nodes d, e can")
    disk.set("healthy")
    assert "on a, b, c, d, e." in cluster.dealer("delete", "www", "--yes").stdout


def test_a_replaced_node_counts_until_the_next_epoch(cluster, key):
    cluster.split(key)
    stop(cluster, "c")
    successor = cluster.replace("c")
    stop(cluster, "b")
    successor.start()
    errors.assert_explains(cluster.dealer("delete", "www", "--yes", status=1), "nodes b, c can")
    start(cluster, "b")
    assert "until you wipe them" in cluster.dealer("delete", "www", "--yes").stdout


def test_unsafe_accepts_that_absent_nodes_can_still_sign(lab, key):
    cluster = Cluster(lab, 5).start()
    cluster.split(key)
    stop(cluster, "de")
    for command in (("revoke", "www", "--client", "www"), ("delete", "www", "--yes")):
        assert "d, e can still sign" in cluster.dealer(*command, "--unsafe").stderr


def test_a_higher_threshold_leaves_no_signers_behind_unnoticed(lab, key):
    cluster = Cluster(lab, 7).start()
    key_file = cluster.split(key)
    stop(cluster, "fg")
    command = ("reshare", "www", "--from-key", key.path, "--threshold", 3)
    with admin.unchanged(cluster):
        errors.assert_explains(cluster.dealer(*command, status=1), "f, g can still sign", "unsafe")
    assert "f, g can still sign" in cluster.dealer(*command, "--unsafe").stderr
    assert "f, g can still sign" in cluster.dealer("delete", "www", "--yes").stdout
    stop(cluster, "abcde")
    start(cluster, "fg")
    openssl.assert_signs_like(lab, key_file, key)


def test_a_failed_split_names_the_nodes_that_keep_shares(lab, cluster, key):
    """Nodes b and c take their shares, and then hang up at everything but a poll."""
    stop(cluster, "bc")
    empty_page = bytes([0, 1]) + bytes(11)
    answers = {
        wire.Type.POLL: lambda cursor: cursor + empty_page,
        wire.Type.LOCK: lambda acquire: acquire,
    }
    arguments = ("--name", "www", "--threshold", 2, "--out", lab.path("www.key"))
    with (
        wire.Listener(cluster["b"], cluster["b"].identity, answers) as b,
        wire.Listener(cluster["c"], cluster["c"].identity, answers),
    ):
        failure = cluster.dealer("split", key.path, *arguments, status=1)
    assert wire.Type.DEAL in b.heard
    errors.assert_explains(failure, "nodes b, c may keep shares")
    start(cluster, "bc")
    assert "on a, b, c." in cluster.dealer("delete", "www", "--yes").stdout


def test_repeating_a_revocation_spares_the_replacement(lab, key):
    cluster = Cluster(lab, 5).start()
    cluster.split(key)
    cluster.grant("web1")
    command = ("revoke", "www", "--client", "web1")
    stop(cluster, "de")
    cluster.dealer(*command, status=1)
    replacement = cluster.grant("web1")
    assert "still works" in cluster.dealer(*command, status=1).stderr
    start(cluster, "de")
    assert "still works" in cluster.dealer(*command, status=1).stderr
    openssl.assert_signs_like(lab, replacement, key)
    cluster.dealer(*command)
    openssl.sign(lab, replacement, status=1)


def test_unsafe_finishes_an_earlier_deletion_and_spares_a_newer_key(cluster, key):
    cluster.split(key)
    stop(cluster, "c")
    successor = cluster.replace("c")
    stop(cluster, "b")
    successor.start()
    cluster.dealer("delete", "www", "--yes", status=1)
    start(cluster, "b")
    cluster.split(key)
    assert "alone" in cluster.dealer("delete", "www", "--yes", "--unsafe", status=1).stderr
    assert list(cluster.keys()) == ["www"]
    cluster.dealer("delete", "www", "--yes")
    assert not cluster.keys()
