"""grant and revoke, and the rights and rates that each node enforces by itself."""

import time

import pytest
from harness import admin, errors, files, keys, openssl, procfs, tickets, tls, uses, wait, wire
from harness.cluster import Cluster
from harness.load import Load
from harness.nginx import Nginx
from harness.wire import Type

NOTICES = {Type.HINT: "may not hint", Type.RUN: "may not take part in a run"}
SELF_PROVING = {Type.POLICY, Type.PROPOSE}  # what they carry may make their sender known
READING = {Type.ROSTER, Type.POLL, Type.FETCH, Type.MANIFEST, *SELF_PROVING}
ALLOWED = {
    "admin": set(Type) - {Type.HELLO, Type.LINK_KEY, Type.UPDATED, *NOTICES},
    "cron": {*READING, Type.RESHARE, Type.HISTORY, Type.BACKUP, Type.LOOKUP, Type.ROSTER_NOTES},
    "node": {*READING, Type.HELLO, Type.LINK_KEY, *NOTICES},
    "client": {Type.ROSTER, Type.USE, Type.USE_AS, Type.UPDATED, *SELF_PROVING},
    "revoked": SELF_PROVING,
    "stranger": SELF_PROVING,
}


def clients(cluster):
    return {
        each["name"]: (each["allow"], each["rate"]) for each in cluster.keys()["www"]["clients"]
    }


def test_grant_issues_key_files_with_their_own_rights(lab, cluster, key):
    cluster.split(key)
    second = cluster.grant("second", "--allow", "sign,decrypt", "--rate", 500)
    assert second.stat().st_mode & 0o777 == 0o600
    openssl.assert_signs_like(lab, second, key)
    assert clients(cluster) == {"www": (["sign"], None), "second": (["sign", "decrypt"], 500)}

    encrypt = ("pkeyutl", "-encrypt", "-inkey", key.path)
    ciphertext = openssl.with_provider(lab, *encrypt, stdin=b"plain").output
    opened = openssl.with_provider(lab, "pkeyutl", "-decrypt", "-inkey", second, stdin=ciphertext)
    assert opened.output == b"plain"


def test_refused_commands_change_nothing(lab, cluster, key):
    taken, out = cluster.split(key), lab.path("new.key")
    cluster.split(keys.ec(), name="ec")
    grant = ("grant", "www", "--client", "new", "--out", out)
    failures = {
        "no key named": ("grant", "wwx", "--client", "new", "--out", out),
        "already has a client": ("grant", "www", "--client", "www", "--out", out),
        "already exists": ("grant", "www", "--client", "new", "--out", taken),
        "cannot decrypt": ("grant", "ec", "--client", "new", "--out", out, "--allow", "decrypt"),
        "has no client": ("revoke", "www", "--client", "ec"),
        "no key named wwx": ("revoke", "wwx", "--client", "www"),
    }
    misuses = [grant[:4], ("revoke", "www"), ("revoke", "www", "--client", "a/b")]
    misuses += [(*grant, "--rate", rate) for rate in (0, -1, "fast", 2**32)]
    with admin.unchanged(cluster):
        for cause, command in failures.items():
            errors.assert_explains(cluster.dealer(*command, status=1), cause)
        for command in (*misuses, (*grant, "--allow", "all")):
            cluster.dealer(*command, status=64)
        for command in (grant, ("revoke", "www", "--client", "www")):
            as_cron = cluster.dealer(*command, identity=cluster.cron, status=1)
            errors.assert_explains(as_cron, "cron identity")
        cluster["b"].stop()
        cluster["c"].stop()
        errors.assert_explains(cluster.dealer(*grant, status=1), "needs 2 of the 3")
    assert not list(lab.directory.glob("*new.key*"))


def test_a_grant_that_fails_its_test_frees_the_name(lab, cluster, key):
    cluster.split(key, threshold=3)
    cluster["c"].stop()
    out = lab.path("new.key")
    failure = cluster.dealer("grant", "www", "--client", "new", "--out", out, status=1)
    errors.assert_explains(failure, "test operation failed")
    assert not out.exists()
    cluster["c"].start()
    openssl.assert_signs_like(lab, cluster.grant("new"), key)


def test_each_node_enforces_rights(cluster, key):
    signer = cluster.split(key)
    key_id = uses.only_key(cluster["a"])
    expected = {
        signer: [uses.DONE, wire.ERROR_DENIED],
        cluster.grant("opener", "--allow", "decrypt"): [wire.ERROR_DENIED, uses.DONE],
        cluster.grant("both", "--allow", "sign,decrypt"): [uses.DONE, uses.DONE],
        cluster.split(key, "--allow", "sign,decrypt", name="other"): [wire.ERROR_DENIED] * 2,
    }
    for node in cluster:
        for key_file, outcomes in expected.items():
            with wire.Caller(node, key_file) as caller:
                found = [uses.use(caller, key_id, each) for each in (uses.SIGN, uses.DECRYPT)]
            assert found == outcomes, (node.name, key_file)


