"""Past a limit a node refuses and says why, and no peer can keep it from serving the others."""

import json
import random
import socket
from contextlib import suppress

import pytest
from harness import admin, build, errors, openssl, ports, shares, uses, wait, wire
from harness.process import run

FRAME_MAX = 1 << 20
FRAME_MAX_SMALL = 1 << 15
LINKS_PER_ROLE_MAX = 64
IN_FLIGHT_MAX = 64
QUEUED_PER_PEER_MAX = 2048
EMPTY_OFFER = wire.frame(wire.Type.ROSTER, wire.EMPTY_BLOB)


@pytest.fixture
def key_file(cluster, key):
    """Every node is needed to sign."""
    return cluster.split(key, threshold=3)


def assert_serves(cluster, key_file, key):
    """A new client gets a signature, and cron a reshare, for which the mesh dials new links."""
    openssl.assert_signs_like(cluster.lab, key_file, key)
    cluster.reshare()


def assert_refusal(reply, code, text):
    assert not reply.granted
    assert reply.body[0] == code
    assert text in reply.body.decode()


def answers_empty_offer(reply):
    """The node got as far as reading the roster, and found none."""
    return reply.body[0] == wire.ERROR_MALFORMED and b"empty" in reply.body


def is_heard(caller):
    caller.link.sendall(EMPTY_OFFER)
    return answers_empty_offer(caller.receive())


def restart_with_descriptors(node, count):
    node.program = ["prlimit", f"--nofile={count}", build.AUXD]
    node.restart()


def connect(node, first_bytes=b""):
    link = socket.create_connection((ports.HOST, node.port), timeout=wait.PATIENCE)
    with suppress(OSError):
        link.sendall(first_bytes)
    return node.lab.enter_context(link)


def test_an_oversized_frame_is_refused_from_its_length_alone(cluster, key_file, key):
    for role_file, limit in ((key_file, FRAME_MAX_SMALL), (cluster.admin, FRAME_MAX)):
        with wire.Caller(cluster["a"], role_file) as caller:
            assert not caller.call(wire.Type.ROSTER, bytes(limit - wire.HEADER.size)).granted
            assert is_heard(caller)
            caller.link.sendall((limit + 1).to_bytes(4, "big"))
            assert_refusal(caller.receive(), wire.ERROR_DENIED, f"at most {limit}")
            assert caller.link.recv(1) == b""
    assert_serves(cluster, key_file, key)


def test_one_link_too_many_costs_that_peer_its_quietest(lab, cluster, key_file):
    node = cluster["a"]
    bystander = lab.enter_context(wire.Caller(node, key_file))
    callers = []
    for _ in range(LINKS_PER_ROLE_MAX):
        callers.append(lab.enter_context(wire.Caller(node, cluster.cron)))
        assert is_heard(callers[-1])
    assert is_heard(callers[0])

    with wire.Caller(node, cluster.cron) as newcomer:
        assert is_heard(newcomer)
    assert_refusal(callers.pop(1).receive(), wire.ERROR_BUSY, "too many links")
    assert all(is_heard(caller) for caller in [bystander, *callers])


def test_a_client_that_hoards_links_loses_only_its_own(lab, cluster, key_file, key):
    node = cluster["a"]
    hoarder = cluster.grant("hoarder")
    restart_with_descriptors(node, 64)
    bystander = lab.enter_context(wire.Caller(node, key_file))
    hoard = []
    for _ in range(80):
        hoard.append(lab.enter_context(wire.Caller(node, hoarder)))
        assert is_heard(hoard[-1])
    assert_refusal(hoard[0].receive(), wire.ERROR_BUSY, "too many links")
    assert is_heard(bystander)
    assert_serves(cluster, key_file, key)


def test_a_server_dials_an_evicted_link_again(lab, cluster, key_file, key):
    node = cluster["a"]
    restart_with_descriptors(node, 64)
    port = openssl.s_server(lab, key_file, key.cert, env=lab.provider_env)
    handshake = ("openssl", "s_client", "-connect", f"{ports.HOST}:{port}")
    run(*handshake)
    rivals = [lab.enter_context(wire.Caller(node, key_file))]
    while len(rivals) < 40:
        assert is_heard(rivals[-1])
        rivals.append(lab.enter_context(wire.Caller(node, key_file)))
    # The server's link was quieter still, so it went before this one.
    assert_refusal(rivals[0].receive(), wire.ERROR_BUSY, "too many links")
    run(*handshake)


