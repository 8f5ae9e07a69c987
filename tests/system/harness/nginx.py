"""The distribution's nginx, from a private directory."""

import signal
import ssl
from pathlib import Path

from . import needs, ports, procfs, tls, wait
from .lab import Lab
from .process import Environment, Process, Result, run

# Nothing here is for Hermes. Started by root, the workers run as nobody.
CONFIGURATION = """
daemon off;
worker_processes {workers};
pid nginx.pid;
error_log stderr notice;
events {{}}
http {{
    access_log off;
    client_body_temp_path temp;
    fastcgi_temp_path temp;
    proxy_temp_path temp;
    scgi_temp_path temp;
    uwsgi_temp_path temp;
    server {{
        listen {host}:{port} ssl reuseport;
        ssl_protocols TLSv1.2 TLSv1.3;
        ssl_certificate {cert};
        ssl_certificate_key {key};
        return 200 $pid;
    }}
}}
"""


class Nginx:
    process: Process

    def __init__(self, lab: Lab, key_file: Path, cert: Path, workers: int = 3) -> None:
        self.lab = lab
        self.cert = cert
        self.port = lab.port()
        self.worker_count = workers
        self.directory = lab.folder("nginx")
        self._command = [needs.program("nginx"), "-p", self.directory, "-c", "nginx.conf"]
        self.configure(key_file)

    def configure(self, key_file: Path) -> None:
        text = CONFIGURATION.format(
            workers=self.worker_count, host=ports.HOST, port=self.port, cert=self.cert, key=key_file
        )
        (self.directory / "nginx.conf").write_text(text)

    def test_configuration(self, status: int = 0, env: Environment = None) -> Result:
        return run(*self._command, "-t", env=env or self.lab.provider_env, status=status)

    def start(self) -> "Nginx":
        self.process = self.lab.spawn("nginx", self._command, self.lab.provider_env)
        self.process.wait_for_log("start worker processes")
        self._wait_for_workers(besides=set())
        return self

    def reload(self) -> None:
        """Returns once only new workers are left."""
        old = self.workers
        self.process.signal(signal.SIGHUP)
        self._wait_for_workers(besides=old)

    def _wait_for_workers(self, besides: set[int]) -> None:
        def replaced() -> bool:
            workers = self.workers
            return len(workers) == self.worker_count and not workers & besides

        wait.until(replaced, "nginx's workers")

    @property
    def workers(self) -> set[int]:
        return procfs.children(self.process.pid)

    @property
    def log(self) -> str:
        return self.process.log

    def handshake(self, version: ssl.TLSVersion = tls.TLS13) -> int:
        """Fetches a page. Returns the pid of the worker that served it."""
        return int(tls.http_get(self.port, self.cert, version))

    def handshake_with_every_worker(self, version: ssl.TLSVersion = tls.TLS13) -> None:
        unseen = self.workers

        def all_seen() -> bool:
            unseen.discard(self.handshake(version))
            return not unseen

        wait.until(all_seen, "a handshake with every worker")
