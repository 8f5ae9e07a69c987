"""An issuer's file manages its own keys, and no others."""

import json

import pytest
from harness.custody import assert_decrypts, assert_refused, assert_signs, generate, signs


@pytest.fixture
def acme(cluster):
    """An issuer for two keys named web-*, beside the admins' keys www and web-admins."""
    generate(cluster)
    cluster.set_admins()
    generate(cluster, name="web-admins")
    return cluster.add_issuer("acme", "web-", "--max-keys", 2)


def grant(cluster, issuer, name, client, *flags):
    out = cluster.lab.path(f"{client}.key")
    cluster.dealer("grant", name, "--client", client, "--out", out, *flags, identity=issuer)
    return out


def split(cluster, issuer, key, *flags):
    out = cluster.lab.path("web-1.key")
    named = ("--name", "web-1", "--threshold", 2, "--out", out)
    cluster.dealer("split", key.path, *named, *flags, identity=issuer)
    return out


def test_an_issuer_manages_its_keys_alone(cluster, acme, any_key):
    listed = cluster.policy()["issuers"]
    assert [(each["name"], each["prefix"], each["max_keys"]) for each in listed] == [
        ("acme", "web-", 2)
    ]
    first, generated = split(cluster, acme, any_key), generate(cluster, name="web-2", identity=acme)
    second = grant(cluster, acme, "web-1", "second")
    cluster.reshare()
    assert_signs(cluster, first, second, generated)
    status = json.loads(cluster.dealer("status", "--json", identity=acme).stdout)
    assert [key["name"] for key in status["keys"]] == ["web-1", "web-2"]

    cluster.dealer("revoke", "web-1", "--client", "second", identity=acme)
    assert not signs(cluster, second)
    cluster.dealer("delete", "web-1", "--yes", identity=acme)
    assert not signs(cluster, first)
    assert sorted(cluster.keys()) == ["web-2", "web-admins", "www"]


def test_an_issuer_stays_within_its_keys(cluster, acme, key):
    other = cluster.add_issuer("other", "web-")
    out = cluster.lab.path("out")
    new_key = ("--threshold", 2, "--out", out, "--name")
    assert_refused(cluster, ("keygen", *new_key, "web-1"), acme, "holds policy 2", "update")
    cluster.update(acme)
    generate(cluster, name="web-other", identity=other)
    for name in ("www", "web-admins", "web-other"):
        for command in (
            ("grant", name, "--client", "new", "--out", out),
            ("revoke", name, "--client", name),
            ("delete", name, "--yes"),
        ):
            assert_refused(cluster, command, acme, "no key named|does not belong")
    for command in (
        ("reshare",),
        ("node", "remove", "a"),
        ("cron", "replace", "--out", out),
        ("policy", "set"),
        ("issuer", "remove", "other"),
    ):
        assert_refused(cluster, command, acme, "is an issuer identity")
    assert_refused(cluster, ("split", key.path, *new_key, "mail"), acme, "prefix web-")
    taken = cluster.dealer("keygen", *new_key, "web-admins", identity=acme, status=1)
    assert "another key is named web-admins" in taken.stderr

    for name in ("web-1", "web-2"):
        generate(cluster, name=name, identity=acme)
    assert_refused(cluster, ("keygen", *new_key, "web-3"), acme, "limit of 2 keys")
    cluster.dealer("delete", "web-1", "--yes", identity=acme)
    assert_signs(cluster, generate(cluster, name="web-3", identity=acme))


def test_its_keys_outlast_it_under_the_quorum(cluster, acme, key):
    rights = ("--allow", "sign,decrypt")
    first = split(cluster, acme, key, *rights)
    cluster.set_admins(names="ben cy dee")
    cluster.update(acme)
    second = grant(cluster, acme, "web-1", "second", *rights)
    revoked = grant(cluster, acme, "web-1", "revoked")
    cluster.dealer("revoke", "web-1", "--client", "revoked", identity=acme)

    cluster.change_policy("issuer", "remove", "acme")
    assert_refused(cluster, ("delete", "web-1", "--yes"), acme, "not in the cluster")
    cluster.set_policy()
    cluster.dealer("reshare", "web-1", "--from-key", key.path)
    assert_decrypts(cluster, key, first, second, cluster.grant("third", *rights, name="web-1"))
    assert not signs(cluster, revoked)
    cluster.dealer("delete", "web-1", "--yes")
    assert not signs(cluster, first)


def test_a_new_file_of_the_same_name_takes_over_the_keys(cluster, acme):
    first = generate(cluster, name="web-1", identity=acme)
    again = ("issuer", "add", "acme", "--prefix", "web-", "--out", cluster.lab.path("out"))
    assert_refused(cluster, again, None, "already an issuer")
    assert_refused(cluster, ("issuer", "remove", "nobody"), None, "no issuer named")
    cluster.change_policy("issuer", "remove", "acme")
    successor = cluster.add_issuer("acme", "web-", "--passout", "pass:p")
    assert_signs(cluster, first, grant(cluster, successor, "web-1", "second", "--passin", "pass:p"))


def test_an_old_issuers_name_keeps_its_prefix(cluster, acme):
    cluster.change_policy("issuer", "remove", "acme")
    again = ("issuer", "add", "acme", "--out", cluster.lab.path("again.pem"), "--prefix")
    assert "had the prefix web-" in cluster.dealer(*again, "mail-", status=1).stderr
    assert cluster.policy()["issuers"] == []
    cluster.change_policy(*again, "web-")
