"""The notes from which the dealer tells which roster a key file stores: who may write them, what
a wrong one does, and how they get on with version 0.1.0."""

import json
import struct

import pytest
from harness import build, custody, files, released, wire
from harness.cluster import Cluster
from harness.wire import Type

PAST_ROSTER = struct.Struct(">QQQB")
UPDATE = struct.Struct(">32sQ")


def stale(cluster, identity=None):
    """Whether each listed key file's roster is known for certain, by client."""
    said = cluster.dealer("status", "--json", identity=identity, status=None)
    return {row["client"]: row["certain"] for row in json.loads(said.stdout)["stale_key_files"]}


def move(cluster, names):
    """Returns the dealer's warnings."""
    for name in names:
        cluster[name].readdress()
        cluster[name].restart("--listen", cluster[name].address)
    return cluster.dealer("node", "move", *(f"{n}={cluster[n].address}" for n in names)).stderr


def ask(node, role_file, body=b""):
    with wire.Caller(node, role_file) as caller:
        return caller.call(Type.ROSTER_NOTES, body)


def notes_of(node, role_file):
    """The rosters' generations, and the generation in each updated key file by its pin."""
    notes = ask(node, role_file).body
    generations, at = [], 1
    for _ in range(notes[0]):
        generation, _, _, addresses = PAST_ROSTER.unpack_from(notes, at)
        generations.append(generation)
        at += PAST_ROSTER.size + 32 * addresses
    return generations, dict(UPDATE.iter_unpack(notes[at:]))


def claim_of_update(cluster, key_file):
    newest = notes_of(cluster["a"], cluster.admin)[0][-1]
    return b"\0" + UPDATE.pack(wire.own_attachment(key_file)[:32], newest)


@pytest.fixture
def www(cluster):
    """A key file that finds only node a."""
    key_file = custody.generate(cluster)
    move(cluster, "bc")
    assert stale(cluster) == {"www": True}
    return key_file


def test_one_node_cannot_hide_a_warning_or_have_its_note_passed_on(cluster, www):
    claim = claim_of_update(cluster, www)
    assert ask(cluster["a"], cluster.admin, claim).granted
    assert stale(cluster) == {"www": True}
    cluster.dealer("cron", "replace", "--out", cluster.cron, "--force")
    assert notes_of(cluster["b"], cluster.admin)[1] == {}
    assert stale(cluster) == {"www": True}
    assert ask(cluster["b"], cluster.admin, claim).granted
    assert stale(cluster) == {}


def test_only_an_admin_adds_notes_and_an_issuer_sees_only_its_own(cluster, www):
    node, claim = cluster["a"], claim_of_update(cluster, www)
    issuer = cluster.add_issuer("ci", "ci-")
    for role_file in (cluster.cron, issuer, www, cluster["b"].identity):
        reply = ask(node, role_file, claim)
        assert (reply.granted, reply.body[0]) == (False, wire.ERROR_DENIED)
    assert ask(node, cluster.admin, claim + b"\0").body[0] == wire.ERROR_MALFORMED
    assert ask(node, cluster.admin, b"\0" + UPDATE.pack(b"no client", 1)).granted
    assert notes_of(node, cluster.admin)[1] == {}

    cluster.update(issuer)
    cluster.update(custody.generate(cluster, name="ci-key", identity=issuer))
    assert ask(node, cluster.admin, claim).granted
    assert [len(notes_of(node, file)[1]) for file in (cluster.cron, issuer)] == [2, 1]


def test_a_damaged_file_of_notes_is_set_aside_and_replaced_at_the_next_change(cluster, www):
    node = cluster["a"]
    stored = node.state / "roster-notes"
    node.stop()
    stored.write_bytes(files.flip_a_bit(stored.read_bytes()))
    node.start()
    assert "roster-notes" in node.log
    assert notes_of(node, cluster.admin) == ([], {})
    assert stale(cluster) == {"www": True}
    custody.assert_signs(cluster, www)
    cluster.dealer("cron", "replace", "--out", cluster.cron, "--force")
    assert stored.read_bytes() == (cluster["b"].state / stored.name).read_bytes()


def test_a_released_node_starts_beside_the_notes_and_is_not_asked_for_them(cluster, www):
    node = cluster["a"]
    node.program = [released.programs().auxd]
    node.restart()
    assert stale(cluster) == {"www": True}
    cluster.update(www)
    assert stale(cluster) == {}
    custody.assert_signs(cluster, www)
    assert "is unknown" not in node.log
    assert not ask(node, cluster.admin).granted
    node.process.wait_for_log("is unknown")


def test_changes_by_a_released_dealer_are_judged_by_the_role_file(lab, key):
    cluster = Cluster(lab, dealer=released.programs().dealer).start()
    cluster.split(key)
    for name in "bc":
        cluster[name].stop()
        cluster.replace(name, "--unsafe").start()
    cluster.dealer_program = build.DEALER
    assert stale(cluster) == {"www": False}
