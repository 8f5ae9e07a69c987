"""Clusters, keys and servers that last as long as one experiment."""

import io
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from pathlib import Path

from harness import build, wait
from harness.cluster import Cluster
from harness.keys import Key, rsa
from harness.lab import Lab
from harness.nginx import Nginx
from harness.process import run
from harness.shares import settle

__all__ = ["Cluster", "Nginx", "deal_keys", "require_build", "rsa", "running_cluster", "settle"]

DEAL_KEYS = build.BUILD / "bench/deal-keys"

# One command of a benchmark may have a thousand keys to get through.
wait.PATIENCE = 600.0


def require_build() -> None:
    program = Path(sys.argv[0]).name
    for path in (build.AUXD, build.DEALER, build.PROVIDER, DEAL_KEYS):
        if not path.exists():
            sys.exit(f"{program}: {path} is missing; run scripts/test, or set HERMES_BUILD")
    if build.sanitizer_runtimes():
        sys.exit(f"{program}: {build.BUILD} has sanitizers; set HERMES_BUILD to an ordinary build")


@contextmanager
def running_cluster(size: int) -> Iterator[Cluster]:
    """Its state directories are under TMPDIR, so that disk decides what an fsync costs."""
    with tempfile.TemporaryDirectory(prefix="hermes-bench-") as directory:
        lab = Lab(Path(directory))
        try:
            yield Cluster(lab, size).start()
        finally:
            with redirect_stdout(io.StringIO()):  # a lab prints its logs as it closes
                lab.close()


def deal_keys(cluster: Cluster, key: Key, names: Sequence[str], threshold: int = 2) -> None:
    """Much faster than a split for each name, but writes no key files."""
    run(DEAL_KEYS, "--identity", cluster.admin, "--threshold", threshold, key.path, *names)
