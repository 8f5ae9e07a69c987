"""Fixtures shared by the whole-system tests."""

from collections.abc import Iterator
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

from harness import keys  # noqa: E402
from harness.cluster import Cluster  # noqa: E402
from harness.lab import Lab  # noqa: E402


@pytest.fixture
def lab(tmp_path: Path) -> Iterator[Lab]:
    """Owns the test's processes, and fails the test if one of them crashed."""
    with Lab(tmp_path) as made:
        yield made


@pytest.fixture
def cluster(lab: Lab) -> Cluster:
    """Three running nodes, a, b and c, with no keys."""
    return Cluster(lab, 3).start()


@pytest.fixture(scope="session")
def key() -> keys.Key:
    """An ordinary RSA-2048 key, with a certificate for localhost. Do not change its files."""
    return keys.rsa()


@pytest.fixture(scope="session", params=keys.KINDS)
def any_key(request: pytest.FixtureRequest) -> keys.Key:
    """Like `key`, once for each kind that Hermes can split."""
    return keys.KINDS[request.param]()
