"""The arm64 programs under QEMU. scripts/test-arm64 builds them and runs this file."""

import os
import re
import signal
import urllib.request
from pathlib import Path

import pytest
from harness import build, keys, openssl, ports, wait
from harness.cluster import Cluster
from harness.process import run

QEMU = "qemu-aarch64"
OPENSSL = Path(os.environ["QEMU_LD_PREFIX"], "usr/bin/openssl")
ENTERING = r"(?m)^\d+ (?:seccomp\(|Unknown syscall 277\b).*"

# What the filter's conditions allow, as QEMU prints the arguments.
CONDITIONS = {
    "clone": r".*CLONE_THREAD",
    "ioctl": r"\d+,(FIONREAD|SIOCGIFINDEX|SIOCGIFNAME)",
    "prctl": r"(15|16|PR_[GS]ET_NAME),",
    "prlimit64": r"\w+,\w+,(0|NULL),",
    "socket": r"PF_(INET6?|UNIX),|PF_NETLINK,.*NETLINK_ROUTE",
}


def read_filter():
    """The calls that the arm64 filter allows, by number and by name, and whether it always does."""
    text = run(QEMU, build.BUILD / "tests/emulated/print-filter").stdout
    assert "filter for arch aarch64" in text
    rules = re.findall(r'syscall "(\w+)" \((\d+)\).*\n.*\n((?: {4}.*\n)+)', text)
    allowed = [rule for rule in rules if "action ALLOW" in rule[2]]
    names = {number: name for name, number, _ in allowed}
    return names, {name: "if" not in body for name, _, body in allowed}


def calls_in_the_sandbox(traces, pid, names):
    """Each thread has a trace. Those that load the state end before the sandbox is entered."""
    texts = {trace.name: trace.read_text(errors="replace") for trace in traces.iterdir()}
    before, *_, texts[str(pid)] = re.split(ENTERING, texts[str(pid)])
    for thread in re.findall(r"(?m)^\d+ clone\(.* = (\d+)$", before):
        del texts[thread]
    calls = set()
    for inside in texts.values():
        calls |= set(re.findall(r"(?m)^\d+ (\w+)\((.*)", inside))
        unnamed = re.findall(r"(?m)^\d+ Unknown syscall (\d+)", inside)
        calls |= {(names.get(number, number), "") for number in unnamed}
    return calls


def refused(calls, allowed):
    def passes(name, arguments):
        return name in allowed and (allowed[name] or re.match(CONDITIONS[name], arguments))

    return {name: arguments for name, arguments in calls if not passes(name, arguments)}


@pytest.fixture
def cluster(lab):
    """With host names, so that the resolver runs too. No node runs yet."""
    dealer = lab.file("dealer", f'#!/bin/sh\nexec {QEMU} {build.DEALER} "$@"\n'.encode())
    dealer.chmod(0o700)
    made = Cluster(lab, 3, host="localhost", dealer=dealer)
    for node in made:
        node.program = [QEMU, build.AUXD]
    return made


def assert_signs(lab, cluster, key_file, key):
    """This machine's own OpenSSL checks the signature."""
    conf = run(cluster.dealer_program, "openssl-conf", "--module", build.PROVIDER).output
    conf += f"timeout_ms = {int(wait.PATIENCE * 1000)}\n".encode()
    env = {"OPENSSL_CONF": str(lab.file("openssl.cnf", conf))}
    signed = run(QEMU, OPENSSL, *openssl.signing(lab, key_file), env=env, stdin=openssl.MESSAGE)
    openssl.assert_verifies(lab, key, signed.output)


def test_nodes_sign_reshare_and_heal_with_calls_that_their_filter_allows(lab, cluster):
    traced, traces = cluster["a"], lab.folder("traces")
    traced.program = [QEMU, "-d", "strace,tid", "-D", traces / "%d", build.AUXD]
    audit, metrics = lab.folder("log") / "audit.log", f"{ports.HOST}:{lab.port()}"
    state_key = lab.file("state-key", run("openssl", "rand", "-hex", 32).output)
    traced.launch("--audit-log", audit, "--metrics", metrics, "--state-key", state_key)
    for node in (cluster["b"], cluster["c"]):
        node.launch()
    for node in cluster:
        node.wait_until_ready()

    whole = {kind: make() for kind, make in keys.KINDS.items()}
    key_files = {kind: cluster.split(key, name=kind) for kind, key in whole.items()}
    cluster.reshare()
    cluster["b"].wipe()
    cluster["b"].start()
    wait.until(lambda: cluster.dealer("status", status=None).status == 0, "node b to heal")
    for kind, key in whole.items():
        assert_signs(lab, cluster, key_files[kind], key)

    audit.rename(audit.with_suffix(".1"))
    traced.process.signal(signal.SIGHUP)
    wait.until(audit.exists, "the audit log to be reopened")
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"http://{metrics}/metrics") as page:
        assert b"hermes_key_epoch" in page.read()
    pid = traced.process.pid
    traced.stop()

    names, allowed = read_filter()
    calls = calls_in_the_sandbox(traces, pid, names)
    print("Calls:", *sorted({name for name, _ in calls}))
    # The filter answers clone3 with ENOSYS on purpose, as QEMU does.
    assert refused({call for call in calls if call[0] not in ("clone3", "435")}, allowed) == {}

    # Controls: a call that is missing from the filter is found, and so is a wrong argument.
    for needed in ("epoll_pwait", "fsync", "getrandom", "clone"):
        assert needed in refused(calls, {n: rule for n, rule in allowed.items() if n != needed})
    assert refused({("socket", "PF_PACKET,SOCK_RAW,0)")}, allowed)
