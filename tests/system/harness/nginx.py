"""The distribution's nginx, from a private directory."""

import ssl
from pathlib import Path

from . import build, needs, ports, tls, wait
from .keys import Key
from .process import Environment, Result, run
from .server import Server

MODULE = build.BUILD / "ngx_hermes_module.so"

# Started by root, the workers run as nobody.
CONFIGURATION = """
{modules}
daemon off;
env OPENSSL_CONF;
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
    ssl_protocols TLSv1.2 TLSv1.3;
    {sites}
}}
"""

SITE = """
    server {{
        listen {address} ssl{options};
        server_name {name};
        ssl_certificate {key.cert};
        ssl_certificate_key {key.path};
        return 200 $pid;
    }}
"""


def load_module() -> str:
    """The line that loads this build's module."""
    if not MODULE.exists():
        needs.missing(f"{MODULE} is not built; scripts/test installs nginx-dev for it")
    return f'load_module "{MODULE}";'


class Nginx(Server):
    NAME = WORKER = "nginx"
    READY = RELOADED = "start worker processes"

    @property
    def modules(self) -> str:
        return ""

    def configure(self, key_file: Path) -> None:
        sites = "".join(
            SITE.format(
                address=f"{ports.HOST}:{self.port}",
                options="" if name in self.sites else " reuseport",
                name=name,
                key=key,
            )
            for name, key in {"localhost": Key(key_file, self.cert), **self.sites}.items()
        )
        self.write_configuration(
            CONFIGURATION.format(modules=self.modules, workers=self.worker_count, sites=sites)
        )

    @property
    def command(self) -> list[object]:
        return [needs.program("nginx"), "-p", self.directory, "-c", self.configuration]

    def test_configuration(self, status: int = 0, env: Environment = None) -> Result:
        return run(*self.command, "-t", env=env or self.env, status=status)

    def wait_for_workers(self, besides: set[int]) -> None:
        super().wait_for_workers(besides)
        wait.until(lambda: len(self.workers) == self.worker_count, "nginx's workers")

    def converse(self, stream: ssl.SSLSocket) -> int:
        """Fetches a page. Returns the pid of the worker that served it."""
        return int(tls.get_page(stream))

    def handshake_with_every_worker(self, version: ssl.TLSVersion = tls.TLS13) -> None:
        unseen = self.workers

        def all_seen() -> bool:
            unseen.discard(self.handshake(version))
            return not unseen

        wait.until(all_seen, "a handshake with every worker")


class NginxWithModule(Nginx):
    @property
    def modules(self) -> str:
        return load_module()
