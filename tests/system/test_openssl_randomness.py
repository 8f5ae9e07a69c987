"""Every random byte comes from a getrandom system call, as strace sees it.

With HERMES_LIBC, which scripts/test-libc sets, the programs run on the C library in that folder.
"""

import os
import re
import sys
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from harness import build, keys, needs, openssl, wait
from harness.cluster import Cluster
from harness.process import run

LIBC = os.environ.get("HERMES_LIBC")
LOADER = [*Path(LIBC).glob("ld-linux*"), "--library-path", LIBC] if LIBC else []
# strace cannot read secret pages, and the leak checker cannot run under it.
READABLE = {
    **build.preload(build.OLD_MACHINE),
    "HERMES_FAULT_LACKS": "memfd_secret",
    "ASAN_OPTIONS": "detect_leaks=0",
}
# The end of a hello's key_share extension: its length, the group X25519, and 32 bytes.
KEY_SHARE = re.compile(rb"\x00\x24\x00\x1d\x00\x20(.{32})", re.DOTALL)
MODULUS_LEN = 256


class Trace:
    """What one program drew from the kernel, and what it sent."""

    def __init__(self, lab):
        needs.root("to trace programs that forbid it")
        self._folder = lab.folder("trace")
        calls = ("-e", "trace=getrandom,write,sendto", "-xx", "-s", 4096)
        # With -D the program stays the caller's child, and strace ends when it does.
        strace = (needs.program("strace"), "-D", "-ff", *calls, "-o", self._folder / "thread")
        self.prefix = [*strace, *LOADER]

    def _buffers(self, calls):
        text = "".join(path.read_text() for path in self._folder.iterdir())
        found = re.findall(rf'^(?:{calls})\((?:\d+, )?"([^"]*)"', text, re.MULTILINE)
        return [bytes.fromhex(each.replace("\\x", "")) for each in found]

    def draws(self):
        return self._buffers("getrandom")

    def long_draws(self):
        """How many were long enough for a coefficient, a delta or a blinding factor of RSA."""
        return sum(len(draw) > MODULUS_LEN for draw in self.draws())

    def key_exchanges(self):
        """For each hello sent, whether its private key is the whole of a draw of its own."""
        hellos = [sent for sent in self._buffers("write|sendto") if sent.startswith(b"\x16\x03")]
        shares = [share for hello in hellos for share in KEY_SHARE.findall(hello)]
        drawn = {public_half(draw) for draw in self.draws() if len(draw) == 32}
        return [share in drawn and shares.count(share) == 1 for share in shares]

    def assert_key_exchanges_are_drawn(self, at_least):
        wait.until(lambda: len(self.key_exchanges()) >= at_least, "strace to log the hellos")
        assert all(self.key_exchanges())


def public_half(private):
    key = X25519PrivateKey.from_private_bytes(private)
    return key.public_key().public_bytes(Encoding.Raw, PublicFormat.Raw)


def traced_cluster(lab, env=None):
    """Returns a running cluster, and the trace of its node a."""
    cluster, trace = Cluster(lab, 3), Trace(lab)
    cluster["a"].program = [*trace.prefix, build.AUXD]
    cluster["a"].env = {**READABLE, **(env or {})}
    return cluster.start(), trace


def traced_split(lab, cluster, key, env=None):
    trace = Trace(lab)
    split = ("split", key.path, "--name", "www", "--threshold", 2, "--out", lab.path("www.key"))
    dealer = (*trace.prefix, build.DEALER, "--identity", cluster.admin)
    run(*dealer, *split, env={**READABLE, **(env or {})})
    return trace


def test_a_node_draws_each_key_exchange(lab, key):
    cluster, trace = traced_cluster(lab)
    cluster.split(key)
    for _ in range(5):
        cluster.reshare()
    trace.assert_key_exchanges_are_drawn(at_least=10)


def test_a_node_draws_the_deltas_of_each_reshare(lab, key):
    cluster, trace = traced_cluster(lab)
    cluster.split(key)
    for _ in range(3):
        before = trace.long_draws()
        cluster.reshare()
        wait.until(lambda known=before: trace.long_draws() > known, "the draw of a delta")


