"""Policies, and the commands that a quorum of admins signs at once."""

import json
import os
import re
import shutil
import stat

import pytest
from harness import admin, errors, keys, needs, released, wait
from harness.cluster import Cluster
from harness.custody import assert_decrypts, assert_refused, assert_signs, generate, signs
from harness.node import start_together
from harness.process import run


def test_version_0_is_the_first_admin(cluster):
    policy = cluster.policy()
    assert policy == {
        "version": 0,
        "hash": policy["hash"],
        "quorum": 1,
        "admins": [{"name": "admin", "pin": policy["hash"]}],
        "issuers": [],
        "link_keys": False,
        "backups": False,
    }


def test_a_policy_keeps_what_is_not_named_and_is_stored_in_the_signers_files(cluster):
    admins = cluster.set_admins("--backups", "on")
    result = cluster.set_policy("--link-keys", "on")
    policy = cluster.policy()
    assert (policy["version"], policy["quorum"]) == (2, 2)
    assert policy["link_keys"] is policy["backups"] is True
    assert policy["admins"] == [{"name": each.name, "pin": each.pin} for each in admins]
    assert f"Policy 2 has the hash {policy['hash']}" in result.stdout
    assert re.search("warning: .* wiped .*node replace", result.stderr)
    shown = cluster.dealer("policy", "show").stdout
    assert all(each.listed in shown for each in admins)

    for node in cluster:
        node.stop()
    offline = cluster.dealer("describe", "--out", cluster.lab.path("d"), identity=admins[2].path)
    assert policy["hash"] in offline.stdout
    assert "no node answers" in offline.stderr


def test_every_role_describes_the_same_cluster(cluster):
    generate(cluster)
    cluster.set_admins()
    issuer = cluster.add_issuer("acme", "web-")
    roles = [cluster.signers[0], cluster.cron, cluster["a"].identity, issuer, cluster.grant("two")]
    descriptions = set()
    for role in roles:
        out = cluster.lab.path("cluster.pem")
        cluster.dealer("describe", "--out", out, identity=role)
        descriptions.add(out.read_text())
        shown = cluster.dealer("policy", "show", "--json", identity=role)
        assert json.loads(shown.stdout)["version"] == 2
    assert len(descriptions) == 1


def test_the_rejection_secret_outlives_policies_and_the_first_admin(cluster, key):
    first = cluster.split(key, "--allow", "sign,decrypt")
    cluster.set_admins()
    second = cluster.split(key, "--allow", "sign,decrypt", name="later")
    cluster.admin.unlink()
    cluster.set_admins(names="dee eve fay")
    cluster.dealer("reshare", "www", "--from-key", key.path)
    for name, original in (("www", first), ("later", second)):
        granted = cluster.grant("new", "--allow", "sign,decrypt", name=name)
        assert_decrypts(cluster, key, original, granted)


@pytest.mark.parametrize("quorum", [1, 2])
def test_a_quorum_runs_every_command_on_keys(cluster, any_key, quorum):
    cluster.set_admins(quorum=quorum)
    out = cluster.lab.path("www.key")
    split = cluster.dealer("split", any_key.path, "--name", "www", "--threshold", 2, "--out", out)
    assert "hermes.so 0.1.0 cannot read" in split.stderr
    second = cluster.grant("second")
    cluster.dealer("reshare", "www", "--from-key", any_key.path)
    cluster.dealer("reshare", "--unsafe")
    cluster.dealer("reshare", identity=cluster.admins["cy"].path)
    assert cluster.epochs() == {"www": 4}
    assert_signs(cluster, out, second)
    cluster.dealer("check", second, "--node", cluster["b"].address, env=cluster.lab.provider_env)

    cluster.dealer("revoke", "www", "--client", "second", identity=cluster.admins["cy"].path)
    assert not signs(cluster, second)
    assert_signs(cluster, out)
    cluster.dealer("delete", "www", "--yes")
    assert not signs(cluster, out)
    assert cluster.keys() == {}


