"""One nginx worker in each of the set-ups that are compared, and what its handshakes cost."""

import socket
import ssl
from collections.abc import Mapping
from pathlib import Path
from typing import Optional

from harness import wait
from harness.keys import Key
from harness.lab import Lab
from harness.nginx import MODULE, Nginx, load_module
from harness.ports import HOST
from harness.process import Environment

from . import load, measure
from .measure import US

# An environment without OPENSSL_CONF leaves the provider out.
NO_PROVIDER = {"LC_ALL": "C"}

LOCAL, BLOCKING, WITH_MODULE = "local key", "Hermes, blocking", "Hermes, module"

# The key exchange is pinned, since P-384 would bury the cost of a signature.
SETTINGS = "ssl_ecdh_curve X25519; server_names_hash_max_size 8192;"


class Worker(Nginx):
    """It starts at once. `events` goes into the block of that name."""

    def __init__(
        self,
        lab: Lab,
        key: Key,
        *,
        module: bool = False,
        sites: Optional[Mapping[str, Key]] = None,
        env: Environment = None,
        events: str = "",
    ) -> None:
        if module and not MODULE.exists():
            raise ValueError(f"{MODULE} is not built; install nginx-dev and run bench/run again")
        super().__init__(lab, key.path, key.cert, 1, sites=sites, env=env)
        text = self.configuration.read_text()
        for block, added in (("http {", SETTINGS), ("events {", events)):
            assert text.count(block) == 1, text
            text = text.replace(block, f"{block} {added}")
        self.write_configuration(load_module() + text if module else text)
        self._client = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self._client.check_hostname = False
        self._client.verify_mode = ssl.CERT_NONE  # the signature is checked all the same
        (self.pid,) = self.start().workers

    def fetch(self, site: str = "localhost") -> None:
        """One full handshake and one page, or OSError."""
        with (
            socket.create_connection((HOST, self.port), wait.PATIENCE) as plain,
            self._client.wrap_socket(plain, server_hostname=site) as stream,
        ):
            stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.converse(stream)

    def turn(self, seconds: float, visitors: int, *others: int) -> dict[str, float]:
        """The rate, and the microseconds of CPU per handshake here and in the other processes."""
        with measure.cpu_time([self.pid, *others]) as used:
            it = load.visit(self, seconds, visitors)
        own, rest = (US * cpu / it.count for cpu in (used[0], sum(used[1:])))
        return {"rate": it.rate, "cpu": own, "others": rest}


def each_set_up(lab: Lab, key: Key, key_file: Path, events: str = "") -> dict[str, Worker]:
    split = Key(key_file, key.cert)
    return {
        LOCAL: Worker(lab, key, env=NO_PROVIDER, events=events),
        BLOCKING: Worker(lab, split, events=events),
        WITH_MODULE: Worker(lab, split, module=True, events=events),
    }


def sites_of(key_files: list[Path], cert: Path) -> dict[str, Key]:
    return {f"site{number}.test": Key(path, cert) for number, path in enumerate(key_files)}
