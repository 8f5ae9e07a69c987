"""Checks that the tests of quorums, proposals and issuers share."""

from collections.abc import Sequence
from pathlib import Path
from typing import Union

from . import errors, openssl
from .cluster import Cluster
from .keys import Key
from .process import run

Identity = Union[Path, Sequence[Path], None]


def generate(
    cluster: Cluster, *flags: object, name: str = "www", identity: Identity = None
) -> Path:
    """Returns the file of a new ECDSA key."""
    out = cluster.lab.path(f"{name}.key")
    cluster.dealer(
        "keygen", "--name", name, "--threshold", 2, "--out", out, *flags, identity=identity
    )
    return out


def signs(cluster: Cluster, key_file: Path) -> bool:
    """Whether it makes a signature through OpenSSL. The provider returns only right ones."""
    return openssl.sign(cluster.lab, key_file, status=None).status == 0


def assert_signs(cluster: Cluster, *key_files: Path) -> None:
    for key_file in key_files:
        assert signs(cluster, key_file), key_file


def assert_decrypts(cluster: Cluster, key: Key, *key_files: Path) -> None:
    """They decrypt, and answer bad padding alike, which takes the same rejection secret."""
    encrypt = ("openssl", "pkeyutl", "-encrypt", "-inkey", key.path)
    good = run(*encrypt, stdin=b"secret").output
    bad = run(*encrypt, "-pkeyopt", "rsa_padding_mode:none", stdin=b"\0\1" + b"x" * 254).output
    made_up = set()
    for key_file in key_files:
        decrypt = ("openssl", "pkeyutl", "-decrypt", "-inkey", key_file)
        assert run(*decrypt, stdin=good, env=cluster.lab.provider_env).output == b"secret"
        made_up.add(run(*decrypt, stdin=bad, env=cluster.lab.provider_env).output)
    assert len(made_up) == 1


def _config(cluster: Cluster) -> dict[Path, bytes]:
    """Nodes write shares and link keys by themselves, so this leaves those out."""
    patterns = ("entry-*", "policies", "manifest-*")
    return {
        path: path.read_bytes()
        for node in cluster
        for pattern in patterns
        for path in node.files(pattern)
    }


def assert_refused(
    cluster: Cluster, command: Sequence[object], identity: Identity, *causes: str
) -> None:
    """It fails with one clear message, and changes neither the config nor a file of the test."""

    def state() -> dict[Path, bytes]:
        own = [
            path
            for path in cluster.lab.directory.iterdir()
            if path.is_file() and path.suffix != ".log"
        ]
        files = [*own, *cluster.directory.iterdir()]
        return {**_config(cluster), **{path: path.read_bytes() for path in files}}

    before = state()
    errors.assert_explains(cluster.dealer(*command, identity=identity, status=1), *causes)
    assert state() == before
