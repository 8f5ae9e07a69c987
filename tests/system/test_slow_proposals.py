"""Changes that admins sign one after the other, with --proposal and `approve`."""

import os
import pty
import re
import stat
import subprocess
import termios

import pytest
from harness import admin, build, files, proposals, uses, wait
from harness.cluster import Cluster
from harness.custody import assert_decrypts, assert_refused, assert_signs, generate, signs
from harness.node import Node
from harness.proposals import PolicyProposal


@pytest.fixture
def www(cluster):
    """A key from before the policy of ana, ben and cy, of whom it takes two."""
    key_file = generate(cluster)
    cluster.set_admins()
    return key_file


def file_of(cluster, who):
    return cluster.admins[who].path if isinstance(who, str) else who


def propose(cluster, *command, by="ana"):
    path = cluster.lab.path("proposal.pem")
    cluster.dealer(*command, "--proposal", path, identity=file_of(cluster, by))
    return path


def approve(cluster, proposal, *flags, by="ben"):
    return cluster.dealer(
        "approve", proposal, "--yes", *flags, identity=file_of(cluster, by)
    ).stdout


def assert_not_approved(cluster, proposal, *causes, by="ben"):
    assert_refused(cluster, ("approve", proposal, "--yes"), file_of(cluster, by), *causes)


def propose_grant(cluster, client="new", *flags):
    out = cluster.lab.path(f"{client}.key")
    return propose(cluster, "grant", "www", "--client", client, "--out", out, *flags), out


def listing(*admins):
    return [word for each in admins for word in ("--admin", each.listed)]


def test_a_grant_works_only_once_a_second_admin_approves(cluster, key):
    www = cluster.split(key, "--allow", "sign,decrypt")
    cluster.set_admins()
    proposal, out = propose_grant(cluster, "new", "--allow", "sign,decrypt", "--rate", 500)
    assert "needs 1 more of ben, cy" in approve(cluster, proposal, by="ana")
    assert not signs(cluster, out)
    assert_refused(cluster, ("approve", proposal), file_of(cluster, "ben"), "not confirmed")

    told = cluster.dealer(
        "approve", proposal, identity=file_of(cluster, "ben"), stdin=b"y\n"
    ).stdout
    assert re.search("grants key www to client new, pin [0-9a-f]{64}.\nIt may decrypt.* 500 ", told)
    assert_decrypts(cluster, key, www, out)
    assert "in force already" in approve(cluster, proposal, by="cy")
    cluster.dealer("revoke", "www", "--client", "new", identity=file_of(cluster, "cy"))
    assert_not_approved(cluster, proposal, "stale: client new was revoked")


def test_three_admins_sign_in_turn_and_the_file_keeps_its_mode_and_notes(cluster):
    www = generate(cluster)
    cluster.set_admins(names="ana ben cy dee", quorum=3)
    proposal = propose(cluster, "delete", "www", "--yes")
    proposal.write_text("Please sign.\n" + proposal.read_text() + "Ana\n")
    proposal.chmod(0o644)
    assert "deletes key www" in approve(cluster, proposal)
    assert_signs(cluster, www)
    assert re.fullmatch(
        "Please sign.\nHermes proposal[^\n]*\n-.*-\nAna\n", proposal.read_text(), re.DOTALL
    )
    assert stat.S_IMODE(proposal.stat().st_mode) == 0o644
    assert "Deleted key www" in approve(cluster, proposal, by="dee")
    assert not signs(cluster, www)
    newer = generate(cluster)
    approve(cluster, proposal, by="cy")
    assert_signs(cluster, newer)


def test_an_approved_deletion_fails_while_enough_shares_are_left(lab):
    cluster = Cluster(lab, 5).start()
    generate(cluster)
    cluster.set_admins()
    proposal = propose(cluster, "delete", "www", "--yes")
    cluster["d"].stop()
    cluster["e"].stop()
    for _ in range(2):
        result = cluster.dealer(
            "approve", proposal, "--yes", identity=file_of(cluster, "ben"), status=1
        )
        assert "nodes d, e can still sign" in result.stderr
    cluster["d"].start()
    assert "Deleted key" in approve(cluster, proposal)


