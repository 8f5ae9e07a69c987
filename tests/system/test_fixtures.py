"""This build opens all that earlier ones stored, and answers what they sent as they did."""

import io

import pytest
from harness import admin, custody, errors, fixtures, openssl, shares, wait, wire
from harness.namespaces import Namespace
from harness.process import run

MODES = {"d-rsa": "d-rsa", "t-rsa": "t-rsa", "rsa-pss": "t-rsa", "ecdsa": "ecdsa"}
MODES |= {"acme-rsa": "t-rsa", "ed25519": "ed25519"}  # in later fixtures
UPTIME_LEN, NOTE_HEAD_LEN, NOTE_VERSION = 8, 10, 6
CURSOR_LEN, DATE_LEN, SIGNATURE_LEN, EPOCH_LEN, TOTALS_LEN = 40, 8, 64, 62, 40


ALL = sorted(path.name for path in fixtures.ROOT.iterdir() if path.is_dir())
with_policies = pytest.mark.parametrize("stored", ALL[1:], indirect=True)


@pytest.fixture(params=ALL)
def stored(lab, request):
    lab.enter_context(Namespace(lab).entered())
    cluster = fixtures.StoredCluster(lab, fixtures.ROOT / request.param).start()
    wait.until(lambda: cluster.dealer("status", status=None).status == 0, "a healthy cluster")
    return cluster


def modes(cluster):
    return {
        name: mode for name, mode in MODES.items() if (cluster.directory / f"{name}.key").exists()
    }


def assert_every_key_signs(cluster):
    for name in modes(cluster):
        made = openssl.sign(cluster.lab, cluster.directory / f"{name}.key").output
        public = ("-pubin", "-inkey", cluster.directory / f"{name}.pub")
        signature, text = (cluster.lab.file("signed", each) for each in (made, openssl.MESSAGE))
        if name == "ed25519":
            run(
                "openssl",
                "pkeyutl",
                "-verify",
                "-rawin",
                *public,
                "-sigfile",
                signature,
                "-in",
                text,
            )
        else:
            run("openssl", "dgst", "-verify", public[-1], "-signature", signature, text)


def test_every_key_opens_signs_and_reshares(stored):
    found = {name: (key["mode"], key["epoch"]) for name, key in stored.keys().items()}
    assert found == {name: (mode, 2) for name, mode in modes(stored).items()}
    assert not any(node.files("damaged-*") for node in stored)
    assert_every_key_signs(stored)

    stored.reshare()
    shares.settle(stored)
    for name in modes(stored):
        admin.await_key(stored, name, epoch=3, holders=["a", "b", "c"])
    assert_every_key_signs(stored)


def test_the_admin_still_grants_and_tombstones_still_hold(lab, stored):
    granted = stored.grant("new", "--allow", "decrypt", name="t-rsa")
    public = ("-pubin", "-inkey", stored.directory / "t-rsa.pub")
    secret = run("openssl", "pkeyutl", "-encrypt", *public, stdin=b"secret").output
    for key_file in (stored.directory / "t-rsa.key", granted):
        opened = openssl.with_provider(lab, "pkeyutl", "-decrypt", "-inkey", key_file, stdin=secret)
        assert opened.output == b"secret"
    for name in ("revoked", "deleted"):
        refused = openssl.sign(lab, stored.directory / f"{name}.key", status=1)
        assert "revoked or key deleted" in refused.stderr


def notes_but_the_version(reply):
    stream = io.BytesIO(reply[wire.HEADER.size + UPTIME_LEN :])
    notes = []
    while head := stream.read(NOTE_HEAD_LEN):
        notes.append((head[:2], wire.read_blob(stream)))
    return [note for note in notes if note[0][0] != NOTE_VERSION]


def lasting_part(reply):
    """All of it, but for a page's cursor, date, memory protection and order of entries, a
    cookie, the history's times and version, a backup's fresh key and a signature of the link's
    exporter."""
    _, kind, _, _ = wire.HEADER.unpack_from(reply)
    if kind == wire.Type.HISTORY:
        return reply[: wire.HEADER.size], notes_but_the_version(reply)
    if kind in (wire.Type.HELLO, wire.Type.BACKUP):
        return reply[: wire.HEADER.size], len(reply)
    if kind == wire.Type.LINK_KEY:
        return reply[:-SIGNATURE_LEN]
    if kind not in (wire.Type.POLL, wire.Type.LOOKUP):
        return reply
    stream = io.BytesIO(reply)
    head_len = wire.HEADER.size + (TOTALS_LEN if kind == wire.Type.LOOKUP else 0)
    header, _, flags, _, suspects = map(stream.read, (head_len, CURSOR_LEN, 2, DATE_LEN, 2))
    stream.read(1)
    items = []
    while entry := wire.read_blob(stream):
        items.append((entry, wire.read_blob(stream)))
    assert items
    return header, flags, suspects, sorted(items)


