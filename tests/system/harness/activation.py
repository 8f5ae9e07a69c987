"""A system whose openssl.cnf a test may change, since only the test's processes see it."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from . import build
from .lab import Lab
from .namespaces import private_mounts
from .process import Result, run

PLAIN = "openssl_conf = start\nconfig_diagnostics = 1\n[start]\n"


def dealer(*arguments: object, status: int = 0) -> Result:
    return run(build.DEALER, *arguments, env=build.host_environment(), status=status)


def install_module(directory: Path) -> Path:
    """A copy that only its owner can change, whatever the checkout's modes are."""
    module = Path(shutil.copy(build.PROVIDER, directory / "hermes.so"))
    directory.chmod(0o755)
    module.chmod(0o644)
    return module


@contextmanager
def private_system(lab: Lab) -> Iterator[Path]:
    """Covers OpenSSL's directory. Yields its new openssl.cnf, which has hermes.so beside it."""
    directory = Path(re.findall(r'"(.*)"', run("openssl", "version", "-d").stdout)[0])
    with private_mounts(lab):
        run("mount", "-t", "tmpfs", "-o", "mode=755", "openssl", directory)
        assert not any(directory.iterdir())
        conf = directory / "openssl.cnf"
        conf.write_text(PLAIN)
        conf.chmod(0o644)
        install_module(directory)
        yield conf


@contextmanager
def activated_system(lab: Lab) -> Iterator[None]:
    with private_system(lab) as conf:
        dealer("activate", "--module", conf.with_name("hermes.so"))
        yield