def test_every_change_of_the_roster_can_be_proposed(cluster, www):
    for verb, name, words in (("add", "d", "adds node d"), ("replace", "a", "replaces node a")):
        node = Node(cluster.lab, name, cluster.lab.path(f"node-{name}.pem"))
        proposal = propose(cluster, "node", verb, f"{name}={node.address}", "--out", node.identity)
        assert node.address not in str(cluster.status())
        assert words in approve(cluster, proposal)
        cluster.update(node.identity)
        assert node.identity.read_text().startswith(f"Hermes identity of node {name} at")
        if name in cluster.nodes:
            cluster[name].stop()
        cluster.nodes[name] = node
        node.start()
        admin.await_key(cluster, holders=list("abcd"))
        cluster.reshare()
    assert "removes node b" in approve(cluster, propose(cluster, "node", "remove", "b"))
    assert admin.node_names(cluster) == list("acd")
    cron = cluster.lab.path("cron.pem")
    assert "the cron identity" in approve(
        cluster, propose(cluster, "cron", "replace", "--out", cron)
    )
    cluster.reshare(status=1)
    cluster.dealer("reshare", identity=cron)
    assert_signs(cluster, www)


def test_the_approver_checks_that_a_roster_is_safe(cluster, www):
    proposal = propose(cluster, "node", "remove", "c", "--unsafe")
    assert_not_approved(cluster, proposal, "key www needs 3 nodes", "--unsafe")
    approve(cluster, proposal, "--unsafe")


def test_the_first_admin_hands_over_and_an_incoming_admin_signs_last(cluster, key):
    www = cluster.split(key, "--allow", "sign,decrypt")
    ana, ben = cluster.new_admin("ana"), cluster.new_admin("ben", "--passout", "pass:b")
    cy = cluster.new_admin("cy")
    terms = (*listing(ana, ben, cy), "--quorum", 2, "--backups", "on")
    proposal = propose(cluster, "policy", "set", *terms, by=cluster.admin)
    told = approve(cluster, proposal, by=ana.path)
    for words in (
        "removes admin admin",
        f"adds admin ben, pin {ben.pin}",
        "from 1 to 2",
        "turns backups on",
        "A leaving admin may have drawn its sealing key",
    ):
        assert words in told
    approve(cluster, proposal, by=ana.path)
    assert cluster.policy()["version"] == 0

    told = approve(cluster, proposal, "--passin", "pass:b", by=ben.path)
    assert f"Policy 1 has the hash {cluster.policy()['hash']}" in told
    assert "ENCRYPTED" in ben.path.read_text()
    assert "Stored policy 1" in approve(cluster, proposal, by=ana.path)
    cluster.quorum = [ana.path, ben.path]
    assert_decrypts(
        cluster, key, www, cluster.grant("new", "--allow", "decrypt", "--passin", "pass:b")
    )


def test_an_incoming_admin_with_an_old_description_can_sign(cluster):
    dee = cluster.new_admin("dee")
    www = generate(cluster)
    _, ben, _ = cluster.set_admins()
    cluster.set_policy()
    proposal = propose(cluster, "policy", "set", *listing(ben, dee))
    approve(cluster, proposal)
    assert "Applied policy 3" in approve(cluster, proposal, by=dee.path)
    cluster.update(ben.path)
    cluster.quorum = [ben.path, dee.path]
    assert_signs(cluster, www, cluster.grant("new"))


def test_a_leaver_cannot_hold_up_its_removal_and_its_revocation_lasts(cluster, www):
    spare = cluster.grant("spare")
    ana, ben, cy = cluster.admins.values()
    proposal = propose(cluster, "policy", "set", *listing(ana, ben))
    cluster.dealer("revoke", "www", "--client", "spare", identity=cy.path)
    assert "late revocation" in approve(cluster, proposal)
    proposal = propose(cluster, "policy", "set")
    assert_not_approved(cluster, proposal, "not an admin|not in the cluster", by="cy")
    approve(cluster, proposal)
    assert any(entry[1] == proposals.TOMBSTONE for entry in PolicyProposal.read(proposal).entries)
    assert not signs(cluster, spare)
    assert_signs(cluster, www)