def lasting_part_with_nonces(reply):
    """A replay names a nonce that is gone, so it gets no answer, and a new commitment."""
    stream = io.BytesIO(reply)
    header, roster = stream.read(wire.HEADER.size), wire.read_blob(stream)
    for _ in range(stream.read(1)[0]):
        stream.read(EPOCH_LEN)
        wire.read_blob(stream)
    return header, roster, wire.read_blob(stream), len(wire.read_blob(stream)), stream.read()


def test_a_node_gives_the_recorded_replies(stored):
    replayed = set()
    for command, role_file, exchanges, speaks_v2 in stored.conversations():
        with wire.Caller(stored["a"], stored.directory / role_file, speaks_v2) as caller:
            lasting = lasting_part_with_nonces if command == fixtures.SIGN_ED25519 else lasting_part
            for request, reply in exchanges:
                assert lasting(caller.exchange(request)) == lasting(reply), command
                replayed.add(wire.Type(wire.HEADER.unpack_from(request)[1]).name)
    assert replayed >= {"POLL", "STORE"}
    assert replayed & {"USE", "USE_AS"}
    new_types = {"POLICY", "PROPOSE", "MANIFEST", "QUORUM", "LINK_KEY", "BACKUP"}
    assert replayed >= (new_types if stored.quorum else {"ROSTER"})

    # Control: the recorded revocation took effect, so the first request now gets another reply.
    _, role_file, [(request, reply), *_], speaks_v2 = stored.conversations()[0]
    with wire.Caller(stored["a"], stored.directory / role_file, speaks_v2) as caller:
        assert caller.exchange(request) != reply


@with_policies
def test_every_role_file_has_its_rights(lab, stored):
    folder = stored.directory
    policy = stored.policy()
    assert (policy["version"], policy["quorum"], policy["link_keys"]) == (2, 2, True)
    assert [each["name"] for each in policy["admins"]] == ["ana", "ben", "cy"]

    def grant(client, key):
        return ("grant", key, "--client", client, "--out", lab.path(client), "--allow", "decrypt")

    passphrase = ("--passin", f"pass:{fixtures.PASSPHRASE}")
    stored.dealer(
        *grant("by-cy", "d-rsa"), *passphrase, identity=[folder / "cy.pem", folder / "ben.pem"]
    )
    stored.dealer(*grant("by-issuer", "acme-rsa"), identity=folder / "acme.pem")
    stored.dealer(*grant("by-quorum", "acme-rsa"))
    for outsider in ("admin.pem", "ana.pem", "acme.pem", "cron.pem"):
        stored.dealer(*grant("refused", "d-rsa"), identity=folder / outsider, status=1)
    clients = {
        name: {each["name"] for each in key["clients"]} for name, key in stored.keys().items()
    }
    assert clients["d-rsa"] == {"d-rsa", "by-cy"}
    assert clients["acme-rsa"] == {"acme-rsa", "by-issuer", "by-quorum"}


@with_policies
def test_the_description_makes_an_admin_who_can_join(lab, stored):
    dora = lab.path("dora.pem")
    new = ("admin", "new", "--cluster", stored.directory / "description.pem", "--out", dora)
    pin = run(stored.dealer_program, *new).stdout.strip()
    alone = ("policy", "set", "--admin", f"dora={pin}", "--quorum", 1)
    stored.dealer(*alone, identity=[*stored.quorum, dora])
    stored.quorum = [dora]
    custody.assert_signs(stored, stored.grant("by-dora", name="ecdsa"))


@with_policies
def test_the_proposed_grant_is_approved(stored):
    folder, ben = stored.directory, stored.quorum[1]
    assert not custody.signs(stored, folder / "proposed.key")
    stored.dealer("approve", folder / "grant.proposal", "--yes", identity=ben)
    assert custody.signs(stored, folder / "proposed.key")


@with_policies
def test_the_proposed_policy_is_approved(stored):
    assert stored.policy()["backups"]
    proposal = stored.directory / "policy.proposal"
    stored.dealer("approve", proposal, "--yes", identity=stored.quorum[1])
    assert not stored.policy()["backups"]
    assert_every_key_signs(stored)


@with_policies
def test_the_backup_outlives_every_disk(stored):
    for node in stored:
        node.wipe()
    stored.start()
    assert not custody.signs(stored, stored.directory / "t-rsa.key")
    stored.dealer("restore", stored.directory / "backup", "--yes")
    assert_every_key_signs(stored)
    assert not custody.signs(stored, stored.directory / "revoked.key")


@with_policies
def test_the_sealed_directory_needs_its_key(stored):
    sealed = stored["c"]
    sealed.stop()
    sealed.program = sealed.program[:1]
    with errors.untouched(sealed.state):
        assert "--state-key" in run(*sealed.command(), status=1).stderr


@pytest.mark.parametrize("name", ALL[1:])
def test_the_stored_link_keys_refuse_a_peer_that_has_lost_its_own(lab, name):
    lab.enter_context(Namespace(lab).entered())
    cluster = fixtures.StoredCluster(lab, fixtures.ROOT / name)
    (cluster["b"].state / "link-keys").unlink()
    for node in cluster:
        node.launch()
    for peer in "ac":
        cluster[peer].process.wait_for_log("link alarm.* node b")