def test_a_quorum_changes_the_roster(cluster):
    www = generate(cluster)
    cluster.set_admins()
    cluster.add("d").start()
    admin.await_key(cluster, holders=list("abcd"))
    cluster.reshare()
    leaver = cluster["a"]
    cluster.replace("a").start()
    leaver.stop()
    admin.await_key(cluster, holders=list("abcd"))
    cluster.dealer("reshare")
    cluster.dealer("node", "remove", "b")
    assert admin.node_names(cluster) == list("acd")
    cron = cluster.lab.path("cron.pem")
    cluster.dealer("cron", "replace", "--out", cron)
    assert cluster.reshare(status=1)
    cluster.dealer("reshare", identity=cron)
    cluster.cron = cron
    cluster.set_policy()
    assert "Policy 2 has the hash" in cluster.update(www).stdout
    assert_signs(cluster, www)


def test_a_client_from_before_the_policy_is_revoked_for_good(cluster):
    www = generate(cluster)
    old = cluster.grant("old")
    cluster.set_admins()
    assert_signs(cluster, old)
    cluster.dealer("revoke", "www", "--client", "old", identity=cluster.signers[0])
    cluster.set_admins(names="ben cy dee")
    assert [client["name"] for client in cluster.keys()["www"]["clients"]] == ["www"]
    assert not signs(cluster, old)
    assert_signs(cluster, www, cluster.grant("old"))


def changes(cluster):
    out = cluster.lab.path("out")
    return [
        ("split", keys.rsa().path, "--name", "new", "--threshold", 2, "--out", out),
        ("keygen", "--name", "new", "--threshold", 2, "--out", out),
        ("reshare", "--unsafe"),
        ("reshare", "www", "--from-key", keys.rsa().path),
        ("grant", "www", "--client", "new", "--out", out),
        ("delete", "www", "--yes"),
        ("node", "add", "d=127.0.0.1:1", "--out", out),
        ("node", "replace", "a", "--out", out),
        ("node", "remove", "a", "--unsafe"),
        ("cron", "replace", "--out", out),
        ("policy", "set", "--quorum", 1),
        ("issuer", "add", "acme", "--prefix", "w", "--out", out),
    ]


def test_too_few_admins_change_nothing(cluster, key):
    cluster.split(key)
    ana, _, _ = cluster.set_admins()
    copy = cluster.lab.file("copy.pem", ana.path.read_bytes())
    for change in changes(cluster):
        assert_refused(cluster, change, ana.path, "quorum of 2 admins and has ana")
        assert_refused(cluster, change, [ana.path, copy], "same admin")
        assert_refused(cluster, change, [cluster.admin, ana.path], "quorum of 2 admins and has ana")


def test_an_admin_who_left_can_do_nothing(cluster, key):
    www = cluster.split(key)
    ana, ben, _ = cluster.set_admins()
    kept = [cluster.lab.file("kept.pem", each.path.read_bytes()) for each in (ana, ben)]
    cluster.set_admins(names="cy dee eve")
    for change in [*changes(cluster), ("revoke", "www", "--client", "www")]:
        assert_refused(cluster, change, kept, "not in the cluster")
        assert_refused(cluster, change, [ana.path, ben.path], "not an admin|not in the cluster")
    assert_signs(cluster, www, cluster.grant("control"))


def test_a_new_policy_needs_a_quorum_of_its_own_admins(cluster):
    ana, ben = cluster.new_admin("ana"), cluster.new_admin("ben")
    change = ("policy", "set", "--admin", ana.listed, "--admin", ben.listed, "--quorum", 2)
    assert_refused(cluster, change, [cluster.admin, ana.path], "needs 2 .* has ana", "--proposal")
    assert_refused(cluster, change, [ana.path, ben.path], "not an admin under policy 0")
    cluster.dealer(*change, identity=[ana.path, ben.path, cluster.admin])


