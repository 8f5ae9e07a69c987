"""Backups: who can make one, who can open it, and that it brings a cluster back."""

import hashlib
import json
import re
import shutil
import threading
from pathlib import Path

import pytest
from cryptography.hazmat.primitives import serialization
from harness import build, errors, files, keys, openssl, shares, wait, wire
from harness.admin import unchanged
from harness.cluster import Cluster
from harness.node import start_together
from harness.process import run

MODES = {"d": "d-rsa", "t": "t-rsa", "split": "ecdsa", "generated": "ecdsa"}


class Custody:
    """A cluster whose admins are ana, ben and cy, with quorum 2."""

    def __init__(self, cluster, *settings, backups="on"):
        self.cluster, self.lab = cluster, cluster.lab
        self.key_files, self.public = {}, {}
        self._settings = ("--backups", backups, *settings)

    def begin(self):
        self.admins = [admin.path for admin in self.cluster.set_admins(*self._settings)]
        self.ana, self.ben, self.cy = self.admins
        return self

    def update(self, *role_files):
        for path in role_files:
            self.cluster.update(path)

    def dealer(self, *arguments, by=None, status=0, stdin=b""):
        return self.cluster.dealer(*arguments, identity=by, status=status, stdin=stdin)

    def add(self, name, *command, by=None):
        self.key_files[name] = out = self.lab.path(f"{name}.key")
        self.dealer(*command, "--name", name, "--out", out, by=by)
        self.public[name] = openssl.with_provider(self.lab, "pkey", "-in", out, "-pubout").output

    def add_rsa(self, name, threshold=2, by=None):
        allow = ("--allow", "sign,decrypt")
        self.add(name, "split", keys.rsa().path, "--threshold", threshold, *allow, by=by)

    def add_every_mode(self, by=None):
        self.add_rsa("d", len(self.cluster.nodes), by)
        self.add_rsa("t", 2, by)
        self.add("split", "split", keys.ec().path, "--threshold", 2, by=by)
        self.add("generated", "keygen", "--curve", "P-384", "--threshold", 2, by=by)

    def grant(self, client, name="t"):
        out = self.lab.path(f"{client}.key")
        self.dealer("grant", name, "--client", client, "--out", out)
        return out

    def backup(self, by=None):
        out = self.lab.path("backup")
        self.dealer("backup", "--out", out, by=[by or self.cluster.cron])
        return out

    def backup_fails(self, *causes):
        folder = self.lab.folder("backups")
        result = self.dealer("backup", "--out", folder / "b", by=[self.cluster.cron], status=1)
        errors.assert_explains(result, *causes)
        assert not list(folder.iterdir())

    def lose_every_disk(self):
        for node in self.cluster:
            node.wipe()
        self.cluster.start()

    def signs(self, name, key_file=None):
        made = openssl.sign(self.lab, key_file or self.key_files[name], status=None)
        if made.status == 0:
            public = self.lab.file("public", self.public[name])
            verify = ("-verify", public, "-signature", self.lab.file("signature", made.output))
            run("openssl", "dgst", *verify, stdin=openssl.MESSAGE)
        return made.status == 0

    def assert_all_sign(self):
        assert [name for name in self.key_files if not self.signs(name)] == []

    def keys(self):
        report = json.loads(self.dealer("status", "--json", by=[self.ana], status=None).stdout)
        return {key["name"]: key for key in report["keys"]}

    def assert_healthy(self):
        wait.until(lambda: self.dealer("status", by=[self.ana], status=None).status == 0, "health")


@pytest.fixture
def custody(cluster):
    made = Custody(cluster).begin()
    made.add_rsa("t")
    return made


def decrypt(lab, key_file, ciphertext):
    command = ("pkeyutl", "-decrypt", "-inkey", key_file)
    return openssl.with_provider(lab, *command, stdin=ciphertext).output


def resealed(contents):
    return contents + hashlib.sha256(files.CHECKSUM_DOMAIN + contents).digest()


