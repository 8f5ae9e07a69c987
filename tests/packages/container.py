"""The node's image under Podman, run as the manifest in docs/kubernetes.md asks.

scripts/test-debian13 builds the image and runs this file.
"""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml
from machines import ENVIRONMENT, SOURCE, run, until

ADDRESSES = {"a": "192.0.2.11", "b": "192.0.2.12", "c": "192.0.2.13"}
(MANIFEST,) = re.findall(r"```yaml\n(.*?)```", (SOURCE / "docs/kubernetes.md").read_text(), re.S)
_, STATEFUL_SET = yaml.safe_load_all(MANIFEST)
POD = STATEFUL_SET["spec"]["template"]["spec"]
(CONTAINER,) = POD["containers"]


def make_volumes(name):
    """With the owners and modes that Kubernetes gives them under fsGroup."""
    secret, state = Path(name, "secret"), Path(name, "state")
    secret.mkdir(parents=True)
    (state / "lost+found").mkdir(0o700, parents=True)
    shutil.copy(f"node-{name}.pem", secret / "node.pem")
    run("openssl", "rand", "-hex", "-out", secret / "state-key", 32)
    modes = dict.fromkeys(secret.iterdir(), POD["volumes"][0]["secret"]["defaultMode"])
    for path, mode in {**modes, state: 0o2775}.items():
        os.chown(path, 0, POD["securityContext"]["fsGroup"])
        path.chmod(mode)


def start(name, *arguments):
    flags = ["--read-only", "--read-only-tmpfs=false", "--cap-drop=all", "--ulimit=memlock=8388608"]
    flags += ["--security-opt=no-new-privileges", f"--network=ns:/run/netns/{name}"]
    for mount in CONTAINER["volumeMounts"]:
        source, mode = Path(name, mount["name"]).resolve(), "ro" if "readOnly" in mount else "rw"
        flags.append(f"--volume={source}:{mount['mountPath']}:{mode}")
    image = ["localhost/hermes-auxd", *CONTAINER["args"], *arguments]
    run("podman", "run", "--detach", "--replace", f"--name={name}", *flags, *image)


def log(name):
    return run("podman", "logs", name)


def wait_until_ready(*names):
    def is_ready(name):
        assert run("podman", "inspect", "-f", "{{.State.Running}}", name) == "true\n", log(name)
        return re.search(r"\bready\b", log(name))

    until(lambda: all(map(is_ready, names)), "the nodes")


def dealer(*arguments):
    return run("hermes-dealer", "--identity", "admin.pem", *arguments)


def assert_signs():
    env = {**ENVIRONMENT, "OPENSSL_CONF": "openssl.cnf"}
    run("openssl", "dgst", "-sign", "www.key", "-out", "signature", "www.pem", env=env)
    run("openssl", "dgst", "-prverify", "www.pem", "-signature", "signature", "www.pem")


@pytest.fixture(scope="module", autouse=True)
def _cluster(network):
    os.chdir(network.folder)
    run("ip", "address", "add", "192.0.2.1/24", "dev", "switch")
    run("hermes-dealer", "init", "--out", ".", *(f"{n}={a}:7411" for n, a in ADDRESSES.items()))
    for name, address in ADDRESSES.items():
        network.plug_in(name, address)
        make_volumes(name)
        start(name)
    wait_until_ready(*ADDRESSES)
    run("openssl", "genrsa", "-out", "www.pem", 2048)
    dealer("split", "www.pem", "--name", "www", "--threshold", 2, "--out", "www.key")
    Path("openssl.cnf").write_bytes(subprocess.check_output(["hermes-dealer", "openssl-conf"]))
    yield
    run("podman", "rm", "--force", "--time=0", *ADDRESSES)


def test_a_node_has_no_privileges_and_keeps_its_own_protections():
    status = run("podman", "exec", "a", "cat", "/proc/1/status")
    assert f"Uid:\t{POD['securityContext']['runAsUser']}\t" in status
    assert "CapPrm:\t0000000000000000" in status
    assert "Read-only" in run("podman", "exec", "a", "touch", "/var/tmp/file", status=1)
    print(log("a"))
    assert "no_new_privs, seccomp" in log("a")
    assert re.search("memory protection: (secret|locked)", log("a"))
    assert "other users" not in log("a")


@pytest.mark.parametrize("probe", ["startupProbe", "livenessProbe", "readinessProbe"])
def test_the_probes_succeed(probe):
    url = "http://{address}:{port}{path}".format(address=ADDRESSES["a"], **CONTAINER[probe]["httpGet"])
    run("curl", "--fail", "--silent", url)
    run("curl", "--fail", "--silent", f"{url}-absent", status=22)


def test_the_health_check_follows_the_node():
    run("podman", "healthcheck", "run", "c")
    start("c", "--metrics", "127.0.0.1:9412")
    wait_until_ready("c")
    run("podman", "healthcheck", "run", "c", status=None)
    codes = run("podman", "inspect", "-f", "{{range .State.Health.Log}}{{.ExitCode}}{{end}}", "c")
    assert codes == "1\n"


def test_shares_outlive_the_containers():
    assert_signs()
    dealer("reshare")
    run("podman", "stop", *ADDRESSES)
    assert run("podman", "inspect", "-f", "{{.State.ExitCode}}", "a") == "0\n"
    for name in ADDRESSES:
        start(name)
    wait_until_ready(*ADDRESSES)
    assert_signs()
