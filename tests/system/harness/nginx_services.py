"""One nginx worker with every kind of TLS service, and a way to hold its signatures back."""

import re
import shutil
import socket
import ssl
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from . import keys, needs, ports, procfs, tls, wait
from .cluster import Cluster
from .keys import Key
from .lab import Lab
from .nginx import Nginx, load_module
from .ocsp import Authority
from .process import Environment
from .server import IS_ROOT

ORDINARY = "ordinary.test"
BY_REGEX = "some-name.regex.test"
GUARD_SIZE = 64 * 1024
DISTRIBUTION_MODULES = [
    Path(f"/usr/lib/nginx/modules/ngx_{name}_module.so") for name in ("stream", "mail")
]

CONFIGURATION = """
{modules}
daemon off;
pcre_jit on;
pid nginx.pid;
error_log stderr info;
{main}
events {{ worker_connections 330; }}
http {{
    access_log off;
    client_body_temp_path temp;
    fastcgi_temp_path temp;
    proxy_temp_path temp;
    scgi_temp_path temp;
    uwsgi_temp_path temp;
    ssl_protocols TLSv1.2 TLSv1.3;
    ssl_ciphers ECDHE:kRSA;
    {key}
    server {{ listen {https} ssl backlog=1024; return 200 $pid; }}
    server {{ listen {https} ssl; server_name {ordinary_name}; {ordinary} return 200 $pid; }}
    server {{
        listen {https} ssl;
        server_name ~^(?<label>[a-z]+)(-[a-z]+)*\\.regex\\.test$;
        {ec}
        return 200 $label;
    }}
    server {{
        listen {https} ssl;
        server_name variable.test;
        ssl_certificate $ssl_server_name.crt;
        ssl_certificate_key $ssl_server_name.key;
        return 200 $pid;
    }}
    server {{ listen {retry} ssl; ssl_ecdh_curve secp384r1; }}
    server {{ listen {early} ssl; ssl_early_data on; return 200 $pid; }}
    server {{ listen {http2} ssl http2; return 200 $server_protocol; }}
    server {{ listen {impatient} ssl deferred; client_header_timeout 200ms; }}
    server {{
        listen {clients} ssl;
        ssl_verify_client on;
        ssl_client_certificate {authority.cert};
        return 200 $ssl_client_s_dn;
    }}
    server {{
        listen {proxy} ssl;
        proxy_ssl_certificate {client.cert};
        proxy_ssl_certificate_key {client.path};
        proxy_ssl_session_reuse off;
        location / {{ proxy_pass https://{clients}; }}
    }}
    server {{
        listen {ocsp} ssl;
        ssl_verify_client on;
        ssl_client_certificate {authority.cert};
        ssl_ocsp on;
        ssl_ocsp_responder http://{authority.address};
        return 200 $ssl_client_s_dn;
    }}
    server {{
        listen {stapling} ssl;
        {issued}
        ssl_stapling on;
        ssl_stapling_responder http://{authority.address};
        ssl_trusted_certificate {authority.cert};
    }}
}}
stream {{
    server {{ listen {stream} ssl; ssl_protocols TLSv1.2 TLSv1.3; {key} return "stream\\n"; }}
}}
mail {{
    auth_http {authority.address}; # it must be named, but no client logs in
    server {{ listen {mail}; protocol smtp; starttls only; ssl_protocols TLSv1.2 TLSv1.3; {key} }}
}}
"""
SERVICES = "retry early http2 impatient clients proxy ocsp stapling stream mail"


def _lines(key: Key) -> str:
    return f"ssl_certificate {key.cert}; ssl_certificate_key {key.path};"


