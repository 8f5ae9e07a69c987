"""hermes-auxd as a process: its flags, its state directory and its life cycle."""

import re
import socket

import pytest
from harness import build, errors, files, openssl, ports, procfs, wait
from harness.cluster import Cluster
from harness.disk import MESSAGES, Disk
from harness.load import Load
from harness.nginx import Nginx
from harness.process import run


def refused_start(identity, state, *flags, env=None):
    return run(build.AUXD, "--identity", identity, "--state-dir", state, *flags, status=1, env=env)


def test_help_and_version():
    usage = run(build.AUXD, "--help").stdout
    for flag in ("--identity", "--state-dir", "--listen", "--threads"):
        assert flag in usage
    assert re.fullmatch(r"hermes-auxd \d+\.\d+\.\d+.*\n", run(build.AUXD, "--version").stdout)


@pytest.mark.parametrize(
    "arguments",
    [
        "",
        "--bogus",
        "--identity x",
        "--state-dir x",
        "--identity x --state-dir y --threads 0",
        "--identity x --state-dir y --threads many",
        "--identity x --state-dir y extra",
    ],
)
def test_wrong_usage(tmp_path, arguments):
    result = run(build.AUXD, *arguments.split(), status=64, cwd=tmp_path)
    assert result.stderr
    assert not result.stdout
    assert not list(tmp_path.iterdir())


def test_listen_overrides_the_roster_address(lab):
    node = Cluster(lab)["a"]
    port = lab.port()
    node.start("--listen", f"{ports.HOST}:{port}")
    assert f"listening on {ports.HOST}:{port}" in node.log
    socket.create_connection((ports.HOST, port)).close()
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection((ports.HOST, node.port))


def test_threads_sizes_the_worker_pool(lab):
    node = Cluster(lab)["a"]
    node.start("--threads", 1)
    with_one = procfs.thread_count(node.process.pid)
    node.restart("--threads", 2)  # no more fit in 8 MiB of locked memory with a sanitizer's stacks
    assert procfs.thread_count(node.process.pid) == with_one + 1


def test_sigterm_under_load_is_clean(lab, cluster, key):
    nginx = Nginx(lab, cluster.split(key), key.cert).start()
    node = cluster["a"]
    with errors.untouched(node.state), Load(nginx, clients=4):
        assert node.process.stop() == 0


@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_shares_outlive_a_restart_of_every_node(lab, cluster, key, ending):
    key_files = [cluster.split(key, threshold=k, name=f"k{k}") for k in (2, 3)]
    for node in cluster:
        getattr(node, ending)()
    cluster.start()
    for key_file in key_files:
        openssl.assert_signs_like(lab, key_file, key)
    assert [entry["epoch"] for entry in cluster.status(status=0)["keys"]] == [1, 1]


def test_two_nodes_restart_and_sign_without_the_third(lab, cluster, key):
    key_file = cluster.split(key)
    for node in cluster:
        node.kill()
    cluster["a"].launch()
    cluster["c"].start()
    cluster["a"].wait_until_ready()
    openssl.assert_signs_like(lab, key_file, key)


def test_junk_is_logged_with_its_peer_and_does_no_harm(lab, cluster, key):
    key_file = cluster.split(key, threshold=3)
    node = cluster["a"]
    with socket.create_connection((ports.HOST, node.port)) as peer:
        peer.sendall(b"GET / HTTP/1.0\r\n\r\n")
        node.process.wait_for_log(rf"{ports.HOST}:{peer.getsockname()[1]}\b.*\w+")
    openssl.assert_signs_like(lab, key_file, key)


def test_a_port_in_use(lab):
    node = Cluster(lab)["a"]
    with socket.create_server((ports.HOST, node.port)):
        refusal = refused_start(node.identity, node.state)
    errors.assert_explains(refusal, node.address, "in use")
    node.start()


def test_a_state_directory_serves_one_process(lab, cluster, key):
    key_file = cluster.split(key, threshold=3)
    node = cluster["a"]
    with errors.untouched(node.state):
        refusal = refused_start(node.identity, node.state, "--listen", f"{ports.HOST}:{lab.port()}")
    errors.assert_explains(refusal, str(node.state), "in use|locked|another")
    openssl.assert_signs_like(lab, key_file, key)


def test_a_state_directory_belongs_to_one_node_of_one_cluster(lab, cluster, key):
    key_file = cluster.split(key, threshold=3)
    for node in cluster:
        node.stop()
    state = cluster["a"].state
    with errors.untouched(state):
        errors.assert_explains(refused_start(cluster["b"].identity, state), str(state), "node")
        foreign = Cluster(lab)["a"].identity
        errors.assert_explains(refused_start(foreign, state), str(state), "cluster")
    cluster.start()
    openssl.assert_signs_like(lab, key_file, key)


def test_a_state_directory_that_is_a_file(lab):
    path = lab.file("state", b"precious")
    refusal = refused_start(Cluster(lab)["a"].identity, path)
    errors.assert_explains(refusal, str(path), "Not a directory")
    assert path.read_bytes() == b"precious"


def test_a_wrong_or_damaged_identity(lab, cluster, key):
    causes = {
        lab.path("absent.pem"): "No such file",
        lab.file("empty.pem", b""): "not a Hermes role file",
        key.cert: "not a Hermes role file",
        cluster.split(key): "key file",
        cluster.admin: "admin identity",
        cluster.cron: "cron identity",
    }
    for damage in files.DAMAGE.values():
        causes[lab.file("bad.pem", damage(cluster["a"].identity.read_bytes()))] = "is damaged"
    state = lab.path("state")
    for identity, cause in causes.items():
        errors.assert_explains(refused_start(identity, state), str(identity), cause)
        assert not state.exists()


@pytest.mark.parametrize("fault", MESSAGES)
def test_a_bad_disk_at_the_first_start(lab, fault):
    node = Cluster(lab)["a"]
    refusal = refused_start(node.identity, node.state, env=Disk(lab, fault).env)
    errors.assert_explains(refusal, str(node.state), MESSAGES[fault])
    assert {path.name for path in node.files()} <= {"lock"}
    node.start()


def test_a_node_with_a_full_disk_restarts_and_signs(lab, cluster, key):
    key_file = cluster.split(key, threshold=3)
    cluster["a"].restart(env=Disk(lab, "full").env)
    openssl.assert_signs_like(lab, key_file, key)


@pytest.mark.parametrize("damage", [files.flip_a_bit, lambda data: data[:-1]], ids=["bit", "cut"])
def test_a_damaged_share_is_reported_and_costs_no_other_key(lab, cluster, key, damage):
    node = cluster["a"]
    harmed = cluster.split(key, name="harmed")
    (share,) = wait.until(lambda: node.files("share-*"), "the share file")
    spared = cluster.split(key, threshold=3, name="spared")
    node.stop()
    share.write_bytes(damage(share.read_bytes()))
    node.start()

    assert re.search(rf"{share.name}.*damaged", node.log)
    openssl.assert_signs_like(lab, harmed, key)
    openssl.assert_signs_like(lab, spared, key)
