"""The audit log: complete, free of secrets, and no way to hurt the node."""

import datetime
import json
import os
import re
import signal
import time

import pytest
from harness import (
    errors,
    files,
    keys,
    leaks,
    namespaces,
    openssl,
    shares,
    tickets,
    uses,
    wait,
    wire,
)
from harness.cluster import Cluster
from harness.disk import Disk
from harness.node import start_together
from harness.process import run
from harness.wire import Type

STRANGERS_LINES_PER_SECOND = 2
LINES_AT_ONCE = 100


class Audited:
    """Three running nodes, of which a keeps an audit log."""

    def __init__(self, lab, path=None, env=None):
        self.cluster = Cluster(lab, 3)
        self.node = self.cluster["a"]
        self.path = path or lab.folder("log") / "audit"
        self.node.launch("--audit-log", self.path, env=env)
        start_together([self.cluster["b"], self.cluster["c"]])
        self.node.wait_until_ready()

    def lines(self, **fields):
        lines = map(json.loads, self.path.read_text("ascii").split("\n")[:-1])
        return [line for line in lines if fields.items() <= line.items()]

    def expect(self, event, **fields):
        return wait.until(lambda: self.lines(event=event, **fields), f"{event} {fields}")[-1]

    def use(self, key_file, request=uses.SIGN):
        with wire.Caller(self.node, key_file) as caller:
            return uses.use(caller, uses.only_key(self.node), request)

    def reopen(self):
        before = self.node.log.count("reopened")
        self.node.process.signal(signal.SIGHUP)
        wait.until(lambda: self.node.log.count("reopened") > before, "the log to be reopened")


@pytest.fixture
def audit(lab):
    return Audited(lab)


def test_it_has_each_change(lab, audit, key):
    cluster = audit.cluster
    cluster.split(key)
    audit.expect("key", key="www", detail="t-rsa, threshold 2")
    audit.expect("grant", key="www", client="www", detail="sign, rate 0")
    cluster.reshare()
    for event, epoch in (("stage", 1), ("adopt", 1), ("stage", 2), ("adopt", 2), ("erase", 1)):
        audit.expect(event, key="www", epoch=epoch)
    second = cluster.grant("second", "--allow", "decrypt", "--rate", 9)
    pin = audit.expect("grant", key="www", client="second", detail="decrypt, rate 9")["pin"]
    cluster.dealer("revoke", "www", "--client", "second")
    audit.expect("revoke", key="www", client="second", pin=pin)
    audit.use(second)
    assert "revoked" in audit.expect("refusal", peer=f"unknown peer {pin[:8]}")["reason"]
    cluster.dealer("reshare", "--unsafe")
    audit.expect("permit", key="www")
    cluster.dealer("cron", "replace", "--out", lab.path("cron.pem"))
    audit.expect("roster", detail="a, b, c")
    cluster.dealer("delete", "www", "--yes")
    last = audit.expect("delete", key="www", node="a", format=1)

    written = datetime.datetime.strptime(last["time"], "%Y-%m-%dT%H:%M:%S.%f%z")
    assert 0 <= time.time() - written.timestamp() < wait.PATIENCE
    assert audit.path.stat().st_mode & 0o777 == 0o600


def test_it_has_each_use_and_refusal_and_no_secret(audit, key):
    cluster = audit.cluster
    signer, opener = cluster.split(key), cluster.grant("opener", "--allow", "decrypt")
    before = len(audit.lines())
    for key_file in (signer, opener):
        for request in (uses.SIGN, uses.DECRYPT):
            audit.use(key_file, request)
    assert wire.is_denied(audit.node, cluster.cron, Type.STORE)
    lines = [line for line in audit.lines()[before:] if line["event"] in ("use", "refusal")]
    names = ("event", "client", "key", "operation")
    assert [tuple(line.get(name) for name in names) for line in lines[-5:]] == [
        ("use", "www", "www", "sign"),
        ("refusal", "www", "www", "decrypt"),
        ("refusal", "opener", "www", "sign"),
        ("use", "opener", "www", "decrypt"),
        ("refusal", None, None, None),
    ]
    assert lines[-1]["peer"] == "cron"
    assert all(line["address"].startswith("127.0.0.1:") for line in lines)

    identities = (signer, opener, cluster.admin, audit.node.identity)
    secrets = {str(file): int.from_bytes(files.seed_of(file), "big") for file in identities}
    secrets |= leaks.private_numbers(key) | shares.secret_parts(cluster)
    secrets["ciphertext"] = int.from_bytes(uses.DECRYPT[-34:-2], "big")
    assert not leaks.find(secrets, [audit.path.read_bytes()])
    assert leaks.find(secrets, [audit.node.files("share-*")[0].read_bytes()])


