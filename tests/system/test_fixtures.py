"""This build opens all that earlier ones stored, and answers what they sent as they did."""

import io

import pytest
from harness import admin, fixtures, openssl, shares, wait, wire
from harness.namespaces import Namespace
from harness.process import run

MODES = {"d-rsa": "d-rsa", "t-rsa": "t-rsa", "rsa-pss": "t-rsa", "ecdsa": "ecdsa"}
CURSOR_LEN, DATE_LEN = 40, 8


@pytest.fixture(params=sorted(path.name for path in fixtures.ROOT.iterdir() if path.is_dir()))
def stored(lab, request):
    lab.enter_context(Namespace(lab).entered())
    cluster = fixtures.StoredCluster(lab, fixtures.ROOT / request.param).start()
    wait.until(lambda: cluster.dealer("status", status=None).status == 0, "a healthy cluster")
    return cluster


def assert_every_key_signs(cluster):
    for name in MODES:
        made = openssl.sign(cluster.lab, cluster.directory / f"{name}.key").output
        public, signature = cluster.directory / f"{name}.pub", cluster.lab.file("signature", made)
        run("openssl", "dgst", "-verify", public, "-signature", signature, stdin=openssl.MESSAGE)


def test_every_key_opens_signs_and_reshares(stored):
    found = {name: (key["mode"], key["epoch"]) for name, key in stored.keys().items()}
    assert found == {name: (mode, 2) for name, mode in MODES.items()}
    assert not any(node.files("damaged-*") for node in stored)
    assert_every_key_signs(stored)

    stored.reshare()
    shares.settle(stored)
    for name in MODES:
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


def lasting_part(reply):
    """All of it, but for a poll's cursor, date, memory protection and order of entries."""
    _, kind, _, _ = wire.HEADER.unpack_from(reply)
    if kind != wire.Type.POLL:
        return reply
    stream = io.BytesIO(reply)
    header, _, flags, _, suspects = map(stream.read, (wire.HEADER.size, CURSOR_LEN, 2, DATE_LEN, 2))
    stream.read(1)
    items = []
    while entry := wire.read_blob(stream):
        items.append((entry, wire.read_blob(stream)))
    assert items
    return header, flags, suspects, sorted(items)


def test_a_node_gives_the_recorded_replies(stored):
    replayed = set()
    for command, role_file, exchanges in stored.conversations():
        with wire.Caller(stored["a"], stored.directory / role_file) as caller:
            for request, reply in exchanges:
                assert lasting_part(caller.exchange(request)) == lasting_part(reply), command
                replayed.add(wire.Type(wire.HEADER.unpack_from(request)[1]).name)
    assert replayed >= {"ROSTER", "USE", "POLL", "STORE"}

    # Control: the recorded revocation took effect, so the first request now gets another reply.
    _, role_file, [(request, reply), *_] = stored.conversations()[0]
    with wire.Caller(stored["a"], stored.directory / role_file) as caller:
        assert caller.exchange(request) != reply