def test_a_file_signs_only_under_the_policy_that_it_stores(cluster):
    generate(cluster)
    ana, _, cy = cluster.set_admins()
    cluster.grant("spare")
    cluster.dealer("policy", "set")
    grant = ("grant", "www", "--client", "new", "--out", cluster.lab.path("new.key"))
    assert_refused(cluster, grant, [ana.path, cy.path], "cy.pem holds policy 1", "update")
    cluster.dealer("revoke", "www", "--client", "spare", identity=cy.path)
    assert cluster.policy()["hash"] in cluster.update(cy.path).stdout
    cluster.dealer(*grant, identity=[ana.path, cy.path])


@pytest.mark.parametrize(
    ("flags", "status", "cause"),
    [
        (("--quorum", 2), 1, "quorum 2 is impossible"),
        (("--quorum", 0), 64, "--quorum .* 1 to 16"),
        (("--admin", "ana"), 64, "NAME=PIN"),
        (("--admin", "ana=" + "a" * 63), 64, "NAME=PIN"),
        (("--admin", "ana=" + "00" * 32), 1, "pin of ana is no key"),
        (("--link-keys", "yes"), 64, "on or off"),
    ],
)
def test_impossible_terms_are_refused(cluster, flags, status, cause):
    with admin.unchanged(cluster):
        errors.assert_explains(cluster.dealer("policy", "set", *flags, status=status), cause)


def test_a_policy_needs_every_node_or_with_unsafe_the_floor(lab, key):
    cluster = Cluster(lab, 5).start()
    www = cluster.split(key)
    cluster["d"].stop()
    cluster["e"].stop()
    assert_refused(cluster, ("policy", "set", "--unsafe"), cluster.admin, "needs 4 of the 5")
    cluster["d"].start()
    assert_refused(cluster, ("policy", "set"), cluster.admin, "needs 5 of the 5")
    assert "Node e will take" in cluster.set_policy("--unsafe").stdout
    cluster["e"].start()
    cluster.dealer("reshare")
    assert_signs(cluster, www)


def test_a_node_of_the_release_prevents_the_first_policy(lab):
    cluster = Cluster(lab, 3)
    cluster["c"].program = [released.programs().auxd]
    cluster.start()
    for flags in ((), ("--unsafe",)):
        assert_refused(cluster, ("policy", "set", *flags), cluster.admin, "node c cannot read")


def test_lost_node_files_are_replaced_with_no_node_running(cluster):
    cluster.set_admins()
    for node in cluster:
        node.stop()
    out = cluster.lab.path("out.pem")
    assert_refused(cluster, ("node", "replace", "a", "--out", out), None, "needs 2 of the 3")
    first = cluster.replace("a", "--unsafe")
    first.start()
    for name in "bc":
        cluster.replace(name, "--unsafe", "--node", first.address).start()
    assert_signs(cluster, generate(cluster, "--node", first.address))


def test_a_rewritten_file_keeps_its_mode_its_link_and_its_other_text(cluster):
    before, after = "Ana's file\n", "-----BEGIN NOTE-----\nAAAA\n-----END NOTE-----\n"
    real = cluster.lab.file("real.pem", (before + cluster.admin.read_text() + after).encode())
    real.chmod(0o400)
    cluster.admin.unlink()
    cluster.admin.symlink_to(real)
    cluster.set_policy()
    cluster.update(cluster.admin)
    text = real.read_text()
    assert cluster.admin.is_symlink()
    assert stat.S_IMODE(real.stat().st_mode) == 0o400
    assert text.startswith(before + "Hermes admin identity. A quorum")
    assert text.endswith("IDENTITY-----\n" + after)
    assert text.count("Hermes") == text.count("keep it offline") == 1
    generate(cluster)


