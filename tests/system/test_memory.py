"""Root reads a process's memory from outside, as in the Mimosa paper, and finds no secret."""

import ctypes
import itertools
import os
import random
import re
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.serialization import load_pem_private_key
from harness import (
    build,
    errors,
    exposure,
    keys,
    leaks,
    needs,
    openssh_files,
    openssl,
    procfs,
    shares,
    wait,
)
from harness.cluster import Cluster
from harness.importer import PASSIN
from harness.process import run

DUMPS = 200
SYS_MEMFD_SECRET = 447
UNUSED_USERS = itertools.count((1 << 30) + 128 * os.getpid())


def need_secret_pages():
    descriptor = ctypes.CDLL(None).syscall(SYS_MEMFD_SECRET, 0)
    if descriptor < 0:
        needs.unavailable("the kernel's memfd_secret")
    os.close(descriptor)


def has_protection_keys():
    return "ospke" in Path("/proc/cpuinfo").read_text().split()


def with_key(level):
    return f"{level}+pkey" if has_protection_keys() else level


def unprivileged(memlock=8 << 20):
    """A wrapper that runs a program as a new user, whose only privilege is to reach the lab.

    Some kernels give all of a user's processes one allowance of secret pages, even root's.
    """
    needs.root("to run programs as other users")
    user = next(UNUSED_USERS)
    become = (f"--reuid={user}", f"--regid={user}", "--clear-groups")
    keep = ("--inh-caps=+dac_override", "--ambient-caps=+dac_override")
    return ["prlimit", f"--memlock={memlock}", "setpriv", *become, *keep]


def of_separate_users(lab, size, *flags, memlock=8 << 20):
    cluster = Cluster(lab, size)
    for node in cluster:
        node.program = [*unprivileged(memlock), build.AUXD, *flags]
    return cluster


def levels(cluster):
    """Each node's level, on which its log and `status` agree."""
    found = {node["name"]: node["protection"] for node in cluster.status()["nodes"]}
    for node in cluster:
        assert f"memory protection: {found[node.name]}\n" in node.log
    return list(found.values())


@contextmanager
def repeating(*jobs):
    """Runs each job over and over. Yields a function: has each of them run so many times?"""
    counts = dict.fromkeys(jobs, 0)
    ended = False

    def repeat(job):
        while not ended:
            job()
            counts[job] += 1

    def have_run(times):
        for future in futures:
            assert not future.done(), future.result()
        return min(counts.values()) >= times

    with ThreadPoolExecutor(len(jobs)) as pool:
        futures = [pool.submit(repeat, job) for job in jobs]
        try:
            yield have_run
        finally:
            ended = True
    for future in futures:
        future.result()


def signing(lab, key_file):
    return lambda: openssl.sign_many(key_file, lab.provider_env, count=30)


def test_dumps_of_busy_and_idle_nodes_hold_no_share(lab):
    need_secret_pages()
    cluster = of_separate_users(lab, 4).start()  # three to presign, and one to lose
    key_files = [cluster.split(make(), name=kind) for kind, make in keys.KINDS.items()]
    numbers = shares.secret_parts(cluster)
    *watched, lost = cluster

    def reshare_and_heal():
        cluster.reshare()
        numbers.update(shares.secret_parts(cluster))
        lost.wipe()
        lost.start()
        numbers.update(shares.secret_parts(cluster))
        pages.update(exposure.dump([lost]))

    pages, dumps = set(), 0
    with repeating(reshare_and_heal, *(signing(lab, each) for each in key_files)) as have_run:
        while dumps < DUMPS or not have_run(3):
            have_run(0)
            pages.update(exposure.dump(watched[:1] if dumps % 4 else watched))
            dumps += 1
    for _ in range(DUMPS):
        pages.update(exposure.dump(watched[:1]))

    print(f"{dumps} busy dumps, {len(pages)} different pages, {len(numbers)} shares")
    assert len(numbers) >= 4 * 2 * 4  # epochs, keys, nodes
    modulus = leaks.rsa_numbers(keys.rsa())["n"]  # public, so it shows that the dumps are real
    assert leaks.find_words({**numbers, "n": modulus}, pages) == {"n"}


def test_dumps_hold_no_presignature_or_delta(lab):
    need_secret_pages()
    cluster = of_separate_users(lab, 3)
    for node in cluster:
        node.program[-1] = build.EXPOSED_AUXD
        node.env = {"HERMES_FAULT_FLAW": "telltale"}
    key_file = cluster.start().split(keys.ec())
    pages = set()
    with repeating(cluster.reshare, signing(lab, key_file)) as have_run:
        while not have_run(3):
            pages.update(exposure.dump(cluster))
    stock, deltas = (exposure.told(cluster, what) for what in ("presignature", "delta"))
    stock |= exposure.told(cluster, "batch-key")
    assert stock
    assert deltas
    assert leaks.find_words(stock | deltas, pages) == set()


