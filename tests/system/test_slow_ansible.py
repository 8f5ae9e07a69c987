"""The example playbook sets up a cluster on loopback, and changes nothing the second time."""

import json
import os
import pwd
import re

from harness import activation, build, errors, needs, ports
from harness.process import run

EXAMPLE = build.SOURCE / "examples/ansible"
# It stands in for systemd, which starts a node once the playbook has installed its role file.
SERVICE = 'until [ -e "$1" ]; do sleep 0.1; done; exec "$0" --identity "$1" --state-dir "$2"'


class Site:
    """The example's hosts, as folders of this machine."""

    def __init__(self, lab):
        self.cluster = lab.path("cluster")
        self.etc = {host: lab.folder(f"etc-{host}") for host in ("a", "b", "c", "d", "web1")}
        hosts = {host: {"hermes_etc": str(folder)} for host, folder in self.etc.items()}
        for node in "abcd":
            hosts[node]["hermes_address"] = f"{ports.HOST}:{lab.port()}"
            files = (self.etc[node] / "node.pem", lab.path(f"state-{node}"))
            lab.spawn(f"node-{node}", ("sh", "-c", SERVICE, build.AUXD, *files))
        self.hosts = lab.file("hosts.json", json.dumps({"all": {"hosts": hosts}}).encode())
        self.conf = self.etc["web1"] / "openssl.cnf"
        self.conf.write_text("# The system's own.\n")
        self.module = activation.install_module(lab.folder("modules"))
        home = lab.folder("ansible")
        self.env = {
            "PATH": f"{build.BUILD}:{os.environ['PATH']}",
            "LC_ALL": "C.UTF-8",
            "ANSIBLE_CONFIG": str(lab.file("ansible.cfg", b"")),
            "ANSIBLE_HOME": str(home),
            "ANSIBLE_REMOTE_TMP": str(home / "remote"),
            "ANSIBLE_PIPELINING": "true",
            "ANSIBLE_NOCOLOR": "true",
        }

    def play(self):
        """Returns the output, and how many tasks changed something on each host."""
        user = pwd.getpwuid(os.geteuid()).pw_name
        variables = {
            "ansible_connection": "local",
            "ansible_host": ports.HOST,
            "ansible_python_interpreter": "/usr/bin/python3",
            "hermes_cluster": str(self.cluster),
            "hermes_module": str(self.module),
            "hermes_openssl_conf": str(self.conf),
            "hermes_node_user": user,
            "hermes_cron_user": user,
        }
        output = run(
            needs.program("ansible-playbook"),
            *("-i", EXAMPLE / "inventory.yml", "-i", self.hosts, "-e", json.dumps(variables)),
            *("--skip-tags", "system", EXAMPLE / "hermes.yml"),
            env=self.env,
        ).stdout
        recap = re.findall(r"^(\S+) +: ok=\d+ +changed=(\d+)", output, re.MULTILINE)
        return output, {host: int(count) for host, count in recap}

    def keys(self):
        command = (build.DEALER, "status", "--json", "--identity", self.etc["web1"] / "cron.pem")
        keys = json.loads(run(*command, status=None).stdout)["keys"]
        return [(key["name"], key["epoch"], key["clients"]) for key in keys]


def test_the_second_run_changes_nothing(lab):
    site = Site(lab)
    _, changes = site.play()
    assert changes == {"localhost": 3, "a": 1, "b": 1, "c": 1, "d": 1, "web1": 3}
    keys = site.keys()
    assert sorted(client["name"] for client in keys[0][2]) == ["web1", "www"]
    server = site.etc["web1"]
    env = {**build.host_environment(), "OPENSSL_CONF": str(site.conf)}
    assert run("openssl", "dgst", "-sha256", "-sign", server / "www.key", env=env).output

    with errors.untouched(site.cluster, *site.etc.values()):
        assert site.play()[1] == dict.fromkeys(changes, 0)
    assert site.keys() == keys

    for node_file in site.cluster.glob("node-*.pem"):
        node_file.unlink()
    with errors.untouched(site.cluster, *site.etc.values()):
        assert site.play()[1] == dict.fromkeys(changes, 0)
