"""hermes-dealer's usage, and its init, status and openssl-conf commands."""

import json
import re
import socket

import pytest
from harness import build, errors, files, openssl, wait
from harness.cluster import Cluster
from harness.disk import MESSAGES, Disk
from harness.process import run

COMMANDS = ["init", "split", "reshare", "status", "delete", "update", "check", "openssl-conf"]
COMMANDS += ["node add", "node replace", "node remove", "cron replace"]
COMMANDS += ["keygen", "grant", "revoke", "plan"]
TWO_NODES = ["a=127.0.0.1:1", "b=127.0.0.1:2"]  # init dials nothing


def dealer(*arguments, **options):
    return run(build.DEALER, *arguments, **options)


def test_help_and_version():
    overview = dealer("--help").stdout
    for command in COMMANDS:
        assert command in overview
        assert command in dealer(*command.split(), "--help").stdout
    assert re.fullmatch(r"hermes-dealer \d+\.\d+\.\d+.*\n", dealer("--version").stdout)


@pytest.mark.parametrize(
    "arguments",
    [
        "",
        "bogus",
        "--bogus",
        "init",
        "init a=127.0.0.1:1 b=127.0.0.1:2",
        "init --out",
        "status",
        "status --identity x --bogus",
        "status --identity x --max-age soon",
        "check",
        "check one two",
        "openssl-conf extra",
        "split --identity x --name n --threshold 2 --out o",
        "split k --identity x --threshold 2 --out o",
        "split k --identity x --name= --threshold 2 --out o",
        "split k --identity x --name n --out o",
        "split k --identity x --name n --threshold 2",
        "split k --identity x --name n --threshold two --out o",
        "reshare",
        "reshare --identity x --threshold 2",
        "reshare --identity x --from-key k",
        "reshare one two --identity x --from-key k",
        "delete www --identity x",
        "node --identity x",
        "node add d=127.0.0.1:1 --identity x",
        "node add d --identity x --out o",
        "node remove --identity x",
        "cron replace --identity x",
        "update file",
    ],
)
def test_wrong_usage(tmp_path, arguments):
    result = dealer(*arguments.split(), status=64, cwd=tmp_path)
    assert "help" in result.stderr or "usage" in result.stderr.lower()
    assert not result.stdout
    assert not list(tmp_path.iterdir())


def test_init_writes_a_file_for_each_role(tmp_path):
    out = tmp_path / "cluster"
    dealer("init", "--out", out, "a=vm1.example", "b=[::1]:7000", "web-3=127.0.0.1:7412")
    modes = {path.name: path.stat().st_mode & 0o777 for path in out.iterdir()}
    names = ["admin", "cron", "node-a", "node-b", "node-web-3"]
    assert modes == {f"{name}.pem": 0o600 for name in names}
    assert "vm1.example:7411" in (out / "node-a.pem").read_text()


def test_init_overwrites_only_with_force(tmp_path):
    dealer("init", "--out", tmp_path, *TWO_NODES)
    (tmp_path / "admin.pem").unlink()
    with errors.untouched(tmp_path):
        refusal = dealer("init", "--out", tmp_path, *TWO_NODES, status=1)
    errors.assert_explains(refusal, "exists", "another --out")
    assert "--force" not in refusal.stderr

    old = (tmp_path / "node-a.pem").read_bytes()
    dealer("init", "--out", tmp_path, "--force", *TWO_NODES)
    assert (tmp_path / "node-a.pem").read_bytes() != old


@pytest.mark.parametrize(
    ("nodes", "cause"),
    [
        (TWO_NODES[:1], "2 to 16"),
        ([f"n{number}=127.0.0.1:{number}" for number in range(1, 18)], "2 to 16"),
        ([*TWO_NODES, "a=127.0.0.1:3"], "named a"),
        ([*TWO_NODES, "c=127.0.0.1:2"], "both have the address"),
        ([*TWO_NODES, "../c=127.0.0.1:3"], "not a valid node name"),
        ([*TWO_NODES, "c=127.0.0.1:65536"], "port"),
        ([*TWO_NODES, "c"], "NAME=HOST:PORT"),
    ],
)
def test_init_refuses_an_impossible_roster(tmp_path, nodes, cause):
    refusal = dealer("init", "--out", tmp_path / "cluster", *nodes, status=None)
    errors.assert_explains(refusal, cause)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("fault", MESSAGES)
