"""Fixtures shared by the whole-system tests."""

import random
from collections.abc import Iterator
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

from harness import cryptoki, keys, needs, seed  # noqa: E402
from harness.cluster import Cluster  # noqa: E402
from harness.lab import Lab  # noqa: E402
from harness.machine import KINDS, Machine  # noqa: E402


def pytest_report_header() -> str:
    return seed.REPEAT


def pytest_terminal_summary(terminalreporter, exitstatus: int) -> None:
    if exitstatus != pytest.ExitCode.OK:
        terminalreporter.write_line(f"Repeat this run's random choices with {seed.REPEAT}")


def forbid_skip(report) -> None:
    """In CI a skip would hide the test for ever."""
    if needs.IN_CI and report.skipped and needs.EXCUSED not in str(report.longrepr):
        report.outcome = "failed"
        report.longrepr = f"A test may not skip in CI: {report.longrepr}"


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport() -> Iterator[None]:
    forbid_skip((yield).get_result())


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report() -> Iterator[None]:
    forbid_skip((yield).get_result())


@pytest.fixture(autouse=True)
def _seeded() -> None:
    """Each test starts from the seed, so that it repeats when run alone."""
    random.seed(seed.SEED)


@pytest.fixture
def lab(tmp_path: Path) -> Iterator[Lab]:
    """Owns the test's processes, and fails the test if one of them crashed."""
    with Lab(tmp_path) as made:
        yield made


@pytest.fixture
def cluster(lab: Lab) -> Cluster:
    """Three running nodes, a, b and c, with no keys."""
    return Cluster(lab, 3).start()


@pytest.fixture(scope="module")
def machine(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Machine]:
    """It has a token of every kind, side by side. The tests of a file share it."""
    with Lab(tmp_path_factory.mktemp("machine")) as shared:
        made = Machine(shared)
        for kind in KINDS:
            made.add_token(kind, *(("--allow", "sign,decrypt") if kind == "rsa" else ()))
        yield made


@pytest.fixture(scope="session")
def key() -> keys.Key:
    """An ordinary RSA-2048 key, with a certificate for localhost. Do not change its files."""
    return keys.rsa()


@pytest.fixture(scope="session", params=keys.KINDS)
def any_key(request: pytest.FixtureRequest) -> keys.Key:
    """Like `key`, once for each kind that Hermes can split."""
    return keys.KINDS[request.param]()


@pytest.fixture
def tokens(lab: Lab, monkeypatch: pytest.MonkeyPatch) -> Iterator[cryptoki.KeyDirectory]:
    """An empty key directory, for hermes-pkcs11.so in this process and in its children."""
    directory = cryptoki.KeyDirectory(lab.folder("keys"))
    monkeypatch.setenv("HERMES_KEY_DIR", str(directory.path))
    monkeypatch.setenv("HERMES_TIMEOUT_MS", "60000")
    yield directory
    directory.close()
