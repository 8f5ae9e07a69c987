"""nginx with an RSA and an ECDSA key, handshakes with both, and chores that repeat beside them."""

import ssl
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Optional

from . import keys, tls
from .cluster import Cluster
from .load import Load
from .nginx import Nginx
from .process import Environment


def nginx_with_both_keys(cluster: Cluster, env: Environment = None) -> Nginx:
    """Not yet running. Each key and its site have the name of their kind; the threshold is 2."""
    whole = {kind: keys.KINDS[kind]() for kind in keys.RSA_AND_EC}
    sites = {kind: keys.Key(cluster.split(key, name=kind), key.cert) for kind, key in whole.items()}
    return Nginx(cluster.lab, sites["rsa"].path, sites["rsa"].cert, workers=2, sites=sites, env=env)


def all_hold_both_keys(cluster: Cluster) -> bool:
    holders = [sorted(key["holders"]) for key in cluster.keys().values()]
    return holders == len(keys.RSA_AND_EC) * [sorted(cluster.nodes)]


class Site:
    def __init__(self, nginx: Nginx, name: str) -> None:
        self.slowest = 0.0
        self._nginx = nginx
        self._name = name

    def handshake(self, version: ssl.TLSVersion = tls.TLS13) -> None:
        began = time.monotonic()
        self._nginx.handshake(version, site=self._name)
        self.slowest = max(self.slowest, time.monotonic() - began)


class Traffic(ExitStack):
    """A Load for each site."""

    def __init__(self, nginx: Nginx) -> None:
        super().__init__()
        self.sites = {name: Site(nginx, name) for name in nginx.sites}
        self.loads = {name: Load(site, clients=1) for name, site in self.sites.items()}

    def __enter__(self) -> "Traffic":
        with ExitStack() as started:
            for load in self.loads.values():
                started.enter_context(load)
            self.push(started.pop_all())
        return self

    def advance(self, handshakes: int = 20) -> None:
        for load in self.loads.values():
            load.advance(handshakes)

    def __str__(self) -> str:
        return "\n".join(
            f"{name}: {load.successes} handshakes, {len(load.failures)} failed, "
            f"the slowest in {self.sites[name].slowest:.2f} s"
            for name, load in self.loads.items()
        )


class Chore:
    """A context manager that starts `step` every `period` seconds, in a thread of its own."""

    def __init__(self, step: Callable[[], object], period: float) -> None:
        self._step = step
        self._period = period
        self._failure: Optional[BaseException] = None
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def _run(self) -> None:
        due = time.monotonic()
        try:
            while not self._done.wait(due - time.monotonic()):
                due = time.monotonic() + self._period
                self._step()
        except BaseException as failure:  # `check` raises it in the caller's thread
            self._failure = failure

    def check(self) -> None:
        if self._failure is not None:
            raise self._failure

    def __enter__(self) -> "Chore":
        self._thread.start()
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        self._done.set()
        self._thread.join()
        if failure is None:
            self.check()
