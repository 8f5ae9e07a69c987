"""Which tokens and certificates hermes-pkcs11.so makes of a directory."""

import os
import resource
import ssl
import sys

import pytest
from cryptography import x509
from harness import build, files, importer, keys, procfs
from harness.driven import LANES_MAX
from harness.process import run

DATA = b"a message to sign"
RSA = "CKM_SHA256_RSA_PKCS"


def der(certificate):
    return ssl.PEM_cert_to_DER_cert(certificate.read_text())


def test_a_missing_or_empty_directory_has_no_slots(tokens):
    assert tokens.load().labels() == []
    tokens.path.rmdir()
    assert tokens.load().labels() == []


# A new process, which uses OpenSSL for nothing else. It says whether that has allocated anything.
BYSTANDER = """
import ctypes, os, sys
from ctypes import byref, c_ulong, c_void_p

library, table, count = ctypes.CDLL(sys.argv[1]), ctypes.POINTER(c_void_p)(), c_ulong()
library.C_GetFunctionList(byref(table))
functions = [ctypes.CFUNCTYPE(c_ulong)(address) for address in table[1:16]]
initialize, finalize, _, _, list_slots, *_, close_session, close_all = functions
os.chdir(os.environ["HERMES_KEY_DIR"])
os.environ["HERMES_KEY_DIR"] = "."
if os.geteuid() == 0:
    os.seteuid(65534)
assert [finalize(None), initialize(None), initialize(None)] == [0x190, 0, 0x191]
if os.fork() == 0:
    os._exit([initialize(None), initialize(None)] != [0, 0x191])
assert os.wait()[1] == 0
assert [close_session(c_ulong(1)), close_all(c_ulong(1))] == [0xB3, 0x3]
assert [list_slots(1, None, byref(count)), finalize(None), finalize(None)] == [0, 0, 0x190]
print(count.value, "untouched" if library.CRYPTO_set_mem_functions(None, None, None) else "used")
"""


def test_a_program_that_can_read_no_key_file_is_left_alone(cluster, tokens, key):
    def outcome():
        env = build.host_environment()
        return run(sys.executable, "-S", "-c", BYSTANDER, build.PKCS11, env=env).stdout.strip()

    tokens.path.chmod(0o755)
    assert outcome() == "0 untouched"
    key_file = tokens.add("www", cluster.split(key))
    key_file.chmod(0)
    assert outcome() == "0 untouched"
    key_file.chmod(0o644)
    assert outcome() == "1 used"


@pytest.mark.parametrize("name", ["a.key", "b.crt"])
def test_a_file_that_the_system_fails_to_read_renumbers_no_slot(cluster, tokens, key, name):
    tokens.add("b", cluster.split(key))
    (tokens.path / name).symlink_to("/proc/self/mem")  # a regular file that starts with EIO
    assert tokens.module.code("Initialize", None) == "CKR_FUNCTION_FAILED"
    (tokens.path / name).unlink()
    assert tokens.load().labels() == ["b"]


def test_a_lack_of_descriptors_is_no_empty_directory(cluster, tokens, key):
    tokens.add("www", cluster.split(key))
    module, limits = tokens.load(), resource.getrlimit(resource.RLIMIT_NOFILE)
    tokens.close()
    resource.setrlimit(resource.RLIMIT_NOFILE, (0, limits[1]))
    try:
        code = module.code("Initialize", None)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert code == "CKR_FUNCTION_FAILED"
    assert tokens.load().labels() == ["www"]


def test_files_that_are_of_no_use_are_left_out(cluster, tokens, key):
    key_file = cluster.split(key)
    for name in ("z", "a-b", "a", "B", "ключ"):
        tokens.add(name, key_file)
    (tokens.path / "link.key").symlink_to(key_file)

    for name, damage in files.DAMAGE.items():
        tokens.add(name, key_file).write_bytes(damage(key_file.read_bytes()))
    for name, path in {"whole": key.path, "role": cluster.cron, ".hidden": key_file}.items():
        tokens.add(name, path)
    tokens.add("old", key_file).rename(tokens.path / "old.key.bak")
    tokens.add("empty", key_file).write_bytes(b"")
    os.truncate(tokens.add("huge", key_file), 1 << 30)
    (tokens.path / "folder.key").mkdir()
    (tokens.path / "dangling.key").symlink_to("absent")
    for name in ("pipe.key", "a.crt"):
        os.mkfifo(tokens.path / name)

    module = tokens.load()
    assert module.labels() == ["B", "a", "a-b", "link", "z", "ключ"]
    assert len({module.open(label).sign(RSA, DATA) for label in module.labels()}) == 1


