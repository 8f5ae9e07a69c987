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

import pytest
from harness import build, keys, needs, ports, tls, wait
from harness.process import environment, run
from harness.server import IS_ROOT

PAGE = (build.SOURCE / "docs/programs.md").read_text()
PACKAGES = build.BUILD / "packages"


def unpacked(package, path):
    found = sorted(PACKAGES.glob(f"{package}/{path}"))
    if not found:
        pytest.fail(f"{package} is not unpacked; scripts/test -C Slow unpacks it")
    return found[-1]


class Program:
    """A server on a loopback port, configured by its section of the page."""

    HEADING: str

    def __init__(self, lab, key_file, cert):
        self.lab, self.key_file, self.cert = lab, key_file, cert
        self.port = lab.port()
        self.env = lab.provider_env

    @property
    def recipe(self):
        section = PAGE.partition(f"\n## {self.HEADING}\n")[2]
        block = re.search(r"^```\w+\n(.*?)^```", section, re.MULTILINE | re.DOTALL)[1]
        block = block.replace("/etc/hermes/www.crt", str(self.cert))
        return block.replace("/etc/hermes/www.key", str(self.key_file))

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
        package = unpacked("postgresql-*[0-9]", "usr")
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
        return [unpacked("openvpn", "usr/sbin/openvpn"), "--config", conf]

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
        return [unpacked("stunnel*", "usr/bin/stunnel4"), conf]

    def converse(self, stream):
        stream.sendall(b"!")
        assert stream.recv(1) == b"!"


class Mosquitto(Program):
    HEADING = "Mosquitto"

    def command(self):
        listener = f"listener {self.port} {ports.HOST}"
        conf = self.configuration("user root", "allow_anonymous true", listener)
        return [unpacked("mosquitto", "usr/sbin/mosquitto"), "-c", conf]

    def converse(self, stream):
        stream.sendall(b"\x10\x0d\0\4MQTT\4\2\0\0\0\1a")  # CONNECT
        assert stream.recv(4) == b"\x20\2\0\0"


class Redis(Program):
    HEADING = "Redis"

    def command(self):
        server = self.lab.folder("redis") / "redis-server"  # one program, which goes by its name
        server.symlink_to(unpacked("redis-tools", "usr/bin/redis-check-rdb"))
        listener = (f"bind {ports.HOST}", "port 0", f"tls-port {self.port}")
        return [server, self.configuration(*listener, "tls-auth-clients no", 'save ""')]

    def converse(self, stream):
        stream.sendall(b"PING\r\n")
        assert stream.recv(7) == b"+PONG\r\n"


class Lighttpd(Program):
    HEADING = "lighttpd"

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
        modules = unpacked("lighttpd-mod-openssl", "usr/lib/lighttpd")
        return [unpacked("lighttpd", "usr/sbin/lighttpd"), "-D", "-m", modules, "-f", conf]


class NodeJs(Program):
    HEADING = "Node.js"

    def command(self):
        serve = 'server.on("request", (_, answer) => answer.end("hello"))'
        script = f'{self.recipe}{serve}.listen({self.port}, "{ports.HOST}");'
        return [needs.program("node"), self.lab.file("server.js", script.encode())]


PROGRAMS = [PostgreSQL, OpenVPN, Stunnel, Mosquitto, Redis, Lighttpd, NodeJs]


def test_every_recipe_has_a_test():
    headings = re.findall(r"^## (.*)", PAGE, re.MULTILINE)
    assert headings[1:-2] == [program.HEADING for program in PROGRAMS]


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
    failed = attempt(lab, *command, cluster.split(key), stdin=stdin)
    assert failed.returncode != 0
    return ordinary.stdout, failed


def test_ruby_signs_nothing(lab, cluster, any_key):
    ruby = needs.program("ruby")
    script = 'print OpenSSL::PKey.read(File.read(ARGV[0])).sign("SHA256", "message")'
    signature, failed = with_both(lab, cluster, any_key, ruby, "-ropenssl", "-e", script)
    assert signature
    assert failed.stdout == b""
    if run(ruby, "--version").stdout.startswith("ruby 3.1."):
        assert b"Segmentation fault" in failed.stderr
        assert b"private?" in failed.stderr


def test_openssh_loads_no_key_file(lab, cluster, any_key):
    public, failed = with_both(lab, cluster, any_key, needs.program("ssh-keygen"), "-y", "-f")
    assert public.startswith((b"ssh-rsa ", b"ecdsa-sha2-"))
    assert failed.stdout == b""
    if run("ssh", "-V").stderr.startswith("OpenSSH_9.2"):
        assert failed.returncode == -signal.SIGSEGV


def test_opendkim_signs_nothing(lab, cluster):
    program = unpacked("opendkim-tools", "usr/*bin/opendkim-testmsg")
    command = (program, "-t", lab.directory, "-d", "example.com", "-s", "test", "-k")
    message = b"From: a@example.com\r\nDate: Thu, 1 Jan 2026 00:00:00 +0000\r\n\r\nhello\r\n"
    signed, failed = with_both(lab, cluster, keys.rsa(), *command, stdin=message)
    assert b"DKIM-Signature" in signed
    assert b"DKIM-Signature" not in failed.stdout
    assert b"Resource unavailable" in failed.stderr


def test_pythons_cryptography_loads_no_key_file(lab, cluster, any_key):
    script = (
        "import sys, cryptography\n"
        "from cryptography.hazmat.primitives.serialization import load_pem_private_key\n"
        "load_pem_private_key(open(sys.argv[1], 'rb').read(), None)\n"
        "print(cryptography.__version__)"
    )
    version, failed = with_both(lab, cluster, any_key, sys.executable, "-c", script)
    assert failed.returncode == 1
    if version.startswith(b"38."):
        assert b"InternalError" in failed.stderr
        assert b"keymgmt export failure" in failed.stderr


def test_the_pages_search_finds_the_legacy_calls():
    search = re.search(r"^nm .*", PAGE, re.MULTILINE)[0]
    assert "EVP_PKEY_get1_RSA" in run("sh", "-c", search).stdout
    run("sh", "-c", search.replace("/usr/bin/ssh-keygen", str(build.PROVIDER)), status=1)
