"""What status and the health checks tell scripts and people."""

import hashlib
import http.client
from contextlib import closing

from harness import build, custody, keys, ports, released, shares, wait
from harness.cluster import Cluster
from harness.process import run

FROM_KEY = "--from-key"
RESTORE = "'hermes-dealer restore BACKUP {}' if you have a backup; otherwise make a new key"


def probe(port, path):
    with closing(http.client.HTTPConnection(ports.HOST, port, timeout=wait.PATIENCE)) as link:
        link.request("GET", path)
        reply = link.getresponse()
        return reply.status, reply.read().decode().split(":")[0].strip()


def test_the_probes_follow_a_node_from_its_start_to_its_removal(lab):
    cluster, port = Cluster(lab, 3), lab.port()
    node = cluster["c"]
    node.launch("--metrics", f"{ports.HOST}:{port}")
    node.process.wait_for_log("listening on")
    health, readiness = probe(port, "/healthz"), probe(port, "/readyz")
    assert health == (200, "ok")
    # On a loaded machine the node may have stopped waiting for its peers already.
    assert readiness == (503, "starting") or ": ready" in node.log
    for name in "ab":
        cluster[name].launch()
    for each in cluster:
        each.wait_until_ready()
    wait.until(lambda: probe(port, "/readyz") == (200, "ready"), "readiness")
    cluster.dealer("node", "remove", "c")
    wait.until(lambda: probe(port, "/readyz") == (503, "retired"), "the removal")
    assert probe(port, "/healthz") == (200, "ok")


def test_it_has_versions_and_fingerprints(lab, key):
    cluster, old = Cluster(lab, 3), released.programs().auxd
    cluster["b"].program = [old]
    cluster.start()
    expected = {}
    for name, original in (("rsa", key), ("ec", keys.ec())):
        cluster.split(original, name=name)
        spki = run("openssl", "pkey", "-in", original.path, "-pubout", "-outform", "DER").output
        expected[name] = hashlib.sha256(spki).hexdigest()
    cluster["c"].stop()
    report = cluster.status()
    assert {each["name"]: each["fingerprint"] for each in report["keys"]} == expected
    versions = [run(program, "--version").stdout.split()[1] for program in (build.AUXD, old)]
    assert [node["version"] for node in report["nodes"]] == [*versions, None]
    # The version travels in a message that the released dealer and node never send or get.
    cluster.dealer_program = released.programs().dealer
    assert [node["up"] for node in cluster.status()["nodes"]] == [True, True, False]


def test_the_table_groups_keys_with_one_problem_and_the_json_does_not(cluster, key):
    names = [f"k{number}" for number in range(7)]
    for name in names:
        cluster.split(key, name=name)
    cluster.split(key, name="all", threshold=3)
    cluster["b"].stop()
    cluster["c"].stop()
    lines = cluster.dealer("status", status=2).stdout.split("\n\n")[0].splitlines()
    assert len(lines) <= 7
    assert "  key all cannot sign: it needs 2 more nodes" in lines
    (group,) = (line for line in lines if line.endswith("cannot sign: it needs 1 more node"))
    assert group.startswith("  each of 7 keys (")
    assert "and 2 more)" in group
    assert sum(name in group for name in names) == 5
    problems = cluster.status(status=2)["problems"]
    assert all(f"key {name} cannot sign: it needs 1 more node" in problems for name in names)


def advice_for(cluster, *names):
    """What status says of each key after the loss of all shares but one."""
    shares.settle(cluster)
    for name in "ab":
        cluster[name].wipe()
    for name in "ab":
        cluster[name].launch()

    def losses():
        found = [text for text in cluster.status()["problems"] if "too few shares" in text]
        return len(found) == len(names) and {text.split()[1][:-1]: text for text in found}

    found = wait.until(losses, "the loss")
    return [(FROM_KEY in found[name], RESTORE.format(name) in found[name]) for name in names]


def test_only_a_key_with_an_original_is_sent_to_from_key(lab, cluster, key):
    custody.generate(cluster, name="ec-made")
    refusal = cluster.dealer("node", "remove", "c", status=1).stderr
    assert (FROM_KEY in refusal, RESTORE.format("ec-made") in refusal) == (False, True)
    custody.generate(cluster, "--type", "rsa:2048", name="rsa-made")
    cluster.split(key, name="rsa")
    cluster.split(keys.ec(), name="ec")
    cluster.dealer_program = released.programs().dealer
    cluster.split(key, name="old-rsa")
    custody.generate(cluster, name="old-ec")
    cluster.dealer_program = build.DEALER
    advice = advice_for(cluster, "ec-made", "rsa-made", "rsa", "ec", "old-rsa", "old-ec")
    assert advice == [(False, True)] * 2 + [(True, False)] * 3 + [(True, True)]
    lines = cluster.dealer("status", status=2).stdout.splitlines()
    assert any("each of 2 keys" in x and x.endswith(RESTORE.format("NAME")) for x in lines)


def test_the_keys_of_an_issuer_and_restored_keys_keep_their_advice(lab, cluster, key):
    cluster.set_policy("--backups", "on")
    issuer, backup = cluster.add_issuer("bot", "bot-"), lab.path("backup")
    custody.generate(cluster, name="bot-made", identity=issuer)
    flags = ("--name", "bot-split", "--threshold", 2, "--out", lab.path("split.key"))
    cluster.dealer("split", key.path, *flags, identity=issuer)
    custody.generate(cluster, name="restored")
    cluster.dealer("backup", "--out", backup)
    cluster.dealer("restore", backup, "restored", "--yes")
    advice = advice_for(cluster, "bot-made", "restored", "bot-split")
    assert advice == [(False, True), (False, True), (True, False)]


def test_advice_that_names_the_key_is_grouped_too(cluster, key):
    for name in ("one", "two"):
        cluster.split(key, name=name)
    for name in "ab":
        cluster[name].wipe()
    cluster["c"].stop()
    for path in cluster["c"].files("share-*") + cluster["c"].files("adopted-*"):
        path.unlink()
    cluster.start()
    line = "no reachable node has adopted its last deal"
    wait.until(lambda: sum(line in text for text in cluster.status()["problems"]) == 2, "the loss")
    (group,) = (x for x in cluster.dealer("status", status=2).stdout.splitlines() if line in x)
    assert group.startswith("  each of 2 keys (")
    assert group.endswith("'hermes-dealer reshare NAME --from-key FILE'")
