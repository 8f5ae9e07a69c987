"""Go's crypto11 and OpenSC's pkcs11-tool, through hermes-pkcs11.so."""

import re
from pathlib import Path

import pytest
from harness import build, needs, openssl
from harness.machine import KINDS, WITHOUT_ED25519
from harness.opensc import pkcs11_tool
from harness.process import run

PSS = ("-sigopt", "rsa_padding_mode:pss")


@pytest.fixture(scope="module")
def go_signer(tmp_path_factory):
    """Built from the distribution's copy of crypto11, so nothing is downloaded."""
    program = tmp_path_factory.mktemp("go") / "sign"
    env = {"GO111MODULE": "off", "GOPATH": "/usr/share/gocode", "GOFLAGS": ""}
    env |= {"GOCACHE": str(build.BUILD / "tests/go-cache"), "CGO_CFLAGS": "-O0"}
    unoptimized = "-gcflags=all=-N -l -dwarf=false"  # the first build is a third shorter
    source = Path(__file__).parent / "programs/sign.go"
    run(needs.program("go"), "build", unoptimized, "-o", program, source, env=env)
    return program


@pytest.mark.parametrize(
    ("kind", "padding"), [*((kind, ()) for kind in WITHOUT_ED25519), ("rsa", ("pss",))]
)
def test_crypto11_signs(go_signer, machine, lab, kind, padding):
    lines = run(go_signer, machine.module, kind, *padding, stdin=openssl.MESSAGE).stdout.split()
    assert len(lines) == 8
    for line in set(lines):
        openssl.assert_verifies(lab, KINDS[kind](), bytes.fromhex(line), *(PSS if padding else ()))


@pytest.mark.parametrize("kind", KINDS)
def test_pkcs11_tool_forks_and_signs(machine, lab, kind):
    token = (machine.module, "--token-label", kind)
    forked = pkcs11_tool(*token, "--test-fork", "--list-objects")
    assert "Calling C_Initialize in forked child process" in forked.stdout
    (identifier,) = set(re.findall(r"ID: +(\w+)", forked.stdout))

    mechanism = {"rsa": "RSA-PKCS", "ed25519": "EDDSA"}.get(kind, "ECDSA")
    message, signature = lab.file("message", bytes(range(32))), lab.path("signature")
    if kind == "rsa":
        mechanism = f"SHA256-{mechanism}"
    files = ("--input-file", message, "--output-file", signature)
    form = ("--signature-format", "openssl") if mechanism == "ECDSA" else ()
    pkcs11_tool(*token, "--test-fork", "--sign", "--id", identifier, "-m", mechanism, *form, *files)
    whole = () if mechanism == "ECDSA" else ("-rawin",)
    key = ("-inkey", KINDS[kind]().path)
    run("openssl", "pkeyutl", "-verify", *key, *whole, "-in", message, "-sigfile", signature)