def test_init_on_a_bad_disk_leaves_no_file(lab, fault):
    out = lab.folder("cluster")
    with errors.untouched(out):
        refusal = dealer("init", "--out", out, *TWO_NODES, env=Disk(lab, fault).env, status=1)
    errors.assert_explains(refusal, MESSAGES[fault])


def test_the_identity_comes_before_or_after_or_from_the_environment(cluster):
    dealer("--identity", cluster.cron, "status")
    dealer("status", "--identity", cluster.cron)
    dealer("status", env={"HERMES_IDENTITY": str(cluster.cron)})


def test_a_wrong_or_damaged_identity(lab, key):
    cluster = Cluster(lab)
    causes = {
        lab.path("absent.pem"): "No such file",
        key.path: "not a Hermes role file",
        cluster["a"].identity: "node identity",
    }
    for damage in files.DAMAGE.values():
        causes[lab.file("bad.pem", damage(cluster.admin.read_bytes()))] = "is damaged"
    for identity, cause in causes.items():
        refusal = cluster.dealer("status", identity=identity, status=None)
        errors.assert_explains(refusal, str(identity), cause)


def test_status_of_a_healthy_cluster(cluster, key):
    assert cluster.status(status=0)["keys"] == []
    cluster.split(key, name="www", threshold=2)
    cluster.split(key, name="mail", threshold=3)

    report = json.loads(cluster.dealer("status", "--json", identity=cluster.cron).stdout)
    nodes = [(node["name"], node["address"], node["up"]) for node in report["nodes"]]
    assert nodes == [(node.name, node.address, True) for node in cluster]
    modes = {entry["name"]: (entry["mode"], entry["threshold"]) for entry in report["keys"]}
    assert modes == {"www": ("t-rsa", 2), "mail": ("d-rsa", 3)}
    for entry in report["keys"]:
        assert (entry["epoch"], entry["holders"]) == (1, ["a", "b", "c"])
        assert entry["can_sign"] is True
        assert entry["can_reshare"] is True
        assert entry["epoch_age"] >= 0
        assert len(entry["clients"]) == 1

    text = cluster.dealer("status").stdout
    for word in ("www", "mail", *(node.address for node in cluster)):
        assert word in text


def test_status_exits_like_a_monitoring_plug_in(cluster, key):
    cluster.split(key)
    cluster.dealer("status", "--max-age", 3600, status=0)

    cluster["b"].kill()
    cluster.dealer("status", status=1)
    report = cluster.status(status=1)
    assert [node["up"] for node in report["nodes"]] == [True, False, True]
    (www,) = report["keys"]
    assert (www["holders"], www["can_sign"], www["can_reshare"]) == (["a", "c"], True, False)

    cluster["c"].kill()
    (www,) = cluster.status(status=2)["keys"]
    assert (www["holders"], www["can_sign"]) == (["a"], False)

    cluster["a"].kill()
    assert not any(node["up"] for node in cluster.status(status=2)["nodes"])


def test_status_counts_an_old_epoch_as_degraded(cluster, key):
    cluster.split(key)
    wait.until(lambda: cluster.keys()["www"]["epoch_age"] > 1, "the epoch to age")
    cluster.dealer("status", "--max-age", 1, status=1)


def test_status_does_not_hang_on_a_frozen_node(cluster, key):
    cluster.split(key)
    cluster["a"].freeze()
    assert [node["up"] for node in cluster.status(status=1)["nodes"]] == [False, True, True]


def test_a_silent_address_does_not_hide_a_nodes_next_one(cluster):
    port = cluster["a"].port
    with socket.create_server(("127.0.0.2", port)) as silent:
        env = build.preload(build.TWO_ADDRESSES)
        cluster.dealer("status", "--node", f"two.test:{port}", env=env)
        silent.setblocking(False)
        silent.accept()[0].close()  # it was tried first


def test_openssl_conf_activates_both_providers(lab):
    listed = openssl.with_provider(lab, "list", "-providers").stdout
    assert re.findall(r"^  (\w+)$", listed, re.MULTILINE) == ["default", "hermes"]
    assert "hermes.so" in dealer("openssl-conf").stdout
