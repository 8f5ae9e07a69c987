"""What a figure must be read with."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from harness.process import run

from . import clusters
from .results import Outcome

# Those that change the cost of RSA, for OpenSSL or for Hermes.
EXTENSIONS = {"adx": "ADX", "avx2": "AVX2", "avx512f": "AVX-512F", "avx512ifma": "AVX-512 IFMA"}


def _find(path: str, pattern: str) -> str:
    text = Path(path).read_text() if Path(path).exists() else ""
    match = re.search(pattern, text, re.MULTILINE)
    return match[1] if match else ""


def processors() -> int:
    return len(os.sched_getaffinity(0))


@contextmanager
def one_processor() -> Iterator[None]:
    """For this process, and those that it starts meanwhile."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


def _flags() -> list[str]:
    return _find("/proc/cpuinfo", r"^flags\s*: (.*)").split()


def has_ifma() -> bool:
    """It halves the cost of a local RSA signature, so some targets depend on it."""
    return "avx512ifma" in _flags()


def describe() -> dict[str, Any]:
    flags = _flags()
    with clusters.running_cluster(2) as cluster:
        protection = cluster.status()["nodes"][0]["protection"]
    return {
        "processor": _find("/proc/cpuinfo", r"^model name\s*: (.*)") or os.uname().machine,
        "processors": processors(),
        "extensions": ", ".join(name for it, name in EXTENSIONS.items() if it in flags)
        or "no AVX2",
        "system": _find("/etc/os-release", r'^PRETTY_NAME="(.*)"') or os.uname().sysname,
        "openssl": run(clusters.LOAD_PROGRAM, "version").stdout.strip(),
        "protection": protection,
    }


@contextmanager
def observed(outcome: Outcome) -> Iterator[None]:
    outcome.load_average = os.getloadavg()[0]
    started = time.monotonic()
    yield
    outcome.seconds = time.monotonic() - started
