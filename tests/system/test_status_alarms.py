"""Link alarms, policy forks, old policies and issuers, as `status` and the metrics show them."""

import json
import re
import shutil
import urllib.request

from harness import ports, shares, wait
from harness.disk import Disk

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def by_node(cluster, field):
    return {node["name"]: node[field] for node in cluster.status()["nodes"]}


def wait_for(cluster, field, expected):
    wait.until(lambda: by_node(cluster, field) == expected, f"{field} to be {expected}")


def wait_until_healthy(cluster):
    wait.until(lambda: cluster.status()["status"] == "healthy", "a healthy cluster")


def scrape(lab, node):
    """Restarts the node with metrics, and gives a function that reads them."""
    address = f"{ports.HOST}:{lab.port()}"
    node.restart("--metrics", address)

    def samples():
        with DIRECT.open(f"http://{address}/metrics", timeout=wait.PATIENCE) as reply:
            return dict(re.findall(r"^hermes_(\S+) (\S+)$", reply.read().decode(), re.MULTILINE))

    return samples


def test_without_a_policy_the_table_does_not_mention_one(cluster, key):
    cluster.split(key)
    report = cluster.status(status=0)
    assert (report["policy_version"], report["keys"][0]["issuer"]) == (0, None)
    for node in report["nodes"]:
        assert (node["policy_version"], node["link_alarms"], node["policy_forks"]) == (0, [], [])
    assert not re.search("policy|issuer", cluster.dealer("status").stdout, re.IGNORECASE)


def test_a_link_alarm_is_shown_until_the_node_is_replaced(lab, cluster, key):
    samples = scrape(lab, cluster["a"])
    cluster.split(key)
    cluster.dealer("policy", "set", "--link-keys", "on")
    cluster.reshare()
    wait_until_healthy(cluster)
    assert (samples()['peer_link_alarm{peer="c"}'], samples()["policy_version"]) == ("0", "1")

    cluster["c"].wipe()
    cluster["c"].launch()
    wait_for(cluster, "link_alarms", {"a": ["c"], "b": ["c"], "c": ["a", "b"]})
    table = cluster.dealer("status", status=1).stdout
    assert re.search(r"node a has a link alarm with c: .*node replace", table)
    assert "up, link alarm" in table
    assert [samples()[f'peer_link_alarm{{peer="{peer}"}}'] for peer in "bc"] == ["0", "1"]

    cluster["c"].kill()
    cluster.replace("c").start()
    wait_until_healthy(cluster)
    assert samples()['peer_link_alarm{peer="c"}'] == "0"


def test_a_policy_fork_is_shown_until_the_node_is_replaced(lab, cluster):
    unaware = lab.file("admin.pem", cluster.admin.read_bytes())
    unaware.chmod(0o600)
    cluster.dealer("policy", "set", "--backups", "on", identity=unaware)
    cluster["c"].stop()
    forked = shutil.copytree(cluster["c"].state, lab.path("forked"))
    for node in cluster:
        node.wipe()
    cluster.start()
    cluster.dealer("policy", "set", "--backups", "on")
    samples = scrape(lab, cluster["a"])
    wait_until_healthy(cluster)
    assert samples()['peer_policy_fork{peer="c"}'] == "0"

    cluster["c"].wipe()
    cluster["c"].state = forked
    cluster["c"].start()
    wait.until(lambda: by_node(cluster, "policy_forks")["a"] == ["c"], "the fork")
    assert re.search(
        r"node a has a policy fork with c: .*node replace",
        cluster.dealer("status", status=1).stdout,
    )
    assert samples()['peer_policy_fork{peer="c"}'] == "1"

    cluster["c"].kill()
    cluster.replace("c").start()
    wait_until_healthy(cluster)


def test_a_node_whose_policy_is_behind_is_named(lab, cluster):
    node, disk = cluster["c"], Disk(lab, "full")
    node.stop()
    cluster.dealer("policy", "set", "--backups", "on", "--unsafe")
    assert by_node(cluster, "policy_version") == {"a": 1, "b": 1, "c": None}
    node.start(env=disk.env)
    table = cluster.dealer("status", status=1).stdout
    assert "Policy version 1\n" in table
    assert "node c has stored policy 0, not 1" in table
    assert by_node(cluster, "policy_version") == {"a": 1, "b": 1, "c": 0}
    disk.set("healthy")
    wait_until_healthy(cluster)
    assert by_node(cluster, "policy_version") == {"a": 1, "b": 1, "c": 1}


def test_an_issuer_sees_its_own_keys_only(lab, cluster, key):
    cluster.split(key)
    issuer, out = lab.path("issuer.pem"), lab.path("acme.key")
    cluster.dealer("issuer", "add", "acme", "--prefix", "acme-", "--out", issuer)
    flags = ("--name", "acme-1", "--threshold", 2, "--out", out)
    cluster.dealer("split", key.path, *flags, identity=issuer)
    shares.settle(cluster)
    owners = {name: row["issuer"] for name, row in cluster.keys().items()}
    assert owners == {"acme-1": "acme", "www": None}
    assert re.search(r"^acme-1 .* acme$", cluster.dealer("status").stdout, re.MULTILINE)
    report = json.loads(cluster.dealer("status", "--json", identity=issuer).stdout)
    assert [row["name"] for row in report["keys"]] == ["acme-1"]


def test_a_retired_admin_is_not_told_to_start_the_nodes(cluster):
    retired = cluster.admin
    cluster.set_admins()
    said = cluster.dealer("status", identity=retired, status=2)
    assert "no node accepts this file" in said.stdout
    assert "start hermes-auxd" not in said.stdout