def test_the_dealer_draws_its_polynomial_and_each_key_exchange(lab, cluster, key):
    trace = traced_split(lab, cluster, key)
    assert trace.long_draws() >= 1
    trace.assert_key_exchanges_are_drawn(at_least=3)


def test_the_provider_draws_its_blinding_and_each_key_exchange(lab, cluster, key):
    key_file, trace = cluster.split(key, "--allow", "decrypt"), Trace(lab)
    ciphertext = run("openssl", "pkeyutl", "-encrypt", "-inkey", key.path, stdin=b"plain").output
    decrypt = (needs.program("openssl"), "pkeyutl", "-decrypt", "-inkey", key_file)
    assert run(*trace.prefix, *decrypt, env=lab.provider_env, stdin=ciphertext).output == b"plain"
    assert trace.long_draws() >= 2  # the factor, and the mask of its inversion
    trace.assert_key_exchanges_are_drawn(at_least=2)


def test_the_host_keeps_its_own_generator(lab, cluster, key):
    """Also the control: a key exchange from OpenSSL's generator is not among the draws."""
    trace = Trace(lab)
    client = (needs.program("openssl"), "s_client", "-groups", "X25519")
    identity = ("-key", cluster.split(key), "-cert", key.cert)
    port = openssl.s_server(lab, key.path, key.cert, "-Verify", 1)
    run(*trace.prefix, *client, *identity, "-connect", f"127.0.0.1:{port}", env=lab.provider_env)
    exchanges = trace.key_exchanges()
    assert exchanges.count(False) == 1
    assert exchanges.count(True) >= 2  # the provider's links


def configured(lab, sections):
    text = f"openssl_conf = start\n[start]\n{sections}"
    return {"OPENSSL_CONF": str(lab.file("openssl.cnf", text.encode()))}


def assert_unaffected(lab, env):
    """OpenSSL draws for itself on P-384, to blind each multiplication."""
    cluster, trace = traced_cluster(lab, env)
    traced_split(lab, cluster, keys.ec("P-384"), env).assert_key_exchanges_are_drawn(at_least=3)
    cluster.reshare()
    trace.assert_key_exchanges_are_drawn(at_least=3)


def test_nodes_and_dealer_need_no_generator_in_the_default_context(lab):
    env = configured(lab, "random = random\n[random]\nrandom = absent\n")
    run("openssl", "rand", 4, env=env, status=1)
    assert_unaffected(lab, env)


def test_nodes_and_dealer_ignore_an_engine(lab):
    if not run("openssl", "version").stdout.startswith("OpenSSL 3."):
        needs.unavailable("engines, which only OpenSSL 3 has")
    engine = f"dynamic_path = {build.FIXED_ENGINE}\ndefault_algorithms = RAND\n"
    env = configured(lab, f"engines = engines\n[engines]\nfixed = fixed\n[fixed]\n{engine}")
    assert run("openssl", "rand", 4, env={**build.host_environment(), **env}).output == b"\x5a" * 4
    assert_unaffected(lab, env)


def kernel_has_vdso_getrandom():
    maps = Path("/proc/self/maps").read_text()
    for start, end in re.findall(r"^(\w+)-(\w+) .*\[vdso\]$", maps, re.MULTILINE):
        with Path("/proc/self/mem").open("rb", buffering=0) as memory:
            memory.seek(int(start, 16))
            return b"_getrandom\0" in memory.read(int(end, 16) - int(start, 16))
    return False


def test_control_the_c_library_bypasses_the_kernel_where_it_can(lab):
    trace = Trace(lab)
    program = (
        "import ctypes, os; out = ctypes.create_string_buffer(300);"
        "assert ctypes.CDLL(None).getrandom(out, 300, 0) == 300;"
        "print(out.raw.hex(), os.confstr('CS_GNU_LIBC_VERSION'))"
    )
    drawn, _, version = run(*trace.prefix, sys.executable, "-c", program).stdout.split()
    libc_can = [int(part) for part in version.split(".")] >= [2, 41]
    kernel_can = kernel_has_vdso_getrandom()
    print(f"glibc {version}; getrandom in this kernel's vDSO: {kernel_can}")
    assert libc_can or not LIBC
    assert (bytes.fromhex(drawn) not in trace.draws()) == (libc_can and kernel_can)
