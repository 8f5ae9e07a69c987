"""An RSA-PSS key keeps its type and its restrictions when it is split."""

import struct

import pytest
from harness import keys, openssl, tls, uses, wire
from harness.nginx import Nginx
from harness.process import run

RESTRICTIONS = (
    "rsa_pss_keygen_md:sha384",
    "rsa_pss_keygen_mgf1_md:sha256",
    "rsa_pss_keygen_saltlen:40",
)
# TLS uses one hash throughout, and a salt of its length.
TLS_RESTRICTIONS = (
    "rsa_pss_keygen_md:sha256",
    "rsa_pss_keygen_mgf1_md:sha256",
    "rsa_pss_keygen_saltlen:32",
)

SIGN_PSS = 2
SHA1, SHA256, SHA384, SHA512_256 = 1, 3, 4, 7
DIGEST_LEN = {SHA1: 20, SHA256: 32, SHA384: 48, SHA512_256: 32}
TRIAL_DIGEST = b"hermes-dealer test operation".ljust(32, b"\0")


@pytest.mark.parametrize("restrictions", [(), RESTRICTIONS], ids=["free", "restricted"])
def test_signs_and_certifies_as_an_rsa_pss_key(lab, cluster, restrictions):
    key = keys.rsa_pss(*restrictions)
    key_file = cluster.split(key)
    public = openssl.with_provider(lab, "pkey", "-in", key_file, "-pubout").output
    assert public == run("openssl", "pkey", "-in", key.path, "-pubout").output
    openssl.assert_verifies(lab, key, openssl.sign(lab, key_file).output)

    cert = lab.path("self-signed.crt")
    openssl.with_provider(lab, "req", "-x509", "-subj", "/CN=a", "-key", key_file, "-out", cert)
    run("openssl", "verify", "-check_ss_sig", "-CAfile", cert, cert)


def test_restrictions_hold(lab, cluster):
    key = keys.rsa_pss(*RESTRICTIONS)
    key_file = cluster.split(key)
    for salt in ("40", "41", "digest", "max"):
        options = ("-sha384", "-sigopt", f"rsa_pss_saltlen:{salt}")
        openssl.assert_verifies(lab, key, openssl.sign(lab, key_file, *options).output, *options)

    for options in (
        ("-sha256",),
        ("-sigopt", "rsa_padding_mode:pkcs1"),
        ("-sigopt", "rsa_mgf1_md:sha384"),
        ("-sigopt", "rsa_pss_saltlen:39"),
    ):
        openssl.sign(lab, key.path, *options, status=1)
        assert openssl.sign(lab, key_file, *options, status=1).output == b""


@pytest.mark.parametrize("restrictions", [(), TLS_RESTRICTIONS], ids=["free", "restricted"])
def test_nginx_serves_with_it(lab, cluster, restrictions):
    key = keys.rsa_pss(*restrictions)
    nginx = Nginx(lab, cluster.split(key), key.cert, workers=1).start()
    for version in tls.VERSIONS:
        assert nginx.handshake(version) in nginx.workers


def request(operation, hash_number, mask_hash, salt, digest):
    header = struct.pack(">BBB", operation, hash_number, mask_hash)
    return header + wire.blob(salt) + wire.blob(digest) + uses.NO_NODES


def pss(hash_number, mask_hash, salt_len):
    digest = bytes(DIGEST_LEN[hash_number])
    return request(SIGN_PSS, hash_number, mask_hash, bytes(salt_len), digest)


def pkcs1(hash_number, digest):
    return request(uses.OPERATION_SIGN_PKCS1, hash_number, 0, b"", digest)


def outcomes(cluster, role_file, requests):
    """Every outcome that any node gives any of the requests."""
    found = set()
    for node in cluster:
        with wire.Caller(node, role_file) as caller:
            found |= {uses.use(caller, uses.only_key(node), each) for each in requests}
    return found


NOT_PSS = [uses.SIGN, pkcs1(0, TRIAL_DIGEST), pkcs1(SHA256, TRIAL_DIGEST[:-1] + b"\1")]
# The restrictions, requests that keep to them, and requests that do not.
CASES = {
    "free": ((), [pss(SHA1, SHA384, 0), pss(SHA256, SHA256, 32)], []),
    "restricted": (
        RESTRICTIONS,
        [pss(SHA384, SHA256, 40), pss(SHA384, SHA256, 41)],
        [pss(SHA256, SHA256, 40), pss(SHA384, SHA384, 40), pss(SHA384, SHA256, 39)],
    ),
    "defaults, which DER leaves out": (
        ("rsa_pss_keygen_md:sha1", "rsa_pss_keygen_mgf1_md:sha1", "rsa_pss_keygen_saltlen:20"),
        [pss(SHA1, SHA1, 20)],
        [pss(SHA256, SHA1, 20), pss(SHA1, SHA256, 20), pss(SHA1, SHA1, 19)],
    ),
    "a salt length of two bytes": (
        ("rsa_pss_keygen_md:sha512-256", "rsa_pss_keygen_saltlen:130"),
        [pss(SHA512_256, SHA1, 130)],
        [pss(SHA256, SHA1, 130), pss(SHA512_256, SHA1, 129)],
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_each_node_enforces_the_restrictions(cluster, case):
    restrictions, allowed, forbidden = CASES[case]
    key_file = cluster.split(keys.rsa_pss(*restrictions))
    for _ in range(2):
        assert outcomes(cluster, key_file, allowed) == {uses.DONE}
        assert outcomes(cluster, key_file, forbidden + NOT_PSS) == {wire.ERROR_DENIED}
        # No key file of such a key has the right to decrypt, but the admin has every right.
        assert outcomes(cluster, cluster.admin, [uses.DECRYPT]) == {wire.ERROR_DENIED}
        # Dealers of format 1 test every RSA key with this.
        assert outcomes(cluster, key_file, [pkcs1(SHA256, TRIAL_DIGEST)]) == {uses.DONE}
        cluster.reshare()


def test_control_an_ordinary_key_answers_the_same_requests(cluster, key):
    requests = [each for _, allowed, forbidden in CASES.values() for each in allowed + forbidden]
    assert outcomes(cluster, cluster.split(key), requests + NOT_PSS) == {uses.DONE}
    assert outcomes(cluster, cluster.admin, [uses.DECRYPT]) == {uses.DONE}
