"""The distribution's HAProxy, as a master and one worker, from a private directory."""

import signal
import socket
from contextlib import suppress
from pathlib import Path

from . import needs, ports, wait
from .keys import Key
from .server import IS_ROOT, Server

CONFIGURATION = """
global
    log stderr format raw daemon
    nbthread {threads}
    maxconn 200
    {mode}
    {confinement}

frontend www
    mode http
    log global
    timeout client 60s
    error-log-format "%ci:%cp %[fc_err_str]: %[ssl_fc_err_str]"
    option dontlog-normal
    bind {address} ssl crt-list {crt_list}
    http-request return status 200 content-type text/plain string "Hello from HAProxy"
"""

CONFINEMENT = """
    chroot {root}
    user nobody
    group nogroup
"""


class Haproxy(Server):
    """`workers` are threads."""

    NAME = WORKER = "haproxy"
    READY = RELOADED = "Loading success"
    RELOAD_SIGNAL = signal.SIGUSR2
    CHROOTS = True
    MODE = ""

    def prepare(self) -> None:
        (self.directory / "empty").mkdir()

    def _combined(self, key: Key) -> Path:
        return self.lab.file("combined.pem", key.cert.read_bytes() + key.path.read_bytes())

    def configure(self, key_file: Path) -> None:
        sites = {"localhost": Key(key_file, self.cert), **self.sites}
        crt_list = "".join(f"{self._combined(key)} {name}\n" for name, key in sites.items())
        text = CONFIGURATION.format(
            threads=self.worker_count,
            mode=self.MODE,
            confinement=CONFINEMENT.format(root=self.directory / "empty") if IS_ROOT else "",
            address=f"{ports.HOST}:{self.port}",
            crt_list=self.lab.file("crt-list", crt_list.encode()),
        )
        self.write_configuration(text)

    @property
    def command(self) -> list[object]:
        master = ["-W", "-S", self.directory / "master.sock"]
        return [needs.program("haproxy"), *master, "-db", "-f", self.configuration]

    def reload(self) -> None:
        # The master ignores the signal for a while after it reports success.
        wait.until(self._master_answers, "HAProxy's master")
        super().reload()

    def _master_answers(self) -> bool:
        with suppress(OSError), socket.socket(socket.AF_UNIX) as master:
            master.settimeout(1)
            master.connect(str(self.directory / "master.sock"))
            master.sendall(b"show proc\n")
            return bool(master.recv(4096))
        return False


class HaproxyAsync(Haproxy):
    MODE = "ssl-mode-async"

    @property
    def command(self) -> list[object]:
        """HAProxy raises a low limit to the size of its descriptor table, and lowers none."""
        return ["prlimit", "--nofile=256:", *super().command]
