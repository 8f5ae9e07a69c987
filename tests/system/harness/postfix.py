"""The distribution's Postfix, unpacked in the build directory, from a private directory.

It has an SMTP server and nothing that could queue or deliver mail.
"""

import os
import shutil
import socket
import ssl
from pathlib import Path

import pytest

from . import build, keys, needs, ports
from .keys import Key
from .process import run
from .server import Server, expect_line

PACKAGE = build.BUILD / "packages/postfix"
LIBRARIES = PACKAGE / "usr/lib/postfix"

# Nothing made Postfix's own accounts, so it borrows two that every Debian system has.
OWNER = "daemon"
MAIN = """
compatibility_level = 3.6
mail_owner = {owner}
setgid_group = mail
queue_directory = {directory}/queue
data_directory = {directory}/data
meta_directory = {directory}
daemon_directory = {libraries}/sbin
shlib_directory = {libraries}
maillog_file = /dev/stdout
import_environment = MAIL_CONFIG {inherited}
myhostname = mail.localhost
inet_interfaces = {host}
inet_protocols = ipv4
mynetworks = {host}
alias_maps =
local_recipient_maps =
smtpd_peername_lookup = no
smtpd_relay_restrictions = reject
smtpd_tls_security_level = may
smtpd_tls_loglevel = 1
"""

MASTER = """
{host}:{port} inet n - y - {workers} smtpd
tlsmgr unix - - y 1000? 1 tlsmgr
proxymap unix - - n - - proxymap
postlog unix-dgram n - n - 1 postlogd
"""


class Postfix(Server):
    """With smtpd_tls_key_file."""

    NAME = "postfix"
    WORKER = "smtpd"
    READY = "daemon started"
    RELOADED = "reload -- version"
    CHROOTS = True
    ACTIVATES_ITSELF = True
    STARTTLS = "smtp"

    def prepare(self) -> None:
        needs.root("to start Postfix")
        if not LIBRARIES.exists():
            pytest.fail(f"Postfix is not in {PACKAGE}; scripts/test unpacks it")
        self.env["LD_LIBRARY_PATH"] = str(LIBRARIES)
        self.configuration = self.directory / "main.cf"
        for name in ("queue", "queue/pid"):
            (self.directory / name).mkdir()
            (self.directory / name).chmod(0o755)
        for name in ("data", "queue/private", "queue/public"):
            (self.directory / name).mkdir(0o700)
            shutil.chown(self.directory / name, OWNER)
        services = MASTER.format(host=ports.HOST, port=self.port, workers=self.worker_count)
        (self.directory / "master.cf").write_text(services)

    def key_lines(self, key: Key) -> str:
        return f"smtpd_tls_cert_file = {key.cert}\nsmtpd_tls_key_file = {key.path}\n"

    def mapped_sites(self, key: Key) -> dict[str, Key]:
        return self.sites

    def configure(self, key_file: Path) -> None:
        key = Key(key_file, self.cert)
        text = MAIN.format(
            owner=OWNER,
            directory=self.directory,
            libraries=LIBRARIES,
            host=ports.HOST,
            inherited=" ".join(self.env.keys() - {"OPENSSL_CONF"}),
        )
        text += self.key_lines(key)
        if conf := self.env.get("OPENSSL_CONF"):
            text += f"tls_config_file = {conf}\n"
        if sites := self.mapped_sites(key):
            text += f"tls_server_sni_maps = hash:{self._sni_map(sites, text)}\n"
        self.write_configuration(text)

    def _write(self, path: Path, text: str) -> None:
        path.write_text(text)
        os.utime(path, (0, 0))  # Postfix waits for a fresh file to settle

    def _sni_map(self, sites: dict[str, Key], settings: str) -> Path:
        folder = self.lab.folder("postmap")  # the server must never see settings without the map
        self._write(folder / "main.cf", settings)
        rows = "".join(f"{name} {key.path} {key.cert}\n" for name, key in sites.items())
        table = self.lab.file("sni", rows.encode())
        run(PACKAGE / "usr/sbin/postmap", "-c", folder, "-F", f"hash:{table}", env=self.env)
        return table

    @property
    def command(self) -> list[object]:
        return [LIBRARIES / "sbin/master", "-c", self.directory, "-d", "-s"]

    def before_tls(self, plain: socket.socket) -> None:
        expect_line(plain, b"220 ")
        plain.sendall(b"STARTTLS\r\n")
        expect_line(plain, b"220 ")

    def converse(self, stream: ssl.SSLSocket) -> None:
        stream.sendall(b"QUIT\r\n")
        expect_line(stream, b"221 ")


class PostfixChain(Postfix):
    """With smtpd_tls_chain_files, which Postfix parses with code of its own."""

    def key_lines(self, key: Key) -> str:
        return f"smtpd_tls_chain_files = {key.path}, {key.cert}\n"


class PostfixSni(PostfixChain):
    """The key is only in the SNI map, which is parsed in the chroot, for each connection."""

    def key_lines(self, key: Key) -> str:
        return super().key_lines(keys.rsa(serial=2))

    def mapped_sites(self, key: Key) -> dict[str, Key]:
        return {"localhost": key, **self.sites}