def test_a_rewritten_file_keeps_its_owner(cluster):
    needs.root("to give files to another user")
    www = generate(cluster)
    for path in (cluster.admin, www):
        os.chown(path, 1234, 5678)
    cluster.set_policy()
    cluster.update(www)
    assert {(path.stat().st_uid, path.stat().st_gid) for path in (cluster.admin, www)} == {
        (1234, 5678)
    }


def test_encrypted_role_files_stay_encrypted(cluster, key, lab):
    ana = cluster.new_admin("ana", "--passout", "pass:one")
    ben = cluster.new_admin("ben", "--passout", "pass:two")
    both = [ana.path, ben.path]
    passins = ("--passin", "pass:one", "--passin", "pass:two")
    listed = ("--admin", ana.listed, "--admin", ben.listed, "--quorum", 2)
    cluster.dealer("policy", "set", *listed, *passins, identity=[cluster.admin, *both])

    locked = lab.path("locked.pem")
    run("openssl", "pkey", "-in", key.path, "-aes256", "-passout", "pass:three", "-out", locked)
    cluster.quorum = both
    assert_signs(cluster, cluster.split(locked, *passins, "--passin", "pass:three"))

    assert_refused(cluster, ("reshare",), ana.path, "encrypted and no passphrase")
    assert_refused(cluster, ("reshare", *passins), both[::-1], "ben.pem: the passphrase is wrong")
    cluster.update(ana.path, "--passin", "pass:one")
    cluster.update(ana.path, "--passin", "pass:one", "--passout", "pass:new")
    assert_refused(cluster, ("reshare", "--passin", "pass:one"), ana.path, "passphrase is wrong")
    cluster.dealer("reshare", "--passin", "stdin", identity=ana.path, stdin=b"new\n")
    for path in both:
        assert re.findall("BEGIN (.*?)-", path.read_text()) == ["HERMES ENCRYPTED IDENTITY"]


def test_a_file_from_another_fork_changes_nothing(lab, cluster, key):
    """The nodes lose their disks after one policy, and the admin's old file then sets another."""
    before = lab.file("admin.pem", cluster.admin.read_bytes())
    cluster.dealer("policy", "set", "--backups", "on")
    for node in cluster:
        node.stop()
        shutil.rmtree(node.state)
    start_together(list(cluster))
    cluster.dealer("policy", "set", "--backups", "off", identity=before)

    stored = cluster.admin.read_bytes()
    split = ("split", key.path, "--name", "www", "--threshold", 2, "--out", lab.path("www.key"))
    for command in (split, ("policy", "set", "--link-keys", "on")):
        assert "other policies" in cluster.dealer(*command, status=1).stderr
    assert cluster.admin.read_bytes() == stored
    assert cluster.policy()["version"] == 1
    cluster.dealer(*split, identity=before)


def test_a_node_on_another_fork_raises_the_alarm_and_is_cured_by_node_replace(lab, key):
    cluster = Cluster(lab, 4).start()
    key_file = cluster.split(key)
    *others, forked = cluster
    before = cluster.admin.read_bytes()
    copies = {node: node.copy_state(lab.path("state")) for node in others}
    cluster.dealer("policy", "set", "--backups", "on")
    for node in cluster:
        node.stop()
    for node, copy in copies.items():
        node.state = copy
    cluster.admin.write_bytes(before)
    start_together(others)
    cluster.dealer("policy", "set", "--backups", "off", "--unsafe")
    cluster.update(cluster.cron)

    def forks():
        return [node["policy_forks"] for node in cluster.status()["nodes"][:3]]

    assert forks() == [[], [], []]
    forked.start()
    wait.until(lambda: forks() == 3 * [["d"]], "the alarm")
    cluster.status(status=1)

    forked.stop()
    successor = cluster.replace("d")
    successor.state = forked.state
    successor.start()
    wait.until(lambda: cluster.dealer("status", status=None).status == 0, "a healthy cluster")
    assert_signs(cluster, key_file)
