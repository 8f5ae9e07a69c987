"""What the nodes tell of each other: whom they healed, and who accuses whom."""

import json
import re
import struct
import time

import pytest
from harness import shares, uses, wait, wire
from harness.cluster import Cluster


class Audited(Cluster):
    def __init__(self, lab):
        super().__init__(lab, 3)
        self.logs = lab.folder("audit")
        for node in self:
            node.launch("--audit-log", self.logs / node.name)
        for node in self:
            node.wait_until_ready()

    def events(self, name, event):
        lines = map(json.loads, (self.logs / name).read_text().split("\n")[:-1])
        return [line for line in lines if line["event"] == event]

    def row(self, name):
        (row,) = (node for node in self.status()["nodes"] if node["name"] == name)
        return row

    def empty_and_heal(self, name):
        shares.settle(self)
        self[name].wipe()
        self[name].start("--audit-log", self.logs / name)
        shares.settle(self)

    def accuse_c(self, role_file, times=1):
        """Returns once node a has dealt with it."""
        request = uses.SIGN[: -len(uses.NO_NODES)] + struct.pack(">H", 0b100)
        with wire.Caller(self["a"], role_file) as caller:
            for _ in range(times):
                uses.use(caller, uses.only_key(self["a"]), request)
        self.status()


@pytest.fixture
def audited(lab):
    return Audited(lab)


def test_donors_record_each_donation(audited, any_key):
    names = ["mail", "www"]
    for name in names:
        audited.split(any_key, name=name)
    audited.empty_and_heal("c")
    for donor in "ab":
        lines = re.findall(r"key (\w+): donating to a heal of node c at (\S+),", audited[donor].log)
        events = audited.events(donor, "donate")
        assert set(lines) == {(name, audited["c"].address) for name in names}
        assert [event["key"] for event in events] == [name for name, _ in lines]
        assert {(event["peer"], event["epoch"]) for event in events} == {("node c", 1)}
    assert sorted(event["key"] for event in audited.events("c", "heal")) == names
    assert not audited.events("c", "donate")


def test_status_shows_a_heal_on_the_word_of_the_donors(audited, key):
    audited.split(key)
    audited.empty_and_heal("c")
    table = audited.dealer("status", identity=audited.cron).stdout
    assert re.search(r"^c .* \d+s ago, from a,b$", table, re.MULTILINE)
    assert re.search(r"^a .* none in \d+s$", table, re.MULTILINE)

    audited["c"].kill()
    row = audited.row("c")
    assert row["last_heal"]["donors"] == ["a", "b"]
    found = [(each["donor"], each["count"], each["last_key"]) for each in row["donations"]]
    assert found == [(name, len(audited.events(name, "donate")), "www") for name in "ab"]
    wait.until(lambda: audited.row("c")["last_heal"]["age"] > row["last_heal"]["age"], "ageing")


def test_status_claims_no_more_than_restarted_donors_remember(audited, key):
    audited.split(key)
    audited.empty_and_heal("c")
    audited["a"].restart()
    assert audited.row("c")["last_heal"]["donors"] == ["b"]

    audited["a"].stop()
    audited["b"].stop()
    assert (audited.row("c")["last_heal"], audited.row("c")["heals_known_for"]) == (None, None)
    assert re.search(r"^c .* unknown$", audited.dealer("status", status=2).stdout, re.MULTILINE)

    stopped_at = time.monotonic()
    audited["a"].start()
    assert audited.row("c")["heals_known_for"] <= time.monotonic() - stopped_at
    assert audited.events("a", "donate")


@pytest.mark.parametrize("keeps_history", [False, True])
def test_status_asks_only_nodes_that_keep_a_history(cluster, keeps_history):
    node = cluster["c"]
    node.stop()
    cursor, flags, date, suspects = bytes(40), b"\0\1", bytes(8), bytes(2)
    page = cursor + flags + date + suspects + bytes([0x81 if keeps_history else 1])
    answers = {wire.Type.POLL: lambda _: page, wire.Type.HISTORY: lambda _: b"malformed"}
    with wire.Listener(node, node.identity, answers) as listener:
        assert cluster.status(status=0)["nodes"][2]["protection"] == "locked"
    assert (wire.Type.HISTORY in listener.heard) == keeps_history


def accusers(cluster):
    return sorted(each["accuser"] for each in cluster.row("c")["accusations"])


def test_one_key_file_is_named_once_and_makes_no_suspect(audited, key):
    audited.accuse_c(audited.split(key), times=100)
    audited.accuse_c(audited.admin, times=2)
    audited["a"].process.wait_for_log("node c is (accused|suspect)")
    assert "is suspect" not in audited["a"].log
    assert not audited.status(status=0)["nodes"][2]["suspect"]
    assert accusers(audited) == ["admin", "client www of key www"]
    assert audited["a"].log.count("node c is accused: client www of key www") == 1
    found = [(each["peer"], each["client"]) for each in audited.events("a", "suspect")]
    assert found == [("node c", "www"), ("node c", "(admin)")]
    table = audited.dealer("status").stdout
    assert re.search(r"^c +client www of key www +\d+s +a +it gave wrong", table, re.MULTILINE)


def test_two_key_files_make_a_suspect_until_one_is_revoked(audited, key):
    first, second = audited.split(key), audited.grant("second")
    audited.accuse_c(first)
    audited.accuse_c(second)
    assert audited.status(status=1)["nodes"][2]["suspected_by"] == ["a"]
    assert accusers(audited) == ["client second of key www", "client www of key www"]
    assert "node c is suspect: client second of key www" in audited["a"].log

    audited.dealer("revoke", "www", "--client", "second")
    audited.accuse_c(second)
    audited.status(status=0)
    assert accusers(audited) == ["client www of key www"]


def test_many_accusers_are_bounded(audited, key):
    audited.split(key)
    key_files = [audited.grant(f"web{number}") for number in range(6)]
    for key_file in 2 * key_files:
        audited.accuse_c(key_file)
    assert audited.row("c")["suspect"]
    assert len(accusers(audited)) == len(audited.events("a", "suspect")) == 4
