"""Clusters and keys that last as long as one experiment."""

import io
import resource
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from pathlib import Path

from harness import build, keys, wait
from harness.cluster import Cluster
from harness.keys import Key
from harness.lab import Lab
from harness.process import run

PROGRAMS = build.BUILD / "bench"
LOAD_PROGRAM = PROGRAMS / "bench-load"
KEYS: dict[str, Callable[[], Key]] = {"RSA-2048": keys.rsa, "P-256": keys.ec}


def prepare() -> None:
    if not LOAD_PROGRAM.exists():
        raise ValueError(f"{PROGRAMS} lacks the programs; bench/run builds them")
    if build.sanitizer_runtimes():
        raise ValueError(f"{build.BUILD} has sanitizers; set HERMES_BUILD to an ordinary build")
    # One command of a benchmark may have a thousand keys to get through.
    wait.PATIENCE = 300.0
    # A thousand clients have three thousand links.
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


@contextmanager
def laboratory() -> Iterator[Lab]:
    """It is under TMPDIR, so that disk decides what an fsync costs."""
    with tempfile.TemporaryDirectory(prefix="hermes-bench-") as directory:
        lab = Lab(Path(directory))
        try:
            yield lab
        finally:
            with redirect_stdout(io.StringIO()):  # a lab prints its logs as it closes
                lab.close()


@contextmanager
def running_cluster(size: int = 3) -> Iterator[Cluster]:
    with laboratory() as lab:
        yield Cluster(lab, size).start()


def pids(cluster: Cluster) -> list[int]:
    return [node.process.pid for node in cluster]


def deal_keys(cluster: Cluster, key: Key, numbers: Sequence[int], clients: int = 1) -> list[Path]:
    """Faster than a split for each. The threshold is 2. Returns one key file for each key."""
    out = cluster.lab.folder("keys")
    names = [f"key{number}" for number in numbers]
    flags = ("--identity", cluster.admin, "--threshold", 2, "--out", out)
    run(build.DEAL_KEYS, *flags, key.path, *(f"{name}+{clients - 1}" for name in names))
    return [out / f"{name}.key" for name in names]
