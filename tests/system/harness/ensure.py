"""Checks of --ensure and --json, which hold for any command."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from . import errors
from .cluster import Cluster

Report = dict[str, Any]


def report(cluster: Cluster, *command: object, **options: Any) -> Report:
    return json.loads(cluster.dealer(*command, "--json", **options).stdout)


def state(cluster: Cluster) -> dict[Path, tuple[int, bytes]]:
    """Every file but logs, and what nodes write by themselves."""
    own = [*cluster.lab.directory.iterdir(), *cluster.directory.iterdir()]
    config = [path for node in cluster for path in node.files("entry-*") + node.files("policies")]
    paths = [path for path in own + config if path.is_file() and path.suffix != ".log"]
    return {path: (path.stat().st_ino, path.read_bytes()) for path in paths}


def assert_idle(cluster: Cluster, *command: object, **options: Any) -> Report:
    before = state(cluster)
    result = report(cluster, *command, "--ensure", **options)
    assert (result["ok"], result["changed"]) == (True, False)
    assert state(cluster) == before
    return result


def twice(cluster: Cluster, *command: object, **options: Any) -> tuple[Report, Report]:
    """It changes something once, and then nothing. Returns both reports."""
    before = state(cluster)
    first = report(cluster, *command, "--ensure", **options)
    assert (first["ok"], first["changed"]) == (True, True)
    assert state(cluster) != before
    return first, assert_idle(cluster, *command, **options)


def assert_differs(cluster: Cluster, command: Sequence[object], cause: str, **options: Any) -> None:
    before = state(cluster)
    result = cluster.dealer(*command, "--ensure", "--json", status=1, **options)
    errors.assert_explains(result, cause)
    failure = json.loads(result.stdout)
    assert not failure["ok"]
    assert failure["error"] in result.stderr
    assert state(cluster) == before
