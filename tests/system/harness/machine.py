"""A machine with hermes-pkcs11.so installed where the package puts it, and a cluster beside it.

It is this machine, seen through overlays and with a network of its own. So programs find the
module, its keys and their own accounts in the usual places, nothing outlasts the test, and a
server that cannot be told where to listen has only a loopback interface.
"""

import functools
import os
import shutil
import socket
from pathlib import Path

from . import build, keys, namespaces, needs, ports, wait
from .cluster import Cluster
from .keys import Key
from .lab import Lab
from .process import Environment, Process, run

KEY_DIR = Path("/etc/hermes/keys")
REGISTRATION = Path("/usr/share/p11-kit/modules/hermes.module")
COVERED = ("/etc", "/run", "/usr/lib", "/usr/share")

# Each is also the label of its token.
KINDS = {
    "rsa": keys.rsa,
    **{curve: functools.partial(keys.ec, curve) for curve in keys.CURVES},
    "ed25519": keys.ed25519,
}
WITHOUT_ED25519 = [kind for kind in KINDS if kind != "ed25519"]


class Machine:
    """The calling thread is on it until the lab closes."""

    def __init__(self, lab: Lab, nodes: int = 3) -> None:
        if build.sanitizer_runtimes():
            needs.unavailable("a module that Java, Go and Exim can load; this one has sanitizers")
        self.lab = lab
        self._cover()
        lab.enter_context(namespaces.Namespace(lab).entered())
        self.module = self._install()
        self.cluster = Cluster(lab, nodes).start()

    def _cover(self) -> None:
        self.lab.enter_context(namespaces.private_mounts(self.lab))
        scratch = self.lab.folder("overlays")
        run("mount", "-t", "tmpfs", "overlays", scratch)
        for number, path in enumerate(COVERED):
            upper, work = scratch / f"upper{number}", scratch / f"work{number}"
            for directory in (upper, work):
                make_public(directory)
            layers = f"lowerdir={path},upperdir={upper},workdir={work}"
            run("mount", "-t", "overlay", "-o", layers, "overlay", path)

    def _install(self) -> Path:
        modules = Path(run("pkg-config", "--variable=p11_module_path", "p11-kit-1").stdout.strip())
        run("rm", "-rf", KEY_DIR.parent, REGISTRATION.parent)  # only hides the real machine's
        for directory in (KEY_DIR.parent, KEY_DIR, modules, REGISTRATION.parent):
            make_public(directory)
        write_public(REGISTRATION, (build.SOURCE / "src/pkcs11/hermes.module").read_text())
        module = Path(shutil.copy(build.PKCS11, modules))
        module.chmod(0o644)
        return module

    def add_token(self, kind: str, *flags: object) -> Key:
        """Returns the ordinary key, for the test to verify with."""
        key = KINDS[kind]()
        shutil.move(self.cluster.split(key, *flags, name=kind), KEY_DIR / f"{kind}.key")
        write_public(KEY_DIR / f"{kind}.crt", key.cert.read_text())
        return key

    def add_user(self, name: str) -> None:
        """With a group of the same name."""
        if run("id", name, status=None).status != 0:
            account = ("--system", "--user-group", "--home-dir", "/", "--password", "*")
            run(needs.program("useradd"), *account, "--no-log-init", "--shell", "/bin/sh", name)


def make_public(directory: Path) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    directory.chmod(0o755)


def write_public(path: Path, text: str) -> Path:
    path.write_text(text)
    path.chmod(0o644)
    return path


def path_with(*directories: Path) -> str:
    return ":".join([*map(str, directories), os.environ["PATH"]])


def serve(
    lab: Lab, name: str, command: list[object], port: int, env: Environment = None
) -> Process:
    """Starts a server, in a process group of its own, and returns once it listens."""
    process = lab.spawn(name, ["setsid", *command], env)
    lab.callback(process.kill)  # most of them call SIGTERM a failure

    def listens() -> bool:
        assert process.running, process.log
        with socket.socket() as probe:
            return probe.connect_ex((ports.HOST, port)) == 0

    wait.until(listens, f"{name} to listen")
    return process
