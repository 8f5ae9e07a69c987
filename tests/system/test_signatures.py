"""Signatures made from shares are those that OpenSSL makes from the whole key."""

import itertools
import json

import pytest
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding
from harness import keys, needs, openssl
from harness.cluster import Cluster
from harness.process import run

PSS = ("-sigopt", "rsa_padding_mode:pss")
PSS_WITHOUT_SALT = (*PSS, "-sigopt", "rsa_pss_saltlen:0")

both_modes = pytest.mark.parametrize("threshold", [2, 3], ids=["t-rsa", "d-rsa"])


@both_modes
def test_deterministic_signatures_are_equal(lab, cluster, key, threshold):
    key_file = cluster.split(key, threshold=threshold)
    for digest in ("-sha1", "-sha224", "-sha256", "-sha384", "-sha512"):
        openssl.assert_signs_like(lab, key_file, key, digest)
        openssl.assert_signs_like(lab, key_file, key, digest, *PSS_WITHOUT_SALT)
    openssl.assert_signs_like(lab, key_file, key, message=b"")


@both_modes
def test_salted_pss_signatures_differ_and_verify(lab, cluster, key, threshold):
    key_file = cluster.split(key, threshold=threshold)
    options = (*PSS, "-sigopt", "rsa_pss_saltlen:digest")
    signatures = {openssl.sign(lab, key_file, *options).output for _ in range(2)}
    assert len(signatures) == 2
    for signature in signatures:
        path = lab.file("signature", signature)
        verify = ("openssl", "dgst", "-prverify", key.path, "-signature", path, *options)
        run(*verify, stdin=openssl.MESSAGE)
        run(*verify, stdin=b"another message", status=1)


@both_modes
def test_a_leading_zero_byte_is_kept(lab, cluster, key, threshold):
    whole = serialization.load_pem_private_key(key.path.read_bytes(), None)
    message = next(
        candidate
        for candidate in (b"%d" % number for number in itertools.count())
        if whole.sign(candidate, padding.PKCS1v15(), hashes.SHA256())[0] == 0
    )
    key_file = cluster.split(key, threshold=threshold)
    signature = openssl.assert_signs_like(lab, key_file, key, message=message)
    assert (signature[0], len(signature)) == (0, 256)


def test_nist_vectors(lab, cluster):
    vectors = json.loads(needs.public_data("nist-rsa-siggen15.json").read_text())["keys"]
    assert vectors
    for number, vector in enumerate(vectors):
        source = lab.file("nist.der", bytes.fromhex(vector["pkcs1_der"]))
        # NIST's public exponent is a multiple of 3, which only D-RSA takes.
        key_file = cluster.split(source, threshold=3, name=f"nist{number}")
        assert vector["cases"]
        for case in vector["cases"]:
            digest, message = f"-{case['digest'].lower()}", bytes.fromhex(case["message"])
            signature = openssl.sign(lab, key_file, digest, message=message).output
            assert signature == bytes.fromhex(case["signature"])


# At 2049 bits a PSS encoding is a byte shorter than n. More primes make a key quicker to generate.
@pytest.mark.parametrize(
    ("bits", "primes"), [(2049, 3), (2050, 2), (2056, 2), (3072, 3), (4096, 4), (8192, 5)]
)
def test_key_sizes(lab, cluster, bits, primes):
    key = keys.rsa(bits, primes=primes)
    assert f"({bits} bit" in run("openssl", "x509", "-in", key.cert, "-noout", "-text").stdout
    for threshold in (2, 3):
        key_file = cluster.split(key, threshold=threshold, name=f"k{threshold}")
        openssl.assert_signs_like(lab, key_file, key)
        openssl.assert_signs_like(lab, key_file, key, *PSS_WITHOUT_SALT)


def test_d_rsa_takes_the_exponent_3(lab, cluster):
    key = keys.rsa(exponent=3)
    openssl.assert_signs_like(lab, cluster.split(key, threshold=3), key)


def test_two_nodes(lab, key):
    openssl.assert_signs_like(lab, Cluster(lab, 2).start().split(key), key)


def test_sixteen_nodes_sign_down_to_each_threshold(lab, key):
    cluster = Cluster(lab, 16).start()
    key_files = {k: cluster.split(key, threshold=k, name=f"k{k}") for k in (16, 11, 2)}
    running = list(cluster)
    for threshold, key_file in key_files.items():
        while len(running) > threshold:
            running.pop(len(running) // 3).kill()
        openssl.assert_signs_like(lab, key_file, key)
        running.pop(0).kill()
        openssl.sign(lab, key_file, status=1)
        if threshold > 2:
            assert cluster.keys()[f"k{threshold}"]["can_sign"] is False


def test_many_keys_stay_apart_across_a_restart(lab, cluster):
    sources = [keys.rsa(serial=serial) for serial in range(3)]
    issued = {}
    for number in range(24):
        key = sources[number % 3]
        issued[cluster.split(key, threshold=2 + number % 2, name=f"key{number}")] = key
    for node in cluster:
        node.stop()
    cluster.start()

    assert len(cluster.status(status=0)["keys"]) == len(issued)
    for key_file, key in issued.items():
        openssl.assert_signs_like(lab, key_file, key)
