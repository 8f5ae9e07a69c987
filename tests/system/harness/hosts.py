"""The cmocka programs that load hermes.so as a host would."""

import re

from . import build, keys
from .process import run

# OpenSSL leaves a job with longjmp, from a stack that ASan does not know.
ASAN_ON_A_JOBS_STACK = re.compile(r"==\d+==WARNING: ASan is ignoring requested .*\n.*\n.*\n")


def run_host(lab, subject, key_file, key, env=None):
    """The program's streams must hold cmocka's report and nothing else."""
    program = build.BUILD / f"tests/provider/provider-{subject}"
    env = {"OPENSSL_CONF": str(lab.openssl_conf), **(env or {})}
    other = keys.KINDS[key.kind](serial=1)
    result = run(program, key_file, key.path, other.path, env=env)
    assert "PASSED" in result.stdout + result.stderr
    lines = ASAN_ON_A_JOBS_STACK.sub("", result.stdout + result.stderr).splitlines()
    assert [line for line in lines if not re.match(r"\[[ =A-Z]{10}\] |$|HERMES_SEED=", line)] == []
    assert not [line for line in lines if "SKIPPED" in line]
