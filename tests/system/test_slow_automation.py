"""--ensure and --json on each command, and the other flags that are meant for scripts."""

import json
import os

import pytest
from harness import admin, build, custody, errors, keys, needs, openssl, ports
from harness.cluster import Cluster
from harness.ensure import assert_differs, assert_idle, report, state, twice
from harness.process import run


def test_init(lab):
    folder = lab.path("made-\udcff")  # not UTF-8, which JSON cannot hold

    def init(*nodes, status=0):
        command = ("init", "--ensure", "--json", "--force", "--out", folder, *nodes)
        return json.loads(run(build.DEALER, *command, status=status).stdout)

    first = init("a=127.0.0.1", "b=127.0.0.2")
    assert (first["changed"], first["nodes"]) == (True, ["a", "b"])
    with errors.untouched(folder):
        assert init("b=127.0.0.2:7411", "a=127.0.0.1") == {**first, "changed": False}
        assert "is at 127.0.0.2" in init("a=127.0.0.1", "b=127.0.0.3", status=1)["error"]
        assert "nodes are a, b" in init("a=127.0.0.1", "c=127.0.0.2", status=1)["error"]
    nodes = ("a=127.0.0.1", "b=127.0.0.2")
    (folder / "node-a.pem").replace(folder / "node-b.pem")
    with errors.untouched(folder):
        assert "node-b.pem holds another identity" in init(*nodes, status=1)["error"]
    (folder / "node-b.pem").unlink()  # as init advises
    with errors.untouched(folder):
        again = init(*nodes)
    assert (again["changed"], first["absent"]) == (False, [])
    assert [path.rpartition("/")[2] for path in again["absent"]] == ["node-a.pem", "node-b.pem"]
    (folder / "admin.pem").unlink()
    with errors.untouched(folder):
        assert "admin.pem is missing" in init(*nodes, status=1)["error"]


def test_ensure_opens_encrypted_files_with_the_flag_that_it_advises(lab, cluster):
    nodes = [f"{node.name}={node.address}" for node in cluster]
    init = ("init", "--out", cluster.directory, *nodes)
    one, two = ("--passin", "pass:one"), ("--passin", "pass:two")
    new = ("admin", "new", "--cluster", lab.file("described", b""), "--out", lab.path("ana.pem"))
    cluster.dealer("describe", "--out", new[3], "--force")
    cluster.dealer(*new, "--passout", "pass:one")
    assert_differs(cluster, new, "give it with --passout")

    cluster.update(cluster.cron, "--passout", "pass:two")
    cron = ("cron", "replace", "--out", cluster.cron, "--force")
    assert_differs(cluster, cron, "give it with --passin")
    assert_differs(cluster, (*cron, *one), "passphrase is wrong")
    assert_idle(cluster, *cron, *two)

    cluster.update(cluster.admin, "--passout", "pass:one")
    assert_differs(cluster, init, "admin.pem.*give it with --passin")
    assert_differs(cluster, (*init, *one), "cron.pem.*give it with --passin")
    assert_differs(cluster, (*init, *two, *one), "passphrase is wrong")
    assert_idle(cluster, *init, *one, *two)
    errors.assert_explains(cluster.dealer(*init, *one, status=64), "--ensure")


def test_ensure_retires_no_identity_whose_file_has_gone_to_its_host(lab, cluster, key):
    out, address = lab.path("moved.pem"), f"{ports.HOST}:{lab.port()}"
    new_key = ("--threshold", 2, "--name")
    for command, cause in [
        (("split", key.path, *new_key, "www"), "is missing"),
        (("keygen", *new_key, "ec"), "is missing"),
        (("grant", "www", "--client", "web"), "is missing"),
        (("issuer", "add", "bot", "--prefix", "bot-"), "is missing"),
        (("node", "add", f"d={ports.HOST}:{lab.port()}"), "is not its file"),
        (("node", "replace", f"d={address}", "--unsafe"), f"d is at {address}, and .* is missing"),
        (("node", "replace", "d", "--unsafe"), "is missing; put it back, or leave out --ensure"),
        (("cron", "replace"), "is missing; .* leave out --ensure"),
    ]:
        cluster.dealer(*command, "--out", out)
        assert_idle(cluster, *command, "--out", out)
        out.rename(lab.path("on-its-host.pem"))
        assert_differs(cluster, (*command, "--out", out, "--force"), cause)


