"""The openssl command takes a key file as a key, and treats ordinary keys as it always did."""

import hashlib
import re

import pytest
from harness import keys, needs, openssl, ports, tls
from harness.cluster import Cluster
from harness.lab import Lab
from harness.openssl import MESSAGE, with_provider
from harness.process import run

OAEP = ("rsa_padding_mode:oaep", "rsa_oaep_md:sha384", "rsa_mgf1_md:sha1")
ORDINARY_KEYS = {
    "rsa": ("RSA", "-pkeyopt", "rsa_keygen_bits:2048"),
    "ec": ("EC", "-pkeyopt", "ec_paramgen_curve:P-256"),
}
CA_SETTINGS = """
[ca]
default_ca = authority
[authority]
database = {folder}/index
new_certs_dir = {folder}
rand_serial = yes
default_md = sha256
default_days = 1
default_crl_days = 1
policy = policy
[policy]
commonName = supplied
"""


@pytest.fixture(scope="module")
def nodes(tmp_path_factory):
    with Lab(tmp_path_factory.mktemp("nodes")) as lab:
        yield Cluster(lab, 3).start()


@pytest.fixture(scope="module")
def key_file(nodes, any_key):
    return nodes.split(any_key, name=any_key.path.stem)


@pytest.fixture(scope="module")
def decrypting_key():
    return keys.rsa(serial=2)


@pytest.fixture(scope="module")
def decrypting_file(nodes, decrypting_key):
    return nodes.split(decrypting_key, "--allow", "sign,decrypt", name="decrypting")


@pytest.fixture(params=["hermes-last", "hermes-first"])
def either_order(request, lab):
    """The environment of a host that lists Hermes after the default provider, or before it."""
    env = lab.provider_env
    if request.param == "hermes-first":
        pair = r"^(default = .*\n)(hermes = .*\n)"
        conf, swaps = re.subn(pair, r"\2\1", lab.openssl_conf.read_text(), flags=re.MULTILINE)
        assert swaps == 1
        env["OPENSSL_CONF"] = str(lab.file("openssl.cnf", conf.encode()))
    return env


def each(flag, values):
    return [word for value in values for word in (flag, value)]


def a_strangers_request():
    return run(
        "openssl", "req", "-new", "-key", keys.rsa(serial=1).path, "-subj", "/CN=leaf"
    ).output


def assert_issued_by(key, certificate):
    run("openssl", "verify", "-CAfile", key.cert, stdin=certificate)
    run("openssl", "verify", "-CAfile", keys.rsa(serial=2).cert, stdin=certificate, status=2)


def test_pkey_gives_the_public_key(lab, any_key, key_file):
    for options in (("-pubout",), ("-pubout", "-outform", "DER"), ("-text_pub", "-noout")):
        expected = run("openssl", "pkey", "-in", any_key.path, *options).output
        assert with_provider(lab, "pkey", "-in", key_file, *options).output == expected


def test_req_makes_a_self_signed_certificate(lab, any_key, key_file):
    cert = lab.path("self-signed.crt")
    with_provider(lab, "req", "-x509", "-key", key_file, "-subj", "/CN=a", "-out", cert)
    run("openssl", "verify", "-check_ss_sig", "-CAfile", cert, cert)
    public = run("openssl", "x509", "-in", cert, "-noout", "-pubkey").output
    assert public == run("openssl", "pkey", "-in", any_key.path, "-pubout").output


def test_x509_issues_a_certificate(lab, any_key, key_file):
    command = ("x509", "-req", "-CA", any_key.cert, "-CAkey", key_file, "-set_serial", 1)
    assert_issued_by(any_key, with_provider(lab, *command, stdin=a_strangers_request()).output)


def test_x509_refuses_the_certificate_of_another_key(lab, key_file):
    command = ("x509", "-req", "-CA", keys.rsa(serial=2).cert, "-CAkey", key_file, "-set_serial", 1)
    refusal = with_provider(lab, *command, stdin=a_strangers_request(), status=1)
    assert "do not match" in refusal.stderr


