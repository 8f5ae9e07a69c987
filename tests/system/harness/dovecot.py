"""The distribution's Dovecot, serving IMAPS from a private directory. Nobody can log in."""

import grp
import os
import pwd
import ssl
from pathlib import Path

from . import needs, ports
from .server import IS_ROOT, Server, expect_line

CONFIGURATION = """
protocols = imap
listen = {host}
base_dir = {directory}/run
state_dir = {directory}/state
log_path = /dev/stderr
import_environment = $import_environment {inherited}
{activation}
# The address sanitizer reserves terabytes.
default_vsz_limit = 0
ssl = required
ssl_cert = <{cert}
ssl_key = <{key}
ssl_cipher_list = HIGH:!aNULL
passdb {{
  driver = passwd-file
  args = /dev/null
}}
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

ACTIVATION = "import_environment = $import_environment OPENSSL_CONF={}"

SITE = """
local_name {name} {{
  ssl_cert = <{key.cert}
  ssl_key = <{key.path}
}}
"""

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


class Dovecot(Server):
    """As it comes: a new process for each connection, however many `workers` are asked for."""

    NAME = "dovecot"
    WORKER = "imap-login"
    READY = "starting up for imap"
    RELOADED = "SIGHUP received"
    CHROOTS = True
    ACTIVATES_ITSELF = True
    PROCESSES = ""

    def prepare(self) -> None:
        needs.program("dovecot")
        if not Path("/usr/lib/dovecot/imap-login").exists():
            needs.missing("needs dovecot-imapd, which would turn IMAP on in this machine's Dovecot")

    def configure(self, key_file: Path) -> None:
        conf = self.env.get("OPENSSL_CONF")
        text = CONFIGURATION.format(
            host=ports.HOST,
            port=self.port,
            directory=self.directory,
            inherited=" ".join(self.env.keys() - {"OPENSSL_CONF"}),
            activation=ACTIVATION.format(conf) if conf else "",
            cert=self.cert,
            key=key_file,
            processes=self.PROCESSES.format(workers=self.worker_count),
        )
        text += "".join(SITE.format(name=name, key=key) for name, key in self.sites.items())
        if not IS_ROOT:
            user, group = pwd.getpwuid(os.geteuid()), grp.getgrgid(os.getegid())
            text += WITHOUT_ROOT.format(user=user.pw_name, group=group.gr_name)
        self.configuration.write_text(text)

    @property
    def command(self) -> list[object]:
        return [needs.program("dovecot"), "-F", "-c", self.configuration]

    def converse(self, stream: ssl.SSLSocket) -> None:
        expect_line(stream, b"* OK")


class DovecotLongLived(Dovecot):
    """Login processes that each serve many connections, and so keep their links to the nodes."""

    PROCESSES = "service_count = 0\n  process_limit = {workers}"