def test_long_names_are_cut_and_no_two_tokens_share_a_label(cluster, tokens, key):
    right, wrong = cluster.split(key), cluster.split(keys.ec(), name="other")
    for name in ("a" * 32, "b" * 40, "c" * 31 + "é", "e"):
        tokens.add(name, right)
    for name in ("a" * 33, "d" * 32 + "1", "d" * 32 + "2", "e "):
        tokens.add(name, wrong)
    module = tokens.load()
    assert module.labels() == ["a" * 32, "b" * 32, "c" * 31, "e"]
    for label in module.labels():
        assert len(module.open(label).find(LABEL=label.encode(), KEY_TYPE="CKK_RSA")) == 2


def test_files_as_users_save_them(cluster, tokens, key):
    key_file = cluster.split(key)
    tokens.add("clean", key_file, key.cert)
    forms = {**importer.MANGLINGS, "der": lambda pem: files.decode(pem.encode())}
    for name, save in forms.items():
        for suffix, source in (("key", key_file), ("crt", key.cert)):
            (tokens.path / f"{name}.{suffix}").write_bytes(save(source.read_text()))
    for suffix in ("key", "crt"):
        (tokens.path / f"both.{suffix}").write_text(key.cert.read_text() + key_file.read_text())
    module = tokens.load()
    expected = module.open("clean").sign(RSA, DATA)
    for label in (*forms, "both"):
        session = module.open(label)
        assert (session.sign(RSA, DATA), session.certificates()) == (expected, [der(key.cert)])


def test_a_chain_in_any_order_pairs_the_key_with_its_own_certificate(lab, cluster, tokens, any_key):
    issuer = keys.rsa(serial=1)
    signed = ("-CA", issuer.cert, "-CAkey", issuer.path, "-set_serial", "0x8001")
    leaf = run("openssl", "req", "-key", any_key.path, "-subj", "/CN=leaf", *signed).output
    chain = issuer.cert.read_bytes() + leaf + issuer.cert.read_bytes()
    session = tokens.open(cluster.split(any_key), lab.file("chain", chain))
    assert session.certificates() == [files.decode(leaf), der(issuer.cert)]

    own, other = session.find(CLASS="CKO_CERTIFICATE", CERTIFICATE_TYPE="CKC_X_509", TRUSTED=False)
    with_key = [session.private, session.public, own]
    assert session.find(ID=session.attribute(own, "ID")) == session.find(LABEL=b"www") == with_key
    names = x509.load_pem_x509_certificate(leaf)
    assert session.find(SUBJECT=names.subject.public_bytes()) == [own]
    assert session.find(SUBJECT=names.issuer.public_bytes()) == [other]
    assert session.find(ISSUER=names.issuer.public_bytes(), SERIAL_NUMBER=b"\2\3\0\x80\1") == [own]


def test_a_bad_certificate_file_leaves_the_key(lab, cluster, tokens, key):
    key_file, good = cluster.split(key), key.cert.read_bytes()
    for bad in (b"", b"text", good[:-200], good + good[:-200], keys.ec().cert.read_bytes()):
        session = tokens.open(key_file, lab.file("bad.crt", bad))
        assert session.certificates() == []
        assert session.sign(RSA, DATA)
    assert tokens.open(key_file, key.cert).certificates() == [der(key.cert)]


def test_a_thousand_key_files_share_their_links(lab, cluster, tokens, key):
    folder = lab.folder("key-files")
    flags = ("--identity", cluster.admin, "--threshold", 2, "--out", folder)
    run(build.DEAL_KEYS, *flags, key.path, *(f"key{index}" for index in range(10)))
    for index in range(1000):
        tokens.add(f"{index:03}", folder / f"key{index % 10}.key")
    module = tokens.load()
    assert module.labels() == [f"{index:03}" for index in range(1000)]
    assert procfs.connections(os.getpid()) == set()
    sessions = [module.open(slot) for slot in range(1000)]
    assert len({session.sign(RSA, DATA) for session in sessions[::11]}) == 1
    assert 2 <= len(procfs.connections(os.getpid())) <= 3 * LANES_MAX
    tokens.close()
    assert procfs.connections(os.getpid()) == set()