def test_ca_issues_and_revokes(lab, any_key, key_file):
    folder = lab.folder("ca")
    (folder / "index").touch()
    settings = lab.file("ca.cnf", CA_SETTINGS.format(folder=folder).encode())
    ca = ("ca", "-batch", "-config", settings, "-cert", any_key.cert, "-keyfile", key_file)
    leaf, crl = folder / "leaf.crt", folder / "crl.pem"
    with_provider(lab, *ca, "-in", lab.file("leaf.csr", a_strangers_request()), "-out", leaf)
    assert_issued_by(any_key, leaf.read_bytes())

    with_provider(lab, *ca, "-revoke", leaf)
    with_provider(lab, *ca, "-gencrl", "-out", crl)
    verify = ("verify", "-crl_check", "-CRLfile", crl, "-CAfile", any_key.cert, leaf)
    refusal = run("openssl", *verify, status=2).stderr
    assert "certificate revoked" in refusal
    assert "signature failure" not in refusal


def test_cms_signs(lab, any_key, key_file):
    sign = ("cms", "-sign", "-nodetach", "-outform", "DER", "-signer", any_key.cert)
    if any_key.kind == "ed25519":
        sign += ("-md", "sha512")
        if run("openssl", *sign, "-inkey", any_key.path, stdin=MESSAGE, status=None).status != 0:
            needs.unavailable("CMS with an Ed25519 key")
    signed = with_provider(lab, *sign, "-inkey", key_file, stdin=MESSAGE).output
    verify = ("openssl", "cms", "-verify", "-inform", "DER", "-CAfile", any_key.cert)
    assert run(*verify, stdin=signed).output == MESSAGE
    run(*verify, stdin=signed.replace(MESSAGE, MESSAGE.upper()), status=4)


@pytest.mark.parametrize("options", [(), OAEP], ids=["pkcs1", "oaep"])
def test_cms_decrypts(lab, decrypting_key, decrypting_file, options):
    recipient = ("-recip", decrypting_key.cert)
    encrypt = ("openssl", "cms", "-encrypt", "-aes256", *recipient, *each("-keyopt", options))
    sealed = run(*encrypt, stdin=MESSAGE).output
    decrypt = ("cms", "-decrypt", "-inkey", decrypting_file)
    assert with_provider(lab, *decrypt, *recipient, stdin=sealed).output == MESSAGE
    assert with_provider(lab, *decrypt, stdin=sealed).output == MESSAGE


@keys.only_rsa_and_ec
def test_dgst_and_pkeyutl_sign(lab, nodes, any_key):
    key_file = nodes.split(any_key, name=f"dgst-{any_key.kind}")
    digest = hashlib.sha256(MESSAGE).digest()
    pkeyutl = ("pkeyutl", "-sign", "-inkey", key_file)
    message = lab.file("message", MESSAGE)
    for signed in (
        openssl.sign(lab, key_file, "-sha256"),
        with_provider(lab, *pkeyutl, "-pkeyopt", "digest:sha256", stdin=digest),
        with_provider(lab, *pkeyutl, "-rawin", "-digest", "sha256", "-in", message),
    ):
        verify = ("dgst", "-signature", lab.file("signature", signed.output), "-prverify")
        run("openssl", *verify, any_key.path, stdin=MESSAGE)
        with_provider(lab, *verify, key_file, stdin=MESSAGE)
        with_provider(lab, *verify, key_file, stdin=b"another message", status=1)