def test_a_staying_admin_finishes_what_a_leaver_applied(cluster, www):
    cluster.grant("spare")
    ana, ben, cy = cluster.admins.values()
    proposal = propose(cluster, "policy", "set", *listing(ana, ben), "--quorum", 1)
    cluster.dealer("revoke", "www", "--client", "spare", identity=cy.path)
    applied = cluster.dealer("approve", proposal, "--yes", identity=cy.path)
    assert "let an admin who stays repeat" in applied.stderr
    assert "late revocation" in approve(cluster, proposal)
    assert "late revocation" not in approve(cluster, proposal)


def test_issuers_come_and_go_by_proposal(cluster, www):
    issuer = cluster.lab.path("acme.pem")
    proposal = propose(cluster, "issuer", "add", "acme", "--prefix", "web-", "--out", issuer)
    early_update = ("update", issuer, "--out", issuer, "--force")
    assert_refused(cluster, early_update, None, "its proposal is not approved yet")
    assert "adds issuer acme, for up to 100 keys named web-*" in approve(cluster, proposal)
    cluster.update(issuer)
    early = generate(cluster, name="web-1", identity=issuer)
    removal = ("issuer", "remove", "acme")
    ana = file_of(cluster, "ana")
    assert_refused(cluster, (*removal, "--proposal", cluster.lab.path("p")), ana, "holds policy 1")
    cluster.update(ana)
    proposal = propose(cluster, *removal)
    late = generate(cluster, name="web-2", identity=issuer)
    stopped = re.findall("stops (.*)", approve(cluster, proposal))
    assert sorted(stopped) == ["client web-2 of key web-2", "key web-2"]
    assert_signs(cluster, www, early)
    wait.until(lambda: not signs(cluster, late), "the unlisted client to end")


def test_what_a_quorum_has_changed_since_makes_a_proposal_stale(cluster, key):
    cluster.split(key)
    cluster.set_admins()
    grant, _ = propose_grant(cluster)
    deletion = propose(cluster, "delete", "www", "--yes")
    policy = propose(cluster, "policy", "set", "--backups", "on")
    rosters = [propose(cluster, "cron", "replace", "--out", cluster.lab.path("c")) for _ in "12"]

    cluster.grant("new")
    assert_not_approved(cluster, grant, "stale: key www has a client new")
    assert_not_approved(cluster, policy, "stale or incomplete")
    cluster.dealer("reshare", "www", "--from-key", key.path)
    assert_not_approved(cluster, deletion, "stale: key www has been dealt again")
    policy = propose(cluster, "policy", "set", "--backups", "on")
    approve(cluster, rosters[1])
    assert_not_approved(cluster, rosters[0], "stale: the roster has changed")
    assert_not_approved(cluster, policy, "stale: the roster has changed")

    grant, _ = propose_grant(cluster, "other")
    policy = propose(cluster, "policy", "set", "--backups", "on")
    cluster.set_policy()
    for proposal in (grant, policy):
        assert_not_approved(cluster, proposal, "stale: .* the present policy, 2")


def test_an_incoming_admin_who_signs_last_finds_a_stale_proposal_out(cluster):
    generate(cluster)
    ana = cluster.new_admin("ana")
    proposal = propose(cluster, "policy", "set", *listing(ana), by=cluster.admin)
    cluster.grant("new")
    assert_not_approved(cluster, proposal, "stale or incomplete", by=ana.path)
    cluster.set_policy()
    assert_not_approved(cluster, proposal, "stale: the nodes have a newer policy", by=ana.path)