def test_control_dumps_catch_a_node_that_computes_in_ordinary_memory(lab, any_key):
    cluster = exposure.start(lab, flaw="ordinary")
    key_file = cluster.split(any_key)
    numbers = shares.secret_parts(cluster)
    with repeating(signing(lab, key_file)):
        wait.until(lambda: leaks.find_words(numbers, exposure.dump(cluster)), "a share in a dump")


@pytest.mark.parametrize("order", ["big", "little"])
def test_control_the_search_finds_any_8_bytes_anywhere(order):
    secret = random.randbytes(32).replace(b"\0", b"\1")  # a zero would match the padding
    numbers = {"secret": int.from_bytes(secret, "big")}
    form = numbers["secret"].to_bytes(32, order)
    for skip in range(25):
        for length, expected in ((8, {"secret"}), (7, set())):
            piece = form[skip : skip + length].rjust(leaks.PAGE_LEN - 3 + skip, b"\0")
            found = leaks.find_words(numbers, leaks.pages_of([piece.ljust(8192, b"\0")]))
            assert found == expected


def test_the_log_and_status_name_the_level(lab, key):
    need_secret_pages()
    cluster = of_separate_users(lab, 4)
    cluster["b"].env = exposure.old_machine("pkey_alloc")
    cluster["c"].env = exposure.old_machine("memfd_secret")
    cluster["d"].env = exposure.old_machine()
    assert levels(cluster.start()) == [with_key("secret"), "secret", with_key("locked"), "locked"]
    openssl.assert_signs_like(lab, cluster.split(key, threshold=4), key)


def test_nodes_that_share_one_users_allowance_survive(lab, any_key):
    cluster = Cluster(lab, 3)
    program = [*unprivileged(), build.AUXD, "--threads", 6]
    for node in cluster:
        node.program = program
    assert all(node["protection"] != "unlocked" for node in cluster.start().status()["nodes"])
    key_file = cluster.split(any_key)
    cluster.reshare()
    openssl.assert_signs_like(lab, key_file, any_key)


def test_a_node_that_may_not_lock_memory_warns_and_works(lab, any_key):
    cluster = of_separate_users(lab, 3, memlock=64 << 10).start()
    if not build.sanitizer_runtimes():  # whose mlock does nothing, and succeeds
        assert levels(cluster) == ["unlocked"] * 3
        assert "raise RLIMIT_MEMLOCK" in cluster["a"].log
    *split, key_file = splitting(lab, cluster, any_key)
    run(*unprivileged(64 << 10), *split, key_file)
    cluster.reshare()
    openssl.assert_signs_like(lab, key_file, any_key)


def test_many_keys_fit_in_8_mib_of_locked_memory(lab, key, monkeypatch):
    count = int(os.environ.get("HERMES_KEYS", "10"))
    monkeypatch.setattr(wait, "PATIENCE", wait.PATIENCE + count)  # one command reshares them all
    need_secret_pages()
    cluster = of_separate_users(lab, 3, "--threads", 64)
    key_file = cluster.start().split(key)
    assert "RLIMIT_MEMLOCK has room for" in cluster["a"].log
    for first in range(1, count, 100):
        names = [f"key{number}" for number in range(first, min(first + 100, count))]
        run(build.DEAL_KEYS, "--identity", cluster.admin, "--threshold", 2, key.path, *names)
    cluster.reshare()
    cluster["a"].restart()
    cluster["c"].wipe()
    cluster["c"].start()
    wait.until(lambda: shares.are_settled(cluster), "the heals", wait.PATIENCE)
    cluster["b"].stop()
    openssl.assert_signs_like(lab, key_file, key)
    cluster["b"].start()
    assert len(cluster["c"].files("share-*")) == count
    assert levels(cluster) == [with_key("secret")] * 3


@pytest.mark.parametrize("keyed", [True, False], ids=["keyed", "control"])
def test_the_network_thread_cannot_read_the_other_threads_memory(lab, keyed):
    if not has_protection_keys():
        needs.unavailable("the processor's protection keys")
    node = exposure.start(lab, {} if keyed else exposure.old_machine("pkey_alloc"), "prying")["a"]
    node.process.signal(signal.SIGHUP)
    node.process.wait_for_log(r"pried into \d+ of \d+\n")
    read, tried = map(int, re.findall(r"pried into (\d+) of (\d+)", node.log)[0])
    assert tried >= 4  # the stacks and heaps of the keeper and a worker
    assert read == (0 if keyed else tried)


@contextmanager
def child(lab, *command, env=None):
    """For a program that is meant to end before the test does."""
    words = [str(word) for word in command]
    with subprocess.Popen(words, cwd=lab.directory, env={**os.environ, **(env or {})}) as process:
        try:
            yield process
        finally:
            process.kill()


def splitting(lab, cluster, key, name="www"):
    flags = ("--name", name, "--threshold", 2, "--out", lab.path("www.key"))
    return (build.DEALER, "--identity", cluster.admin, "split", key.path, *flags)


