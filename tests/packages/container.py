"""The node's image, which scripts/test-debian13 builds before it runs this file.

No container runtime takes part. Each node gets the image's files, user and entry point, and the
arguments, mounts and restrictions of the manifest in docs/kubernetes.md, in namespaces of its own.
"""

import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
import yaml
from machines import ENVIRONMENT, PATIENCE, SOURCE, cover, run, until

IMAGE = "localhost/hermes-auxd"
ADDRESSES = {"a": "192.0.2.11", "b": "192.0.2.12", "c": "192.0.2.13"}
PAGE = (SOURCE / "docs/kubernetes.md").read_text()
(MANIFEST,) = re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL)
_, STATEFUL_SET = yaml.safe_load_all(MANIFEST)
POD = STATEFUL_SET["spec"]["template"]["spec"]
(CONTAINER,) = POD["containers"]


def podman(*arguments):
    return subprocess.check_output(["podman", *arguments], text=True).strip()


def give(path, mode):
    os.chown(path, 0, POD["securityContext"]["fsGroup"])
    path.chmod(mode)


class Pod:
    def __init__(self, name, image, files):
        self.name, self.image = name, image
        self.root, self.log = Path(name, "root").resolve(), Path(name, "log")
        self._make_volumes()
        self._mount(files)

    def _make_volumes(self):
        """As Kubernetes makes them under fsGroup. A Secret is in memory, and has links."""
        secret, state = Path(self.name, "secret"), Path(self.name, "state")
        cover(secret)
        (secret / "..data").mkdir()
        shutil.copy(f"node-{self.name}.pem", secret / "..data/node.pem")
        run("openssl", "rand", "-hex", "-out", secret / "..data/state-key", 32)
        for file in (secret / "..data").iterdir():
            give(file, POD["volumes"][0]["secret"]["defaultMode"])
            (secret / file.name).symlink_to(file.relative_to(secret))
        (state / "lost+found").mkdir(0o700, parents=True)
        give(state, 0o2775)

    def _mount(self, files):
        """An overlay without an upper layer is read-only."""
        points = self.root.with_name("mount-points")
        for mount in CONTAINER["volumeMounts"]:
            Path(f"{points}{mount['mountPath']}").mkdir(parents=True)
        self.root.mkdir()
        run("mount", "-t", "overlay", "-o", f"lowerdir={files}:{points}", "overlay", self.root)
        for mount in CONTAINER["volumeMounts"]:
            source, target = Path(self.name, mount["name"]), f"{self.root}{mount['mountPath']}"
            run("mount", "-o", "bind,ro" if "readOnly" in mount else "bind", source, target)

    def inside(self, *command):
        user, group = self.image["Config"]["User"].split(":")
        return [
            *("nsenter", f"--net=/run/netns/{self.name}", "prlimit", f"--memlock={8 << 20}"),
            *("unshare", "--pid", "--fork", "--kill-child", "--mount-proc", f"--root={self.root}"),
            *("setpriv", f"--reuid={user}", f"--regid={group}", "--clear-groups"),
            *("--bounding-set=-all", "--no-new-privs", *command),
        ]

    def start(self):
        command = self.inside(*self.image["Config"]["Entrypoint"], *CONTAINER["args"])
        with self.log.open("w") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log, env=ENVIRONMENT)

    def is_ready(self):
        assert self.process.poll() is None, self.log.read_text()
        return re.search(r"\bready\b", self.log.read_text())

    def stop(self):
        """As the first process of its namespace, the node gets only signals that it handles."""
        os.kill(int(run("pgrep", "--parent", self.process.pid)), signal.SIGTERM)
        assert self.process.wait(PATIENCE) == 0

    def check_health(self, status):
        _, *command = self.image["Healthcheck"]["Test"]
        run(*self.inside(*command), status=status)


def start(*pods):
    for pod in pods:
        pod.start()
    until(lambda: all(pod.is_ready() for pod in pods), "the nodes")


def dealer(*arguments):
    return run("hermes-dealer", "--identity", "admin.pem", *arguments)


def sign(status=0):
    env = {**ENVIRONMENT, "OPENSSL_CONF": "openssl.cnf"}
    run("openssl", "dgst", "-sign", "www.key", "-out", "sig", "www.pem", env=env, status=status)


def assert_signs():
    sign()
    run("openssl", "dgst", "-prverify", "www.pem", "-signature", "sig", "www.pem")


@pytest.fixture(scope="module")
def pods(network):
    os.chdir(network.folder)
    (image,) = json.loads(podman("image", "inspect", IMAGE))
    files = podman("image", "mount", IMAGE)
    run("ip", "address", "add", "192.0.2.1/24", "dev", "switch")
    run("hermes-dealer", "init", "--out", ".", *(f"{n}={a}" for n, a in ADDRESSES.items()))
    for name, address in ADDRESSES.items():
        network.plug_in(name, address)
    made = [Pod(name, image, files) for name in ADDRESSES]
    start(*made)
    run("openssl", "genrsa", "-out", "www.pem", 2048)
    dealer("split", "www.pem", "--name", "www", "--threshold", 2, "--out", "www.key")
    conf = subprocess.check_output(["hermes-dealer", "openssl-conf"], text=True)
    Path("openssl.cnf").write_text(f"{conf}timeout_ms = 30000\n")
    return made


def test_a_node_keeps_its_own_protections_as_the_manifests_user(pods):
    pod = pods[0]
    assert pod.image["Config"]["User"] == "{runAsUser}:{runAsGroup}".format(
        **POD["securityContext"]
    )
    assert "Read-only" in run(*pod.inside("touch", "/var/tmp/file"), status=1)
    log = pod.log.read_text()
    print(log)
    assert "no_new_privs, seccomp" in log
    assert re.search("memory protection: (secret|locked)", log)
    assert not re.search("other users can read|same filesystem", log)


@pytest.mark.usefixtures("pods")
@pytest.mark.parametrize("probe", ["startupProbe", "livenessProbe", "readinessProbe"])
def test_the_probes_succeed(probe):
    url = "http://{}:{port}{path}".format(ADDRESSES["a"], **CONTAINER[probe]["httpGet"])
    run("curl", "--fail", "--silent", url)
    run("curl", "--fail", "--silent", f"{url}-absent", status=22)


def test_the_health_check_follows_the_node(pods):
    pod = pods[2]
    pod.check_health(0)
    pod.stop()
    pod.check_health(1)
    start(pod)


def test_shares_outlive_the_nodes(pods):
    assert_signs()
    dealer("reshare")
    for pod in pods:
        pod.stop()
    sign(status=1)
    start(*pods)
    assert_signs()