def test_junk_idle_and_slow_links_beyond_its_descriptors(lab, cluster, key_file, key):
    node = cluster["a"]
    restart_with_descriptors(node, 64)
    bystander = lab.enter_context(wire.Caller(node, key_file))
    slow_client = lab.enter_context(wire.Caller(node, key_file))
    assert is_heard(slow_client)
    slow_client.link.sendall(EMPTY_OFFER[:5])
    assert is_heard(bystander)

    unfinished_hello = b"\x16\x03\x01\x02\x00\x01"
    junk = [b"GET / HTTP/1.0\r\n\r\n", random.randbytes(4096), unfinished_hello, b""]
    strangers = [connect(node, first_bytes) for first_bytes in junk * 75]
    assert_serves(cluster, key_file, key)
    assert is_heard(bystander)
    slow_client.link.sendall(EMPTY_OFFER[5:])
    assert answers_empty_offer(slow_client.receive())

    for stranger in strangers:  # the node closes each in the end
        with suppress(ConnectionResetError):
            while stranger.recv(4096):
                pass


def test_a_node_that_does_run_out_of_descriptors_recovers(cluster, key_file, key):
    node = cluster["a"]
    bystander = cluster.lab.enter_context(wire.Caller(node, key_file))
    assert is_heard(bystander)
    run("prlimit", "--pid", node.process.pid, "--nofile=3:")
    with connect(node):
        node.process.wait_for_log("cannot accept a link")
        assert is_heard(bystander)
    run("prlimit", "--pid", node.process.pid, "--nofile=1024:")
    assert_serves(cluster, key_file, key)


def test_a_client_that_never_reads_is_held_back(cluster, key_file, key):
    with wire.Caller(cluster["a"], key_file) as deaf:
        deaf.link.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 4096)
        deaf.link.settimeout(1)
        with pytest.raises(TimeoutError):
            for _ in range(2000):  # 30 MB, which no socket holds
                deaf.link.sendall(EMPTY_OFFER * 1000)
        assert_serves(cluster, key_file, key)
        deaf.link.settimeout(wait.PATIENCE)
        assert all(answers_empty_offer(deaf.receive()) for _ in range(1000))


def test_a_busy_client_is_refused_and_a_quiet_one_overtakes_it(lab, cluster, key_file):
    node = cluster["a"]
    quiet_file = cluster.grant("quiet")
    shares.settle(cluster)
    audit_log = lab.path("audit.log")
    node.restart("--threads", 1, "--audit-log", audit_log)
    links = 3 * QUEUED_PER_PEER_MAX // IN_FLIGHT_MAX // 2
    busy = [lab.enter_context(wire.Caller(node, key_file)) for _ in range(links)]
    quiet = lab.enter_context(wire.Caller(node, quiet_file))
    assert all(is_heard(caller) for caller in [*busy, quiet])

    request = wire.frame(wire.Type.USE, uses.body(uses.only_key(node)))
    node.freeze()
    for caller in busy:
        caller.link.sendall(request * IN_FLIGHT_MAX)
    quiet.link.sendall(request)
    node.thaw()
    assert quiet.receive().granted
    assert_refusal(busy[-1].receive(), wire.ERROR_BUSY, "requests of this peer")
    assert busy[0].receive().granted

    node.stop()
    events = [json.loads(line) for line in audit_log.read_text().splitlines()]
    served = [event["client"] for event in events if event["event"] == "use"]
    assert served.index("quiet") < QUEUED_PER_PEER_MAX // 10


def test_a_full_cluster_refuses_more_keys_and_clients(lab, cluster, key):
    def dealer(*arguments, status=0):
        command = (build.CROWDED_DEALER, "--identity", cluster.admin, *arguments)
        return run(*command, status=status)

    def assert_refused(cause, *arguments):
        shares.settle(cluster)
        out = lab.path("refused.key")
        with admin.unchanged(cluster):
            errors.assert_explains(dealer(*arguments, "--out", out, status=1), cause)
        assert not out.exists()

    split = ("split", key.path, "--threshold", 2, "--name")
    keygen = ("keygen", "--curve", "P-256", "--threshold", 2, "--name")
    dealer(*split, "www", "--out", lab.path("www.key"))
    for client in ("second", "third"):
        dealer("grant", "www", "--client", client, "--out", lab.path("client.key"))
    assert_refused("room for 16384 clients", "grant", "www", "--client", "fourth")
    assert_refused("room for 16384 clients", *split, "mail")
    assert_refused("room for 16384 clients", *keygen, "mail")

    dealer("revoke", "www", "--client", "third")
    dealer(*split, "mail", "--out", lab.path("mail.key"))
    assert_refused("room for 4096 keys", *split, "imap")
    assert_refused("room for 4096 keys", *keygen, "imap")
    dealer("delete", "mail", "--yes")
    dealer(*split, "imap", "--out", lab.path("imap.key"))
