"""Who may ask a node for what, and who is sent secrets."""

from harness import admin, files, openssl, wait, wire
from harness.cluster import Cluster
from harness.node import Node
from harness.wire import Type


def test_cron_can_only_reshare_and_read_status(cluster, key):
    key_file, node = cluster.split(key), cluster["a"]
    answered = set(Type) - {Type.HINT, Type.RUN, Type.USE, Type.USE_AS}

    def allowed(role_file):
        return {request for request in answered if not wire.is_denied(node, role_file, request)}

    public = {Type.ROSTER, Type.POLICY, Type.PROPOSE}
    reading = {Type.POLL, Type.LOOKUP, Type.HISTORY, Type.FETCH, Type.MANIFEST, Type.ROSTER_NOTES}
    assert allowed(cluster.cron) == public | reading | {Type.RESHARE, Type.BACKUP}
    assert allowed(key_file) == public | {Type.UPDATED}
    assert allowed(cluster.admin) == answered - {Type.HELLO, Type.LINK_KEY, Type.UPDATED}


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


def test_a_proof_of_address_ends_when_the_address_is_lost(cluster):
    """An intruder on node b reads node a's cookie there, and later has only b's file."""
    node, cookies = cluster["b"], []
    node.stop()

    def note_cookie(hello):
        cookies.append(hello[:32])
        return b"\0"

    with wire.Caller(cluster["a"], node.identity) as intruder:

        def is_welcome():
            return intruder.call(Type.HELLO, bytes(32) + b"".join(cookies[-8:])).body == b"\1"

        empty_page = bytes(32 + 8 + 1 + 1 + 8 + 2 + 1)
        with wire.Listener(
            node, node.identity, {Type.HELLO: note_cookie, Type.POLL: lambda _: empty_page}
        ):
            wait.until(is_welcome, "the echo to be accepted")
        wait.until(lambda: not is_welcome(), "the proof to end", 30)


def test_a_stolen_node_file_displaces_no_link_of_the_real_node(lab, cluster, key):
    cluster.split(key)
    logged = len(cluster["b"].log)
    links = [lab.enter_context(wire.Caller(cluster["a"], cluster["b"].identity)) for _ in range(70)]
    assert links[-1].call(Type.ROSTER, files.roster_of(cluster.cron)).granted
    cluster["a"].process.wait_for_log("too many links")  # the control: the thief's own were dropped
    cluster.reshare()
    assert "node a at" not in cluster["b"].log[logged:]
