"""The recipes of docs/programs.md work, and the programs that it rules out fail as it says."""

import re
import shutil
import signal
import socket
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

import cryptography
import pytest
from harness import build, keys, needs, openssl, ports, tls, wait
from harness.activation import dealer
from harness.process import environment, run
from harness.server import IS_ROOT

PAGE = (build.SOURCE / "docs/programs.md").read_text()


def recipe(heading, key_file, cert):
    section = PAGE.partition(f"\n## {heading}\n")[2]
    block = re.search(r"^```\w+\n(.*?)^```", section, re.MULTILINE | re.DOTALL)[1]
    block = block.replace("/etc/hermes/www.crt", str(cert))
    return block.replace("/etc/hermes/www.key", str(key_file))


class Program:
    """A server on a loopback port, configured by its section of the page."""

    HEADING: str

    def __init__(self, lab, key_file, cert):
        self.lab, self.key_file, self.cert = lab, key_file, cert
        self.port = lab.port()
        self.env = lab.provider_env

    @property
    def recipe(self):
        return recipe(self.HEADING, self.key_file, self.cert)

    def configuration(self, *before, after=""):
        return self.lab.file("program.conf", "\n".join([*before, self.recipe, after]).encode())

    def command(self):
        raise NotImplementedError

    def start(self):
        self.process = self.lab.spawn(self.HEADING, ["setsid", *self.command()], self.env)
        self.wait_until_ready()

    def wait_until_ready(self):
        def listens():
            assert self.process.running, self.process.log
            with socket.socket() as probe:
                return probe.connect_ex((ports.HOST, self.port)) == 0

        wait.until(listens, f"{self.HEADING} to listen")

    def before_tls(self, plain):
        pass

    def converse(self, stream):
        assert tls.get_page(stream) == "hello"

    def handshake(self, version=tls.TLS13):
        with tls.connect(self.port, self.cert, version, before_tls=self.before_tls) as stream:
            self.converse(stream)


class PostgreSQL(Program):
    HEADING = "PostgreSQL"

    def move_to(self, home):
        """It refuses to run as root, and another user may be unable to enter our directories."""
        package = needs.unpacked("postgresql-*[0-9]", "usr")
        unused = shutil.ignore_patterns("bitcode", "locale", "man", "doc")
        shutil.copytree(package, home / "usr", ignore=unused, symlinks=True)
        self.key_file = shutil.copy(self.key_file, home)
        self.cert = Path(shutil.copy(self.cert, home))
        module = shutil.copy(build.PROVIDER, home)
        conf = home / "openssl.cnf"
        conf.write_bytes(run(build.DEALER, "openssl-conf", "--module", module).output)
        self.env = {**self.env, "OPENSSL_CONF": str(conf)}

    def command(self):
        home = Path(tempfile.mkdtemp(prefix="hermes-postgresql-"))
        self.lab.callback(shutil.rmtree, home)
        self.move_to(home)
        as_user = []
        if IS_ROOT:
            run("chown", "-R", "nobody", home)
            as_user = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]
        (programs,) = home.glob("usr/lib/postgresql/*/bin")
        data = home / "data"
        run(*as_user, programs / "initdb", "--no-sync", "-A", "trust", "-U", "test", data, cwd=home)
        with (data / "postgresql.conf").open("a") as conf:
            conf.write(f"{self.recipe}\nunix_socket_directories = ''\nfsync = off\n")
        return [*as_user, programs / "postgres", "-D", data, "-h", ports.HOST, "-p", self.port]

    def wait_until_ready(self):
        self.process.wait_for_log("ready to accept connections")

    def before_tls(self, plain):
        plain.sendall(struct.pack("!IHH", 8, 1234, 5679))
        assert plain.recv(1) == b"S"

    def converse(self, stream):
        login = b"user\0test\0database\0postgres\0\0"
        stream.sendall(struct.pack("!IHH", 8 + len(login), 3, 0) + login)
        assert stream.recv(9) == b"R" + struct.pack("!II", 8, 0)  # logged in


class OpenVPN(Program):
    """Both ends use the key file. The null device needs no tunnel interface."""

    HEADING = "OpenVPN"

    def end(self, *settings):
        common = ("dev null", "verb 3", f"ca {self.cert}", "data-ciphers AES-256-GCM")
        conf = self.configuration(*common, *settings)
        return [needs.unpacked("openvpn", "usr/sbin/openvpn"), "--config", conf]

    def command(self):
        address = (f"local {ports.HOST}", f"lport {self.port}")
        return self.end("proto tcp4-server", "tls-server", "dh none", *address)

    def wait_until_ready(self):
        self.process.wait_for_log("Listening for incoming TCP connection")

    def handshake(self, version=tls.TLS13):
        number = {tls.TLS12: "1.2", tls.TLS13: "1.3"}[version]
        remote = (f"remote {ports.HOST} {self.port}", "nobind", "connect-retry 1")
        command = self.end("proto tcp4-client", "tls-client", f"tls-version-max {number}", *remote)
        client = self.lab.spawn("client", command, self.env)
        client.wait_for_log("Peer Connection Initiated|Connection reset|TLS Error")
        client.kill()
        if f"Control Channel: TLSv{number}" not in client.log:
            raise ConnectionError(client.log)


