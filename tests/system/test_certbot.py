"""certbot gets and renews a certificate for a key file, from a pebble on loopback."""

import json
import shutil
import ssl
import sys

from harness import keys, needs, openssl, ports, tls, wait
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
        pebble = lab.spawn("pebble", (needs.program("pebble"), "-config", conf), PEBBLE_ENV)
        pebble.wait_for_log("Listening on")  # which it says just before it does
        wait.until(lambda: self._get(self.port, "dir"), "pebble's directory")
        root = wait.until(lambda: self._get(management, "roots/0"), "pebble's root")
        self.root = lab.file("root.crt", root)

    def _get(self, port, page):
        curl = ("curl", "--disable", "--noproxy", "*", "--fail", "--cacert", self.cert)
        return run(*curl, f"https://localhost:{port}/{page}", status=None).output

    def issue(self, request):
        """Returns the new certificate with its chain."""
        out = self.lab.folder("issued")
        run(
            *(sys.executable, "-c", CERTBOT, "certonly", "--non-interactive", "--csr", request),
            *("--webroot", "--webroot-path", self.lab.folder("html")),
            *("--cert-path", "cert.pem", "--chain-path", "chain.pem"),
            *("--fullchain-path", "fullchain.pem"),
            *("--server", f"https://localhost:{self.port}/dir"),
            *("--agree-tos", "--register-unsafely-without-email"),
            *(f"--{kind}-dir={self.state / kind}" for kind in ("config", "work", "logs")),
            env={"REQUESTS_CA_BUNDLE": str(self.cert), "no_proxy": "*"},
            cwd=out,
        )
        return out / "fullchain.pem"


def served_certificate(nginx, root):
    with tls.connect(nginx.port, root, tls.TLS13) as stream:
        return ssl.DER_cert_to_PEM_cert(stream.getpeercert(binary_form=True))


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