@pytest.mark.parametrize("link_keys", ["off", "on"])
def test_old_key_files_work_after_every_disk_is_lost(lab, cluster, link_keys):
    """The runbook's steps. The keys date from before the policy with link keys off."""
    custody = Custody(cluster, "--link-keys", link_keys)
    if link_keys == "off":
        custody.add_every_mode(by=[cluster.admin])
    custody.begin()
    if link_keys == "on":
        custody.add_every_mode()
    cluster.reshare()
    encrypt = ("pkeyutl", "-encrypt", "-inkey", keys.rsa().path)
    ciphertext = run("openssl", *encrypt, stdin=b"secret").output
    backup = custody.backup()
    custody.lose_every_disk()
    assert not any(custody.signs(name) for name in MODES)

    custody.dealer("restore", backup, "--check")
    custody.dealer("restore", backup, "--yes", by=[custody.cy, custody.ana])
    custody.update(*custody.admins, cluster.cron)
    cluster.reshare()
    custody.assert_healthy()
    custody.dealer("restore", custody.backup(), "--check")

    custody.assert_all_sign()
    assert {name: key["mode"] for name, key in custody.keys().items()} == MODES
    for name in "dt":
        assert decrypt(lab, custody.key_files[name], ciphertext) == b"secret"
    later = lab.path("later.key")
    custody.dealer("grant", "t", "--client", "later", "--allow", "decrypt", "--out", later)
    assert decrypt(lab, later, ciphertext) == b"secret"
    custody.dealer("delete", "t", "--yes", by=[cluster.admin], status=1)


def test_old_key_files_work_after_the_node_files_are_lost_too(lab, cluster):
    """The runbook's steps for that case. The new nodes have the old addresses."""
    custody = Custody(cluster, "--link-keys", "on").begin()
    custody.add_every_mode()
    backup = custody.backup()
    for node in cluster:
        node.wipe()
        node.identity.unlink()
    for node in cluster:
        custody.dealer("node", "replace", node.name, "--unsafe", "--out", node.identity)
        node.start()
    assert not custody.signs("t")
    custody.dealer("restore", backup, "--yes")
    custody.update(*custody.admins, cluster.cron)
    cluster.reshare()
    custody.assert_healthy()
    custody.assert_all_sign()


def test_a_backup_of_many_pages_comes_back(lab, cluster):
    names = [f"key-{number}" for number in range(140)]
    deal = ("--identity", cluster.admin, "--threshold", 2, keys.rsa().path, *names)
    run(build.BUILD / "bench/deal-keys", *deal)
    custody = Custody(cluster).begin()
    backup = custody.backup()
    assert custody.dealer("restore", backup, "--check").stdout.count("is good") == len(names)
    custody.lose_every_disk()
    custody.dealer("restore", backup, *names[:5], "--yes")
    assert sorted(custody.keys()) == names[:5]


def test_one_admin_too_few_opens_nothing(lab, cluster):
    custody = Custody(cluster).begin()
    custody.add_every_mode()
    backup = custody.backup(by=custody.cy)
    held = shares.secret_parts(cluster).values()
    assert not any(value.to_bytes(256, "big")[-8:] in backup.read_bytes() for value in held)
    out = lab.path("exported")
    too_few = ([custody.ana], [custody.ana, custody.ana], [custody.ana, cluster.admin])
    with unchanged(cluster):
        for by in (*too_few, [cluster.cron]):
            for flags in (["--check"], ["--yes"], *([name, "--export", out] for name in MODES)):
                custody.dealer("restore", backup, *flags, by=by, status=1)
    refusal = custody.dealer("restore", backup, "--check", by=[custody.ben], status=1)
    errors.assert_explains(refusal, r"2 of the admins of policy 1 \(ana, ben, cy\), and has ben")
    assert not out.exists()
    for pair in ([custody.ana, custody.cy], [custody.cy, custody.ben]):
        assert custody.dealer("restore", backup, "--check", by=pair).stdout.count("is good") == 4


