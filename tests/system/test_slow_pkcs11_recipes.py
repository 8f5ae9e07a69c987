"""The recipes of docs/pkcs11.md, run as written but for the key's type."""

import re
import shutil
from pathlib import Path

import pytest
from cryptography import x509
from harness import build, keys, needs, ssh, tls, token_servers
from harness.machine import KEY_DIR, KINDS, WITHOUT_ED25519, Machine, path_with, serve
from harness.manual import example
from harness.process import run
from harness.ssh import Sshd

PAGE = "pkcs11.md"
TYPES = {"rsa": "--type rsa:2048", "ed25519": "--type ed25519"}
DNSSEC_ALGORITHMS = {
    "rsa": ("rsasha256", 8),
    "P-256": ("ecdsap256sha256", 13),
    "P-384": ("ecdsap384sha384", 14),
    "ed25519": ("ed25519", 15),
}
ZONE = """
example. 3600 SOA ns.example. admin.example. 1 3600 600 86400 600
example. 3600 NS ns.example.
ns.example. 3600 A 192.0.2.1
"""
JAVA_SERVER = """
import com.sun.net.httpserver.*;
import java.net.*;
import java.security.*;
import javax.net.ssl.*;

public class Server {
    public static void main(String[] arguments) throws Exception {
        RECIPE
        int port = Integer.parseInt(arguments[0]);
        var address = new InetSocketAddress(InetAddress.getLoopbackAddress(), port);
        HttpsServer server = HttpsServer.create(address, 0);
        server.setHttpsConfigurator(new HttpsConfigurator(context));
        server.createContext("/", exchange -> {
            exchange.sendResponseHeaders(200, 5);
            exchange.getResponseBody().write("hello".getBytes());
            exchange.close();
        });
        server.start();
    }
}
"""


class Desk:
    """A working directory on a machine that already has another key, whose name sorts first."""

    def __init__(self, lab):
        self.machine = Machine(lab)
        self.machine.add_token("P-384")
        self.directory = lab.folder("desk")

    def __getitem__(self, name):
        return self.directory / name

    def follow(self, heading, kind, *programs, **words):
        """`programs` are directories for PATH, and each of `words` is replaced by its value."""
        script = example(PAGE, "Setting up") + example(PAGE, heading)
        words["--curve P-256"] = TYPES.get(kind, f"--curve {kind}")
        for old, new in words.items():
            assert old in script
            script = script.replace(old, new)
        env = {
            "PATH": path_with(build.DEALER.parent, *programs),
            "HERMES_IDENTITY": str(self.machine.cluster.admin),
        }
        return run("sh", "-euc", script, cwd=self.directory, env=env)


@pytest.fixture
def desk(lab):
    return Desk(lab)


def test_every_example_has_a_test():
    sections = (build.SOURCE / "docs" / PAGE).read_text().split("\n## ")
    tests = Path(__file__).read_text() + Path(token_servers.__file__).read_text()
    headings = [section.partition("\n")[0] for section in sections if "```" in section]
    assert headings
    assert [heading for heading in headings if f'"{heading}"' not in tests] == []


@pytest.mark.parametrize("kind", KINDS)
def test_an_ssh_ca(lab, desk, kind):
    user = ssh.ordinary_key(lab)
    shutil.copy(f"{user}.pub", desk["alice.pub"])
    desk.follow("An SSH CA", kind, ssh.programs(kind))

    sshd = Sshd.with_ordinary_key(desk.machine, lab, f"TrustedUserCAKeys {desk['ssh-ca.pub']}")
    certificate = f"-oCertificateFile={desk['alice-cert.pub']}"
    assert sshd.log_in("-i", user, certificate).stdout == f"{ssh.USER}\n"
    assert "Permission denied" in sshd.log_in("-i", user, status=255).stderr


@pytest.mark.parametrize("kind", KINDS)
def test_an_x509_ca(desk, key, kind):
    run("openssl", "req", "-new", "-key", key.path, *keys.FOR_LOCALHOST, "-out", desk["www.csr"])
    desk.follow("An X.509 CA", kind)

    verify = ("openssl", "verify", "-check_ss_sig", "-purpose", "sslserver", "-CAfile")
    run(*verify, desk["ca.crt"], "-verify_hostname", "www.example", desk["www.crt"])
    run(*verify, key.cert, desk["www.crt"], status=2)


@pytest.fixture(scope="module")
def java_server(tmp_path_factory):
    """The directory of its class."""
    source = tmp_path_factory.mktemp("java") / "Server.java"
    source.write_text(JAVA_SERVER.replace("RECIPE", example(PAGE, "Java", "java")))
    run(needs.program("javac"), "-J-XX:TieredStopAtLevel=1", source)
    return source.parent


@pytest.mark.parametrize("kind", WITHOUT_ED25519)
def test_java(java_server, lab, desk, kind):
    desk.follow("Java", kind, **{"www.example": "localhost"})
    directory = KEY_DIR.with_name("java")
    cert = directory / "app.crt"
    request = x509.load_pem_x509_csr(desk["app.csr"].read_bytes())
    assert request.is_signature_valid
    certified = x509.load_pem_x509_certificate(cert.read_bytes()).public_key()
    assert request.public_key().public_numbers() == certified.public_numbers()

    port = lab.port()
    command = ["java", "-XX:TieredStopAtLevel=1", "-cp", java_server, "Server", port]
    serve(lab, "java", command, port, {"HERMES_KEY_DIR": str(directory)})
    for version in tls.VERSIONS:
        assert tls.http_get(port, cert, version) == "hello"
    for node in desk.machine.cluster:
        node.kill()
    with pytest.raises(OSError):
        tls.http_get(port, cert, tls.TLS13)


@pytest.mark.parametrize("kind", DNSSEC_ALGORITHMS)
def test_dnssec(lab, desk, kind):
    algorithm, number = DNSSEC_ALGORITHMS[kind]
    desk["example.zone"].write_text(ZONE)
    knot = (needs.unpacked("knot", "usr/sbin"), needs.unpacked("knot-dnssecutils", "usr/bin"))
    desk.follow("DNSSEC", kind, *knot, ecdsap256sha256=algorithm)

    signed = desk["signed/example.zone"].read_text()
    assert re.search(rf"RRSIG\s+A {number} ", signed)
    verify = (needs.program("ldns-verify-zone"), "-k", desk["example.ds"])
    run(*verify, stdin=signed.encode())
    forged = run(*verify, stdin=signed.replace("192.0.2.1", "192.0.2.2").encode(), status=None)
    assert "Bogus DNSSEC signature" in forged.stderr
