"""certbot gets and renews a certificate for a key file, from a pebble on loopback."""

import json
import os
import re
import shlex
import shutil
import ssl
import sys

import pytest
from harness import build, keys, needs, openssl, ports, tls, wait
from harness.activation import activated_system, private_system
from harness.cluster import Cluster
from harness.load import Load
from harness.nginx import Nginx
from harness.process import run

# The library, because Debian's certbot package enables a timer and a cron job. The machine's own
# cli.ini is left out, since it may name hooks.
CERTBOT = """
import sys
from certbot import main
from certbot._internal import constants
constants.CLI_DEFAULTS["config_files"] = []
sys.exit(main.main())
"""
# It takes every challenge as met, so it looks up no name and dials nobody.
PEBBLE_ENV = {
    "PEBBLE_VA_ALWAYS_VALID": "1",
    "PEBBLE_VA_NOSLEEP": "1",
    "PEBBLE_WFE_NONCEREJECT": "0",
}
NEW_ACCOUNT = ("--agree-tos", "--register-unsafely-without-email")


class Authority:
    def __init__(self, lab, key):
        self.lab = lab
        self.cert = key.cert
        self.state = lab.folder("certbot")
        self.port, management = lab.port(), lab.port()
        settings = {
            "listenAddress": f"{ports.HOST}:{self.port}",
            "managementListenAddress": f"{ports.HOST}:{management}",
            "certificate": str(key.cert),
            "privateKey": str(key.path),
        }
        conf = lab.file("pebble.json", json.dumps({"pebble": settings}).encode())
        self.pebble = lab.spawn("pebble", (needs.program("pebble"), "-config", conf), PEBBLE_ENV)
        self.pebble.wait_for_log("Listening on")  # which it says just before it does
        wait.until(lambda: self._get(self.port, "dir"), "pebble's directory")
        root = wait.until(lambda: self._get(management, "roots/0"), "pebble's root")
        self.root = lab.file("root.crt", root)

    def _get(self, port, page):
        curl = ("curl", "--disable", "--noproxy", "*", "--fail", "--cacert", self.cert)
        return run(*curl, f"https://localhost:{port}/{page}", status=None).output

    def certbot(self, *arguments):
        """A command that reaches only this CA, and keeps its state in the lab."""
        return [
            *("env", f"REQUESTS_CA_BUNDLE={self.cert}", "no_proxy=*"),
            *(sys.executable, "-c", CERTBOT, *arguments),
            *("--server", f"https://localhost:{self.port}/dir"),
            *(f"--{kind}-dir={self.state / kind}" for kind in ("config", "work", "logs")),
        ]

    def issue(self, request):
        """Returns the new certificate with its chain."""
        out = self.lab.folder("issued")
        command = self.certbot(
            *("certonly", "--non-interactive", "--csr", request),
            *("--webroot", "--webroot-path", self.lab.folder("html")),
            *("--cert-path", "cert.pem", "--chain-path", "chain.pem"),
            *("--fullchain-path", "fullchain.pem", *NEW_ACCOUNT),
        )
        run(*command, cwd=out)
        return out / "fullchain.pem"


def served_certificate(nginx, root):
    with tls.connect(nginx.port, root, tls.TLS13) as stream:
        return ssl.DER_cert_to_PEM_cert(stream.getpeercert(binary_form=True))


@keys.only_rsa_and_ec
def test_issue_and_renewal(lab, cluster, key, any_key):
    authority = Authority(lab, key)
    key_file = cluster.split(any_key)
    request, cert = lab.path("www.csr"), lab.path("www.crt")
    openssl.with_provider(
        lab, "req", "-new", "-key", key_file, *keys.FOR_LOCALHOST, "-out", request
    )

    shutil.copy(authority.issue(request), cert)
    nginx = Nginx(lab, key_file, cert, workers=1).start()
    first = served_certificate(nginx, authority.root)
    assert cert.read_text().startswith(first)

    cluster.reshare()
    shutil.copy(authority.issue(request), cert)
    nginx.reload()
    renewed = served_certificate(nginx, authority.root)
    assert cert.read_text().startswith(renewed)
    assert renewed != first


