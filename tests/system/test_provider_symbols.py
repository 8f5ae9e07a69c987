"""hermes.so runs in exposed servers, and carries none of the dealer's or the nodes' arithmetic."""

import re

import pytest
from harness import build
from harness.process import run

ARITHMETIC_ON_SHARES = {
    "any scheme's": r"share_ops_.*",
    "dealing": r"deal_check_.*|private_number|rsa_(private|shifted)_exponent|fixed_int_lcm",
    "dealing in a group": r"feldman_deal",
    "commitments": r"put_commitments|put_power_of_g|multiples_encode|.*_share_is_valid",
    "partial powers": r"rsa_raise_all",
    "kernels": r"modexp_(raise|avx.*)|ladder_.*",
    "resharing": r".*(draw|apply)_deltas",
    "healing": r"(t_rsa|feldman)_(heal_.*|recover)",
    "key generation": r"feldman_(draw|sum)_contributions?",
    "presigning": r"presign_(begin|step|finish)|opening_.*|scalar_draw",
    "answering": r"ecdsa_answer|frost_(commit|sign)",
}


def defined(path, pattern):
    """Hidden and static symbols too, without the suffix of a compiler's copy."""
    listing = run("nm", "--defined-only", path).stdout
    names = {line.split()[-1].partition(".")[0] for line in listing.splitlines()}
    return sorted(name for name in names if re.fullmatch(pattern, name))


@pytest.mark.parametrize("kind", ARITHMETIC_ON_SHARES)
def test_only_the_node_has_arithmetic_on_shares(kind):
    assert defined(build.AUXD, ARITHMETIC_ON_SHARES[kind])
    assert defined(build.PROVIDER, ARITHMETIC_ON_SHARES[kind]) == []
    assert defined(build.PKCS11, ARITHMETIC_ON_SHARES[kind]) == []


def test_the_providers_hidden_symbols_can_be_read():
    assert defined(build.PROVIDER, "scheme_t_rsa") == ["scheme_t_rsa"]


def test_a_node_does_not_load_the_providers_resolver():
    assert "libcares" in run("readelf", "--dynamic", build.PROVIDER).stdout
    assert "libcares" not in run("readelf", "--dynamic", build.AUXD).stdout


def test_the_provider_can_neither_open_a_backup_nor_rebuild_a_key():
    pattern = (
        r"rsa_rebuild|feldman_interpolate|key_pieces_.*|private_key_assemble|(box|aead)_(seal|open)"
    )
    assert defined(build.DEALER, pattern)
    assert defined(build.PROVIDER, pattern) == []


def test_the_provider_gives_libsodium_no_secret():
    """It adds and checks public points, and neither draws, seals nor signs."""

    def imported(path):
        return set(re.findall(r"\bcrypto_\w+", run("nm", "--dynamic", "-u", path).stdout))

    secret = re.compile(r"crypto_(box|aead|sign(_ed25519)?_(detached|seed|sk)).*|.*_random")
    assert "crypto_core_ed25519_add" in imported(build.PROVIDER)
    assert list(filter(secret.fullmatch, imported(build.DEALER)))
    assert not list(filter(secret.fullmatch, imported(build.PROVIDER)))
