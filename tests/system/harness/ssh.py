"""OpenSSH on a Machine."""

from pathlib import Path
from typing import Optional

from . import build, needs, ports
from .lab import Lab
from .machine import Machine, make_public, serve, write_public
from .process import Result, run

USER = "alice"
SSHD = """
ListenAddress {host}:{port}
PidFile none
AuthenticationMethods publickey
AuthorizedKeysFile none
"""


def programs(kind: str) -> Path:
    """The directory of an OpenSSH that can use such a token. Ed25519 takes 10.1 or later."""
    if kind != "ed25519":
        return Path(needs.program("ssh")).parent
    newer = build.BUILD / "packages/openssh-10/bin"
    if not newer.exists():
        needs.missing("needs OpenSSH 10, which scripts/test -C Slow installs if it has micromamba")
    return newer


def ordinary_key(lab: Lab) -> Path:
    path = lab.path("id")
    run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", path)
    return path


def public_part(key: Path) -> str:
    return Path(f"{key}.pub").read_text()


class Sshd:
    """The distribution's server. `host_key` is the public key that its clients insist on."""

    def __init__(self, machine: Machine, lab: Lab, host_key: str, *settings: str) -> None:
        for name in ("sshd", USER):
            machine.add_user(name)
        make_public(Path("/run/sshd"))
        self.port = lab.port()
        self.known_hosts = lab.file("known_hosts", f"* {host_key}".encode())
        text = "\n".join(settings) + SSHD.format(host=ports.HOST, port=self.port)
        sshd = needs.unpacked("openssh-server", "usr/sbin/sshd")
        serve(lab, "sshd", [sshd, "-D", "-e", "-f", lab.file("config", text.encode())], self.port)

    @classmethod
    def with_ordinary_key(cls, machine: Machine, lab: Lab, *settings: str) -> "Sshd":
        key = ordinary_key(lab)
        return cls(machine, lab, public_part(key), f"HostKey {key}", *settings)

    def log_in(self, *flags: object, ssh: object = "ssh", status: Optional[int] = 0) -> Result:
        """It prints the user's name."""
        options = (
            f"-oUserKnownHostsFile={self.known_hosts}",
            "-oStrictHostKeyChecking=yes",
            "-oUpdateHostKeys=no",
            "-oBatchMode=yes",
            "-oIdentitiesOnly=yes",
            "-oIdentityAgent=none",
            "-oKexAlgorithms=curve25519-sha256",  # the default is many times slower
        )
        target = ("-p", self.port, f"{USER}@{ports.HOST}")
        return run(ssh, "-F", "none", *options, *flags, *target, "id -un", status=status)


def authorize(public_key: str) -> str:
    """Returns the setting that lets this key in, and no other."""
    return f"AuthorizedKeysFile {write_public(Path('/etc/authorized_keys'), public_key)}"
