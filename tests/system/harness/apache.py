"""The distribution's Apache, from a private directory."""

import signal
from pathlib import Path

from . import needs, ports
from .keys import Key
from .server import Server

CONFIGURATION = """
LoadModule mpm_{mpm}_module /usr/lib/apache2/modules/mod_mpm_{mpm}.so
LoadModule alias_module /usr/lib/apache2/modules/mod_alias.so
LoadModule authz_core_module /usr/lib/apache2/modules/mod_authz_core.so
LoadModule ssl_module /usr/lib/apache2/modules/mod_ssl.so
ServerName localhost
Listen {address}
User www-data
Group www-data
DefaultRuntimeDir .
PidFile apache.pid
ErrorLog /dev/stderr
LogLevel warn ssl:info
StartServers {workers}
ServerLimit {workers}
MaxRequestWorkers {connections}
Redirect 200 /
ErrorDocument 200 "Hello from Apache"
"""

SITE = """
<VirtualHost {address}>
    ServerName {name}
    SSLEngine on
    SSLCertificateFile {key.cert}
    SSLCertificateKeyFile {key.path}
</VirtualHost>
"""


class Apache(Server):
    """With the event module: threads in each worker share the key."""

    NAME = "apache"
    WORKER = "apache2"
    READY = RELOADED = "resuming normal operations"
    RELOAD_SIGNAL = signal.SIGUSR1
    MPM = "event"
    THREADS = 25

    def configure(self, key_file: Path) -> None:
        address = f"{ports.HOST}:{self.port}"
        text = CONFIGURATION.format(
            mpm=self.MPM,
            address=address,
            workers=self.worker_count,
            connections=self.worker_count * self.THREADS,
        )
        for name, key in {"localhost": Key(key_file, self.cert), **self.sites}.items():
            text += SITE.format(address=address, name=name, key=key)
        self.write_configuration(text)

    @property
    def command(self) -> list[object]:
        program = needs.program("apache2")
        return [program, "-d", self.directory, "-f", self.configuration, "-DFOREGROUND"]


class ApachePrefork(Apache):
    MPM = "prefork"
    THREADS = 1
