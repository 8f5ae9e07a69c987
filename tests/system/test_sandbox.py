"""What a node gives up once it has started, and what must keep working."""

import ctypes
import errno
import os
import re
import shutil
import signal
import socket
import struct
import threading
from contextlib import suppress
from pathlib import Path

import pytest
from harness import build, errors, needs, wait
from harness.cluster import Cluster
from harness.process import Process, run

OTHER_USER = 54321
LANDLOCK_CREATE_RULESET = 444  # on every architecture
HAS_LANDLOCK = ctypes.CDLL(None).syscall(LANDLOCK_CREATE_RULESET, None, 0, 1) > 0


@pytest.fixture
def node(lab):
    """One node of two, not yet running."""
    return Cluster(lab, 2)["a"]


def confine(node, *flags, env=None):
    """Starts it, without the wait for its absent peer that comes before "ready"."""
    node.launch(*flags, env=env)
    node.process.wait_for_log("sandbox: ")


def overreach(lab, **env):
    outside = lab.file("outside", b"not the node's")
    return {**build.preload(build.OVERREACH), "HERMES_FAULT_FILE": str(outside), **env}


def outcomes(log, stage):
    found = re.findall(rf"^{stage} (\w+): (\d+)$", log, re.MULTILINE)
    return {attempt: int(code) for attempt, code in found}


def privileges(task):
    return dict(re.findall(r"^(\w+):\s+(\S+)$", (task / "status").read_text(), re.MULTILINE))


def test_every_thread_is_confined_and_the_log_says_so(node):
    node.start()
    layers = "no capabilities, no_new_privs, seccomp" + ", landlock" * HAS_LANDLOCK
    assert f"sandbox: {layers}" in node.log
    assert ("cannot use Landlock" in node.log) != HAS_LANDLOCK

    own = privileges(Path("/proc/self"))
    assert os.geteuid() != 0 or int(own["CapEff"], 16) != 0
    threads = [privileges(task) for task in Path(f"/proc/{node.process.pid}/task").iterdir()]
    named = [each for each in threads if each["Name"] != "hermes-auxd"]
    assert {each["Name"] for each in named} == {"worker", "resolver", "keeper"}
    # ThreadSanitizer starts a thread before main, whose capabilities no other thread can drop.
    for thread in [privileges(Path(f"/proc/{node.process.pid}")), *named]:
        assert {int(thread[name], 16) for name in ("CapEff", "CapPrm", "CapAmb")} == {0}
    for thread in threads:
        assert thread["NoNewPrivs"] == "1"
        assert int(thread["Seccomp_filters"]) == int(own["Seccomp_filters"]) + 1


def test_other_files_and_unlisted_calls_are_refused(lab, node):
    confine(node, "--audit-log", lab.folder("log") / "audit", env=overreach(lab))
    node.process.signal(signal.SIGUSR1)
    node.process.wait_for_log("^after done")
    expected = {
        **dict.fromkeys(["read", "write", "create"], errno.EACCES if HAS_LANDLOCK else 0),
        **dict.fromkeys(["chmod", "signal", "netlink"], errno.ENOSYS),
        **dict.fromkeys(["datagram", "done"], 0),
    }
    assert outcomes(node.log, "before") == dict.fromkeys(expected, 0)
    assert outcomes(node.log, "after") == expected


def test_without_landlock_the_rest_holds_and_the_log_says_so(lab, node):
    older = build.preload(build.OVERREACH, build.OLD_MACHINE)
    confine(node, env=overreach(lab, **older, HERMES_FAULT_LACKS="landlock"))
    node.process.wait_for_log("cannot use Landlock")
    assert "seccomp" in node.log
    assert "landlock" not in re.findall("sandbox: .*", node.log)[0]
    node.process.signal(signal.SIGUSR1)
    node.process.wait_for_log("^after done")
    after = outcomes(node.log, "after")
    assert (after["read"], after["chmod"]) == (0, errno.ENOSYS)


@pytest.mark.parametrize("call", ["execve", "ptrace"])
def test_an_intruders_call_ends_the_node(lab, node, call):
    if call == "ptrace" and build.sanitizer_runtimes():
        call = "execve"  # LeakSanitizer needs ptrace
    process = Process(node.command(), lab.path("log"), overreach(lab, HERMES_FAULT_CALL=call))
    lab.callback(process.kill)
    process.wait_for_log("sandbox: ")
    assert call in outcomes(process.log, "before")
    process.signal(signal.SIGUSR2)
    wait.until(lambda: not process.running, "the node to end")
    assert process.stop() == -signal.SIGSYS


