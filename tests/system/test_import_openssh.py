"""Private keys as ssh-keygen writes them."""

import base64
import struct

import pytest
from harness import keys, needs
from harness.errors import assert_explains
from harness.importer import MANGLINGS, PASSIN, PASSPHRASE, Importer
from harness.lab import Lab
from harness.openssh_files import LABEL, plain, rewritten, saved
from harness.openssl import with_provider
from harness.process import run

CIPHERS = run(needs.program("ssh"), "-Q", "cipher").stdout.split()


@pytest.fixture(scope="module")
def importer(tmp_path_factory):
    with Lab(tmp_path_factory.mktemp("openssh")) as lab:
        yield Importer(lab)


def body(pem):
    return base64.b64decode(b"".join(pem.splitlines()[1:-1]))


def armoured(contents):
    text = base64.encodebytes(contents).decode()
    return f"-----BEGIN {LABEL}-----\n{text}-----END {LABEL}-----\n".encode()


def string(contents):
    return struct.pack(">I", len(contents)) + contents


def test_with_and_without_a_passphrase(importer, any_key):
    importer.accepts(rewritten(importer.lab, any_key, passphrase=""), any_key)
    importer.accepts(rewritten(importer.lab, any_key), any_key, *PASSIN)


@pytest.mark.parametrize("curve", keys.CURVES[1:])
def test_the_other_curves(importer, curve):
    importer.accepts(rewritten(importer.lab, keys.ec(curve), passphrase=""), keys.ec(curve))


def test_the_default_of_ssh_keygen(importer):
    path = importer.lab.folder("ssh") / "id_ed25519"
    run("ssh-keygen", "-t", "ed25519", "-f", path, "-N", PASSPHRASE)
    importer.split(path.read_bytes(), *PASSIN)
    public = with_provider(importer.lab, "pkey", "-in", importer.out, "-pubout", "-outform", "DER")
    listed = path.with_suffix(".pub").read_bytes()
    assert public.output[-32:] == base64.b64decode(listed.split()[1])[-32:]
    importer.refuses(listed, "only a public key")


@pytest.mark.parametrize("cipher", CIPHERS)
def test_every_cipher(importer, key, cipher):
    contents = rewritten(importer.lab, key, "-Z", cipher, "-a", 1)
    assert string(cipher.encode()) in body(contents)
    importer.accepts(contents, key, *PASSIN)


def test_a_missing_wrong_or_untidy_passphrase(importer, key):
    contents = rewritten(importer.lab, key, "-a", 1)
    importer.refuses(contents, "no passphrase was given")
    for guess in ("guess", ""):
        importer.refuses(contents, "passphrase is wrong", "--passin", f"pass:{guess}")
    from_notepad = importer.lab.file("pass", f"{PASSPHRASE}\r\n".encode("utf-8-sig"))
    importer.accepts(contents, key, "--passin", f"file:{from_notepad}")


def test_only_an_encrypted_key_needs_botan(importer, key):
    empty = importer.lab.folder("libraries")
    (empty / "libbotan-2.so.19").touch()
    env = {"LD_LIBRARY_PATH": str(empty)}
    importer.accepts(plain(key), key, env=env)
    result = importer.split(rewritten(importer.lab, key, "-a", 1), *PASSIN, env=env, status=1)
    assert_explains(result, "needs the Botan library")


def test_a_botan_that_fails_is_not_called_missing(importer, key):
    folder = importer.lab.folder("failing")
    source = b"int botan_pwdhash(void) { return -40; }"
    run("cc", "-shared", "-xc", "-", "-o", folder / "libbotan-2.so.19", stdin=source)
    env = {"LD_LIBRARY_PATH": str(folder)}
    result = importer.split(rewritten(importer.lab, key, "-a", 1), *PASSIN, env=env, status=1)
    assert_explains(result, "Botan failed .* error -40")


@pytest.mark.parametrize("mangling", MANGLINGS)
def test_mangled_text(importer, key, mangling):
    importer.accepts(MANGLINGS[mangling](plain(key).decode()), key)


def test_without_its_begin_and_end_lines(importer, key):
    importer.accepts(base64.encodebytes(body(plain(key))), key)


def test_one_key_in_two_formats_and_two_keys(importer, key):
    importer.accepts(plain(key) + key.path.read_bytes(), key)
    importer.refuses(plain(key) + plain(keys.ec()), "two different")


