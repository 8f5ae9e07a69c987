"""Ordinary keys with certificates. They are slow to make, so the build directory keeps them."""

import fcntl
from dataclasses import dataclass
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric.ec import EllipticCurvePublicKey
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from . import build
from .process import run

CACHE = build.BUILD / "tests/keys"
CURVES = ("P-256", "P-384", "P-521")
FOR_LOCALHOST = ("-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost")


@dataclass(frozen=True)
class Key:
    path: Path
    cert: Path  # self-signed, for localhost

    @property
    def kind(self) -> str:
        """Its name in KINDS."""
        public = x509.load_pem_x509_certificate(self.cert.read_bytes()).public_key()
        if isinstance(public, Ed25519PublicKey):
            return "ed25519"
        return "ec" if isinstance(public, EllipticCurvePublicKey) else "rsa"

    @property
    def is_ec(self) -> bool:
        return self.kind == "ec"


def _cached(name: str, algorithm: str, *options: str) -> Key:
    CACHE.mkdir(parents=True, exist_ok=True)
    key = Key(CACHE / f"{name}.pem", CACHE / f"{name}.crt")
    with (CACHE / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not key.cert.exists():
            flags = [word for option in options for word in ("-pkeyopt", option)]
            run("openssl", "genpkey", "-algorithm", algorithm, *flags, "-out", key.path)
            cert = run("openssl", "req", "-x509", "-key", key.path, "-days", 3650, *FOR_LOCALHOST)
            key.cert.write_bytes(cert.output)
    return key


def rsa(bits: int = 2048, *, exponent: int = 65537, primes: int = 2, serial: int = 0) -> Key:
    """Equal arguments give the same key; another `serial` gives another of the same kind."""
    return _cached(
        f"rsa-{bits}-{exponent}-{primes}-{serial}",
        "RSA",
        f"rsa_keygen_bits:{bits}",
        f"rsa_keygen_pubexp:{exponent}",
        f"rsa_keygen_primes:{primes}",
    )


def ec(curve: str = "P-256", *, serial: int = 0) -> Key:
    return _cached(f"ec-{curve}-{serial}", "EC", f"ec_paramgen_curve:{curve}")


def ed25519(*, serial: int = 0) -> Key:
    return _cached(f"ed25519-{serial}", "ED25519")


def rsa_pss(*restrictions: str) -> Key:
    """Restrictions are options of `openssl genpkey`, such as rsa_pss_keygen_md:sha256."""
    name = "-".join(["rsa-pss", *(option.partition(":")[2] for option in restrictions)])
    return _cached(name, "RSA-PSS", "rsa_keygen_bits:2048", *restrictions)


KINDS = {"rsa": rsa, "ec": ec, "ed25519": ed25519}
# These sign a digest, and the released programs know them.
RSA_AND_EC = ("rsa", "ec")
# Narrows the any_key fixture.
only_rsa_and_ec = pytest.mark.parametrize("any_key", RSA_AND_EC, indirect=True)