class Stunnel(Program):
    HEADING = "stunnel"

    def command(self):
        service = ("[echo]", f"accept = {ports.HOST}:{self.port}", "exec = /bin/cat")
        conf = self.configuration("foreground = yes", "syslog = no", *service)
        return [needs.unpacked("stunnel*", "usr/bin/stunnel4"), conf]

    def converse(self, stream):
        stream.sendall(b"!")
        assert stream.recv(1) == b"!"


class Mosquitto(Program):
    HEADING = "Mosquitto"

    def command(self):
        listener = f"listener {self.port} {ports.HOST}"
        conf = self.configuration("user root", "allow_anonymous true", listener)
        return [needs.unpacked("mosquitto", "usr/sbin/mosquitto"), "-c", conf]

    def converse(self, stream):
        stream.sendall(b"\x10\x0d\0\4MQTT\4\2\0\0\0\1a")  # CONNECT
        assert stream.recv(4) == b"\x20\2\0\0"


class Redis(Program):
    HEADING = "Redis"

    def command(self):
        server = self.lab.folder("redis") / "redis-server"  # one program, which goes by its name
        server.symlink_to(needs.unpacked("redis-tools", "usr/bin/redis-check-rdb"))
        listener = (f"bind {ports.HOST}", "port 0", f"tls-port {self.port}")
        return [server, self.configuration(*listener, "tls-auth-clients no", 'save ""')]

    def converse(self, stream):
        stream.sendall(b"PING\r\n")
        assert stream.recv(7) == b"+PONG\r\n"


class Lighttpd(Program):
    HEADING = "lighttpd"

    def start(self):
        super().start()
        self.lab.callback(self.process.kill)  # SIGTERM gives status 1 if a connection is open

    def command(self):
        root = self.lab.folder("pages")
        (root / "index.html").write_text("hello")
        conf = self.configuration(
            f'server.bind = "{ports.HOST}"',
            f"server.port = {self.port}",
            f'server.document-root = "{root}"',
            'server.compat-module-load = "disable"',
            'server.modules = ("mod_indexfile", "mod_staticfile")',
            'index-file.names = ("index.html")',
        )
        modules = needs.unpacked("lighttpd-mod-openssl", "usr/lib/lighttpd")
        return [needs.unpacked("lighttpd", "usr/sbin/lighttpd"), "-D", "-m", modules, "-f", conf]


class NodeJs(Program):
    HEADING = "Node.js"

    def command(self):
        serve = 'server.on("request", (_, answer) => answer.end("hello"))'
        script = f'{self.recipe}{serve}.listen({self.port}, "{ports.HOST}");'
        return [needs.program("node"), self.lab.file("server.js", script.encode())]


PROGRAMS = [PostgreSQL, OpenVPN, Stunnel, Mosquitto, Redis, Lighttpd, NodeJs]


def test_every_recipe_has_a_test():
    headings = re.findall(r"^## (.*)", PAGE, re.MULTILINE)
    assert headings[1:-2] == [*(program.HEADING for program in PROGRAMS), "Ruby"]


@pytest.mark.parametrize("kind", PROGRAMS)
def test_the_recipe_serves_until_the_nodes_stop(lab, cluster, any_key, kind):
    program = kind(lab, cluster.split(any_key), any_key.cert)
    program.start()
    for version in tls.VERSIONS:
        program.handshake(version)
    for node in cluster:
        node.kill()
    assert not tls.serves(program)


def attempt(lab, *command, stdin=b""):
    """Unlike `run`, this allows a crash. It leaves no core file."""
    return subprocess.run(
        ["prlimit", "--core=0", *map(str, command)],
        input=stdin,
        capture_output=True,
        env=environment(lab.provider_env),
        cwd=lab.directory,
        timeout=wait.PATIENCE,
        check=False,
    )


def with_both(lab, cluster, key, *command, stdin=b""):
    """The command's output for the ordinary key, which must work, and its run on the key file."""
    ordinary = attempt(lab, *command, lab.file("key.pem", key.path.read_bytes()), stdin=stdin)
    assert ordinary.returncode == 0, ordinary.stderr
    return ordinary.stdout, attempt(lab, *command, cluster.split(key), stdin=stdin)


