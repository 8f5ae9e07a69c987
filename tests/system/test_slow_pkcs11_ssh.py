"""OpenSSH's host keys and user keys, through hermes-pkcs11.so. The recipes' tests have its CA."""

import pytest
from cryptography.hazmat.primitives import serialization
from harness import ssh, wait
from harness.machine import KINDS
from harness.process import run
from harness.ssh import Sshd

pytestmark = pytest.mark.parametrize("kind", KINDS)


def public_key(kind):
    """From the ordinary key, so that the module has no say in it."""
    key = serialization.load_pem_private_key(KINDS[kind]().path.read_bytes(), None).public_key()
    openssh = (serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH)
    return key.public_bytes(*openssh).decode()


def test_sshd_has_its_host_key_in_an_agent(machine, lab, kind):
    programs, socket = ssh.programs(kind), f"/run/agent-{kind}"
    agent = lab.spawn("agent", [programs / "ssh-agent", "-D", "-a", socket])
    lab.callback(agent.kill)
    ssh_add, env = programs / "ssh-add", {"SSH_AUTH_SOCK": socket}
    wait.until(lambda: run(ssh_add, "-l", env=env, status=None).status == 1, "an empty agent")
    run("setsid", "--wait", ssh_add, "-s", machine.module, env=env, stdin=b"\n")

    user, host_key = ssh.ordinary_key(lab), public_key(kind)
    settings = (f"HostKey {lab.file('host.pub', host_key.encode())}", f"HostKeyAgent {socket}")
    sshd = Sshd(machine, lab, host_key, *settings, ssh.authorize(ssh.public_part(user)))
    assert sshd.log_in("-i", user).stdout == f"{ssh.USER}\n"

    run(ssh_add, "-e", machine.module, env=env)
    sshd.log_in("-i", user, status=255)


def test_ssh_logs_in_with_a_token(machine, lab, kind):
    sshd = Sshd.with_ordinary_key(machine, lab, ssh.authorize(public_key(kind)))
    choice = ("-i", lab.file("id.pub", public_key(kind).encode()))
    client = ssh.programs(kind) / "ssh"
    assert sshd.log_in("-I", machine.module, *choice, ssh=client).stdout == f"{ssh.USER}\n"
    assert "Permission denied" in sshd.log_in(*choice, ssh=client, status=255).stderr
