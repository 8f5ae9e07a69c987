"""Callers that sign without a pause, with their key files in turn."""

import json
import subprocess
from collections.abc import Sequence
from pathlib import Path

from harness.cluster import Cluster
from harness.process import environment

from . import clusters


def start(
    cluster: Cluster,
    files: Sequence[Path],
    *,
    callers: int,
    warm_up: int,
    seconds: float,
    rate: float = 0,
    hot: int = 0,
) -> "subprocess.Popen[str]":
    """Returns once the warm-up is over."""
    command = [clusters.PROGRAMS / "bench-turns", callers, rate, hot, warm_up, seconds, *files]
    process = subprocess.Popen(
        [str(word) for word in command],
        stdout=subprocess.PIPE,
        text=True,
        env=environment(cluster.lab.provider_env),
    )
    cluster.lab.enter_context(process)
    cluster.lab.callback(process.kill)
    if process.stdout is None or process.stdout.readline() != "warm\n":
        raise RuntimeError("bench-turns ended in its warm-up")
    return process


def result(process: "subprocess.Popen[str]") -> dict[str, float]:
    assert process.stdout
    return dict(json.loads(process.stdout.readline()))
