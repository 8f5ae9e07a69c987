"""What a test may need from the machine, and when it may skip without it."""

import os
import shutil
from pathlib import Path
from typing import NoReturn

import pytest

from . import build

IN_CI = os.environ.get("CI") == "true"
EXCUSED = "not available here"


def missing(reason: str) -> NoReturn:
    """Skips the test, except in CI, where a skip would hide it for ever."""
    if IN_CI:
        pytest.fail(reason)
    pytest.skip(reason)


def unavailable(what: str) -> NoReturn:
    """The one skip that CI allows: for what the hardware, kernel, OpenSSL or checkout lacks."""
    pytest.skip(f"{EXCUSED}: {what}")


def root(why: str) -> None:
    if os.geteuid() != 0:
        missing(f"needs root {why}")


def program(name: str) -> str:
    """Servers live in sbin, which is not on an ordinary user's PATH."""
    path = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin:/sbin")
    if path is None:
        pytest.fail(f"{name} is not installed; scripts/test installs it")
    return path


def unpacked(package: str, path: str) -> Path:
    """A file of a package that is not installed. Both may be patterns."""
    found = sorted((build.BUILD / "packages").glob(f"{package}/{path}"))
    if not found:
        pytest.fail(f"{package} is not unpacked; scripts/test -C Slow unpacks it")
    return found[-1]


def public_data(name: str) -> Path:
    """A public test file that is not part of the repository."""
    directory = os.environ.get("HERMES_TESTDATA")
    if not directory or not Path(directory, name).exists():
        missing(f"set HERMES_TESTDATA to a directory that holds {name}")
    return Path(directory, name)