@pytest.mark.parametrize("lie", ["wrong", "unreadable"])
def test_one_lying_node_changes_nothing_but_d_rsa(cluster, lie):
    custody = Custody(cluster).begin()
    custody.add_every_mode()
    honest = custody.backup()
    cluster["a"].restart(lie="none", env={"HERMES_FAULT_BACKUP": lie})
    backup = custody.backup()
    custody.lose_every_disk()
    with unchanged(cluster):
        refusal = custody.dealer("restore", backup, "--yes", status=1)
    assert re.search(r"key d needs 3 good shares.* nodes a are wrong", refusal.stderr)
    assert custody.dealer("restore", backup, "--check", status=1).stdout.count("is good") == 3

    done = custody.dealer("restore", backup, "t", "split", "generated", "--yes")
    assert re.search(r"warning: .*nodes a\b", done.stderr)
    assert [name for name in MODES if not custody.signs(name)] == ["d"]
    assert "warning" not in custody.dealer("restore", honest, "d", "--yes").stderr
    custody.assert_all_sign()


def test_a_backup_needs_q_holders_of_every_key(lab):
    cluster = Cluster(lab, 4).start()
    custody = Custody(cluster).begin()
    custody.add_rsa("t")
    cluster["a"].restart(lie="none", env={"HERMES_FAULT_BACKUP": "malformed"})
    for _ in range(4):  # whichever node is the first to be asked for the record
        cluster.reshare()
        custody.dealer("restore", custody.backup(), "--check")
    cluster["d"].stop()
    custody.backup_fails("key t needs answers from 3 holders", "node a .*malformed", "node d")


def test_nodes_answer_only_under_a_policy_with_backups_on(cluster):
    def ask(role_file, policy):
        with wire.Caller(cluster["a"], role_file) as caller:
            return caller.call(wire.Type.BACKUP, policy + bytes(65))

    def policy_hash():
        shown = custody.dealer("policy", "show", "--json", by=[custody.ana])
        return bytes.fromhex(json.loads(shown.stdout)["hash"])

    custody = Custody(cluster, backups="off")
    custody.backup_fails("backups are off")
    assert b"backups are off" in ask(cluster.cron, bytes(32)).body
    custody.begin().add_rsa("t")
    before = policy_hash()
    custody.backup_fails("backups are off")
    assert b"backups are off" in ask(cluster.cron, before).body

    custody.dealer("policy", "set", "--backups", "on")
    assert ask(cluster.cron, policy_hash()).granted
    assert b"is not the caller's" in ask(cluster.cron, before).body
    for outsider in (custody.key_files["t"], cluster["b"].identity, cluster.admin):
        assert ask(outsider, policy_hash()).body[0] == wire.ERROR_DENIED


def test_each_backup_has_one_audit_line_and_cron_cannot_flood(lab, custody):
    cluster, log = custody.cluster, lab.path("audit")
    cluster["a"].restart("--audit-log", log)

    def makers():
        lines = [json.loads(line) for line in log.read_text().splitlines()]
        return [line["by"] for line in lines if line["event"] == "backup"]

    made = 0
    command = ("backup", "--out", lab.path("backup"), "--force")
    while (result := custody.dealer(*command, by=[cluster.cron], status=None)).status == 0:
        made += 1
        assert made < 100
    errors.assert_explains(result, "too many backups")
    custody.backup(by=custody.ben)
    assert made >= 30
    assert makers() in (["cron"] * count + ["ben"] for count in (made, made + 1))


def test_backups_succeed_while_reshares_run(cluster):
    custody = Custody(cluster).begin()
    custody.add_every_mode()
    stop, statuses = threading.Event(), []

    def reshare():
        while not stop.is_set():
            statuses.append(cluster.reshare(status=None).status)

    thread = threading.Thread(target=reshare)
    thread.start()
    try:
        wait.until(lambda: statuses, "the first reshare")
        backups = [custody.backup() for _ in range(20)]
    finally:
        stop.set()
        thread.join()
    assert set(statuses) == {0}
    assert len({custody.dealer("restore", path, "--check").stdout for path in backups}) > 1