def test_ordinary_ed25519_keys_are_as_without_hermes(lab, cluster, either_order):
    """One process signs with a key file and with an ordinary key that it has just made."""
    key, leaf = keys.ed25519(), lab.path("leaf.pem")
    key_file = cluster.split(key)
    request = ("req", "-newkey", "ed25519", "-noenc", "-keyout", leaf, "-subj", "/CN=leaf")
    issued = run("openssl", *request, "-CA", key.cert, "-CAkey", key_file, env=either_order).output
    assert_issued_by(key, issued)
    text = lab.file("text", MESSAGE)
    for command in (
        ("pkey", "-in", leaf, "-text", "-check"),
        ("pkeyutl", "-sign", "-rawin", "-inkey", leaf, "-in", text),
    ):
        assert run("openssl", *command, env=either_order).output == run("openssl", *command).output


@pytest.mark.parametrize("options", [(), (*OAEP, "rsa_oaep_label:0102")], ids=["pkcs1", "oaep"])
def test_pkeyutl_encrypts_and_decrypts(lab, decrypting_key, decrypting_file, options):
    def pkeyutl(verb, key, data):
        command = ("pkeyutl", verb, "-inkey", key, *each("-pkeyopt", options))
        return with_provider(lab, *command, stdin=data).output

    whole = decrypting_key.path
    assert pkeyutl("-decrypt", decrypting_file, pkeyutl("-encrypt", whole, MESSAGE)) == MESSAGE
    assert pkeyutl("-decrypt", whole, pkeyutl("-encrypt", decrypting_file, MESSAGE)) == MESSAGE


def test_s_server(lab, any_key, key_file, either_order):
    """Each key exchange after the first generates an EC key when a Hermes key has just signed."""
    port = openssl.s_server(lab, key_file, any_key.cert, "-groups", "P-384:P-256", env=either_order)
    for version in 2 * tls.VERSIONS:
        assert "s_server" in tls.http_get(port, any_key.cert, version)


def test_s_server_with_rsa_key_exchange(lab, decrypting_key, decrypting_file):
    suite = ("-tls1_2", "-cipher", "AES128-GCM-SHA256")
    port = openssl.s_server(lab, decrypting_file, decrypting_key.cert, *suite, env=lab.provider_env)
    client = ("openssl", "s_client", "-connect", f"{ports.HOST}:{port}", "-quiet", *suite)
    assert "Cipher is AES128-GCM-SHA256" in run(*client, stdin=b"GET / HTTP/1.0\r\n\r\n").stdout


@pytest.mark.parametrize("kind", ORDINARY_KEYS)
def test_ordinary_keys_are_as_without_hermes(lab, either_order, kind):
    def active(*arguments, **options):
        return run("openssl", *arguments, env=either_order, **options)

    assert "Hermes" in active("list", "-providers").stdout
    key, cert = lab.path("ordinary.pem"), lab.path("ordinary.crt")
    active("genpkey", "-algorithm", *ORDINARY_KEYS[kind], "-out", key)
    active("req", "-x509", "-key", key, "-subj", "/CN=localhost", "-out", cert)
    signature = lab.file("signature", active("dgst", "-sign", key, stdin=MESSAGE).output)
    verify = ("dgst", "-prverify", key, "-signature", signature)
    peer = lab.file("peer.pem", active("pkey", "-in", key, "-pubout").output)
    use = {"rsa": ("-sign",), "ec": ("-derive", "-peerkey", peer)}[kind]
    for command in (
        ("pkey", "-in", key, "-text", "-check"),
        (kind, "-in", key, "-outform", "DER"),
        ("x509", "-in", cert, "-text", "-pubkey"),
        ("verify", "-check_ss_sig", "-CAfile", cert, cert),
        ("pkeyutl", "-inkey", key, *use),
        verify,
    ):
        result, expected = active(*command, stdin=MESSAGE), run("openssl", *command, stdin=MESSAGE)
        assert (result.output, result.stderr) == (expected.output, expected.stderr)
    active(*verify, stdin=b"another message", status=1)

    port = openssl.s_server(lab, key, cert, "-groups", "P-256", env=either_order)
    for version in tls.VERSIONS:
        assert "s_server" in tls.http_get(port, cert, version)
