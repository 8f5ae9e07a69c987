"""Keys as people have them: every format and every mangling gives the same key, or a reason."""

import csv
import os
import pty
import select
import termios

import pytest
from harness import build, keys, needs, wait
from harness.errors import assert_explains
from harness.importer import MANGLINGS, PASSIN, PASSPHRASE, Importer
from harness.lab import Lab
from harness.openssl import assert_signs_like
from harness.process import run

LEGACY = ("-provider", "legacy", "-provider", "default")
PASSOUT = ("-passout", f"pass:{PASSPHRASE}")


@pytest.fixture(scope="module")
def importer(tmp_path_factory):
    with Lab(tmp_path_factory.mktemp("import")) as lab:
        yield Importer(lab)


def convert(key, command, *options):
    source = ("-export", "-inkey", key.path, "-in", key.cert) if command == "pkcs12" else ()
    return run("openssl", command, *(source or ("-in", key.path)), *options).output


PLAIN = {
    "pkcs8-der": ("pkcs8", "-topk8", "-nocrypt", "-outform", "DER"),
    "pkcs1-pem": ("rsa", "-traditional"),
    "pkcs1-der": ("rsa", "-traditional", "-outform", "DER"),
    "with-text": ("pkey", "-text"),
    "pkcs8-empty-passphrase": ("pkcs8", "-topk8", "-passout", "pass:"),
    "pkcs12-empty-passphrase": ("pkcs12", "-passout", "pass:"),
    "pkcs12-bare": ("pkcs12", "-passout", "pass:", "-keypbe", "NONE", "-nomac"),
}
ENCRYPTED = {
    "pkcs1-aes": ("rsa", "-traditional", "-aes256"),
    "pkcs1-des": ("rsa", "-traditional", "-des", *LEGACY),
    "pkcs8-aes": ("pkcs8", "-topk8"),
    "pkcs8-scrypt-der": ("pkcs8", "-topk8", "-scrypt", "-outform", "DER"),
    "pkcs8-md5-des": ("pkcs8", "-topk8", "-v1", "PBE-MD5-DES", *LEGACY),
    "pkcs8-rc4": ("pkcs8", "-topk8", "-v1", "PBE-SHA1-RC4-128", *LEGACY),
    "pkcs12": ("pkcs12",),
    "pkcs12-rc2": ("pkcs12", "-legacy", "-keypbe", "PBE-SHA1-RC2-40"),
    "pkcs12-no-mac": ("pkcs12", "-nomac"),
}


@pytest.mark.parametrize("form", PLAIN)
def test_a_plain_key(importer, key, form):
    importer.accepts(convert(key, *PLAIN[form]), key)


@pytest.mark.parametrize("form", ENCRYPTED)
def test_an_encrypted_key(importer, key, form):
    contents = convert(key, *ENCRYPTED[form], *PASSOUT)
    importer.refuses(contents, "no passphrase was given")
    importer.refuses(contents, "passphrase is wrong", "--passin", "pass:guess")
    importer.accepts(contents, key, *PASSIN)


def test_a_cipher_that_openssl_lacks_is_not_called_a_wrong_passphrase(importer, key):
    contents = convert(key, *ENCRYPTED["pkcs1-aes"], *PASSOUT)
    importer.refuses(contents.replace(b"AES-256", b"NEW-256"), "cipher", *PASSIN)

    no_legacy = {"OPENSSL_MODULES": str(importer.lab.folder("modules"))}
    if run("openssl", "rand", *LEGACY, 1, env=no_legacy, status=None).status != 0:  # not built in
        contents = convert(key, *ENCRYPTED["pkcs8-rc4"], *PASSOUT)
        assert_explains(importer.split(contents, *PASSIN, status=1, env=no_legacy), "cipher")


def test_three_primes(importer):
    key = keys.rsa(primes=3)
    importer.accepts(convert(key, "rsa", "-traditional"), key)


EC_FORMS = {
    "pkcs8": ("pkey",),
    "sec1": ("ec",),
    "sec1-der": ("ec", "-outform", "DER"),
    "sec1-encrypted": ("ec", "-aes128", *PASSOUT),
    "no-public-point": ("ec", "-no_public"),
    "compressed": ("ec", "-conv_form", "compressed"),
    "explicit": ("ec", "-param_enc", "explicit"),
    "explicit-compressed": ("ec", "-param_enc", "explicit", "-conv_form", "compressed"),
    "pkcs12": ("pkcs12", *PASSOUT),
}


