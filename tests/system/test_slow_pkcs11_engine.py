"""libp11 as OpenSSL's default ENGINE, which reaches into the module's own library context."""

import pytest
from harness import build, keys, needs
from harness.process import run

DATA = b"a message to sign"


@pytest.fixture
def with_engine(lab):
    """The environment of a program whose openssl.cnf makes libp11 the default for everything."""
    if not run("openssl", "version").stdout.startswith("OpenSSL 3."):
        needs.unavailable("engines, which only OpenSSL 3 has")
    engine = needs.unpacked("libengine-pkcs11-openssl", "usr/lib/*/engines-3/pkcs11.so")
    text = (
        "openssl_conf = init\n[init]\nengines = engines\n[engines]\npkcs11 = p11\n[p11]\n"
        f"dynamic_path = {engine}\nMODULE_PATH = {build.PKCS11}\ndefault_algorithms = ALL\n"
    )
    return {**build.host_environment(), "OPENSSL_CONF": str(lab.file("engine.cnf", text.encode()))}


@pytest.mark.parametrize("make", [*keys.KINDS.values(), keys.rsa_pss])
def test_the_module_loads_signs_and_verifies(cluster, tokens, with_engine, make):
    key = make()
    key_file = tokens.add("www", cluster.split(key), key.cert)
    report = run(build.DEALER, "check", key_file, "--pkcs11", "--cert", key.cert, env=with_engine)
    assert "a signature made through PKCS#11 verifies" in report.stdout


@pytest.mark.parametrize("make", [keys.rsa, keys.ec])
def test_openssl_signs_through_the_engine(cluster, tokens, with_engine, make):
    key = make()
    tokens.add("www", cluster.split(key), key.cert)
    through = ("-engine", "pkcs11", "-keyform", "engine", "-key", "pkcs11:token=www;object=www")
    request = run("openssl", "req", "-new", "-subj", "/CN=www", *through, env=with_engine).output
    checked = run("openssl", "req", "-verify", "-noout", "-pubkey", stdin=request)
    assert "verify OK" in checked.stdout + checked.stderr
    assert run("openssl", "pkey", "-in", key.path, "-pubout").stdout in checked.stdout


@pytest.mark.parametrize("make", keys.KINDS.values())
def test_another_host_sees_the_certificate(cluster, tokens, with_engine, make):
    key = make()
    tokens.add("www", cluster.split(key), key.cert)
    listing = ("--provider", build.PKCS11, "--export", "pkcs11:token=www;object=www;type=cert")
    exported = run(needs.program("p11tool"), *listing, env=with_engine).stdout
    assert exported.strip() == key.cert.read_text().strip()