def of_type(name):
    """Only a token can make a FIDO key, and newer ssh-keygen no DSA key."""
    old, new = (string(string(kind)) for kind in (b"ecdsa-sha2-nistp256", name))
    contents = body(plain(keys.ec()))
    at = contents.index(old[4:]) - 4
    (length,) = struct.unpack_from(">I", contents, at)
    return armoured(contents[:at] + new + contents[at + 4 + length :])


def edited(contents, old, new):
    assert old in body(contents)
    return armoured(body(contents).replace(old, new, 1))


def with_flipped_bit(contents, at):
    flipped = bytearray(body(contents))
    flipped[at] ^= 1
    return armoured(flipped)


def test_the_public_key_in_front_must_be_the_private_keys(importer, any_key):
    contents = body(plain(any_key))
    public = base64.b64decode(public_key(importer.lab, any_key).split()[1])
    end = contents.index(public) + len(public)
    importer.refuses(with_flipped_bit(plain(any_key), end - 1), "damaged")
    another = base64.b64decode(public_key(importer.lab, keys.ec("P-384")).split()[1])
    for wrong in (another, public + b"?", public[: 4 + public[3]]):
        importer.refuses(edited(plain(any_key), string(public), string(wrong)), "damaged")


def public_key(lab, key):
    return run("ssh-keygen", "-y", "-f", saved(lab, key)).output


def certificate(lab, key):
    subject = lab.folder("user") / "id.pub"
    subject.write_bytes(public_key(lab, keys.ec()))
    run("ssh-keygen", "-s", saved(lab, key), "-I", "user", subject)
    return subject.with_name("id-cert.pub").read_bytes()


def with_rounds(lab, key, rounds):
    contents = body(rewritten(lab, key, "-a", 1))
    return edited(armoured(contents), contents[:67], contents[:63] + struct.pack(">I", rounds))


def with_cipher(lab, key, name):
    return edited(rewritten(lab, key, "-a", 1), string(b"aes256-ctr"), string(name))


REFUSALS = [
    ("FIDO key", lambda *_: of_type(b"sk-ssh-ed25519@openssh.com")),
    ("FIDO key", lambda *_: of_type(b"sk-ecdsa-sha2-nistp256@openssh.com")),
    ("unsupported key type DSA", lambda *_: of_type(b"ssh-dss")),
    ("unsupported key type ssh-ed448", lambda *_: of_type(b"ssh-ed448")),
    ("1024 bits", lambda *_: plain(keys.rsa(1024))),
    ("only a public key", public_key),
    ("only a public key", lambda lab, _: public_key(lab, keys.ec("P-384"))),
    ("only a public key", lambda lab, key: run("ssh-keygen", "-e", "-f", saved(lab, key)).output),
    ("only an SSH certificate", certificate),
    ("PuTTY's format", lambda *_: b"PuTTY-User-Key-File-3: ssh-ed25519\r\nEncryption: none\r\n"),
    ("format of ssh.com", lambda *_: b"---- BEGIN SSH2 ENCRYPTED PRIVATE KEY ----\n"),
    ("encrypted with cast128-cbc", lambda lab, key: with_cipher(lab, key, b"cast128-cbc")),
    ("rounds of bcrypt", lambda lab, key: with_rounds(lab, key, 1 << 31)),
    ("damaged", lambda lab, key: with_rounds(lab, key, 0)),
    ("damaged", lambda _, key: edited(plain(key), b"openssh-key-v1", b"openssh-key-v2")),
    ("cut off", lambda _, key: plain(key)[:900]),
    ("cut off", lambda _, key: armoured(body(plain(key))[:900])),
    ("inconsistent", lambda _, key: with_flipped_bit(plain(key), 700)),  # inside d
    ("inconsistent", lambda *_: with_flipped_bit(plain(keys.ed25519()), 170)),  # in the seed
    ("inconsistent", lambda lab, key: with_flipped_bit(rewritten(lab, key, "-a", 1), 700)),
]


@pytest.mark.parametrize(("cause", "make"), REFUSALS)
def test_each_wrong_file_has_its_own_message(importer, key, cause, make):
    importer.refuses(make(importer.lab, key), cause, *PASSIN)
