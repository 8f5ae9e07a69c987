"""An Ed25519 key's life: split or keygen, nodes that are down, reshares, backups and servers."""

import pytest
from harness import admin, build, custody, ensure, errors, keys, openssl, shares, tls
from harness.cluster import Cluster
from harness.nginx import Nginx, NginxWithModule
from harness.process import run

GENERATE = ("keygen", "--type", "ed25519")
MESSAGE_MAX = 30 * 1024


@pytest.fixture
def key():
    return keys.ed25519()


def making(cluster, how, threshold=2):
    """The command, which ends with the key file's path."""
    command = ("split", keys.ed25519().path) if how == "split" else GENERATE
    return (*command, "--name", "www", "--threshold", threshold, "--out", cluster.lab.path("k"))


def make(cluster, how, threshold=2):
    command = making(cluster, how, threshold)
    cluster.dealer(*command)
    return command[-1]


def public_key(lab, key_file):
    return openssl.with_provider(lab, "pkey", "-in", key_file, "-pubout").output


@pytest.mark.parametrize("server", [Nginx, NginxWithModule])
def test_a_generated_key_serves_across_a_reshare_with_any_node_down(lab, cluster, server):
    key_file, cert = make(cluster, "keygen"), lab.path("www.crt")
    openssl.with_provider(lab, "req", "-x509", "-key", key_file, *keys.FOR_LOCALHOST, "-out", cert)
    assert "Signature Algorithm: ED25519" in run("openssl", "x509", "-in", cert, "-text").stdout
    run(build.DEALER, "check", key_file, "--cert", cert, env=lab.provider_env)
    nginx = server(lab, key_file, cert, workers=1).start()
    nginx.handshake()
    cluster.reshare()
    shares.settle(cluster)
    admin.await_key(cluster, mode="ed25519", epoch=2, holders=["a", "b", "c"])
    for node in cluster:
        node.kill()
        for version in 10 * tls.VERSIONS:
            nginx.handshake(version)
        assert cluster.status(status=1)["keys"][0]["can_sign"]
        node.start()
    cluster["a"].kill()
    cluster["b"].kill()
    assert not tls.serves(nginx)


@pytest.mark.parametrize("how", ["split", "keygen"])
@pytest.mark.parametrize(("size", "threshold"), [(2, 2), (3, 3), (4, 3)])
def test_any_threshold_signs_with_that_many_nodes_and_no_fewer(lab, how, size, threshold):
    cluster = Cluster(lab, size).start()
    command = making(cluster, how, threshold)
    summary = cluster.dealer(*command).stdout
    assert f"(ed25519, threshold {threshold})" in summary
    assert f"Signing survives {size - threshold} node" in summary
    assert "stock" not in summary
    cluster.reshare()
    shares.settle(cluster)
    for node in list(cluster)[threshold:]:
        node.kill()
    custody.assert_signs(cluster, command[-1])
    cluster["a"].kill()
    assert not custody.signs(cluster, command[-1])


@pytest.mark.parametrize("how", ["split", "keygen"])
def test_what_it_cannot_do_is_refused(cluster, how):
    with admin.unchanged(cluster):
        errors.assert_explains(cluster.dealer(*making(cluster, how, 4), status=1), "threshold 4")
        decrypting = (*making(cluster, how), "--allow", "sign,decrypt")
        assert "cannot decrypt" in cluster.dealer(*decrypting, status=None).stderr
    make(cluster, how)
    grant = ("grant", "www", "--client", "other", "--out", cluster.lab.path("other.key"))
    custody.assert_refused(cluster, (*grant, "--allow", "decrypt"), None, "cannot decrypt")
    cluster.dealer(*grant)
    custody.assert_signs(cluster, grant[-1])


