"""What a later release wrote or sent is refused by the name of its format, and left as it is."""

import pytest
from harness import admin, build, errors, files, fixtures, openssl, shares, wire
from harness.namespaces import Namespace
from harness.nginx import Nginx
from harness.process import run

NEWER = 200
OF_ENVELOPE = len(files.MAGIC) + 1
OF_FIRST_BLOB = OF_ENVELOPE + 1 + 4
OF_FIRST_POLICY = OF_FIRST_BLOB + files.PIN_LEN + 4 + 4
OF_ROSTER = files.SEED_OFFSET + files.SEED_LEN + files.PIN_LEN + 4

# A file, where in it a format's number is, and that format's name.
STATE = [
    ("owner", OF_ENVELOPE, "state directory"),
    ("entry-*", OF_ENVELOPE, "config file"),
    ("share-*", OF_ENVELOPE, "share file"),
    ("adopted-*", OF_ENVELOPE, "adoption file"),
    ("entry-*", OF_FIRST_BLOB, "config entry"),
    ("share-*", OF_FIRST_BLOB, "record"),
    ("adopted-*", OF_FIRST_BLOB, "record"),
]


def assert_names(said, name):
    assert f"{name} has format {NEWER}" in said or f"{name} format {NEWER}" in said
    assert "upgrade Hermes" in said or "needs a newer Hermes" in said


def newer_copy(lab, file, position):
    copy = lab.folder("newer") / file.name
    copy.touch(mode=0o600)
    copy.write_bytes(files.with_byte(file, position, NEWER))
    return copy


def test_each_file_of_a_state_directory(lab, cluster, key):
    cluster.split(key)
    shares.settle(cluster)
    node = cluster["a"]
    node.stop()
    (node.state / "unfinished").write_bytes(b"a start that went ahead would erase this")
    for pattern, position, name in STATE:
        path = node.files(pattern)[-1]
        original = path.read_bytes()
        path.write_bytes(files.with_byte(path, position, NEWER))
        with errors.untouched(node.state):
            refused = run(*node.command(), status=1)
        assert_names(refused.stderr, name)
        path.write_bytes(original)
    node.start()
    admin.await_key(cluster, holders=["a", "b", "c"])


@pytest.mark.parametrize("position", [OF_ENVELOPE, OF_ROSTER])
def test_role_files_and_key_files(lab, cluster, key, position):
    def assert_refused(file, name, use):
        copy = newer_copy(lab, file, position)
        with errors.untouched(copy.parent):
            assert_names(use(copy).stderr, name if position == OF_ENVELOPE else "config entry")

    def start_node(copy):
        return run(build.AUXD, "--identity", copy, "--state-dir", copy.parent / "state", status=1)

    def reshare(copy):
        return cluster.dealer("reshare", identity=copy, status=1)

    def update_in_place(copy):
        return cluster.dealer("update", copy, "--out", copy, "--force", status=1)

    def check(copy):
        return run(build.DEALER, "check", copy, env=lab.provider_env, status=1)

    def start_nginx(copy):
        return Nginx(lab, copy, key.cert).test_configuration(status=1)

    key_file = cluster.split(key)
    assert_refused(cluster["a"].identity, "role file", start_node)
    assert_refused(cluster.admin, "role file", reshare)
    assert_refused(cluster.cron, "role file", update_in_place)
    assert_refused(key_file, "key file", check)
    assert_refused(key_file, "key file", start_nginx)


@pytest.fixture
def stored(lab):
    """With policies. No node runs."""
    lab.enter_context(Namespace(lab).entered())
    return fixtures.StoredCluster(lab, fixtures.ROOT / "format-2")


@pytest.mark.parametrize(
    ("node", "pattern", "position", "name"),
    [
        ("a", "owner", OF_ENVELOPE, "state directory"),
        ("a", "policies", OF_ENVELOPE, "file of policies"),
        ("a", "policies", OF_FIRST_POLICY, "policy"),
        ("a", "manifest-*", OF_ENVELOPE, "manifest file"),
        ("a", "link-keys", OF_ENVELOPE, "file of link keys"),
        ("c", "share-*", OF_ENVELOPE, "sealed file"),
    ],
)
def test_each_file_that_policies_add_to_a_state_directory(stored, node, pattern, position, name):
    path = stored[node].files(pattern)[-1]
    path.write_bytes(files.with_byte(path, position, NEWER))
    with errors.untouched(stored[node].state):
        assert_names(run(*stored[node].command(), status=1).stderr, name)


def test_the_dealers_files_under_a_policy(lab, stored):
    out = ("--out", lab.path("out"))
    uses = {
        ("acme.pem", "role file"): ("status", "--identity"),
        ("cy.pem", "encrypted role file"): (
            "status",
            "--passin",
            f"pass:{fixtures.PASSPHRASE}",
            "--identity",
        ),
        ("ecdsa.key", "key file"): ("update", *out),
        ("description.pem", "cluster description"): ("admin", "new", *out, "--cluster"),
        ("grant.proposal", "proposal"): ("approve", "--yes", "--identity", stored.quorum[1]),
        ("backup", "backup"): (
            "restore",
            "--check",
            "--identity",
            stored.quorum[0],
            "--identity",
            stored.quorum[1],
        ),
    }
    for (file, name), command in uses.items():
        copy = newer_copy(lab, stored.directory / file, OF_ENVELOPE)
        with errors.untouched(copy.parent):
            refused = run(build.DEALER, *command, copy, status=None)
        assert refused.status != 0
        assert_names(refused.stdout + refused.stderr, name)


def test_a_request(cluster):
    def offer_roster(number):
        header = wire.HEADER.pack(number, wire.Type.ROSTER, wire.KIND_REQUEST, 0)
        with wire.Caller(cluster["a"], cluster.admin) as caller:
            reply = caller.exchange(header + files.roster_of(cluster.admin))
        return wire.HEADER.unpack_from(reply)[2], reply[wire.HEADER.size :]

    assert offer_roster(wire.FORMAT)[0] == wire.KIND_REPLY
    with admin.unchanged(cluster):
        kind, error = offer_roster(NEWER)
    assert (kind, error[0]) == (wire.KIND_REFUSAL, wire.ERROR_VERSION)
    assert_names(error.decode(errors="replace"), "wire")


class NewerNode(wire.Listener):
    def answer(self, link, request, tag, body):
        link.sendall(wire.blob(wire.HEADER.pack(NEWER, request, wire.KIND_REPLY, tag)))
        return True


def test_a_reply(lab, cluster, key):
    key_file = cluster.split(key, threshold=3)
    node = cluster["a"]
    node.stop()
    with NewerNode(node, node.identity):
        assert_names(openssl.sign(lab, key_file, status=1).stderr, "wire")
        status = cluster.dealer("status", status=2)
        assert_names(status.stdout + status.stderr, "wire")
        cluster["b"].process.wait_for_log(f"wire format {NEWER}")