def test_keys_and_clients(lab, cluster, key):
    out, web, absent = lab.path("www.key"), lab.path("web.key"), lab.path("absent.key")

    def split(source=key.path, threshold=2, out=out, rate=("--rate", 50)):
        return ("split", source, "--name", "www", "--threshold", threshold, "--out", out, *rate)

    first, second = twice(cluster, *split())
    assert second == {**first, "changed": False}
    assert (first["mode"], first["nodes"], first["file"]) == ("t-rsa", ["a", "b", "c"], str(out))
    assert cluster.keys()["www"]["clients"][0]["rate"] == 50
    assert cluster.dealer(*split(), "--ensure").stdout.startswith("Nothing to do: ")
    assert "already exists" in cluster.dealer(*split(), status=1).stderr

    grant = ("grant", "www", "--client", "web", "--out")
    twice(cluster, *grant, web)
    for command, cause in [
        (split(source=keys.ec().path), "another key"),
        (split(threshold=3), "threshold 2"),
        (split(rate=()), "--rate 50"),
        (split(out=absent), "is missing"),
        (split(out=web), "not its key file"),
        ((*grant, out, "--force"), "not its key file"),
        ((*grant, web, "--allow", "sign,decrypt"), "--allow sign"),
        (("grant", "www", "--client", "new", "--out", web), "already exists"),
        (("keygen", "--name", "www", "--threshold", 2, "--out", out), "RSA key of 2048 bits"),
    ]:
        assert_differs(cluster, command, cause)

    checked = report(cluster, "check", web, env=lab.provider_env)
    assert (checked["ok"], checked["client"]) == (True, "web")
    assert [node["ok"] for node in checked["nodes"]] == [True] * 3
    twice(cluster, "revoke", "www", "--client", "web")
    failed = report(cluster, "check", web, env=lab.provider_env, status=1)
    assert [failed["ok"], *(node["ok"] for node in failed["nodes"])] == [False] * 4
    assert_differs(cluster, (*grant, web), "already exists")
    twice(cluster, *grant, web, "--force")
    custody.assert_signs(cluster, web)

    twice(cluster, "delete", "www", "--yes")
    assert_idle(cluster, "revoke", "www", "--client", "web")


def test_reshare(cluster, key):
    assert report(cluster, "reshare") == {"ok": True, "changed": False, "keys": []}
    cluster.split(key)
    assert report(cluster, "reshare", "--ensure", "--max-age", 3600)["changed"] is False
    assert cluster.epochs() == {"www": 1}
    for epoch, flags in [(2, ()), (3, ("--max-age", 0))]:
        done = report(cluster, "reshare", "--ensure", "--quiet", *flags, identity=cluster.cron)
        assert (done["changed"], done["keys"][0]["epoch"]) == (True, epoch)
    first, second = twice(cluster, "reshare", "www", "--from-key", key.path, "--threshold", 3)
    assert first["mode"] == second["mode"] == "d-rsa"


def test_keygen_claims_no_secret_memory_if_it_cannot_lock_any(lab, cluster):
    if build.sanitizer_runtimes():
        needs.unavailable("a sanitizer makes mlock succeed whatever the limit")
    powerless = ("setpriv", "--bounding-set=-ipc_lock", "--inh-caps=-ipc_lock")
    wrapper = ("prlimit", "--memlock=0", *(powerless if os.geteuid() == 0 else ()))
    flags = ("--name", "www", "--threshold", 2, "--out", lab.path("www.key"), "--type", "rsa:2048")
    said = run(*wrapper, build.DEALER, "--identity", cluster.admin, "keygen", *flags)
    assert "may reach swap" in said.stderr
    assert "unlocked memory" in said.stdout
    assert "secret memory" not in said.stdout