@pytest.mark.parametrize("curve", keys.CURVES)
@pytest.mark.parametrize("form", EC_FORMS)
def test_an_ec_key(importer, curve, form):
    key = keys.ec(curve)
    importer.accepts(convert(key, *EC_FORMS[form]), key, *PASSIN)


def test_ec_parameters_before_the_key(importer):
    key = keys.ec()
    importer.accepts(convert(key, "ec", "-param_out") + convert(key, "ec"), key)


ED25519_FORMS = {
    "pkcs8": ("pkey", "-text"),
    **{form: PLAIN[form] for form in ("pkcs8-der", "pkcs12-bare")},
    **{form: (*ENCRYPTED[form], *PASSOUT) for form in ("pkcs8-aes", "pkcs8-scrypt-der", "pkcs12")},
}


@pytest.mark.parametrize("form", ED25519_FORMS)
def test_an_ed25519_key(importer, form):
    importer.accepts(convert(keys.ed25519(), *ED25519_FORMS[form]), keys.ed25519(), *PASSIN)


def with_public_half(key, owner, attributes=b""):
    """Version 2 of PKCS#8, as in RFC 8410."""
    point = convert(owner, "pkey", "-pubout", "-outform", "DER")[-32:]
    contents = b"\2\1\1" + der_key(key)[5:] + attributes + b"\x81\x21\0" + point
    return bytes([0x30, len(contents)]) + contents


def test_an_ed25519_key_with_its_public_half(importer):
    key = keys.ed25519()
    importer.accepts(with_public_half(key, key), key)
    importer.accepts(with_public_half(key, key, attributes=b"\xa0\0"), key)
    importer.refuses(with_public_half(key, keys.ed25519(serial=1)), "inconsistent")


def with_anothers_point(_):
    own, other = (convert(keys.ec(serial=n), *EC_FORMS["sec1-der"]) for n in (0, 1))
    return own[:-64] + other[-64:]


def on_curve(name, *options):
    return generated("EC", "-pkeyopt", f"ec_paramgen_curve:{name}", *options)


def der_certificate(key):
    return run("openssl", "x509", "-in", key.cert, "-outform", "DER").output


def der_key(key):
    return convert(key, *PLAIN["pkcs8-der"])


def test_der_files_joined_together(importer, key):
    importer.accepts(der_certificate(key) + der_key(key) + b"\n", key)
    importer.refuses(der_key(key) + der_key(keys.rsa(serial=1)), "two different")


@pytest.mark.parametrize("mangling", MANGLINGS)
def test_mangled_text(importer, key, mangling):
    importer.accepts(MANGLINGS[mangling](key.path.read_text()), key)
    with_headers = convert(key, *ENCRYPTED["pkcs1-aes"], *PASSOUT).decode()
    importer.accepts(MANGLINGS[mangling](with_headers), key, *PASSIN)


def test_each_source_of_a_passphrase(importer, key):
    contents = convert(key, *ENCRYPTED["pkcs8-aes"], *PASSOUT)
    line = f"{PASSPHRASE}\r\n".encode()
    importer.accepts(contents, key, "--passin", "env:SECRET", env={"SECRET": PASSPHRASE})
    importer.accepts(contents, key, "--passin", f"file:{importer.lab.file('pass', line)}")
    importer.accepts(contents, key, *PASSIN, piped=True)
    importer.accepts(line + contents, key, "--passin", "stdin", piped=True)
    importer.accepts(line + contents, key, "--passin", "fd:0", piped=True)
    importer.refuses(contents, "UNSET is not set", "--passin", "env:UNSET")
    importer.refuses(contents, "cannot read the passphrase", "--passin", "fd:99")
    result = importer.split(contents, "--passin", "hunter2", status=1)
    assert_explains(result, "names no source")
    assert "hunter2" not in result.stderr


def test_a_terminal_is_asked_without_echo(importer, key):
    lab = importer.lab
    source = lab.file("source", convert(key, *ENCRYPTED["pkcs12"], *PASSOUT))
    out = lab.path("asked.key")
    command = [build.DEALER, "--identity", importer.cluster.admin, "split", source, "--out", out]
    child, terminal = pty.fork()
    if child == 0:
        os.execv(build.DEALER, [*command, "--name", "asked", "--threshold", "2"])
    screen = bytearray()

    def shows(text):
        if select.select([terminal], [], [], 0)[0]:
            screen.extend(os.read(terminal, 4096))
        return text in screen

    try:
        wait.until(lambda: shows(b"Passphrase of"), "the prompt")
        wait.until(lambda: not termios.tcgetattr(terminal)[3] & termios.ECHO, "echo to be off")
        os.write(terminal, f"{PASSPHRASE}\n".encode())
        wait.until(lambda: shows(b"Wrote"), "the summary")
        assert os.waitpid(child, 0)[1] == 0
    finally:
        os.close(terminal)
    assert PASSPHRASE.encode() not in screen
    assert_signs_like(lab, out, key)