@keys.only_rsa_and_ec
def test_nodejs_describes_a_key_file(lab, cluster, any_key):
    script = """
        const key = require("crypto").createPrivateKey(require("fs").readFileSync(process.argv[1]));
        console.log(key.asymmetricKeyDetails);
    """
    details, described = with_both(lab, cluster, any_key, needs.program("node"), "-e", script)
    assert b"modulusLength" in details or b"namedCurve" in details
    assert described.stdout == details


@keys.only_rsa_and_ec
def test_ruby_signs_only_with_the_pages_line(lab, cluster, any_key):
    ruby, key_file = needs.program("ruby"), cluster.split(any_key)
    load, declare = recipe("Ruby", key_file, any_key.cert).splitlines()
    command, sign = (ruby, "-ropenssl", "-e", load), ("-e", 'print key.sign("SHA256", "a")')
    signature = run(*command, "-e", declare, *sign, env=lab.provider_env).output
    openssl.assert_verifies(lab, any_key, signature, message=b"a")
    if run(ruby, "--version").stdout.startswith("ruby 3.1."):
        refusal = run(*command, *sign, env=lab.provider_env, status=1)
        assert "private key is needed" in refusal.stderr
        written = run(*command, "-e", "print key.to_pem", env=lab.provider_env).stdout
        assert written.startswith("-----BEGIN PUBLIC KEY-----")


@keys.only_rsa_and_ec
def test_openssh_signs_nothing(lab, cluster, any_key):
    keygen, user, key_file = needs.program("ssh-keygen"), lab.path("user"), cluster.split(any_key)
    run(keygen, "-t", "ed25519", "-N", "", "-f", user)
    certify = ("-I", "user", f"{user}.pub")
    signing = attempt(lab, keygen, "-s", key_file, *certify)
    assert not Path(f"{user}-cert.pub").exists()
    ordinary = lab.file("key.pem", any_key.path.read_bytes())
    run(keygen, "-s", ordinary, *certify, env=lab.provider_env)
    assert Path(f"{user}-cert.pub").exists()

    before = key_file.read_bytes()
    copying = attempt(lab, keygen, "-p", "-N", "", "-f", key_file)
    assert key_file.read_bytes() == before
    if run("ssh", "-V").stderr.startswith("OpenSSH_9.2"):
        assert signing.returncode == (-signal.SIGSEGV if any_key.is_ec else 255), signing.stderr
        assert copying.returncode == -signal.SIGSEGV


def test_opendkim_signs_nothing(lab, cluster):
    program = needs.unpacked("opendkim-tools", "usr/*bin/opendkim-testmsg")
    command = (program, "-t", lab.directory, "-d", "example.com", "-s", "test", "-k")
    message = b"From: a@example.com\r\nDate: Thu, 1 Jan 2026 00:00:00 +0000\r\n\r\nhello\r\n"
    signed, failed = with_both(lab, cluster, keys.rsa(), *command, stdin=message)
    assert b"DKIM-Signature" in signed
    assert b"DKIM-Signature" not in failed.stdout
    assert failed.returncode > 0


@keys.only_rsa_and_ec
def test_pythons_cryptography_signs_nothing(lab, cluster, any_key):
    how = "ec.ECDSA(hashes.SHA256())" if any_key.is_ec else "padding.PKCS1v15(), hashes.SHA256()"
    script = (
        "import sys\n"
        "from cryptography.hazmat.primitives import hashes, serialization\n"
        "from cryptography.hazmat.primitives.asymmetric import ec, padding\n"
        "key = serialization.load_pem_private_key(open(sys.argv[1], 'rb').read(), None)\n"
        f"key.sign(b'a', {how})"
    )
    _, failed = with_both(lab, cluster, any_key, sys.executable, "-c", script)
    assert failed.returncode == 1
    if cryptography.__version__.startswith("38."):
        assert (b"InternalError" if any_key.is_ec else b"Invalid private key") in failed.stderr


def test_the_pages_search_finds_the_legacy_calls():
    search = re.search(r"^nm .*", PAGE, re.MULTILINE)[0]
    assert "EVP_PKEY_get1_RSA" in run("sh", "-c", search).stdout
    run("sh", "-c", search.replace("/usr/bin/ssh-keygen", needs.program("curl")), status=1)


def test_php_still_makes_ordinary_keys(lab):
    """It takes their size from the system's section for 'req'."""
    php = (needs.unpacked("php*-cli", "usr/bin/php*"), "-n", "-r", "exit(openssl_pkey_new()?0:3);")
    conf = lab.file("openssl.cnf", dealer("openssl-conf", "--module", build.PROVIDER).output)
    run(*php, env={**lab.provider_env, "OPENSSL_CONF": str(conf)})
    run(*php, env=lab.provider_env, status=3)
