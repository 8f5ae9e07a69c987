"""The package hermes-pkcs11: p11-kit finds the module, and the module finds /etc/hermes/keys."""

import re
import shutil

import pytest
from machines import Machine, package, until

CHECK = "hermes-dealer check /etc/hermes/keys/ca.key"
SIGN = "p11tool --test-sign 'pkcs11:token=ca;object=ca'"
SIGNED = "a signature made through PKCS#11 verifies"


@pytest.fixture(scope="module")
def host(network):
    machine = Machine(network, "token", "192.0.2.50")
    for name in ("hermes-auxd", "hermes-dealer", "hermes-pkcs11", "hermes-provider"):
        shutil.copy(package(name), machine.path("."))
    machine.sh("""
        dpkg -i *.deb
        hermes-dealer init --out . a=127.0.0.1:7411 b=127.0.0.1:7412 c=127.0.0.1:7413
        for n in a b c; do hermes-auxd --identity node-$n.pem --state-dir $n &>$n.log & done
    """)
    status = "hermes-dealer status --identity cron.pem"
    until(lambda: "exit 0" in machine.sh(f"{status} && echo exit 0", None), "the nodes")
    machine.sh("""
        hermes-dealer keygen --identity admin.pem --name ca --curve P-256 --threshold 2 \
            --out /etc/hermes/keys/ca.key
    """)
    return machine


def test_a_uri_alone_reaches_a_key_that_the_user_can_read(host):
    assert "Verifying against public key in the token... ok" in host.sh(SIGN)
    host.sh(f"runuser -u nobody -- {SIGN}", 1)
    assert "Permission denied" in host.sh(f"runuser -u nobody -- {CHECK} --pkcs11", 1)
    host.sh(f"chown nobody /etc/hermes/keys/ca.key; runuser -u nobody -- {SIGN}")


def test_check_knows_whether_p11_kit_has_the_module(host):
    report = host.sh(f"{CHECK} --pkcs11")
    assert "it is registered" in report
    assert SIGNED in report
    local = "/etc/pkcs11/modules/hermes.module"
    host.sh(f"mkdir -p /etc/pkcs11/modules; echo 'module:' > {local}")
    host.sh(SIGN, 1)
    (line,) = re.findall(f"not registered.* write '(.*)' in {local}", host.sh(f"{CHECK} --pkcs11"))
    host.sh(f"echo '{line}' > {local}; {SIGN}")
    assert "it is registered" in host.sh(f"{CHECK} --pkcs11")


def test_unasked_check_keeps_the_providers_verdict_and_warns(host):
    assert "or pass --pkcs11" in host.sh(CHECK, 1)
    with_provider = f"hermes-dealer openssl-conf > openssl.cnf; OPENSSL_CONF=openssl.cnf {CHECK}"
    assert SIGNED in host.sh(with_provider)
    host.sh("echo text > /etc/hermes/keys/ca.crt")
    assert "warn  the token gets no certificate" in host.sh(with_provider)
    host.sh(f"{CHECK} --pkcs11", 1)


def test_purging_unregisters_the_module_and_keeps_the_key_files(host):
    host.sh("rm -rf /etc/pkcs11/modules; dpkg --purge hermes-pkcs11")
    host.sh(SIGN, 1)
    assert "cannot find hermes-pkcs11.so" in host.sh(f"{CHECK} --pkcs11", 1)
