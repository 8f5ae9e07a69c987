"""hermes-dealer check says what hermes-pkcs11.so cannot."""

import json
import os

import pytest
from harness import build, errors, keys
from harness.process import run

SIGNED = "a signature made through PKCS#11 verifies"
RESTRICTED = (
    "rsa_pss_keygen_md:sha384",
    "rsa_pss_keygen_mgf1_md:sha256",
    "rsa_pss_keygen_saltlen:40",
)


def check(*arguments, status=0, **env):
    return run(build.DEALER, "check", *arguments, env=env, status=status)


@pytest.mark.parametrize(
    "make", [*keys.KINDS.values(), keys.rsa_pss, lambda: keys.rsa_pss(*RESTRICTED)]
)
def test_it_signs_through_the_module_without_the_provider(cluster, tokens, make):
    key = make()
    key_file = tokens.add("www", cluster.split(key), key.cert)
    result = check(key_file, "--pkcs11", "--cert", key.cert, "--json")
    report = json.loads(result.stdout)
    assert (report["module"], report["token"]) == (str(build.PKCS11), "www")
    (warning,) = report["warnings"]
    assert "not registered with p11-kit" in warning
    assert f"module: {build.PKCS11}" in warning
    for line in (SIGNED, "has the key's certificate", "only programs of"):
        assert line in result.stderr
    assert "OpenSSL" not in result.stderr


def test_the_environment_and_the_flag_choose_the_front_ends(lab, cluster, tokens, key, monkeypatch):
    key_file = tokens.add("www", cluster.split(key))

    def front_ends(*flags, **env):
        report = check(key_file, *flags, **env).stdout
        return ("through OpenSSL verifies" in report, SIGNED in report)

    assert front_ends() == front_ends("--pkcs11", **lab.provider_env) == (False, True)
    assert front_ends(**lab.provider_env) == (True, True)
    monkeypatch.delenv("HERMES_KEY_DIR")
    assert front_ends(**lab.provider_env) == (True, False)


def test_a_key_file_that_only_decrypts_or_has_a_long_name(cluster, tokens, key):
    report = check(tokens.add("x" * 40, cluster.split(key, "--allow", "decrypt"))).stdout
    assert f"is cut to '{'x' * 32}'" in report
    assert f"has token '{'x' * 32}'" in report
    assert "which Java and NSS need" in report
    assert SIGNED not in report


def test_a_key_file_with_the_lowest_rate(lab, cluster, tokens, any_key):
    """The split's own test has just spent the allowance, and check needs three more uses."""
    key_file = tokens.add("www", cluster.split(any_key, "--rate", 1))
    assert SIGNED in check(key_file, **lab.provider_env).stdout


# The real module, as if its key file were revoked just after check had asked the nodes.
REJECTING = """
#include <dlfcn.h>
#include <p11-kit/pkcs11.h>
static CK_RV reject(CK_SESSION_HANDLE s, CK_BYTE *in, CK_ULONG n, CK_BYTE *out, CK_ULONG *len)
{
    return CKR_FUNCTION_REJECTED;
}
static CK_RV accept(CK_SESSION_HANDLE s, CK_MECHANISM *mechanism, CK_OBJECT_HANDLE key)
{
    return CKR_OK;
}
CK_RV C_GetFunctionList(CK_FUNCTION_LIST **list)
{
    static CK_FUNCTION_LIST copy;
    CK_RV rv = ((CK_C_GetFunctionList)dlsym(dlopen(REAL, RTLD_NOW), "C_GetFunctionList"))(list);
    copy = **list;
    copy.C_Sign = reject;
    copy.C_SignInit = accept;
    *list = &copy;
    return rv;
}
"""


def test_a_rejection_is_not_blamed_on_the_version(lab, cluster, tokens, key):
    module = lab.path("rejecting.so")
    flags = run("pkg-config", "--cflags", "p11-kit-1").stdout.split()
    flags += ["-shared", "-fPIC", f'-DREAL="{build.PKCS11}"', "-o", module]
    run("cc", *flags, "-xc", "-", stdin=REJECTING.encode())
    result = check(tokens.add("www", cluster.split(key)), "--module", module, status=1)
    errors.assert_explains(result, "0x200", "--rate", "revoked", "right to sign")


def test_it_names_each_mistake(lab, cluster, tokens, key):
    elsewhere = cluster.split(key)
    key_file = tokens.add("www", elsewhere)

    def explains(cause, *flags, path=key_file, **env):
        errors.assert_explains(check(path, *flags, status=1, **env), cause)

    explains("absent.so does not exist", "--module", lab.path("absent.so"))
    explains("cannot load the PKCS#11 module.*LICENSE", "--module", build.SOURCE / "LICENSE")
    explains("cannot load the PKCS#11 module.*C_GetFunctionList", "--module", build.PROVIDER)
    explains("HERMES_TIMEOUT_MS.*correct that variable", HERMES_TIMEOUT_MS="5s")
    explains("cannot list the key directory .*absent", HERMES_KEY_DIR=str(lab.path("absent")))
    explains(f"does not see .*link it to {tokens.path}", path=elsewhere)
    explains("does not see", path=tokens.add(".hidden", elsewhere))
    tokens.add("x" * 32, elsewhere)
    explains(f"gets no token.* {'x' * 32}.key too", path=tokens.add("x" * 33, elsewhere))

    good, certificate = key.cert.read_bytes(), tokens.path / "www.crt"
    for cause, contents in {
        "no certificate in .*www.crt matches": keys.ec().cert.read_bytes(),
        "www.crt holds no certificate": b"text",
        "certificate 2 in .*www.crt is damaged": good + good[:-200],
    }.items():
        certificate.write_bytes(contents)
        explains(cause)
    certificate.unlink()
    os.mkfifo(certificate)
    explains("www.crt is not a file")

    (tokens.path / "link.key").symlink_to(elsewhere)
    assert "has token 'link'" in check(elsewhere).stdout
    cluster["b"].kill()
    explains(r"node b .*refused", path=elsewhere)