def test_a_bad_file_is_refused(cluster, www, lab):
    foreign = Cluster(lab, 2).start()
    signed_by_ana = (96).to_bytes(4, "big") + bytes.fromhex(cluster.admins["ana"].pin)
    for good in (propose_grant(cluster)[0], propose(cluster, "policy", "set")):
        text, contents = good.read_bytes(), proposals.contents_of(good)
        signature = contents.index(signed_by_ana) + 40
        altered = bytearray(contents)
        altered[signature] ^= 1
        for bad, cause in (
            (files.DAMAGE["flipped bit"](text), "checksum is wrong"),
            (files.DAMAGE["cut short"](text), "damaged or cut short"),
            (proposals.armoured(contents + b"\0"), "malformed|empty or too long"),
            (proposals.armoured(bytes(altered)), "wrong signature"),
            (files.with_byte(good, len(files.MAGIC) + 1, 2), "format 2"),
            (text + propose(cluster, "delete", "www", "--yes").read_bytes(), "more than one"),
            (cluster.cron.read_bytes(), "not a Hermes proposal"),
            (b"", "not a Hermes proposal"),
        ):
            assert_not_approved(cluster, lab.file("bad.pem", bad), cause)
        assert_not_approved(cluster, good, "another cluster", by=foreign.admin)
        assert_not_approved(cluster, good, "cron identity", by=cluster.cron)
    huge = lab.folder("huge") / "proposal.pem"
    huge.write_bytes(good.read_bytes())
    os.truncate(huge, (128 << 20) + 1)
    assert_not_approved(cluster, huge, "larger than 128 MiB")


@pytest.mark.parametrize(
    "mangle",
    [
        lambda text: "".join(f"> {line}\r\n" for line in text.splitlines()).encode(),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("\n", " ").encode("utf-8-sig"),
    ],
    ids=["quoted", "utf-16", "one line"],
)
def test_files_survive_mail_and_editors(cluster, lab, mangle):
    description, ana = lab.path("cluster.pem"), lab.path("ana.pem")
    cluster.dealer("describe", "--out", description)
    description.write_bytes(mangle(description.read_text()))
    made = cluster.dealer(
        "admin", "new", "--cluster", description, "--out", ana, "--passout", "pass:a"
    )
    proposal = propose(
        cluster, "policy", "set", "--admin", f"ana={made.stdout.strip()}", by=cluster.admin
    )
    for path in (proposal, ana):
        path.write_bytes(mangle(path.read_text()))
    assert "Applied policy 1" in approve(cluster, proposal, "--passin", "pass:a", by=ana)
    assert "Stored" not in approve(cluster, proposal, "--passin", "pass:a", by=ana)


def forge(cluster, proposal, change, signer):
    parts = PolicyProposal.read(proposal)
    change(parts)
    return cluster.lab.file("forged.pem", parts.signed_by(signer))


def test_a_signer_checks_the_manifest_the_roster_and_the_sealed_keys(cluster, www):
    before = files.roster_of(cluster.cron)[4:]
    cluster.dealer("cron", "replace", "--out", cluster.cron, "--force")
    cluster.grant("second")
    ana = file_of(cluster, "ana")
    proposal = propose(cluster, "policy", "set")
    body = proposals.client_body(uses.only_key(cluster["a"]), "extra")
    client = proposals.first_admins_entry(cluster.admin, proposals.CLIENT, b"x" * 32, body)
    roster = proposals.first_admins_entry(
        cluster.admin, proposals.ROSTER, bytes(32), before[46:-64], 2**62
    )

    def without(kind):
        return lambda parts: setattr(parts, "entries", [e for e in parts.entries if e[1] != kind])

    def unsealed(at):
        return lambda parts: setattr(
            parts, "terms", parts.terms.replace(parts.sealed_keys[at], bytes(80))
        )

    for change, cause in (
        (lambda parts: parts.entries.append(client), "lists a client that is not valid"),
        (lambda parts: parts.entries.append(roster), "lists a roster that is not valid"),
        (
            lambda parts: setattr(parts, "roster", roster),
            "roster is not one that the admins signed",
        ),
        (lambda parts: setattr(parts, "roster", before), "roster has changed"),
        (without(proposals.CLIENT), "lacks a client"),
        (without(proposals.KEY), "lacks a key"),
        (unsealed(1), "does not open for ben"),
        (unsealed(-1), "does not open the present one"),
    ):
        assert_not_approved(cluster, forge(cluster, proposal, change, ana), cause)
    assert "Applied" in approve(cluster, forge(cluster, proposal, lambda _: None, ana))
    assert_signs(cluster, www)