class NginxForPlugIn(Nginx):
    """The plug-in answers a challenge from the site's own plain port."""

    def prepare(self):
        self.plain_port = self.lab.port()

    def configure(self, key_file):
        super().configure(key_file)
        listen = f"listen {ports.HOST}:{self.plain_port};\nserver_name"
        self.write_configuration(self.configuration.read_text().replace("server_name", listen))


def test_the_nginx_plug_in_works_once_hermes_is_active_for_every_program(lab, cluster, key):
    authority = Authority(lab, key)
    key_file = cluster.split(key)
    request, cert = lab.path("www.csr"), shutil.copy(key.cert, lab.path("www.crt"))
    openssl.with_provider(
        lab, "req", "-new", "-key", key_file, *keys.FOR_LOCALHOST, "-out", request
    )
    nginx = NginxForPlugIn(lab, key_file, cert, workers=1).start()
    control = lab.file("nginx", f'#!/bin/sh\nexec {words(nginx.command[:3])} "$@"\n'.encode())
    control.chmod(0o755)
    command = authority.certbot(
        *("certonly", "--non-interactive", "--csr", request, "--fullchain-path", "fullchain.pem"),
        *("--nginx", "--nginx-ctl", control, "--nginx-server-root", nginx.directory),
        *("--http-01-address", ports.HOST, "--http-01-port", nginx.plain_port, *NEW_ACCOUNT),
    )
    plug_in = needs.unpacked("python3-certbot-nginx", "usr/lib/python3/dist-packages")
    env, out = {**build.host_environment(), "PYTHONPATH": str(plug_in)}, lab.folder("issued")
    with private_system(lab):
        refusal = run(*command, env=env, cwd=out, status=1)
    assert "unsupported private key algorithm" in refusal.stderr
    with activated_system(lab):
        run(*command, env=env, cwd=out)
        assert "reconfiguring" in nginx.log
        shutil.copy(out / "fullchain.pem", cert)
        old = nginx.workers
        run(control, "-c", nginx.configuration, "-s", "reload", env=env)
    nginx.wait_for_workers(besides=old)
    assert cert.read_text().startswith(served_certificate(nginx, authority.root))


class Renewal:
    """A server set up as the manual says, with the manual's script. Only its paths differ."""

    def __init__(self, lab, cluster, key):
        self.lab = lab
        self.cluster = cluster
        self.authority = Authority(lab, key)
        run(*self.authority.certbot("register", "--non-interactive", *NEW_ACCOUNT))
        self.etc, self.bin = lab.folder("etc"), lab.folder("bin")
        self.keys = self.etc / "www"
        first = cluster.split(key, name="first")
        cluster.set_admins("--link-keys", "on")
        shutil.copy(cluster.add_issuer("acme", "www-", "--max-keys", 5), self.etc / "acme.pem")
        (self.keys / "first").mkdir(parents=True)
        shutil.copy(first, self.keys / "first/key.pem")
        shutil.copy(key.cert, self.keys / "first/fullchain.pem")
        current = self.keys / "current"
        current.symlink_to("first")
        served = (current / "key.pem", current / "fullchain.pem")
        with activated_system(lab):
            self.nginx = Nginx(lab, *served, workers=1, env=build.host_environment()).start()
        self._trusted = lab.file(
            "trusted.crt", key.cert.read_bytes() + self.authority.root.read_bytes()
        )

        self.provide("hermes-dealer", f'exec {build.DEALER} "$@"')
        self.provide("certbot", "exec " + words(self.authority.certbot("ARGUMENTS")))
        self.provide("nginx", "exec " + words([*self.nginx.command, "ARGUMENTS"]))
        # In the place of a fixed time, until the old worker has left.
        master = self.nginx.process.pid
        workers = f'"$(wc -w < /proc/{master}/task/{master}/children)"'
        self.provide("sleep", f"while /bin/sleep 0.2; [ {workers} -gt 1 ]; do :; done")

    def provide(self, program, line):
        (self.bin / program).write_text(f"#!/bin/sh\n{line}\n")
        (self.bin / program).chmod(0o755)

    def run(self, status=0):
        page = (build.SOURCE / "docs/certificates.md").read_text()
        [script] = re.findall(r"^```sh\n(.*?)^```", page, re.MULTILINE | re.DOTALL)
        for theirs, ours in {
            "/etc/hermes": self.etc,
            "/var/www/html": self.lab.folder("html"),
            "www.example": "localhost",
            "localhost:443": f"{ports.HOST}:{self.nginx.port}",
        }.items():
            assert theirs in script
            script = script.replace(theirs, str(ours))
        env = {**build.host_environment(), "PATH": f"{self.bin}:{os.environ['PATH']}"}
        with activated_system(self.lab):
            return run("sh", self.lab.file("renew", script.encode()), env=env, status=status)

    @property
    def current(self):
        return os.readlink(self.keys / "current")

    @property
    def stored(self):
        return {path.name for path in self.keys.glob("www-*")}

    def handshake(self, version=tls.TLS13):
        tls.http_get(self.nginx.port, self._trusted, version)

    def serves(self, name):
        served = served_certificate(self.nginx, self._trusted)
        return (self.keys / name / "fullchain.pem").read_text().startswith(served)


