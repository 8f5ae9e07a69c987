"""Walks the dealer's own list of commands, so that a new one cannot lack --ensure or --json."""

import json
import re

import pytest
from harness import activation, build, keys, ports, shares
from harness.cluster import Cluster
from harness.ensure import assert_idle, report, twice
from harness.node import Node
from harness.process import run

READING = {"status", "policy show", "check", "openssl-conf", "plan"}


def commands():
    names = re.findall(r"^  ([a-z-]+(?: [a-z]+)?) +[A-Z]", run(build.DEALER, "--help").stdout, re.M)
    assert {"init", "node add", "plan"} <= set(names)
    return set(names)


def flags_of(command):
    return re.findall(r"^  (--\S+)", run(build.DEALER, *command.split(), "--help").stdout, re.M)


def test_each_command_offers_the_flags():
    for command in commands():
        flags = flags_of(command)
        assert "--json" in flags, command
        assert ("--ensure" in flags) == (command not in READING), command


def retired_cron(cluster):
    """Only such a file shows --ensure that the cron identity is to be replaced."""
    retired = cluster.lab.file("retired.pem", cluster.cron.read_bytes())
    cluster.dealer("cron", "replace", "--out", cluster.cron, "--force")
    return retired


class Walk:
    def __init__(self, cluster):
        self.cluster, self.path, self.seen = cluster, cluster.lab.path, set()

    def change(self, command, *arguments, **options):
        self.seen.add(command)
        twice(self.cluster, *command.split(), *arguments, **options)

    def read(self, command, field, *arguments, **options):
        self.seen.add(command)
        assert report(self.cluster, *command.split(), *arguments, **options)[field]

    def alone(self, command, *arguments):
        """For the commands that take no identity."""
        self.seen.add(command)
        words = (build.DEALER, *command.split(), *arguments, "--ensure", "--json")
        assert [json.loads(run(*words).stdout)["changed"] for _ in range(2)] == [True, False]

    def without_a_cluster(self):
        conf = ("--system-conf", self.cluster.lab.file("system.cnf", b"# empty\n"))
        self.alone(
            "init",
            "--out",
            self.path("other"),
            *(f"{name}={ports.HOST}:{self.cluster.lab.port()}" for name in "ab"),
        )
        module = activation.install_module(self.cluster.lab.folder("modules"))
        self.alone("activate", "--module", module, *conf)
        self.alone("deactivate", *conf)
        self.read("openssl-conf", "conf", "--module", module, *conf)
        self.read("plan", "risk_per_year", "--theta=9999", "--tau=9", "--nodes=3", "--threshold=2")

    def custody(self):
        description = self.path("description.pem")
        self.change("describe", "--out", description)
        self.alone("admin new", "--cluster", description, "--out", self.path("dee.pem"))
        self.change("policy set", "--backups", "on")
        self.change("issuer add", "bot", "--prefix", "bot-", "--out", self.path("bot.pem"))
        self.change("issuer remove", "bot")
        self.read("policy show", "admins")
        proposal, (first, *others) = self.path("proposal.pem"), self.cluster.signers
        grant = ("www", "--client", "late", "--out", self.path("late.key"), "--proposal", proposal)
        self.change("grant", *grant, identity=first)
        self.change("approve", proposal, "--yes", identity=others or first)
        backup = self.path("backup")
        self.change("backup", "--out", backup)
        self.change("restore", backup, "--yes", "--threshold", 2)

    def keys(self):
        original, key_file = keys.rsa().path, self.path("www.key")
        self.change("split", original, "--name", "www", "--threshold", 2, "--out", key_file)
        self.change("keygen", "--name", "ec", "--threshold", 2, "--out", self.path("ec.key"))
        for client, which in (("one", "www"), ("all", "--all-keys")):
            self.change("grant", "www", "--client", client, "--out", self.path("client.key"))
            self.change("revoke", which, "--client", client)
        self.change("delete", "ec", "--yes")
        self.read("check", "nodes", key_file, env=self.cluster.lab.provider_env)
        self.read("status", "keys", status=None)
        return key_file

    def roster(self, key_file):
        cluster = self.cluster
        self.change("cron replace", "--out", retired_cron(cluster), "--force")
        added, successor = (Node(cluster.lab, "d", self.path("node-d.pem")) for _ in range(2))
        self.change("node add", f"d={added.address}", "--out", added.identity)
        self.change("node move", f"d={successor.address}", "--unsafe")
        self.change("node replace", f"d={added.address}", "--out", successor.identity, "--unsafe")
        self.change("node remove", "d", "--unsafe")
        self.alone("update", "--in-place", key_file)
        shares.settle(cluster)
        self.change("reshare", "www", "--from-key", keys.rsa().path, "--threshold", 3)


@pytest.mark.parametrize("has_quorum", [False, True], ids=["one admin", "quorum"])
def test_each_command_reports_json_and_changes_nothing_the_second_time(lab, has_quorum):
    walk = Walk(Cluster(lab, 3).start())
    if has_quorum:
        walk.cluster.set_admins()
    walk.without_a_cluster()
    walk.roster(walk.keys())
    walk.custody()
    assert walk.seen == commands()


def test_each_proposal_is_written_once_and_not_again_after_its_approval(lab, cluster, key):
    ana, ben = (each.path for each in cluster.set_admins(names="ana ben"))
    cron = retired_cron(cluster)
    cluster.split(key)
    first, second = (f"d={ports.HOST}:{lab.port()}" for _ in range(2))
    changes = {
        "grant": ("www", "--client", "web", "--out", lab.path("web.key")),
        "delete": ("www", "--yes"),
        "policy set": ("--backups", "on"),
        "issuer add": ("bot", "--prefix", "bot-", "--out", lab.path("bot.pem")),
        "issuer remove": ("bot",),
        "cron replace": ("--out", cron, "--force"),
        "node add": (first, "--out", lab.path("first.pem")),
        "node move": (second, "--unsafe"),
        "node replace": (first, "--out", lab.path("second.pem")),
        "node remove": ("d",),
    }
    assert set(changes) == {each for each in commands() if "--proposal" in flags_of(each)}
    for name, arguments in changes.items():
        path = lab.path("proposal.pem")
        command = (*name.split(), *arguments, "--proposal", path)
        reports = twice(cluster, *command, identity=ana)
        assert [each["proposal"] for each in reports] == [str(path)] * 2, name
        assert report(cluster, "approve", path, "--yes", "--unsafe", identity=ben)["applied"]
        cluster.update(ana)
        assert "proposal" not in assert_idle(cluster, *command, identity=ana), name
