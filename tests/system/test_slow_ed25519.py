"""An Ed25519 key in every stock server, and in a cluster where programs of 0.1.0 still run."""

import pytest
from harness import admin, custody, errors, keys, openssl, released, tls, wait
from harness.apache import Apache
from harness.cluster import Cluster
from harness.dovecot import Dovecot
from harness.haproxy import HaproxyAsync
from harness.postfix import PostfixChain
from harness.process import run

TOO_NEW = "has mode 4, which needs a newer Hermes"


@pytest.fixture
def key():
    return keys.ed25519()


@pytest.fixture(scope="module")
def old():
    return released.programs()


@pytest.mark.parametrize("setup", [Apache, PostfixChain, Dovecot, HaproxyAsync])
def test_a_server_serves_with_it_until_the_nodes_stop(lab, cluster, key, setup):
    server = setup(lab, cluster.split(key), key.cert, workers=2).start()
    for version in tls.VERSIONS:
        server.handshake(version)
        cluster.reshare()
    for node in cluster:
        node.stop()
    assert not tls.serves(server)


def with_an_old_node(lab, old):
    cluster = Cluster(lab, 4)
    cluster["d"].program = [old.auxd]
    return cluster.start()


def test_the_dealer_refuses_while_a_node_is_too_old(lab, key, old):
    cluster = with_an_old_node(lab, old)
    naming = ("--name", "www", "--threshold", 2, "--out", lab.path("www.key"))
    for command in (("split", key.path), ("keygen", "--type", "ed25519")):
        custody.assert_refused(cluster, (*command, *naming), None, "node d cannot hold an ed25519")
    cluster["d"].program = cluster["a"].program
    cluster["d"].restart()
    cluster.dealer("split", key.path, *naming)


def test_an_old_node_that_was_down_keeps_up_with_the_other_keys(lab, key, old):
    cluster = with_an_old_node(lab, old)
    cluster["d"].stop()
    key_files = [cluster.split(key, name=f"ed-{number}") for number in range(3)]
    other = cluster.split(keys.rsa(), name="other")
    cluster["d"].start()
    cluster["d"].process.wait_for_log(TOO_NEW)
    admin.await_key(cluster, "other", holders=["a", "b", "c", "d"])
    cluster.reshare("other", "ed-0")
    admin.await_key(cluster, "other", epoch=2, holders=["a", "b", "c", "d"])
    custody.assert_signs(cluster, other, *key_files)
    assert "missing on d; upgrade hermes-auxd on d" in cluster.dealer("status", status=1).stdout

    cluster["d"].program = cluster["a"].program
    cluster["d"].restart()
    wait.until(lambda: cluster.status()["status"] == "healthy", "the upgraded node to heal")


def test_a_node_that_holds_one_cannot_go_back_and_loses_nothing(cluster, key, old):
    cluster.split(key)
    node = cluster["a"]
    node.stop()
    with errors.untouched(node.state):
        assert TOO_NEW in run(old.auxd, *node.command()[1:], status=1).stderr


def test_an_old_provider_goes_on_with_the_other_keys(lab, cluster, key, old):
    key_file, env = cluster.split(key), old.provider_env(lab)
    other = cluster.split(keys.ec(), name="other")
    made = run("openssl", *openssl.signing(lab, other), env=env, stdin=openssl.MESSAGE).output
    openssl.assert_verifies(lab, keys.ec(), made)
    assert run("openssl", *openssl.signing(lab, key_file), env=env, status=1).output == b""
    checked = cluster.dealer("check", key_file, env=env, status=1)
    errors.assert_explains(checked, "that hermes.so is of this version")


def test_an_old_cron_reshares_the_other_keys_and_an_old_admin_is_told_to_upgrade(cluster, key, old):
    cluster.split(key)
    cluster.split(keys.rsa(), name="other")
    cluster.dealer_program = old.dealer
    cluster.reshare()
    custody.assert_refused(cluster, ("node", "remove", "c"), None, TOO_NEW)
    cluster.dealer_program = released.CURRENT.dealer
    assert cluster.epochs() == {"www": 1, "other": 2}
