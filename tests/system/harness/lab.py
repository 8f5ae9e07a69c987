"""The owner of one test's directory, ports and processes."""

import functools
import itertools
import os
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from . import build, ports
from .process import Environment, Process, run

# Settings of a provider that does not turn to other nodes just because one is held up.
NO_HEDGE = {"hedge_ms": 30_000, "timeout_ms": 60_000}


class Lab(ExitStack):
    def __init__(self, directory: Path) -> None:
        super().__init__()
        self.directory = directory
        self._serial = itertools.count(1)

    def path(self, name: str) -> Path:
        """A path that nothing has used yet."""
        return self.directory / f"{next(self._serial)}-{name}"

    def folder(self, name: str) -> Path:
        path = self.path(name)
        path.mkdir()
        return path

    def file(self, name: str, contents: bytes) -> Path:
        path = self.path(name)
        path.touch(mode=0o600)
        path.write_bytes(contents)
        return path

    def port(self) -> int:
        return ports.reserve(self)

    def spawn(self, name: str, command: Sequence[object], env: Environment = None) -> Process:
        """Starts a process that must run until the test stops it or ends."""
        process = Process(command, self.path(f"{name}.log"), env)
        self.callback(process.finish)
        return process

    @functools.cached_property
    def openssl_conf(self) -> Path:
        return self.openssl_conf_from(build.DEALER, build.PROVIDER)

    def openssl_conf_from(self, dealer: Path, provider: Path) -> Path:
        """It has none of this machine's settings, so tests behave alike everywhere."""
        command = (dealer, "openssl-conf", "--module", provider)
        printed = run(*command, "--system-conf", os.devnull, status=None)
        if printed.status != 0:  # the released dealer lacks the flag, and includes nothing
            printed = run(*command)
        return self.file("openssl.cnf", printed.output)

    @property
    def provider_env(self) -> dict[str, str]:
        """The environment in which any OpenSSL program can use a key file."""
        return {**build.host_environment(), "OPENSSL_CONF": str(self.openssl_conf)}

    def provider_env_with(self, **settings: object) -> dict[str, str]:
        """The same, with settings added to the provider's section, which comes last."""
        return self.env_from(self.openssl_conf, **settings)

    def env_from(self, base: Path, **settings: object) -> dict[str, str]:
        lines = "".join(f"{name} = {value}\n" for name, value in settings.items())
        conf = self.file("openssl.cnf", base.read_bytes() + lines.encode())
        return {**self.provider_env, "OPENSSL_CONF": str(conf)}