def test_it_counts_ecdsa_signatures_and_says_when_there_is_no_ticket(lab, audit):
    key = keys.ec()
    key_file = audit.cluster.split(key)
    tickets.await_stock_without(audit.cluster, key_file, audit.cluster["c"])
    audit.cluster["c"].stop()
    before = len(audit.lines(event="use"))
    openssl.assert_signs_like(lab, key_file, key)
    assert len(audit.lines(event="use", client="www", key="www", operation="sign")) == before + 1

    audit.cluster["b"].stop()
    audit.node.restart("--audit-log", audit.path)
    assert audit.use(key_file, uses.TICKET) == wire.ERROR_NO_STOCK
    audit.expect("refusal", key="www", client="www", operation="ticket")


def test_what_a_peer_sends_cannot_forge_a_line(audit, key):
    key_file = audit.cluster.split(key)
    forgery = b'"}\n{"event":"forged"}\x1b\xff\\'
    before = len(audit.lines(event="refusal"))
    with wire.Caller(audit.node, key_file) as caller:
        for request in (Type.ROSTER, Type.USE, Type.STORE):
            assert not caller.call(request, wire.blob(forgery)).granted
    assert len(audit.lines(event="refusal")) == before + 3
    assert b"forged" not in audit.path.read_bytes()


def test_awkward_text_is_escaped(lab, key):
    cluster, disk, path = Cluster(lab, 2), Disk(lab), lab.path("audit")
    os.mkfifo(path)  # unlike a file, it stays writable when the disk is full
    pipe = lab.enter_context(os.fdopen(os.open(path, os.O_RDWR | os.O_NONBLOCK), "rb"))
    cluster["a"].state = lab.path('"state\n\\\N{SNOWMAN}')
    cluster["a"].launch("--audit-log", path, env=disk.env)
    cluster["b"].start()
    cluster["a"].wait_until_ready()
    disk.set("full")
    command = ("split", key.path, "--name", "www", "--threshold", 2, "--out", lab.path("out"))
    cluster.dealer(*command, status=1)
    reasons = [json.loads(line).get("reason", "") for line in pipe.read().splitlines()]
    assert any('"state\n\\???' in reason for reason in reasons), reasons


def test_strangers_cannot_flood_it_or_crowd_out_a_client(lab, audit, key):
    key_file, stranger = audit.cluster.split(key), Cluster(lab, 2).admin
    links, each = 10, 10
    started = time.monotonic()
    for file in (stranger, key_file) * links:
        with wire.Caller(audit.node, file) as caller:
            assert not any(caller.call(Type.POLL, b"").granted for _ in range(each))
    allowance = STRANGERS_LINES_PER_SECOND * (1.01 + time.monotonic() - started)
    assert len(audit.lines(event="refusal", peer="client www")) == links * each
    shown = [line for line in audit.lines() if line.get("peer", "").startswith("unknown")]
    assert 0 < len(shown) <= allowance
    left_out = sum(line.get("strangers_left_out", 0) for line in audit.lines())
    assert len(shown) + left_out == links * each


def shown_and_counted(audit, peer):
    """In the audit log, and on standard error."""
    lines = audit.lines(peer=peer)
    texts = re.findall(rf"refused {peer}\b.*?(?:\(and (\d+) more .*)?$", audit.node.log, re.M)
    return (
        sum((line["event"] == "refusal") + line.get("left_out", 0) for line in lines),
        sum(1 + int(more or 0) for more in texts),
    )


