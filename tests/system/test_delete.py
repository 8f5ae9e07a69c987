"""hermes-dealer delete erases one key everywhere, for good."""

import shutil

from harness import admin, errors, openssl, wait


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
