"""The tests' keys in OpenSSH's format."""

from cryptography.hazmat.primitives import serialization

from .importer import PASSPHRASE
from .process import run

LABEL = "OPENSSH PRIVATE KEY"


def plain(key):
    loaded = serialization.load_pem_private_key(key.path.read_bytes(), None)
    return loaded.private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.OpenSSH,
        serialization.NoEncryption(),
    )


def saved(lab, key):
    path = lab.file("id", plain(key))
    path.chmod(0o600)
    return path


def rewritten(lab, key, *options, passphrase=PASSPHRASE):
    """By ssh-keygen itself."""
    path = saved(lab, key)
    run("ssh-keygen", "-p", "-f", path, "-N", passphrase, *options)
    assert LABEL in path.read_text()
    return path.read_bytes()