@pytest.mark.parametrize("request_type", [Type.USE, Type.POLL])
@pytest.mark.parametrize("ending", ["silence", "stop"])
def test_a_flood_is_rationed_and_counted_and_hides_nobody(audit, key, request_type, ending):
    count, node = 2000, audit.node
    loud, quiet = audit.cluster.split(key), audit.cluster.grant("quiet")
    body = uses.body(uses.only_key(node), uses.DECRYPT)
    started = time.monotonic()
    with wire.Caller(node, loud) as caller, wire.Caller(node, quiet) as other:
        assert not any(caller.call(request_type, body).granted for _ in range(count))
        assert not any(other.call(request_type, body).granted for _ in range(3))
    allowance = LINES_AT_ONCE + 1 + time.monotonic() - started
    assert len(audit.lines(event="refusal", peer="client www")) <= allowance
    assert len(audit.lines(event="refusal", peer="client quiet")) == 3
    assert node.log.count("refused client quiet") == 3
    if ending == "stop":
        node.stop()
    wait.until(lambda: shown_and_counted(audit, "client www") == (count, count), "the counts")


def test_the_strangers_count_comes_without_another_line(lab, audit):
    with wire.Caller(audit.node, Cluster(lab, 2).admin) as caller:
        assert not any(caller.call(Type.POLL, b"").granted for _ in range(10))

    def total():
        lines = audit.lines()
        shown = sum(line.get("peer", "").startswith("unknown") for line in lines)
        return shown + sum(line.get("strangers_left_out", 0) for line in lines)

    wait.until(lambda: total() == 10, "the count")


def test_uses_leave_room_for_the_shares_on_a_small_disk(lab):
    key, cluster = keys.ec(), Cluster(lab, 3)
    with namespaces.small_disk(lab, kilobytes=256) as disk:
        node, log, ballast = cluster["a"], disk / "audit", disk / "ballast"
        node.state = disk / "state"
        ballast.write_bytes(bytes(128 << 10))
        node.launch("--audit-log", log)
        start_together([cluster["b"], cluster["c"]])
        node.wait_until_ready()
        key_file = cluster.split(key)
        openssl.sign_many(key_file, lab.provider_env, count=2000)
        assert "cannot write the audit log" in node.log
        cluster.reshare()
        wait.until(lambda: re.search('"adopt".*"epoch":2', log.read_text()), "its line")
        assert '"lines_lost"' in log.read_text()

        ballast.unlink()
        before = log.read_text().count('"event":"use"')

        def logs_a_use():
            openssl.sign_many(key_file, lab.provider_env, count=20)  # b and c may make them all
            return log.read_text().count('"event":"use"') > before

        wait.until(logs_a_use, "a use in the log")


def test_sighup_reopens_it(audit, key):
    key_file = audit.cluster.split(key)
    shares.settle(audit.cluster)
    rotated = audit.path.rename(audit.path.with_suffix(".1"))
    size = rotated.stat().st_size
    audit.use(key_file)
    assert rotated.stat().st_size > size
    assert not audit.path.exists()

    audit.reopen()
    size = rotated.stat().st_size
    audit.use(key_file)
    assert len(audit.lines(event="use")) == 1
    assert rotated.stat().st_size == size


@pytest.mark.parametrize("interlude", ["nothing", "reopen", "restart"])
def test_a_full_disk_loses_lines_but_no_signature(lab, key, interlude):
    disk = Disk(lab)
    audit = Audited(lab, env=disk.env)
    key_file = audit.cluster.split(key, threshold=3)
    shares.settle(audit.cluster)
    audit.path.write_bytes(b"")
    disk.set("full")
    for _ in range(2):
        openssl.assert_signs_like(lab, key_file, key)
    assert audit.node.log.count("cannot write the audit log") == 1
    disk.set("healthy")
    if interlude == "reopen":
        audit.reopen()
    elif interlude == "restart":
        audit.node.restart("--audit-log", audit.path)
    audit.use(key_file)
    _cut, whole = audit.path.read_text().splitlines()
    assert interlude == "restart" or json.loads(whole)["lines_lost"] >= 2
    assert json.loads(whole)["event"] == "use"


def test_a_log_that_cannot_be_opened_stops_the_start(lab):
    node = Cluster(lab, 2)["a"]
    command = node.command("--audit-log", lab.path("missing") / "audit")
    errors.assert_explains(run(*command, status=1), "cannot open the audit log")