def words(command):
    return shlex.join(map(str, command)).replace("ARGUMENTS", '"$@"')


@pytest.fixture
def renewal(lab, key):
    """No admin's file is left, so cron's reads the status."""
    cluster = Cluster(lab, 4).start()  # with three, ECDSA would need every node
    made = Renewal(lab, cluster, key)
    for path in (cluster.admin, *(admin.path for admin in cluster.admins.values())):
        path.unlink()
    cluster.quorum = [cluster.cron]
    return made


def test_the_manual_renews_twice_with_fresh_keys_and_deletes_the_old_one(lab, renewal):
    with Load(renewal, clients=1):
        renewal.run()
        old = renewal.current
        assert renewal.serves(old)
        old_file = shutil.copy(renewal.keys / old / "key.pem", lab.path("old.key"))
        openssl.sign(lab, old_file)
        renewal.run()
    new = renewal.current
    assert renewal.serves(new)
    assert renewal.stored == {new} != {old}
    issuers = {name: key["issuer"] for name, key in renewal.cluster.keys().items()}
    assert issuers == {"first": None, new: "acme"}
    assert "key deleted" in openssl.sign(lab, old_file, status=1).stderr


def test_a_failed_renewal_leaves_the_server_working(renewal):
    renewal.run()
    served = renewal.current

    def assert_unchanged():
        assert renewal.current == served
        assert renewal.stored == {served} == renewal.cluster.keys().keys() - {"first"}
        assert renewal.serves(served)

    with Load(renewal, clients=1):
        renewal.authority.pebble.stop()
        assert "localhost" in renewal.run(status=1).stderr
        assert_unchanged()
        renewal.cluster["c"].stop()
        renewal.run(status=1)
        assert_unchanged()


def test_no_key_is_deleted_until_the_server_has_the_new_one(renewal):
    renewal.run()
    served = renewal.current
    originals = {name: (renewal.bin / name).read_bytes() for name in ("nginx", "sleep")}
    for name in originals:
        renewal.provide(name, "exit 0")
    assert "no key was deleted" in renewal.run(status=1).stderr
    assert renewal.serves(served)
    assert renewal.cluster.keys().keys() == {"first", served, renewal.current}

    for name, program in originals.items():
        (renewal.bin / name).write_bytes(program)
    renewal.run()
    assert renewal.serves(renewal.current)
    assert renewal.stored == {renewal.current} == renewal.cluster.keys().keys() - {"first"}
