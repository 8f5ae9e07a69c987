"""What status and the health checks tell scripts and people."""

import hashlib
import http.client
from contextlib import closing

from harness import build, keys, ports, released, shares, wait
from harness.cluster import Cluster
from harness.process import run

CONDITION = "if the key was split from a file, 'hermes-dealer reshare "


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


def test_advice_for_a_generated_key_does_not_assume_an_original(lab, cluster):
    cluster.dealer("keygen", "--name", "made", "--threshold", 2, "--out", lab.path("made.key"))
    shares.settle(cluster)
    texts = [cluster.dealer("node", "remove", "c", status=1).stderr]
    for name in "ab":
        cluster[name].wipe()
    for name in "ab":
        cluster[name].launch()
    wait.until(lambda: "too few shares" in " ".join(cluster.status()["problems"]), "the loss")
    texts.append(cluster.dealer("status", status=2).stdout)
    for text in texts:
        assert text.count("--from-key") == text.count(CONDITION) > 0, text
        assert "'hermes-dealer restore'" in text
