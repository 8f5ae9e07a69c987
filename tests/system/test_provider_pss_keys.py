"""An RSA-PSS key keeps its type and its restrictions when it is split."""

import pytest
from harness import keys, openssl, tls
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
