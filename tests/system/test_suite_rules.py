"""The suite hides nothing: in CI a skip fails, and a failure names the seed that repeats it."""

import re
import sys
from pathlib import Path

import pytest
from harness.process import run

HERE = Path(__file__).parent


def run_test(folder, statement, status, **env):
    """Runs a test of one statement under this suite's conftest.py."""
    path = folder / "test_one.py"
    imports = "import pytest, random\nfrom harness import needs\n"
    path.write_text(f"{imports}def test_one():\n    {statement}\n")
    command = (sys.executable, "-B", "-m", "pytest", "-q", "-p", "conftest", path)
    env = {"PYTHONPATH": str(HERE), "PYTEST_ADDOPTS": "", **env}
    return run(*command, env=env, cwd=folder, status=status).stdout


@pytest.mark.parametrize("statement", ["needs.public_data('absent')", "pytest.skip('lazy')"])
def test_a_skip_fails_only_in_ci(tmp_path, statement):
    assert "1 skipped" in run_test(tmp_path, statement, 0, CI="")
    assert "1 failed" in run_test(tmp_path, statement, 1, CI="true")


def test_missing_hardware_skips_in_ci_too(tmp_path):
    assert "1 skipped" in run_test(tmp_path, "needs.unavailable('a chip')", 0, CI="true")


def test_a_failure_names_the_seed_that_repeats_it(tmp_path):
    def drawn(seed):
        report = run_test(tmp_path, "pytest.fail(f'drew {random.random()}')", 1, HERMES_SEED=seed)
        assert f"HERMES_SEED={seed}" in report
        return re.findall(r"drew \d\S+", report)[0]

    assert drawn("1") == drawn("1") != drawn("2")
