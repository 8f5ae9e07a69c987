"""TLS servers on GnuTLS and NSS, set up on a Machine as docs/pkcs11.md says."""

import shutil
from pathlib import Path

from . import needs, ports, tls
from .machine import KEY_DIR, make_public, serve, write_public
from .manual import example
from .process import run
from .server import expect_line


class TokenServer:
    """Serves with the token of one kind."""

    def __init__(self, machine, lab, kind):
        self.machine, self.lab, self.kind = machine, lab, kind
        self.port = lab.port()
        self.cert = KEY_DIR / f"{kind}.crt"
        serve(lab, type(self).__name__, self.command(), self.port)

    def command(self):
        raise NotImplementedError

    def before_tls(self, plain):
        pass

    def converse(self, stream):
        assert tls.get_page(stream)

    def handshake(self, version=tls.TLS13, ciphers=tls.SIGNING):
        with tls.connect(self.port, self.cert, version, ciphers, "", self.before_tls) as stream:
            self.converse(stream)


class GnutlsServ(TokenServer):
    def command(self):
        url = f"pkcs11:token={self.kind};object={self.kind}"
        key = ("--x509keyfile", url, "--x509certfile", self.cert)
        return [needs.program("gnutls-serv"), "--http", "--port", self.port, *key]


class Exim(TokenServer):
    """It forks for each connection, under its own account. It accepts no mail."""

    USER = "Debian-exim"

    def command(self):
        self.machine.add_user(self.USER)
        shutil.chown(KEY_DIR / f"{self.kind}.key", self.USER)
        home = Path(f"/run/exim-{self.port}")
        make_public(home)
        shutil.chown(home, self.USER)
        settings = f"""
            primary_hostname = localhost
            keep_environment =
            spool_directory = {home}
            log_file_path = {home}/%slog
            pid_file_path = {home}/pid
            local_interfaces = {ports.HOST}
            daemon_smtp_ports = {self.port}
            acl_smtp_rcpt = deny
        """
        recipe = example("pkcs11.md", "Exim and GnuTLS", "conf").replace("mail", self.kind)
        conf = write_public(Path(f"/etc/exim-{self.port}.conf"), settings + recipe)
        return [needs.unpacked("exim4-daemon-light", "usr/sbin/exim4"), "-C", conf, "-bdf"]

    def before_tls(self, plain):
        expect_line(plain, b"220 ")
        plain.sendall(b"EHLO localhost\r\n")
        with plain.makefile("rb", buffering=0) as reader:
            while reader.readline().startswith(b"250-"):
                pass
        plain.sendall(b"STARTTLS\r\n")
        expect_line(plain, b"220 ")

    def converse(self, stream):
        stream.sendall(b"QUIT\r\n")
        expect_line(stream, b"221 ")


class Selfserv(TokenServer):
    def command(self):
        database = self.lab.folder("nss")
        script = example("pkcs11.md", "NSS").replace("www", self.kind)
        env = {"MODULE": str(self.machine.module)}
        assert self.kind in run("sh", "-euc", script, cwd=database, env=env).stdout
        key = ("-d", f"sql:{database}", "-n", f"{self.kind}:{self.kind}")
        return [needs.program("selfserv"), *key, "-p", self.port, "-V", "tls1.2:tls1.3"]