def test_keygen_makes_rsa_keys(lab, cluster):
    out = lab.path("www.key")
    keygen = ("keygen", "--name", "www", "--threshold", 2, "--out", out, "--rate", 70)
    rsa = (*keygen, "--allow", "sign,decrypt", "--type")
    too_high = ("keygen", "--name", "www", "--threshold", 4, "--out", out, "--type", "rsa:8192")
    assert_differs(cluster, too_high, "impossible on 3 nodes")
    before = set(state(cluster))
    said = cluster.dealer(*rsa, "rsa:2048")
    assert ("secret memory" in said.stdout, "swap" in said.stderr) == (True, False)
    assert [path for path in set(state(cluster)) - before if "entry-" not in path.name] == [out]
    assert assert_idle(cluster, *rsa, "rsa:2048")["mode"] == "t-rsa"
    assert_differs(cluster, (*rsa, "rsa:3072"), "RSA key of 2048 bits")
    assert cluster.keys()["www"]["clients"][0]["rate"] == 70

    public = lab.file(
        "public.pem", openssl.with_provider(lab, "pkey", "-in", out, "-pubout").output
    )
    signed = openssl.with_provider(lab, "dgst", "-sha256", "-sign", out, stdin=b"text").output
    verify = ("-verify", public, "-signature", lab.file("signature", signed))
    run("openssl", "dgst", "-sha256", *verify, stdin=b"text")

    odd = ("--name", "odd", "--threshold", 3, "--out", lab.path("odd.key"), "--type", "RSA:2056")
    assert twice(cluster, "keygen", *odd)[0]["mode"] == "d-rsa"

    ec = ("keygen", "--name", "ec", "--threshold", 2, "--out", lab.path("ec.key"))
    twice(cluster, *ec)
    assert_differs(cluster, (*ec, "--curve", "P-384"), "EC key of 256 bits")


KEYGEN = "keygen --name k --threshold 2 --out k.key"


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (f"{KEYGEN} --type rsa:1024", "2048"),
        (f"{KEYGEN} --type rsa:2049", "multiple of 8"),
        (f"{KEYGEN} --type dsa", "rsa:BITS"),
        (f"{KEYGEN} --type rsa:2048 --curve P-256", "exclude"),
        (f"{KEYGEN} --allow decrypt", "cannot decrypt"),
        ("revoke --client c", "missing"),
        ("revoke www --client c --all-keys", "not both"),
        ("reshare --max-age 5", "needs --ensure"),
    ],
)
def test_wrong_usage_prints_no_json(tmp_path, command, cause):
    flags = ("--json", "--identity", "admin.pem")
    result = run(build.DEALER, *command.split(), *flags, status=64, cwd=tmp_path)
    errors.assert_explains(result, cause)
    assert result.stdout == ""


def test_revoke_on_all_keys_fails_while_a_deletion_is_unfinished(lab, key):
    cluster = Cluster(lab, 5).start()
    for name in ("old", "www"):
        cluster.split(key, name=name)
        cluster.grant("web", name=name)
    for name in "de":
        cluster[name].stop()
    cluster.dealer("delete", "old", "--yes", status=1)
    revoke, cause = ("revoke", "--client", "web"), "deletion of key old is unfinished"
    assert_differs(cluster, (*revoke, "old"), cause)
    for name in "de":
        cluster[name].start()
    said = cluster.dealer(*revoke, "--all-keys", "--ensure", "--json", status=1)
    assert cause in said.stderr
    assert [json.loads(said.stdout)[field] for field in ("keys", "failed")] == [["www"], ["old"]]
    cluster.dealer("delete", "old", "--yes")
    assert_idle(cluster, *revoke, "--all-keys")


def test_revoke_on_all_keys(cluster, key):
    names = {"one": 2, "two": 3, "other": 2}
    own = [cluster.split(key, name=name, threshold=k) for name, k in names.items()]
    granted = [cluster.grant("web", name=name) for name in ("one", "two")]
    custody.assert_signs(cluster, *granted)
    revoke = ("revoke", "--client", "web", "--all-keys")

    # One node is enough to stop a D-RSA key, but not to stop the other, or to list them all.
    cluster["b"].stop()
    cluster["c"].stop()
    partial = report(cluster, *revoke, "--ensure", status=1)
    assert (partial["keys"], partial["failed"]) == (["two"], ["one"])
    assert_differs(cluster, ("revoke", "one", "--client", "x"), "needs 2 of the 3")
    assert_differs(cluster, ("revoke", "--all-keys", "--client", "x"), "needs 2 of the 3")
    cluster["b"].start()
    cluster["c"].start()
    assert report(cluster, *revoke, "--ensure")["keys"] == ["one"]
    assert [custody.signs(cluster, path) for path in granted] == [False, False]
    custody.assert_signs(cluster, *own)
    assert report(cluster, *revoke, "--ensure")["changed"] is False
    errors.assert_explains(cluster.dealer(*revoke, status=1), "no key has a client web")


