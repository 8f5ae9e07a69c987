"""The programs of the released commit, which must keep working beside this build's.

scripts/test builds them. HERMES_RELEASED names another directory that holds them.
"""

import os
from pathlib import Path
from typing import NamedTuple

import pytest

from . import build, needs
from .lab import Lab
from .process import run

COMMIT = (build.SOURCE / "tests/released-commit").read_text().strip()


class Programs(NamedTuple):
    auxd: Path
    dealer: Path
    provider: Path

    def provider_env(self, lab: Lab, **settings: object) -> dict[str, str]:
        """Like Lab.provider_env_with, with this hermes.so."""
        return lab.env_from(lab.openssl_conf_from(self.dealer, self.provider), **settings)


CURRENT = Programs(build.AUXD, build.DEALER, build.PROVIDER)


def _is_in_checkout() -> bool:
    lookup = ("cat-file", "-e", f"{COMMIT}^{{commit}}")
    return (build.SOURCE / ".git").exists() and (
        run("git", "-C", build.SOURCE, *lookup, status=None).status == 0
    )


def programs() -> Programs:
    """Skips the test if the checkout lacks the commit, as a shallow clone does."""
    named = os.environ.get("HERMES_RELEASED")
    directory = Path(named or build.BUILD / "released" / COMMIT).resolve()
    found = Programs(*(directory / path.name for path in CURRENT))
    if not all(path.exists() for path in found):
        if named:
            pytest.fail(f"HERMES_RELEASED is {named}, which lacks the released programs")
        if not _is_in_checkout():
            needs.unavailable(f"the released commit {COMMIT}, which this checkout lacks")
        needs.missing(f"the released programs are not in {directory}; scripts/test builds them")
    return found