class Backend:
    """The nodes, an RSA and an EC key file, and a certificate authority."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.ec = Key(cluster.split(keys.ec(), name="ec"), keys.ec().cert)
        self.rsa = Key(cluster.split(keys.rsa(), "--allow", "sign,decrypt"), keys.rsa().cert)
        self.authority = Authority(cluster.lab)
        self.issued = Key(self.rsa.path, self.authority.issue(keys.rsa(), "localhost"))


class Services(Nginx):
    """`main` holds further directives for the top of the configuration."""

    def __init__(
        self, lab: Lab, backend: Backend, env: Environment, module: bool = True, main: str = ""
    ) -> None:
        self.backend = backend
        self.has_module = module
        self.ports = {name: lab.port() for name in SERVICES.split()}
        self._main = main
        sites = {ORDINARY: keys.ec(serial=1), "variable.test": backend.rsa, BY_REGEX: backend.ec}
        super().__init__(lab, backend.rsa.path, backend.rsa.cert, 1, sites=sites, env=env)

    def prepare(self) -> None:
        """The worker itself reads files that are named by variables."""
        for source, suffix in (self.backend.rsa.path, "key"), (self.backend.rsa.cert, "crt"):
            copy = shutil.copy(source, self.directory / f"variable.test.{suffix}")
            if IS_ROOT:
                shutil.chown(copy, "nobody")

    @property
    def modules(self) -> str:
        if not all(path.exists() for path in DISTRIBUTION_MODULES):
            needs.missing("needs libnginx-mod-stream and libnginx-mod-mail")
        # First, as in Debian's modules-enabled.
        first = load_module() if self.has_module else ""
        return first + "".join(f"load_module {path};" for path in DISTRIBUTION_MODULES)

    def configure(self, key_file: Path) -> None:
        every_port = {"https": self.port, **self.ports}
        text = CONFIGURATION.format(
            modules=self.modules,
            key=_lines(Key(key_file, self.cert)),
            ec=_lines(self.backend.ec),
            issued=_lines(self.backend.issued),
            client=self.backend.issued,
            ordinary=_lines(self.sites[ORDINARY]),
            ordinary_name=ORDINARY,
            authority=self.backend.authority,
            main=self._main,
            **{name: f"{ports.HOST}:{port}" for name, port in every_port.items()},
        )
        self.write_configuration(text)

    @property
    def worker(self) -> int:
        (only,) = self.workers
        return only

    def say_hello(self, port: int, version: ssl.TLSVersion = tls.TLS13) -> socket.socket:
        """A connection that has sent its ClientHello, and will send nothing more."""
        outgoing = ssl.MemoryBIO()
        client = tls.client_context(self.cert, version).wrap_bio(
            ssl.MemoryBIO(), outgoing, server_hostname="localhost"
        )
        with suppress(ssl.SSLWantReadError):
            client.do_handshake()
        plain = socket.create_connection((ports.HOST, port), timeout=wait.PATIENCE)
        plain.sendall(outgoing.read())
        return plain

    @contextmanager
    def holding(self) -> Iterator[Callable[[], None]]:
        """Freezes the nodes. Gives a function that waits until the worker has asked them."""
        worker = self.worker
        try:
            for node in self.backend.cluster:
                node.freeze()
            before = self._unread(worker)
            yield lambda: wait.until(lambda: self._unread(worker) > before, "a request to a node")
        finally:
            for node in self.backend.cluster:
                node.thaw()

    def links(self, worker: int) -> set[tuple[int, int]]:
        """Includes those that a node has closed. The released provider may leave a spare link in
        mid-handshake, and keeps its descriptor until the next use of that key."""
        node_ports = {node.port for node in self.backend.cluster}
        held = procfs.connections(worker, (procfs.TCP_ESTABLISHED, procfs.TCP_CLOSE_WAIT))
        return {link for link in held if link[1] in node_ports}

    def _unread(self, worker: int) -> int:
        """The bytes from the worker that wait in the nodes' sockets."""
        far_ends = {f"{far:04X} {near:04X}" for near, far in self.links(worker)}
        rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()[1:]]
        return sum(int(r[4][-8:], 16) for r in rows if f"{r[1][-4:]} {r[2][-4:]}" in far_ends)


def job_count(worker: int) -> int:
    """Each of the module's jobs has a stack with a guard below it."""
    try:
        maps = Path(f"/proc/{worker}/maps").read_text()
    except PermissionError:
        needs.missing(procfs.UNREADABLE)
    guards = re.findall(r"^(\w+)-(\w+) ---p 0+ 00:00 0 *$", maps, re.MULTILINE)
    return sum(int(end, 16) - int(start, 16) == GUARD_SIZE for start, end in guards)
