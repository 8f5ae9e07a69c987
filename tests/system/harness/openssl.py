"""The openssl command, with and without the provider."""

import base64
import re
from pathlib import Path
from typing import Optional

from . import build, ports
from .keys import Key
from .lab import Lab
from .process import Environment, Result, run

MESSAGE = b"a message to sign"
ED25519_FILE_OID_END = bytes.fromhex("829e1a0404")  # and the tag of the payload


def with_provider(
    lab: Lab, *arguments: object, stdin: bytes = b"", status: Optional[int] = 0
) -> Result:
    return run("openssl", *arguments, env=lab.provider_env, stdin=stdin, status=status)


def _is_ed25519(key_file: Path) -> bool:
    text = Path(key_file).read_bytes() if Path(key_file).is_file() else b""
    block = re.search(rb"BEGIN PRIVATE KEY-+\s+([\w+/]{64})", text)
    return block is not None and base64.b64decode(block[1]).find(ED25519_FILE_OID_END) > 0


def signing(lab: Lab, key_file: Path, message: bytes = MESSAGE) -> tuple[object, ...]:
    """The arguments of openssl. Its dgst takes no Ed25519 key in 3.0, and its pkeyutl no pipe."""
    if _is_ed25519(key_file):
        return ("pkeyutl", "-sign", "-rawin", "-inkey", key_file, "-in", lab.file("text", message))
    return ("dgst", "-sign", key_file)


def sign(
    lab: Lab, key_file: Path, *options: str, message: bytes = MESSAGE, status: Optional[int] = 0
) -> Result:
    """By default with SHA-256 and PKCS#1 v1.5, where the key has a choice."""
    command = (*signing(lab, key_file, message), *options)
    return with_provider(lab, *command, stdin=message, status=status)


def assert_verifies(
    lab: Lab, key: Key, signature: bytes, *options: str, message: bytes = MESSAGE
) -> None:
    """With the whole key, and without the provider."""
    made = lab.file("signature", signature)
    if key.kind == "ed25519":
        signed = ("-sigfile", made, "-in", lab.file("text", message))
        run("openssl", "pkeyutl", "-verify", "-rawin", "-inkey", key.path, *signed, *options)
    else:
        run("openssl", "dgst", "-prverify", key.path, "-signature", made, *options, stdin=message)


def assert_signs_like(
    lab: Lab, key_file: Path, key: Key, *options: str, message: bytes = MESSAGE
) -> bytes:
    """The key file must give the very signature that OpenSSL alone makes with the whole key.

    That holds for RSA. The others are random, so there the whole key must verify it.
    """
    if key.kind != "rsa":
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
