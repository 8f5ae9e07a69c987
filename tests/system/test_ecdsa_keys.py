"""An EC key's life: split or keygen, reshares, healing and changes of the roster."""

import pytest
from harness import admin, build, errors, keys, openssl, ports, shares, tls
from harness.cluster import Cluster
from harness.nginx import Nginx
from harness.node import start_together
from harness.process import run

STOCK_WARNING = "only as long as the stock"


@pytest.fixture
def key():
    return keys.ec()


def make(cluster, how, *flags, threshold=2, status=0):
    """Returns the command's result and the key file's path."""
    out = cluster.lab.path("www.key")
    command = ("split", keys.ec().path) if how == "split" else ("keygen",)
    naming = ("--name", "www", "--threshold", threshold, "--out", out)
    result = cluster.dealer(*command, *naming, *flags, status=status)
    assert out.exists() == (status == 0)
    return result, out


def certify(lab, key_file):
    cert = lab.path("www.crt")
    openssl.with_provider(lab, "req", "-x509", "-key", key_file, *keys.FOR_LOCALHOST, "-out", cert)
    return cert


@pytest.mark.parametrize("curve", keys.CURVES)
def test_a_generated_key_serves_across_a_reshare_and_a_restart(lab, cluster, curve):
    _, key_file = make(cluster, "keygen", "--curve", curve)
    cert = certify(lab, key_file)
    assert f"NIST CURVE: {curve}" in run("openssl", "x509", "-in", cert, "-text").stdout
    assert {"mode": "ecdsa", "epoch": 1}.items() <= cluster.keys()["www"].items()
    cluster.reshare()
    for node in cluster:
        node.kill()
    cluster.start()
    run(build.DEALER, "check", key_file, "--cert", cert, env=lab.provider_env)
    nginx = Nginx(lab, key_file, cert, workers=1).start()
    for version in tls.VERSIONS:
        nginx.handshake(version)
    cluster.status(status=0)


def test_each_generated_key_is_new(lab, cluster):
    def public_key():
        key_file = make(cluster, "keygen")[1]
        cluster.dealer("delete", "www", "--yes")
        return openssl.with_provider(lab, "pkey", "-in", key_file, "-pubout").output

    assert public_key() != public_key()


@pytest.mark.parametrize("how", ["split", "keygen"])
@pytest.mark.parametrize(
    ("size", "threshold", "warns"), [(3, 2, True), (4, 2, False), (5, 3, True)]
)
def test_the_smallest_cluster_is_told_about_the_stock(lab, how, size, threshold, warns):
    result, _ = make(Cluster(lab, size).start(), how, threshold=threshold)
    assert (STOCK_WARNING in result.stdout) == warns
    assert (f"With {size + 1} nodes there is no such limit" in result.stdout) == warns


@pytest.mark.parametrize("how", ["split", "keygen"])
def test_what_an_ec_key_cannot_do_is_refused(cluster, how):
    with admin.unchanged(cluster):
        errors.assert_explains(make(cluster, how, threshold=3, status=1)[0], r"\b5\b")
        if how == "split":
            refusal, _ = make(cluster, how, "--allow", "sign,decrypt", status=1)
            errors.assert_explains(refusal, "decrypt")


def test_keygen_refuses_another_curve(cluster):
    assert "P-384" in make(cluster, "keygen", "--curve", "secp256k1", status=64)[0].stderr


def test_keygen_with_a_node_down_changes_nothing(lab):
    cluster = Cluster(lab, 4).start()
    cluster["c"].stop()
    with admin.unchanged(cluster):
        errors.assert_explains(make(cluster, "keygen", status=1)[0], r"\bc\b")
    cluster["c"].start()
    make(cluster, "keygen")


def test_stale_wiped_added_and_replaced_nodes_get_shares_that_sign(lab, key):
    cluster = Cluster(lab, 4).start()
    key_file = cluster.split(key)
    before = shares.current(cluster)
    cluster["a"].kill()
    cluster.reshare()
    cluster["a"].start()
    after = shares.current(cluster)
    assert all(after[name].value != before[name].value for name in before)

    cluster["b"].wipe()
    cluster["b"].start()
    assert shares.current(cluster) == after

    cluster["c"].wipe()
    cluster.replace("c").start()
    shares.settle(cluster)
    cluster.reshare()
    cluster.add("e").start()
    shares.settle(cluster)
    cluster.reshare()
    admin.await_key(cluster, holders=list("abcde"), sign_survives=2)
    for name in "ad":
        cluster[name].kill()
    cluster.dealer("status", status=1)
    cluster["b"].restart()  # the only node left that the key file knows, and now without stock
    openssl.assert_signs_like(lab, key_file, key)

    cluster["e"].kill()
    assert not cluster.status(status=2)["keys"][0]["can_sign"]


def test_a_removal_must_leave_enough_nodes_to_presign(lab, key):
    cluster = Cluster(lab, 4).start()
    key_file = cluster.split(key)
    cluster.dealer("node", "remove", "d")
    cluster.nodes.pop("d").stop()
    cluster.reshare()
    shares.settle(cluster)
    with admin.unchanged(cluster):
        errors.assert_explains(cluster.dealer("node", "remove", "c", status=1), "needs 3 nodes")
    openssl.assert_signs_like(lab, key_file, key)


def test_one_of_three_nodes_can_be_replaced(lab, cluster, key):
    key_file = cluster.split(key)
    cluster["c"].wipe()
    cluster.replace("c").start()
    shares.settle(cluster)
    cluster.reshare()
    openssl.assert_signs_like(lab, key_file, key)


def test_from_key_recovers_and_changes_the_threshold(lab, key):
    cluster = Cluster(lab, 5).start()
    key_file = cluster.split(key)
    for name in "bcde":
        cluster[name].wipe()
    start_together([cluster[name] for name in "bcde"])
    assert not cluster.keys()["www"]["can_sign"]

    def from_key(source, threshold, status):
        flags = ("--from-key", source.path, "--threshold", threshold)
        return cluster.dealer("reshare", "www", *flags, status=status)

    errors.assert_explains(from_key(keys.ec(serial=1), 2, 1), "is not the original")
    errors.assert_explains(from_key(key, 4, 1), r"\b7\b")
    from_key(key, 3, 0)
    assert cluster.keys()["www"]["threshold"] == 3
    openssl.assert_signs_like(lab, key_file, key)


def test_nginx_serves_rsa_and_ecdsa_on_one_port(lab, cluster, key):
    rsa = keys.rsa()
    nginx = Nginx(lab, cluster.split(key), key.cert, workers=1)
    second = f"ssl_certificate {rsa.cert}; ssl_certificate_key {cluster.split(rsa, name='rsa')};"
    text = nginx.configuration.read_text()
    nginx.write_configuration(text.replace("return 200", f"{second} return 200"))
    nginx.start()

    def served(version, algorithm, status=0):
        address = ("-connect", f"{ports.HOST}:{nginx.port}")
        return run("openssl", "s_client", *address, version, "-sigalgs", algorithm, status=status)

    for version in ("-tls1_2", "-tls1_3"):
        assert key.cert.read_text() in served(version, "ECDSA+SHA256").stdout
        assert rsa.cert.read_text() in served(version, "rsa_pss_rsae_sha256").stdout

    cluster.dealer("delete", "www", "--yes")
    served("-tls1_3", "ECDSA+SHA256", status=1)
    served("-tls1_3", "rsa_pss_rsae_sha256")