def test_export_needs_no_network_and_keeps_the_kind_of_key(lab, cluster):
    custody = Custody(cluster).begin()
    custody.add_every_mode()
    custody.add("primes", "split", keys.rsa(primes=3).path, "--threshold", 2)
    custody.add("pss", "split", keys.rsa_pss("rsa_pss_keygen_md:sha384").path, "--threshold", 3)
    backup = custody.backup()
    for node in cluster:
        node.kill()
    for name, public in custody.public.items():
        out = lab.path("exported")
        custody.dealer("restore", backup, name, "--export", out)
        assert out.read_text().startswith("-----BEGIN PRIVATE KEY")
        assert out.stat().st_mode & 0o777 == 0o600
        run("openssl", "pkey", "-in", out, "-check", "-noout")
        assert run("openssl", "pkey", "-in", out, "-pubout").output == public
        if name == "split":
            both = (path.read_bytes() for path in (out, keys.ec().path))
            first, second = (serialization.load_pem_private_key(pem, None) for pem in both)
            assert first.private_numbers() == second.private_numbers()
    with errors.untouched(lab.directory):
        for flags, cause in (
            (("--export", lab.path("exported")), "one key"),
            (("t", "--export", out), "already exists"),
            (("t", "--export", backup, "--force"), "would overwrite"),
            (("t", "--export", custody.ben, "--force"), "would overwrite"),
            (("www", "--check"), "no key named www"),
        ):
            errors.assert_explains(custody.dealer("restore", backup, *flags, status=None), cause)


def test_a_living_cluster_keeps_its_tombstones_and_takes_a_new_threshold(custody):
    custody.add_rsa("gone")
    revoked, kept = custody.grant("revoked"), custody.grant("kept")
    backup = custody.backup()
    custody.dealer("revoke", "t", "--client", "revoked")
    custody.dealer("delete", "gone", "--yes")
    newer = custody.grant("newer")
    with unchanged(custody.cluster):
        errors.assert_explains(
            custody.dealer("restore", backup, "gone", "--yes", status=1), "key gone .*deleted"
        )
        errors.assert_explains(
            custody.dealer("restore", backup, "--yes", "--threshold", 4, status=1), "threshold 4"
        )
    custody.dealer("restore", backup, "--yes", "--threshold", 3)
    assert {name: key["threshold"] for name, key in custody.keys().items()} == {"t": 3}
    assert [custody.signs("t", file) for file in (kept, newer, revoked)] == [True, True, False]
    assert not custody.signs("gone")

    custody.lose_every_disk()
    custody.dealer("restore", backup, "--yes")
    assert custody.signs("gone")
    assert custody.signs("t", revoked)


def test_a_generated_key_changes_its_threshold(lab):
    custody = Custody(Cluster(lab, 5).start()).begin()
    custody.add("generated", "keygen", "--curve", "P-256", "--threshold", 2)
    custody.dealer("restore", custody.backup(), "--yes", "--threshold", 3)
    assert custody.keys()["generated"]["threshold"] == 3
    custody.assert_all_sign()


def test_revocations_in_the_backup_outlive_the_disks(lab, cluster):
    """The manifest lists the old grant, so only its tombstone keeps it from coming back."""
    custody = Custody(cluster)
    custody.add_rsa("t", by=[cluster.admin])
    revoked = cluster.grant("revoked", name="t")
    custody.begin()
    (grant,) = (file for file in cluster["a"].files("entry-*") if b"revoked" in file.read_bytes())
    saved = grant.read_bytes()
    early = custody.backup()
    custody.dealer("revoke", "t", "--client", "revoked", by=[custody.cy])
    for backup, signs in ((custody.backup(), False), (early, True)):
        custody.lose_every_disk()
        listing = custody.dealer("restore", backup, "--yes").stdout
        assert ("revoked" in listing) == signs
        for node in cluster:
            node.stop()
            (node.state / grant.name).write_bytes(saved)
        cluster.start()
        assert custody.signs("t")
        assert custody.signs("t", revoked) == signs


def test_restore_lists_and_asks_before_it_changes_anything(lab, custody):
    cluster = custody.cluster
    custody.grant("mail")
    stale = [Path(shutil.copy(path, lab.path("stale.pem"))) for path in cluster.quorum]
    custody.dealer("policy", "set", "--link-keys", "on")
    cluster["c"].kill()
    node = cluster["c"]
    node.identity, node.state = lab.path("node-c.pem"), lab.path("state-c")
    custody.dealer("node", "replace", "c", "--out", node.identity)
    node.start()
    cluster.reshare()
    backup = custody.backup()
    for each in cluster:
        each.wipe()
    start_together([cluster["a"], cluster["b"]])

    refusal = custody.dealer("restore", backup, by=stale, status=1)
    assert "--yes" in refusal.stderr
    for words in ("policy 2", r"node c at \S+", "key t", "client mail"):
        assert re.search(words, refusal.stdout, re.IGNORECASE)
    assert not any(each.files("share-*") for each in cluster)
    node.start()
    custody.dealer("restore", backup, by=stale, stdin=b"y\n")
    custody.assert_all_sign()
    custody.update(custody.ana)
    custody.assert_healthy()