def test_an_issuer_revokes_on_all_of_its_own_keys_only(lab, cluster, key):
    issuer, own, granted = cluster.add_issuer("bot", "bot-"), lab.path("own"), lab.path("granted")
    flags = ("--name", "bot-www", "--threshold", 2, "--out", own)
    cluster.dealer("split", key.path, *flags, identity=issuer)
    cluster.dealer("grant", "bot-www", "--client", "web", "--out", granted, identity=issuer)
    cluster.split(key)
    foreign = cluster.grant("web")
    first, _ = twice(cluster, "revoke", "--client", "web", "--all-keys", identity=issuer)
    assert first["keys"] == ["bot-www"]
    assert [custody.signs(cluster, path) for path in (granted, foreign)] == [False, True]


def test_identities_and_policies(lab, cluster):
    description, ana, bot, cron = (lab.path(f"{name}.pem") for name in ("d", "ana", "bot", "cron"))
    twice(cluster, "describe", "--out", description)
    new = ("admin", "new", "--cluster", description, "--out")
    first, second = twice(cluster, *new, ana)
    assert first["pin"] == second["pin"] == cluster.dealer(*new, ana, "--ensure").stdout.strip()
    assert_differs(cluster, (*new, cluster.cron, "--force"), "no admin file")
    assert_differs(cluster, (*new, ana, "--passout", "pass:word"), "not encrypted")

    assert_idle(cluster, "cron", "replace", "--out", cluster.cron)
    cluster.dealer("cron", "replace", "--out", cron)
    assert_differs(cluster, ("cron", "replace", "--out", cluster.cron), "already exists")
    twice(cluster, "cron", "replace", "--out", cluster.cron, "--force")

    assert_idle(cluster, "policy", "set", "--backups", "off")
    first, second = twice(cluster, "policy", "set", "--backups", "on")
    assert first["policy_version"] == second["policy_version"] == 1
    assert_differs(cluster, ("describe", "--out", description), "already exists")
    twice(cluster, "describe", "--out", description, "--force")

    add = ("issuer", "add", "bot", "--prefix", "bot-", "--out")
    twice(cluster, *add, bot)
    assert_differs(cluster, (*add, bot, "--max-keys", 5), "--max-keys 100")
    assert_differs(cluster, (*add, ana), "no issuer file")
    assert_differs(cluster, ("delete", "www", "--yes"), "does not belong", identity=bot)
    twice(cluster, "issuer", "remove", "bot")


def test_approve(lab, cluster, key):
    ana, ben, cy = (person.path for person in cluster.set_admins(quorum=3))
    cluster.split(key)
    for change in [
        ("grant", "www", "--client", "web", "--out", lab.path("web.key")),
        ("policy", "set", "--backups", "on"),
    ]:
        path = lab.path("proposal.pem")
        assert twice(cluster, *change, "--proposal", path, identity=ana)[1]["proposal"] == str(path)
        for identity, applied in [(ben, False), (cy, True)]:
            reports = twice(cluster, "approve", path, "--yes", identity=identity)
            assert [each["applied"] for each in reports] == [applied] * 2


def test_backup_and_restore(lab, key):
    cluster = Cluster(lab, 3).start()
    cluster.dealer("policy", "set", "--backups", "on")
    key_file, saved = cluster.split(key), lab.path("backup")
    backup = ("backup", "--out", saved)
    assert [each["keys"] for each in twice(cluster, *backup)] == [["www"]] * 2
    cluster.reshare()
    assert_idle(cluster, *backup)
    cluster.grant("web")
    assert_differs(cluster, backup, "already exists")
    twice(cluster, *backup, "--force")

    assert assert_idle(cluster, "restore", saved, "--check")["keys"] == ["www"]
    export = ("restore", saved, "--export")
    twice(cluster, *export, lab.path("whole.pem"))
    assert_idle(cluster, *export, lab.file("same.pem", b"Other bytes\n" + key.path.read_bytes()))
    other = lab.file("other.pem", keys.rsa(serial=1).path.read_bytes())
    assert_differs(cluster, (*export, other), "already exists")
    admin.await_key(cluster, holders=["a", "b", "c"])
    assert_idle(cluster, "restore", saved)
    for node in cluster:
        node.wipe()
    cluster.start()
    first, second = twice(cluster, "restore", saved, "--yes")
    assert (first["keys"], second["keys"]) == (["www"], [])
    custody.assert_signs(cluster, key_file)
