"""What the distribution's TLS servers have in common, so that one test covers them all."""

import os
import re
import shutil
import signal
import socket
import ssl
import tempfile
from collections.abc import Mapping
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Optional, TypeVar

from . import procfs, tls, wait
from .keys import Key
from .lab import Lab
from .process import Environment, Process

Self = TypeVar("Self", bound="Server")

IS_ROOT = os.geteuid() == 0

# A resolver that finds no hosts file in a chroot must not go on to ask a name server.
NO_DNS = {"RES_OPTIONS": "attempts:0"}


class Server:
    """One server on a loopback port. `key_file` may also be an ordinary key.

    `sites` are further keys by SNI name. `env` is Lab.provider_env or a variation of it; without
    OPENSSL_CONF the provider is not active.
    """

    NAME: str  # also that of its page in docs/
    WORKER: str  # the command name of the processes that use the key
    READY: str  # in the log once it listens
    RELOADED: str  # in the log after each reload
    RELOAD_SIGNAL = signal.SIGHUP
    CHROOTS = False  # when root starts it
    ACTIVATES_ITSELF = False  # its configuration names openssl.cnf, and its environment does not
    STARTTLS: Optional[str] = None  # the protocol that comes before TLS, as gnutls-cli calls it

    process: Process

    def __init__(
        self,
        lab: Lab,
        key_file: Path,
        cert: Path,
        workers: int = 3,
        *,
        sites: Optional[Mapping[str, Key]] = None,
        env: Environment = None,
    ) -> None:
        self.lab = lab
        self.cert = cert
        self.worker_count = workers
        self.sites = dict(sites or {})
        self.env = {**(env or lab.provider_env), **NO_DNS}
        self.port = lab.port()
        # Unprivileged processes can enter this, unlike the lab's directory, where keys stay.
        self.directory = Path(tempfile.mkdtemp(prefix=f"hermes-{self.NAME}-"))
        self.directory.chmod(0o711)
        lab.callback(shutil.rmtree, self.directory)
        self.configuration = self.directory / f"{self.NAME}.conf"
        self.prepare()
        self.configure(key_file)

    def prepare(self) -> None:
        """Makes whatever the server expects to find in its directory."""

    def configure(self, key_file: Path) -> None:
        raise NotImplementedError

    def write_configuration(self, text: str) -> None:
        """In one step, as Postfix and Dovecot read the file again when they start a process."""
        draft = self.directory / "draft"
        self._write(draft, text)
        draft.replace(self.configuration)

    def _write(self, path: Path, text: str) -> None:
        path.write_text(text)

    @property
    def command(self) -> list[object]:
        raise NotImplementedError

    def launch(self) -> None:
        env = dict(self.env)
        if self.ACTIVATES_ITSELF:
            env.pop("OPENSSL_CONF", None)
        # Some servers signal their whole process group, so each gets one of its own.
        self.process = self.lab.spawn(self.NAME, ["setsid", *self.command], env)

    def start(self: Self) -> Self:
        self.launch()
        self.process.wait_for_log(self.READY)
        self.wait_for_workers(besides=set())
        return self

    def reload(self) -> None:
        """Returns once only new workers are left."""
        old, logged = self.workers, len(self.log)
        self.process.signal(self.RELOAD_SIGNAL)
        self.wait_for_log(self.RELOADED, since=logged)
        self.wait_for_workers(besides=old)

    def wait_for_workers(self, besides: set[int]) -> None:
        wait.until(lambda: not self.workers & besides, f"{self.NAME}'s old workers to leave")

    def wait_for_log(self, pattern: str, since: int = 0) -> None:
        wait.until(lambda: re.search(pattern, self.log[since:]), f"{pattern!r} from {self.NAME}")

    @property
    def workers(self) -> set[int]:
        found = set()
        for pid in procfs.children(self.process.pid):
            with suppress(FileNotFoundError, ProcessLookupError):
                if Path(f"/proc/{pid}/comm").read_text().strip() == self.WORKER:
                    found.add(pid)
        return found

    @property
    def log(self) -> str:
        return self.process.log

    def before_tls(self, plain: socket.socket) -> None:
        """Says whatever makes the server expect a handshake."""

    def converse(self, stream: ssl.SSLSocket) -> object:
        """Has a short exchange in the server's protocol, or raises OSError."""
        return tls.get_page(stream)

    def connect(
        self, version: ssl.TLSVersion = tls.TLS13, ciphers: str = tls.SIGNING, site: str = ""
    ) -> AbstractContextManager[ssl.SSLSocket]:
        cert = self.sites[site].cert if site else self.cert
        return tls.connect(self.port, cert, version, ciphers, site, self.before_tls)

    def handshake(
        self, version: ssl.TLSVersion = tls.TLS13, ciphers: str = tls.SIGNING, site: str = ""
    ) -> object:
        with self.connect(version, ciphers, site) as stream:
            return self.converse(stream)


def expect_line(stream: socket.socket, start: bytes) -> None:
    """Reads one line and no further, since TLS may follow it."""
    with stream.makefile("rb", buffering=0) as reader:
        line = reader.readline()
    if not line.startswith(start):
        raise ConnectionError(f"the server answered {line!r}")
