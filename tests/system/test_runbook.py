"""The commands that the manual gives to admins, run as written on a real cluster."""

import os
import re
import shutil

import pytest
from harness import build, custody
from harness.manual import example
from harness.process import run

AUDIT_LOG = "/var/log/hermes/audit.log"


class Desk:
    """A directory with the files under the names that the manual uses."""

    def __init__(self, cluster):
        self.cluster = cluster
        self.directory = cluster.lab.path("desk")
        self.directory.mkdir()
        self.audit_log = cluster.lab.path("audit.log")
        for role_file in (cluster.admin, cluster.cron):
            shutil.copy(role_file, self.directory)

    def __getitem__(self, name):
        return self.directory / name

    def follow(self, page, heading):
        """The reader has the pins from `policy show`, and answers yes to `approve`."""
        script = example(page, heading).replace("dealer approve ", "dealer approve --yes ")
        script = script.replace(AUDIT_LOG, str(self.audit_log))
        env = {name.upper(): pin for name, pin in self.admins().items()}
        env["PATH"] = f"{build.DEALER.parent}:{os.environ['PATH']}"
        return run("sh", "-euc", f'cd "$0"\n{script}', self.directory, env=env)

    def admins(self):
        return {admin["name"]: admin["pin"] for admin in self.cluster.policy()["admins"]}

    def dealer(self, *arguments, by, status=0):
        files = [self[f"{name}.pem"] for name in by.split()]
        return self.cluster.dealer(*arguments, identity=files, status=status)

    def grant(self, client, by, status=0):
        out = self[f"{client}.key"]
        self.dealer("grant", "www", "--client", client, "--out", out, by=by, status=status)
        return out


@pytest.fixture
def desk(cluster, key):
    """After "Setting a policy": two of ana, ben and cy, with the key www."""
    made = Desk(cluster)
    cluster["a"].restart("--audit-log", made.audit_log)
    shutil.copy(cluster.split(key), made["www.key"])
    made.follow("custody.md", "Setting a policy")
    return made


def test_an_admin_leaves(cluster, desk):
    desk.grant("before", by="ana cy")
    desk.follow("runbook.md", "An admin leaves")

    assert list(desk.admins()) == ["ana", "ben", "dee"]
    desk.grant("refused", by="ana cy", status=1)
    desk.dealer("revoke", "www", "--client", "www", by="cy", status=1)
    desk.dealer("restore", desk["new.backup"], "--check", by="ana cy", status=1)
    cluster.reshare()
    custody.assert_signs(cluster, desk["www.key"], desk["before.key"], desk.grant("new", "ben dee"))


def test_an_admins_file_is_stolen(cluster, desk):
    victim = desk.grant("victim", by="ana ben")
    desk.dealer("revoke", "www", "--client", "victim", by="cy")
    desk.dealer("backup", "--out", desk["stolen.backup"], by="cy")
    desk.dealer("restore", desk["stolen.backup"], "--check", by="cy ana")
    assert not custody.signs(cluster, victim)
    before = desk.admins()

    shown = desk.follow("runbook.md", "An admin's file was stolen").stdout

    assert re.search(r'"event":"revoke".*"client":"victim"', shown)
    assert '"event":"backup"' in shown
    assert '"event":"grant"' not in shown
    assert not set(desk.admins().values()) & set(before.values())
    desk.dealer("revoke", "www", "--client", "www", by="cy", status=1)
    desk.dealer("backup", "--out", desk["late.backup"], by="cy", status=1)
    assert not desk["ana.pem"].exists()
    desk.dealer("restore", desk["stolen.backup"], "--check", by="cy ana2 ben2", status=1)
    victim.unlink()
    custody.assert_signs(cluster, desk["www.key"], desk.grant("victim", by="ana2 cy2"))


def test_the_examples_of_the_custody_page(cluster, desk):
    desk.follow("custody.md", "Proposals")
    custody.assert_signs(cluster, desk["web2.key"])
    assert "Removed issuer acme" in desk.follow("custody.md", "Issuers").stdout
    assert re.search("Key www .* is good", desk.follow("custody.md", "Backups").stdout)


def test_a_policy_with_no_changes_voids_open_proposals(desk):
    for name in ("early", "late"):
        files = ("--out", desk[f"{name}.key"], "--proposal", desk[name])
        desk.dealer("grant", "www", "--client", name, *files, by="ana")
    desk.dealer("approve", desk["early"], "--yes", by="ben")
    desk.dealer("policy", "set", by="ana ben")
    assert "stale" in desk.dealer("approve", desk["late"], "--yes", by="ben", status=1).stderr
