"""Who may ask a node for what, and who is sent secrets."""

from harness import admin, files, openssl, wait, wire
from harness.cluster import Cluster
from harness.node import Node
from harness.wire import Type


def test_cron_can_only_reshare_and_read_status(cluster, key):
    key_file, node = cluster.split(key), cluster["a"]
    answered = set(Type) - {Type.HINT, Type.RUN, Type.USE}

    def allowed(role_file):
        return {request for request in answered if not wire.is_denied(node, role_file, request)}

    assert allowed(cluster.cron) == {Type.ROSTER, Type.POLL, Type.RESHARE}
    assert allowed(key_file) == {Type.ROSTER}
    assert allowed(cluster.admin) == answered - {Type.HELLO}


def test_cron_cannot_sign(lab, cluster, key):
    key_file = cluster.split(key)
    openssl.assert_signs_like(lab, key_file, key)
    as_cron = lab.file("cron.key", files.with_identity_of(key_file, cluster.cron))
    openssl.sign(lab, as_cron, status=1)
    assert "refused cron" in "".join(node.log for node in cluster)


def test_a_replaced_key_at_the_right_address_is_sent_only_rosters(lab, key):
    cluster = Cluster(lab, 4).start()
    cluster.split(key)
    node, successor = cluster["d"], lab.path("node-d.pem")
    node.stop()
    cluster.dealer("node", "replace", "d", "--out", successor)

    with wire.Listener(node, node.identity) as replaced:
        cluster.reshare()
        cluster.dealer("reshare", "www", "--from-key", key.path)
        assert "not the one in the roster" in cluster.status()["nodes"][3]["error"]
    assert set(replaced.heard) == {Type.ROSTER}
    assert wire.is_denied(cluster["a"], node.identity, Type.POLL)

    with wire.Listener(node, successor) as control:
        cluster.status()
        wait.until(lambda: {Type.HELLO, Type.POLL} <= set(control.heard), "more than rosters")
    assert not wire.is_denied(cluster["a"], successor, Type.POLL)


def test_the_right_key_at_a_wrong_address_gets_no_share(lab, key):
    cluster = Cluster(lab, 4).start()
    cluster.split(key)
    cluster["d"].stop()
    copy = Node(lab, "d", cluster["d"].identity)
    copy.start("--listen", copy.address)
    cluster.dealer("reshare", "www", "--from-key", key.path)
    cluster.reshare()
    copy.process.wait_for_log("does not echo cookies|heal .* aborted: nothing came")
    assert not copy.files("share-*")

    copy.restart()  # at the roster's address
    admin.await_key(cluster, holders=["a", "b", "c", "d"])
    assert copy.files("share-*")
