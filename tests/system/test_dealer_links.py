"""While the dealer waits for one node, it keeps its links to the others from going idle."""

from harness import wait, wire
from harness.cluster import Cluster

EMPTY_PAGE = bytes([0, 1]) + bytes(11)


def test_a_waiting_dealer_keeps_talking_to_the_other_nodes(lab):
    cluster = Cluster(lab, 2)
    a, b = cluster

    def page(cursor):
        return cursor + EMPTY_PAGE

    def late_page(cursor):
        wait.until(lambda: prompt.heard.count(wire.Type.ROSTER) > 1, "a message on the idle link")
        return page(cursor)

    # The store follows the wait, so it must not take the reply to that message for its own.
    answers = {wire.Type.LOCK: lambda acquire: acquire, wire.Type.STORE: lambda _: b""}
    with (
        wire.Listener(a, a.identity, {**answers, wire.Type.POLL: page}) as prompt,
        wire.Listener(b, b.identity, {**answers, wire.Type.POLL: late_page}),
    ):
        summary = cluster.dealer("cron", "replace", "--out", lab.path("cron.pem")).stdout
    assert "will take the change" not in summary


def test_a_node_grants_the_empty_offer_that_keeps_a_link_alive(lab, cluster):
    """A refusal would go into its log, its audit trail and its metrics."""

    def offer_nothing(role_file):
        with wire.Caller(node, role_file, speaks_v2=True) as caller:
            return caller.call(wire.Type.ROSTER, wire.EMPTY_BLOB)

    node = cluster["a"]
    for role_file in (cluster.admin, cluster.cron):
        assert offer_nothing(role_file) == (True, wire.EMPTY_BLOB)
    assert "hermes-auxd: refused" not in node.log
    assert not offer_nothing(Cluster(lab, 2).cron).granted
    node.process.wait_for_log("hermes-auxd: refused")
