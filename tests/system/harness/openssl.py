"""The openssl command, with and without the provider."""

from pathlib import Path
from typing import Optional

from . import build, ports
from .keys import Key
from .lab import Lab
from .process import Environment, Result, run

MESSAGE = b"a message to sign"


def with_provider(
    lab: Lab, *arguments: object, stdin: bytes = b"", status: Optional[int] = 0
) -> Result:
    return run("openssl", *arguments, env=lab.provider_env, stdin=stdin, status=status)


def sign(
    lab: Lab, key_file: Path, *options: str, message: bytes = MESSAGE, status: Optional[int] = 0
) -> Result:
    """`openssl dgst -sign`, by default with SHA-256 and PKCS#1 v1.5."""
    return with_provider(lab, "dgst", "-sign", key_file, *options, stdin=message, status=status)


def assert_verifies(
    lab: Lab, key: Key, signature: bytes, *options: str, message: bytes = MESSAGE
) -> None:
    """With the whole key, and without the provider."""
    verify = ("-prverify", key.path, "-signature", lab.file("signature", signature))
    run("openssl", "dgst", *verify, *options, stdin=message)


def assert_signs_like(
    lab: Lab, key_file: Path, key: Key, *options: str, message: bytes = MESSAGE
) -> bytes:
    """The key file must give the very signature that OpenSSL alone makes with the whole key.

    ECDSA is random, so there the whole key must verify it.
    """
    if key.is_ec:
        made = sign(lab, key_file, *options, message=message).output
        assert_verifies(lab, key, made, *options, message=message)
        return made
    expected = run("openssl", "dgst", "-sign", key.path, *options, stdin=message).output
    assert expected
    assert sign(lab, key_file, *options, message=message).output == expected
    return expected


def sign_many(
    key_file: Path, env: Environment, *, children: int = 0, threads: int = 1, count: int
) -> list[bytes]:
    """Two signatures, then `count` in each thread of that process and of each of its children."""
    signer = build.BUILD / "tests/provider/provider-signer"
    lines = run(signer, key_file, children, threads, count, env=env).stdout.split()
    assert len(lines) == 2 + (1 + children) * threads * count
    return [bytes.fromhex(line) for line in lines]


def s_server(lab: Lab, key: Path, cert: Path, *options: object, env: Environment = None) -> int:
    """Starts a server whose page describes the connection. Returns its port."""
    port = lab.port()
    files = ("-key", key, "-cert", cert)
    command = ("openssl", "s_server", "-www", "-accept", f"{ports.HOST}:{port}", *files, *options)
    lab.spawn("s_server", command, env).wait_for_log("^ACCEPT")
    return port
