"""Running the load generator. Times are in seconds."""

import json
import sys
from dataclasses import dataclass
from pathlib import Path

from harness.cluster import Cluster
from harness.dovecot import Dovecot
from harness.keys import Key
from harness.process import Environment, run
from harness.server import Server

from . import clusters

# With a thousand callers on a few cores, the queue alone outlasts the default.
TIMEOUT_MS = 60_000


@dataclass(frozen=True)
class Load:
    count: int
    failures: int
    elapsed: float
    total_cpu: float
    median: float
    percentile_99: float
    native: float = 0.0  # the CPU time of one signature with the whole key
    multiple: float = 0.0  # the first caller's median latency, in native signatures
    total_node_cpu: float = 0.0
    cold_failures: int = 0  # during the warm-up, when the callers dial

    @property
    def rate(self) -> float:
        return self.count / self.elapsed

    @property
    def cpu(self) -> float:
        return self.total_cpu / self.count

    @property
    def node_cpu(self) -> float:
        return self.total_node_cpu / self.count


def _generate(*arguments: object, env: Environment = None, may_fail: bool = False) -> Load:
    result = run(clusters.LOAD_PROGRAM, *arguments, env=env)
    load = Load(**json.loads(result.stdout))
    if load.failures and not may_fail:
        raise RuntimeError(f"{load.failures} operations failed: {result!r}")
    print(result.stderr, end="", file=sys.stderr)
    return load


def sign(
    cluster: Cluster,
    key_file: Path,
    key: Key,
    seconds: float,
    callers: int = 1,
    *,
    may_fail: bool = False,
) -> Load:
    # Each round ends with the queues running dry, so more callers need longer rounds.
    rounds = max(1, int(seconds / (0.1 + 0.04 * callers)))
    arguments = (key_file, key.path, callers, rounds, seconds, *clusters.pids(cluster))
    env = cluster.lab.provider_env_with(timeout_ms=TIMEOUT_MS)
    return _generate("sign", *arguments, env=env, may_fail=may_fail)


def visit(server: Server, seconds: float, visitors: int, *, may_fail: bool = False) -> Load:
    """Each visitor comes at least once."""
    protocol = "imap" if isinstance(server, Dovecot) else "http"
    return _generate("visit", protocol, server.port, visitors, seconds, may_fail=may_fail)


def first(key_file: Path, env: Environment) -> dict[str, float]:
    return dict(json.loads(run(clusters.LOAD_PROGRAM, "first", key_file, env=env).stdout))
