"""The distribution's Dovecot, serving IMAPS from a private directory. Nobody can log in."""

import functools
import grp
import os
import pwd
import ssl
from dataclasses import dataclass
from pathlib import Path

from . import needs, ports
from .keys import Key
from .process import run
from .server import IS_ROOT, Server, expect_line

CONFIGURATION = """
{preamble}
protocols = imap
listen = {host}
base_dir = {directory}/run
state_dir = {directory}/state
log_path = /dev/stderr
{environment}
ssl = required
{key}
ssl_cipher_list = HIGH:!aNULL
service imap-login {{
  inet_listener imap {{
    port = 0
  }}
  inet_listener imaps {{
    port = {port}
  }}
  {processes}
}}
"""


@dataclass(frozen=True)
class Syntax:
    """The settings that differ between versions."""

    preamble: str  # no users, and no limit on memory: the address sanitizer reserves terabytes
    inherited: str
    activation: str
    key: str
    long_lived: str


SYNTAX_2_3 = Syntax(
    preamble="default_vsz_limit = 0\npassdb {\n  driver = passwd-file\n  args = /dev/null\n}",
    inherited="import_environment = $import_environment {name}",
    activation="import_environment = $import_environment OPENSSL_CONF={path}",
    key="ssl_cert = <{key.cert}\nssl_key = <{key.path}",
    long_lived="service_count = 0",
)

SYNTAX_2_4 = Syntax(
    preamble="dovecot_config_version = 2.4.0\ndovecot_storage_version = 2.4.0\n"
    "default_vsz_limit = unlimited\npassdb passwd-file {\n  passwd_file_path = /dev/null\n}",
    inherited="import_environment {{\n  {name} = %{{env:{name}}}\n}}",
    activation="import_environment {{\n  OPENSSL_CONF = {path}\n}}",
    key="ssl_server_cert_file = {key.cert}\nssl_server_key_file = {key.path}",
    long_lived="restart_request_count = unlimited",
)

WITHOUT_ROOT = """
default_login_user = {user}
default_internal_user = {user}
default_internal_group = {group}
service imap-login {{
  chroot =
}}
service anvil {{
  chroot =
}}
"""


@functools.cache
def installed_syntax() -> Syntax:
    version = run(needs.program("dovecot"), "--version").stdout
    return SYNTAX_2_3 if version.startswith("2.3.") else SYNTAX_2_4


class Dovecot(Server):
    """As it comes: a new process for each connection, however many `workers` are asked for."""

    NAME = "dovecot"
    WORKER = "imap-login"
    READY = "starting up for imap"
    RELOADED = "SIGHUP received"
    CHROOTS = True
    ACTIVATES_ITSELF = True
    PROCESSES = ""

    @property
    def syntax(self) -> Syntax:
        return installed_syntax()

    def prepare(self) -> None:
        needs.program("dovecot")
        if not Path("/usr/lib/dovecot/imap-login").exists():
            needs.missing("needs dovecot-imapd, which would turn IMAP on in this machine's Dovecot")

    def configure(self, key_file: Path) -> None:
        syntax = self.syntax
        environment = [syntax.inherited.format(name=n) for n in self.env.keys() - {"OPENSSL_CONF"}]
        if conf := self.env.get("OPENSSL_CONF"):
            environment.append(syntax.activation.format(path=conf))
        text = CONFIGURATION.format(
            preamble=syntax.preamble,
            host=ports.HOST,
            port=self.port,
            directory=self.directory,
            environment="\n".join(environment),
            key=syntax.key.format(key=Key(key_file, self.cert)),
            processes=self.PROCESSES.format(syntax=syntax, workers=self.worker_count),
        )
        for name, key in self.sites.items():
            text += f"local_name {name} {{\n{syntax.key.format(key=key)}\n}}\n"
        if not IS_ROOT:
            user, group = pwd.getpwuid(os.geteuid()), grp.getgrgid(os.getegid())
            text += WITHOUT_ROOT.format(user=user.pw_name, group=group.gr_name)
        self.write_configuration(text)

    @property
    def command(self) -> list[object]:
        return [needs.program("dovecot"), "-F", "-c", self.configuration]

    def converse(self, stream: ssl.SSLSocket) -> None:
        expect_line(stream, b"* OK")


class DovecotLongLived(Dovecot):
    """Login processes that each serve many connections, and so keep their links to the nodes."""

    PROCESSES = "{syntax.long_lived}\n  process_limit = {workers}"
