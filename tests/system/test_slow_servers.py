"""Every stock server, in every way that it loads a key, serves from a key file."""

import statistics
import time
from pathlib import Path

import pytest
from harness import keys, ports, procfs, tls, wait
from harness.apache import Apache, ApachePrefork
from harness.cluster import Cluster
from harness.dovecot import Dovecot, DovecotLongLived
from harness.haproxy import Haproxy, HaproxyAsync
from harness.keys import Key
from harness.load import Load
from harness.nginx import Nginx
from harness.postfix import Postfix, PostfixChain, PostfixSni
from harness.process import run
from harness.server import IS_ROOT

PROGRAMS = [Nginx, Apache, Postfix, Dovecot, Haproxy]
SETUPS = [*PROGRAMS, ApachePrefork, PostfixChain, PostfixSni, DovecotLongLived, HaproxyAsync]

REFUSAL = r"(?i)alert|reset|EOF"


def assert_serves(server, site=""):
    for version in tls.VERSIONS:
        server.handshake(version, site=site)


def assert_serves_gnutls(server):
    starttls = [f"--starttls-proto={server.STARTTLS}"] if server.STARTTLS else []
    names = ["--sni-hostname=localhost", "--verify-hostname=localhost"]
    for version in ("TLS1.2", "TLS1.3"):
        priority = f"--priority=NORMAL:-RSA:-VERS-ALL:+VERS-{version}"
        options = [*starttls, *names, priority, f"--x509cafile={server.cert}"]
        result = run("gnutls-cli", *options, f"--port={server.port}", ports.HOST)
        assert f"Description: ({version}" in result.stdout
        assert "Handshake was completed" in result.stdout


def assert_is_confined(server):
    def is_confined(pid):
        try:
            root = Path(f"/proc/{pid}/root").readlink()
            chrooted = root.is_relative_to(server.directory) and not (root / "etc").exists()
            return procfs.user_id(pid) != 0 and chrooted == server.CHROOTS
        except (FileNotFoundError, ProcessLookupError):
            return False

    with server.connect():
        wait.until(lambda: (pids := server.workers) and all(map(is_confined, pids)), "confinement")


@pytest.mark.parametrize("kind", keys.RSA_AND_EC)
@pytest.mark.parametrize("setup", SETUPS)
def test_it_serves_across_a_reload_a_reshare_and_a_restart_of_the_nodes(lab, setup, kind):
    key = keys.KINDS[kind]()
    cluster = Cluster(lab, 3, host="localhost").start()
    key_file = cluster.split(key)
    server = setup(lab, key.path, key.cert, workers=2).start()
    assert_serves(server)

    server.configure(key_file)
    server.reload()
    assert_serves(server)
    assert_serves_gnutls(server)
    if IS_ROOT:
        assert_is_confined(server)

    with Load(server):
        cluster.reshare()
    server.reload()
    assert_serves(server)

    # The workers now have links that the nodes close.
    for node in cluster:
        node.stop()
    cluster.start()
    assert_serves(server)

    for node in cluster:
        node.stop()
    assert not tls.serves(server), "it still uses the ordinary key"
    server.wait_for_log("too few nodes are reachable")


@pytest.mark.parametrize("setup", [*PROGRAMS, PostfixSni])
def test_a_process_that_starts_while_a_test_configures_reads_one_whole_file(lab, setup, key):
    server = setup(lab, key.path, key.cert)
    old = server.configuration.read_text()
    with server.configuration.open() as opened_before:
        server.configure(keys.rsa(serial=1).path)
        assert opened_before.read() == old != server.configuration.read_text()


@pytest.mark.parametrize("setup", [*PROGRAMS, HaproxyAsync])
def test_rsa_key_exchange_works_for_a_key_file_that_may_decrypt(lab, cluster, key, setup):
    other = keys.rsa(serial=1)
    signer = Key(cluster.split(other, name="signer"), other.cert)
    key_file = cluster.split(key, "--allow", "sign,decrypt")
    server = setup(lab, key_file, key.cert, sites={"signer.test": signer}).start()
    with server.connect(tls.TLS12, tls.DECRYPTING) as stream:
        assert stream.cipher()[0].startswith("AES")
        server.converse(stream)

    assert_serves(server, "signer.test")
    with pytest.raises(OSError, match=REFUSAL):
        server.handshake(tls.TLS12, tls.DECRYPTING, "signer.test")


@pytest.mark.parametrize("setup", PROGRAMS)
def test_key_files_and_ordinary_keys_serve_side_by_side(lab, cluster, setup, key):
    second = keys.rsa(serial=1)
    ordinary = {"rsa.test": keys.rsa(serial=2), "ec.test": keys.ec(serial=1)}
    shared = {"second.test": Key(cluster.split(second, name="second", threshold=3), second.cert)}
    server = setup(lab, cluster.split(key), key.cert, workers=1, sites=shared | ordinary)
    server.start()
    # Twice, because using a Hermes key could change how OpenSSL treats the others.
    for site in 2 * ["", *shared, *ordinary]:
        assert_serves(server, site)

    cluster["a"].stop()
    with pytest.raises(OSError, match=REFUSAL):
        server.handshake(site="second.test")
    for site in ["", *ordinary]:
        assert_serves(server, site)


@pytest.mark.parametrize("setup", [Nginx, Apache, Postfix, DovecotLongLived, Haproxy])
def test_only_the_first_handshake_waits_for_frozen_nodes(lab, cluster, setup, key):
    timeout = 2.0
    key_file = cluster.split(key)
    for node in cluster:
        node.freeze()
    env = lab.provider_env_with(timeout_ms=int(timeout * 1000))
    server = setup(lab, key_file, key.cert, workers=1, env=env).start()

    def time_to_fail():
        start = time.monotonic()
        assert not tls.serves(server)
        return time.monotonic() - start

    first, *later = (time_to_fail() for _ in range(8))
    assert first > 0.9 * timeout
    assert statistics.median(later) < timeout / 2, later
    server.wait_for_log("nodes did not answer in time")
    if not isinstance(server, Haproxy):
        server.wait_for_log(r"node a at \S+ no answer in time")

    workers = server.workers
    for node in cluster:
        node.thaw()
    wait.until(lambda: tls.serves(server), "service to resume")
    assert server.workers == workers