def dumps_core(lab, *command, once):
    with child(lab, "prlimit", "--core=unlimited", *command) as process:
        wait.until(lambda: once(process.pid), "the program to be under way")
        process.send_signal(signal.SIGABRT)
        ending = os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
    assert ending.si_status == signal.SIGABRT
    return ending.si_code == os.CLD_DUMPED


def test_neither_program_dumps_core(lab, cluster, key):
    def is_sleep(pid):
        return Path(f"/proc/{pid}/comm").read_text() == "sleep\n"

    if Path("/proc/sys/kernel/core_pattern").read_text()[0] in "|@/":
        needs.missing("the control's core would land outside the test's directory")
    assert dumps_core(lab, "sleep", 60, once=is_sleep)

    node = cluster["a"]
    node.stop()
    assert not dumps_core(lab, *node.command(), once=lambda pid: procfs.thread_count(pid) > 2)
    cluster["b"].freeze()  # the dealer waits for it, with the key in hand
    assert not dumps_core(lab, *splitting(lab, cluster, key), once=procfs.connections)


def dump_dealer(lab, cluster, command, name, lacks):
    """Stops it every millisecond. Returns the pages seen on the way, and those at its exit."""
    env = {**exposure.old_machine(lacks), "HERMES_FAULT_LINGER": "1"}
    pages = set()
    with child(lab, *unprivileged(), *command, env=env) as dealer:
        while True:
            time.sleep(0.001)
            dealer.send_signal(signal.SIGSTOP)
            state = os.waitid(os.P_PID, dealer.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
            assert state.si_code == os.CLD_STOPPED
            last = leaks.pages_of(procfs.memory(dealer.pid))
            pages |= last
            if Path(f"/proc/{dealer.pid}/comm").read_text() == "lingering\n":
                break
            dealer.send_signal(signal.SIGCONT)
    assert cluster.keys().get(name)
    return pages, last


def assert_hidden(seen, secrets):
    """`seen` runs the dealer, and names the secrets in its dumps.

    On a busy machine a whole run can fall between two stops, so it goes on until a control works.
    """
    numbers = itertools.count()

    def control_shows_them():
        assert seen(f"hidden{next(numbers)}", lacks="") == set()
        return seen(f"control{next(numbers)}", lacks="memfd_secret") == set(secrets)

    wait.until(control_shows_them, "a dump that shows the key")


def test_the_dealer_hides_the_key_that_it_splits_and_wipes_it(lab, cluster, any_key):
    need_secret_pages()
    secrets = leaks.private_numbers(any_key)

    def seen(name, lacks):
        command = splitting(lab, cluster, any_key, name)
        on_the_way, at_exit = dump_dealer(lab, cluster, command, name, lacks)
        with_shares = secrets | shares.secret_parts(cluster)
        assert leaks.find_words(with_shares, at_exit) == set()
        return leaks.find_words(secrets if lacks else with_shares, on_the_way)

    assert_hidden(seen, secrets)


@pytest.mark.parametrize("kind", ["rsa", "ed25519"])
def test_the_dealer_hides_a_key_from_an_openssh_file_too(lab, cluster, kind):
    need_secret_pages()
    key = keys.KINDS[kind]()
    source = keys.Key(lab.file("id", openssh_files.rewritten(lab, key, "-a", 1)), key.cert)
    secrets = leaks.private_numbers(key)

    def seen(name, lacks):
        command = (*splitting(lab, cluster, source, name), *PASSIN)
        return leaks.find_words(secrets, dump_dealer(lab, cluster, command, name, lacks)[0])

    assert_hidden(seen, secrets)


def test_the_dealer_hides_the_rsa_key_that_it_makes_and_writes_it_nowhere(lab, cluster):
    need_secret_pages()
    cluster.set_policy("--backups", "on")

    def generate(name, lacks):
        """Only a backup can tell the test what the key was."""
        backup, whole = lab.path("backup"), lab.path("whole.pem")
        flags = ("--type", "rsa:2048", "--name", name, "--threshold", 2, "--out", lab.path("k.key"))
        command = (build.DEALER, "--identity", cluster.admin, "keygen", *flags)
        on_the_way, at_exit = dump_dealer(lab, cluster, command, name, lacks)
        written = list(errors.snapshot(lab.directory).values())
        cluster.dealer("backup", "--out", backup)
        cluster.dealer("restore", backup, name, "--export", whole)
        numbers = load_pem_private_key(whole.read_bytes(), None).private_numbers()
        secrets = {part: getattr(numbers, part) for part in "dpq"}
        assert leaks.find(secrets, written) == set()
        assert not any(whole.read_bytes().splitlines()[-3] in each for each in written)
        assert leaks.find_words(secrets, at_exit) == set()
        return leaks.find_words(secrets, on_the_way)

    assert_hidden(generate, ["d", "p", "q"])