def test_a_backup_from_before_the_admins_changed(lab, custody):
    """The newest manifest goes with the disks, and the old admins only open the backup."""
    backup, old = custody.backup(), list(custody.cluster.quorum)
    new = [admin.path for admin in custody.cluster.set_admins(names="dee eli")]
    custody.lose_every_disk()
    with unchanged(custody.cluster):
        refusal = custody.dealer("restore", backup, "--yes", by=new, status=1)
        errors.assert_explains(refusal, r"admins of policy 1 \(ana, ben, cy\), and has none")
    custody.dealer("restore", backup, "--yes", by=old, status=1)
    assert not custody.signs("t")

    custody.dealer("restore", backup, "--yes", by=new + old)
    custody.assert_all_sign()
    custody.ana = new[0]
    custody.cluster.reshare()
    custody.dealer("grant", "t", "--client", "x", "--allow", "decrypt", "--out", lab.path("x.key"))
    custody.dealer("restore", custody.backup(), "--check")
    custody.dealer("policy", "set", "--link-keys", "on")
    custody.assert_healthy()


def test_an_issuer_keeps_its_restored_keys(lab, custody):
    issuer = lab.path("issuer.pem")
    custody.dealer("issuer", "add", "acme", "--prefix", "acme-", "--out", issuer)
    custody.add_rsa("acme-1", by=[issuer])
    backup = custody.backup()
    custody.lose_every_disk()
    custody.dealer("restore", backup, "acme-1", "--yes")
    assert list(custody.keys()) == ["acme-1"]
    assert custody.signs("acme-1")
    grant = ("grant", "acme-1", "--client", "x", "--allow", "decrypt", "--out", lab.path("x.key"))
    custody.dealer(*grant, by=[issuer])
    custody.dealer("delete", "acme-1", "--yes", by=[issuer])
    assert not custody.signs("acme-1")


def test_a_name_that_another_key_has_taken_is_refused(custody):
    backup = custody.backup()
    custody.lose_every_disk()
    custody.add("t", "keygen", "--curve", "P-256", "--threshold", 2)
    with unchanged(custody.cluster):
        refusal = custody.dealer("restore", backup, "--yes", status=1)
    errors.assert_explains(refusal, "another key has the name t")
    custody.dealer("delete", "t", "--yes")
    custody.dealer("restore", backup, "--yes")
    assert custody.keys()["t"]["mode"] == "t-rsa"


def test_a_bad_backup_gets_a_clear_error_and_changes_nothing(lab, custody):
    backup = custody.backup()
    good = backup.read_bytes()
    contents = good[: -files.CHECKSUM_LEN]
    other = Custody(Cluster(lab, 3).start()).begin()
    oversized = lab.file("oversized", good)
    with oversized.open("ab") as file:
        file.truncate((250 << 20) + 1)
    cases = {
        lab.file("flipped", files.flip_a_bit(good)): "damaged",
        lab.file("cut", good[:-200]): "damaged",
        lab.file("empty", b""): "damaged",
        lab.file("newer", files.with_byte(backup, len(files.MAGIC) + 1, 2)): "upgrade Hermes",
        lab.file("padded", resealed(contents + b"\0")): "malformed",
        lab.file("forged", resealed(contents.replace(b"\3ben", b"\3bob"))): "policy 1 needs",
        other.backup(): "another cluster",
        oversized: "larger than 250 MiB",
        lab.path("missing"): "cannot open",
    }
    with unchanged(custody.cluster):
        for path, cause in cases.items():
            errors.assert_explains(custody.dealer("restore", path, "--yes", status=1), cause)
    custody.dealer("restore", backup, "--yes")