def inconsistent(key):
    der = bytearray(convert(key, *PLAIN["pkcs1-der"]))
    der[400] ^= 1  # inside d
    return bytes(der)


def generated(*options):
    return run("openssl", "genpkey", "-algorithm", *options).output


def without_line(key, number):
    lines = key.path.read_bytes().splitlines(keepends=True)
    return b"".join(lines[:number] + lines[number + 1 :])


REFUSALS = [
    ("only a certificate", lambda key: key.cert.read_bytes()),
    ("only a certificate", der_certificate),
    ("only a public key", lambda key: convert(key, "pkey", "-pubout")),
    ("only a public key", lambda key: convert(key, "pkey", "-pubout", "-outform", "DER")),
    ("only a public key", lambda key: convert(key, "rsa", "-RSAPublicKey_out", "-outform", "DER")),
    ("without a private key", lambda key: convert(key, "pkcs12", "-nokeys", "-passout", "pass:")),
    ("two different", lambda key: key.path.read_bytes() + keys.rsa(serial=1).path.read_bytes()),
    ("inconsistent", inconsistent),
    ("inconsistent", with_anothers_point),
    ("unsupported curve secp256k1", lambda _: on_curve("secp256k1")),
    ("unsupported curve secp224r1", lambda _: on_curve("P-224")),
    ("unsupported curve", lambda _: on_curve("secp256k1", "-pkeyopt", "ec_param_enc:explicit")),
    ("cut off", lambda key: key.path.read_bytes()[:900]),
    ("cut off", lambda key: key.path.read_bytes()[:900] + b"\n" + key.cert.read_bytes()),
    ("cut off", lambda key: without_line(key, 5)),
    ("cut off", lambda key: convert(key, *PLAIN["pkcs8-der"])[:-1]),
    ("damaged", lambda key: key.path.read_bytes().replace(b"\nMII", b"\nM?I")),
    ("unsupported key type ED448", lambda _: generated("ED448")),
    ("unsupported key type X25519", lambda _: generated("X25519")),
    ("only a public key", lambda _: convert(keys.ed25519(), "pkey", "-pubout", "-outform", "DER")),
    ("1024 bits", lambda _: generated("RSA", "-pkeyopt", "rsa_keygen_bits:1024")),
    ("larger than 1 MiB", lambda key: key.path.read_bytes() + b"\n" * (1 << 20)),
    ("empty", lambda _: b""),
    ("no private key found", lambda _: b"0 is how DER begins, but this is text\n"),
]


@pytest.mark.parametrize(("cause", "make"), REFUSALS)
def test_each_wrong_file_has_its_own_message(importer, key, cause, make):
    importer.refuses(make(key), cause)


def test_our_own_files_are_named(importer, key):
    importer.accepts(key.path.read_bytes(), key)
    importer.refuses(importer.out.read_bytes(), "already a Hermes key file")
    importer.refuses(importer.cluster.cron.read_bytes(), "a Hermes role file")


MANIFEST_CAUSES = {
    "RSA below 2048 bits": "1024 bits",
    "unsupported curve": "unsupported",
    "unsupported key type": "unsupported key type",
    "a public key": "only a public key",
}


def test_public_sample_keys(importer):
    manifest = needs.public_data("keys/MANIFEST.tsv")
    rows = list(csv.DictReader(manifest.read_text().splitlines(), delimiter="\t"))
    assert rows
    for row in rows:
        contents = (manifest.parent / row["file"]).read_bytes()
        flags = () if row["passphrase"] == "-" else ("--passin", f"pass:{row['passphrase']}")
        # The manifest is older than Hermes's support for Ed25519.
        if row["expected"] != "accept" and not row["file"].startswith("ed25519"):
            importer.refuses(contents, MANIFEST_CAUSES[row["expected"].split(": ")[1]], *flags)
        else:
            assert "tested it" in importer.split(contents, *flags).stdout, row["file"]
