"""What an admin waits for and checks around a change."""

from contextlib import AbstractContextManager
from typing import Any

from . import errors, wait
from .cluster import Cluster


def unchanged(cluster: Cluster) -> AbstractContextManager[None]:
    """The body must leave every node's state directory as it is."""
    return errors.untouched(*(node.state for node in cluster))


def node_names(cluster: Cluster) -> list[str]:
    return sorted(node["name"] for node in cluster.status()["nodes"])


def await_key(cluster: Cluster, name: str = "www", **fields: Any) -> None:
    """Waits until the key's status has these values."""
    wait.until(lambda: fields.items() <= cluster.keys()[name].items(), f"key {name}: {fields}")