@keys.only_rsa_and_ec
def test_each_node_enforces_the_rate_of_each_client(cluster, any_key):
    rate, count = 3, 60
    free, limited = cluster.split(any_key), cluster.grant("limited", "--rate", rate)
    key_id = uses.only_key(cluster["a"])
    request = uses.SIGN_WITH_LOST_TICKET if any_key.is_ec else uses.SIGN
    for node in cluster:
        with wire.Caller(node, limited) as one, wire.Caller(node, limited) as other:
            started = time.monotonic()
            outcomes = [uses.use(link, key_id, request) for link in (one, other) * (count // 2)]
            allowance = rate * (1.01 + time.monotonic() - started)
            assert set(outcomes) == {uses.DONE, wire.ERROR_RATE}
            assert rate - 1 <= outcomes.count(uses.DONE) <= allowance
            with wire.Caller(node, free) as control:
                assert {uses.use(control, key_id, request) for _ in range(count)} == {uses.DONE}
            wait.until(lambda: uses.use(one, key_id, request) == uses.DONE, "the limit to lift")


def test_a_server_is_told_of_the_rate_limit_and_recovers(lab, cluster, any_key):
    cluster.split(any_key)
    nginx = Nginx(lab, cluster.grant("limited", "--rate", 2), any_key.cert, workers=1).start()
    wait.until(lambda: not tls.serves(nginx), "a refusal")
    nginx.process.wait_for_log("rate limit of the key file reached")
    wait.until(lambda: tls.serves(nginx), "the limit to lift")


def test_a_revocation_bites_on_the_open_links_of_a_busy_server(lab, cluster, any_key):
    kept = Nginx(lab, cluster.split(any_key), any_key.cert, workers=1).start()
    doomed = Nginx(lab, cluster.grant("doomed"), any_key.cert, workers=1).start()
    (worker,) = doomed.workers
    load_fails = pytest.raises(AssertionError, match="handshakes: ")
    with Load(kept, clients=1), load_fails, Load(doomed, clients=1):
        assert {port for _, port in procfs.connections(worker)} & {node.port for node in cluster}
        assert "on a, b, c" in cluster.dealer("revoke", "www", "--client", "doomed").stdout
        assert not any(tls.serves(doomed) for _ in range(5))
    assert "revoked" in doomed.process.log
    assert list(clients(cluster)) == ["www"]


def test_a_ticket_is_worthless_once_its_client_is_revoked(cluster):
    key_file, node = cluster.split(keys.ec()), cluster["a"]
    with tickets.Client(node, key_file) as client:
        first, second = client.take(), client.take()
        assert client.redeem(first)
        cluster.dealer("revoke", "www", "--client", "www")
        request = uses.ecdsa(second.encode())
        assert uses.use(client, uses.only_key(node), request) == wire.ERROR_REVOKED


def test_a_revocation_reaches_a_node_that_was_down_and_lasts(lab, cluster, key):
    old, node = cluster.split(key), cluster["c"]
    key_id = uses.only_key(node)
    node.stop()
    assert "Node c will take" in cluster.dealer("revoke", "www", "--client", "www").stdout
    errors.assert_explains(cluster.dealer("revoke", "www", "--client", "www", status=1), "already")
    new = cluster.grant("www")
    for _ in range(2):
        node.start()
        for key_file, outcome in ((old, wire.ERROR_REVOKED), (new, uses.DONE)):
            with wire.Caller(node, key_file) as caller:
                assert uses.use(caller, key_id, uses.SIGN) == outcome
        for each in cluster:  # the second time it has only its own disk to go by
            each.stop()


@pytest.mark.parametrize(("threshold", "needed"), [(2, 3), (3, 2), (4, 1)])
def test_revoke_needs_so_many_nodes_that_too_few_are_left(lab, key, threshold, needed):
    cluster = Cluster(lab, 4).start()
    cluster.split(key, threshold=threshold)
    cluster.grant("second")
    nodes = list(cluster)
    for node in nodes[needed:]:
        node.stop()
    cluster.dealer("revoke", "www", "--client", "www")
    nodes[needed - 1].stop()
    failure = cluster.dealer("revoke", "www", "--client", "second", status=1)
    errors.assert_explains(failure, f"needs {needed} of the 4" if needed > 1 else "no node")


def admits(node, caller, request, body):
    """An empty body is malformed, but a node checks the role first."""
    if request not in NOTICES:
        reply = caller.call(request, body)
        return reply.granted or reply.body[0] not in (wire.ERROR_DENIED, wire.ERROR_REVOKED)
    before = node.log.count(NOTICES[request])
    caller.send(request, body)
    caller.call(Type.ROSTER, b"")  # answered only after the notice has been dealt with
    return node.log.count(NOTICES[request]) == before


def test_every_role_against_every_message_type(lab, cluster, key):
    a, b, c = cluster
    roles = {
        "admin": (a, cluster.admin),
        "node": (a, b.identity),
        "cron": (b, cluster.cron),
        "client": (b, cluster.split(key)),
        "revoked": (c, cluster.grant("revoked")),
        "stranger": (c, Cluster(lab, 2).admin),
    }
    cluster.dealer("revoke", "www", "--client", "revoked")
    bodies = {Type.ROSTER: files.roster_of(cluster.admin), Type.USE: uses.body(uses.only_key(a))}
    for role, (node, file) in roles.items():
        allowed = set()
        bodies[Type.USE_AS] = wire.own_attachment(file) + bodies[Type.USE]
        for request in Type:
            with wire.Caller(node, file) as caller:
                if admits(node, caller, request, bodies.get(request, b"")):
                    allowed.add(request)
        assert allowed == ALLOWED[role], role
    with wire.Caller(a, cluster.admin) as caller:
        assert b"is unknown" in caller.call(max(Type) + 1, b"").body, "a type is missing from Type"