def name_server(lab, address, answer):
    """Gives `answer` to every question for an IPv4 address."""
    server = lab.enter_context(socket.socket(socket.AF_INET, socket.SOCK_DGRAM))
    server.bind((address, 53))

    def serve():
        with suppress(OSError):
            while True:
                query, client = server.recvfrom(512)
                found = query[-4:-2] == b"\0\1"
                header = query[:2] + struct.pack(">5H", 0x8180, 1, found, 0, 0)
                record = struct.pack(">3HIH", 0xC00C, 1, 1, 0, 4) + socket.inet_aton(answer)
                server.sendto(header + query[12:] + record * found, client)

    threading.Thread(target=serve, daemon=True).start()


@pytest.mark.parametrize("source", ["hosts", "resolv.conf"])
def test_a_replaced_resolver_file_takes_effect(lab, source):
    needs.root("to give a node its own /etc")
    cluster = Cluster(lab, 2, host="peer.test")
    node, peer = cluster
    peer_socket = lab.enter_context(socket.create_server(("127.0.0.1", peer.port)))
    peer_socket.settimeout(wait.PATIENCE)
    stale_socket = lab.enter_context(socket.create_server(("127.0.0.2", peer.port)))
    stale_socket.settimeout(wait.PATIENCE)

    etc, elsewhere = lab.folder("etc"), lab.folder("run")
    shutil.copy("/etc/ld.so.cache", etc)
    (etc / "nsswitch.conf").write_text(f"hosts: {'files' if source == 'hosts' else 'dns'}\n")
    (etc / "resolv.conf").symlink_to(elsewhere / "resolv.conf")

    def point_to(address):
        if source == "hosts":
            lab.file("new", f"{address} peer.test\n".encode()).rename(etc / source)
            return
        server = f"127.{node.port >> 8}.{node.port & 255}.{address[-1]}"
        name_server(lab, server, address)
        lab.file("new", f"nameserver {server}\n".encode()).rename(elsewhere / source)

    point_to("127.0.0.2")
    with_own_etc = ["unshare", "--mount", "sh", "-c", 'mount --bind "$0" /etc && exec "$@"', etc]
    lab.spawn("node", [*with_own_etc, *node.command("--listen", node.address)])
    with stale_socket, stale_socket.accept()[0]:
        point_to("127.0.0.1")
    peer_socket.accept()[0].close()


@pytest.mark.parametrize("foreign", [".", "owner"])
def test_root_says_why_it_cannot_keep_another_users_state(node, foreign):
    needs.root("to give files away")
    confine(node)
    node.stop()
    os.chown(node.state / foreign, OTHER_USER, OTHER_USER)
    with errors.untouched(node.state):
        errors.assert_explains(run(*node.command(), status=1), "capabilities", "chown")
    os.chown(node.state / foreign, 0, 0)
    confine(node)


def test_root_keeps_its_own_files_inside_another_users_directory(lab, key):
    needs.root("to give files away")
    cluster, home = Cluster(lab, 2), lab.folder("home")
    os.chown(home, OTHER_USER, OTHER_USER)
    home.chmod(0o700)
    node = cluster["a"]
    node.state = home / "state"
    node.launch("--audit-log", home / "audit")
    cluster["b"].start("--audit-log", lab.path("audit"))
    node.wait_until_ready()
    assert "SIGHUP will not be able to reopen" in node.log
    assert "SIGHUP" not in cluster["b"].log

    node.process.signal(signal.SIGHUP)
    node.process.wait_for_log("still writing to the old file")
    cluster.split(key)
    assert node.files("share-*")
    assert '"adopt"' in (home / "audit").read_text()


@pytest.mark.parametrize(("mode", "warns"), [(0o600, False), (0o640, True), (0o604, True)])
def test_a_role_file_that_others_can_read_gets_a_warning(lab, mode, warns):
    cluster = Cluster(lab, 2)
    node = cluster["a"]
    for file in (node.identity, cluster.cron):
        file.chmod(mode)
    confine(node)
    assert (f"other users can read {node.identity}" in node.log) == warns
    for result in (
        cluster.dealer("status", identity=cluster.cron, status=None),
        cluster.dealer("update", cluster.cron, "--out", lab.path("copy")),
    ):
        assert (f"other users can read {cluster.cron}" in result.stderr) == warns