def test_keygen_can_be_ensured_and_makes_a_new_key_each_time(lab, cluster):
    command = making(cluster, "keygen")
    first, _ = ensure.twice(cluster, *command)
    assert first["mode"] == "ed25519"
    naming = command[len(GENERATE) :]
    for other in (("keygen",), ("keygen", "--type", "rsa:2048")):
        ensure.assert_differs(cluster, (*other, *naming), "is an ED25519 key")
    assert "exclude each other" in cluster.dealer(*command, "--curve", "P-256", status=64).stderr
    before = public_key(lab, command[-1])
    cluster.dealer("delete", "www", "--yes")
    assert public_key(lab, make(cluster, "keygen")) != before

    cluster.dealer("delete", "www", "--yes")
    command = making(cluster, "keygen")
    cluster.dealer("keygen", *command[len(GENERATE) :])
    ensure.assert_differs(cluster, command, "is an EC key")


def test_the_original_deals_anew_with_another_threshold(lab, cluster, key):
    key_file = cluster.split(key)
    from_key = ("reshare", "www", "--threshold", 3, "--from-key")
    custody.assert_refused(cluster, (*from_key, keys.ed25519(serial=1).path), None, "not the orig")
    cluster.dealer(*from_key, key.path)
    admin.await_key(cluster, mode="ed25519", threshold=3, epoch=2)
    openssl.assert_signs_like(lab, key_file, key)


def test_wiped_added_and_replaced_nodes_get_shares_that_sign(lab, cluster, key):
    key_file = cluster.split(key)
    before = shares.current(cluster)
    cluster["b"].wipe()
    cluster["b"].start()
    assert shares.current(cluster) == before
    cluster["c"].wipe()
    cluster.replace("c").start()
    shares.settle(cluster)
    cluster.add("d").start()
    admin.await_key(cluster, holders=["a", "b", "c", "d"])
    shares.settle(cluster)
    cluster.update(key_file)
    cluster["a"].kill()
    cluster["b"].kill()
    openssl.assert_signs_like(lab, key_file, key)


@pytest.mark.parametrize("how", ["split", "keygen"])
def test_a_backup_restores_the_shares_but_not_a_whole_key(lab, cluster, how):
    cluster.set_admins("--backups", "on")
    key_file, backup, exported = make(cluster, how), lab.path("backup"), lab.path("whole.pem")
    cluster.reshare()
    cluster.dealer("backup", "--out", backup, identity=cluster.cron)
    for node in cluster:
        node.wipe()
    cluster.start()
    assert not custody.signs(cluster, key_file)
    assert "(ed25519, epoch 2) is good" in cluster.dealer("restore", backup, "--check").stdout
    export = ("restore", backup, "www", "--export", exported)
    custody.assert_refused(cluster, export, None, "shares cannot give back its seed")
    cluster.dealer("restore", backup, "--yes", "--threshold", 3)
    cluster.reshare()
    admin.await_key(cluster, mode="ed25519", threshold=3)
    custody.assert_signs(cluster, key_file)


def test_an_issuer_generates_one_and_a_proposal_grants_it(lab, cluster):
    ana, ben, _ = cluster.set_admins()
    acme = cluster.add_issuer("acme", "web-")
    generated = custody.generate(cluster, *GENERATE[1:], name="web-1", identity=acme)
    proposal, granted = lab.path("proposal"), lab.path("granted.key")
    grant = ("grant", "web-1", "--client", "edge", "--out", granted, "--proposal", proposal)
    cluster.dealer(*grant, identity=ana.path)
    assert not custody.signs(cluster, granted)
    cluster.dealer("approve", proposal, "--yes", identity=ben.path)
    custody.assert_signs(cluster, generated, granted)


def test_pkeyutl_signs_up_to_the_cap_and_then_names_it(lab, cluster, key):
    key_file = cluster.split(key)
    made = openssl.assert_signs_like(lab, key_file, key, message=bytes(MESSAGE_MAX))
    refusal = openssl.sign(lab, key_file, message=bytes(MESSAGE_MAX + 1), status=1)
    assert "30 KiB" in refusal.stderr
    assert refusal.output == b""
    verify = ("pkeyutl", "-verify", "-rawin", "-inkey", key_file, "-sigfile", lab.file("s", made))
    for length, status in ((MESSAGE_MAX, 0), (MESSAGE_MAX - 1, 1)):
        openssl.with_provider(lab, *verify, "-in", lab.file("text", bytes(length)), status=status)