def test_a_manifest_lists_the_roster_that_only_a_record_has(lab, key):
    cluster = Cluster(lab, 3).start()
    www = cluster.split(key)
    before = files.roster_of(cluster.cron)[4:]
    cluster["c"].stop()  # so that no reshare can follow the new roster
    cluster.dealer("cron", "replace", "--out", cluster.cron, "--force")
    proposal = propose(cluster, "policy", "set", "--unsafe", by=cluster.admin)
    short = forge(cluster, proposal, lambda parts: parts.entries.remove(before), cluster.admin)
    assert_refused(cluster, ("approve", short, "--yes", "--unsafe"), None, "lacks a roster")
    approve(cluster, proposal, "--unsafe", by=cluster.admin)
    cluster["c"].wipe()
    cluster["c"].start()
    admin.await_key(cluster, holders=list("abc"))
    assert_signs(cluster, www)


def test_the_first_admin_cannot_keep_an_entry_in_reserve(cluster):
    generate(cluster)
    ana = cluster.new_admin("ana")
    proposal = propose(cluster, "policy", "set", *listing(ana), by=cluster.admin)
    body = proposals.client_body(uses.only_key(cluster["a"]), "extra")
    hidden = proposals.first_admins_entry(cluster.admin, proposals.CLIENT, b"x" * 32, body)
    padded = forge(cluster, proposal, lambda parts: parts.entries.append(hidden), cluster.admin)
    assert_not_approved(cluster, padded, "a client that no node reports", by=ana.path)
    assert "Applied" in approve(cluster, proposal, by=ana.path)


def test_misused_proposals_write_nothing(cluster, lab):
    generate(cluster)
    out = lab.path("out")
    grant = ("grant", "www", "--client", "new", "--out", out, "--force", "--proposal")
    assert_refused(cluster, (*grant, lab.path("p")), None, "needs no approval")
    ana, _, _ = cluster.set_admins()
    for path, cause in ((out, "named for two files"), (ana.path, "identity in use")):
        result = cluster.dealer(*grant, path, identity=ana.path, status=1)
        assert cause in result.stderr
        assert not list(lab.directory.glob(out.name + "*"))
    cluster.dealer(
        "keygen", "--name", "n", "--threshold", 2, "--out", out, "--proposal", "p", status=64
    )


def test_a_terminal_is_asked_for_the_passphrase_and_the_approval(cluster):
    ana = cluster.new_admin("ana", "--passout", "pass:hush")
    proposal = propose(cluster, "policy", "set", *listing(ana), by=cluster.admin)
    master, terminal = pty.openpty()
    command = [
        "setsid",
        "--ctty",
        "--wait",
        build.DEALER,
        "approve",
        proposal,
        "--identity",
        ana.path,
    ]
    screen = b""
    with subprocess.Popen(command, stdin=terminal, stdout=terminal, stderr=terminal) as dealer:
        os.close(terminal)
        for prompt, answer in (
            (b"Passphrase of", b"hush\n"),
            (b"[y/N]", b"y\n"),
            (b"Applied", b""),
        ):
            while prompt not in screen:
                screen += os.read(master, 4096)
            if b"hush" in answer:  # the prompt comes a moment before that
                wait.until(lambda: not termios.tcgetattr(master)[3] & termios.ECHO, "no echo")
            os.write(master, answer)
        assert dealer.wait(wait.PATIENCE) == 0
    os.close(master)
    assert b"hush" not in screen
    assert cluster.policy()["version"] == 1
