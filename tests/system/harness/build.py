"""Where the programs under test are, and what their sanitizers need."""

import functools
import os
import re
import subprocess
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ.get("HERMES_BUILD", SOURCE / "build")).resolve()

AUXD = BUILD / "hermes-auxd"
DEALER = BUILD / "hermes-dealer"
PROVIDER = BUILD / "hermes.so"
PKCS11 = BUILD / "hermes-pkcs11.so"
DEAL_KEYS = BUILD / "bench/deal-keys"
LYING_AUXD = BUILD / "tests/faults/lying-auxd"
CROWDED_DEALER = BUILD / "tests/faults/crowded-dealer"
BAD_DISK = BUILD / "tests/faults/bad_disk.so"
EXPOSED_AUXD = BUILD / "tests/faults/exposed-auxd"
FIXED_ENGINE = BUILD / "tests/faults/fixed_engine.so"
OLD_MACHINE = BUILD / "tests/faults/old_machine.so"
OVERREACH = BUILD / "tests/faults/overreach.so"
TWO_ADDRESSES = BUILD / "tests/faults/two_addresses.so"


@functools.cache
def sanitizer_runtimes() -> tuple[str, ...]:
    """The sanitizer libraries that this build links; none for an ordinary build."""
    listing = subprocess.run(["ldd", PROVIDER], capture_output=True, text=True, check=True)
    return tuple(re.findall(r"=> (\S*/lib(?:asan|tsan|clang_rt\.)\S*)", listing.stdout))


def preload(*libraries: Path) -> dict[str, str]:
    """An environment that preloads libraries. A sanitizer's runtime insists on coming first."""
    paths = [*sanitizer_runtimes(), *map(str, libraries)]
    return {"LD_PRELOAD": " ".join(paths)} if paths else {}


def host_environment() -> dict[str, str]:
    """What a program from the distribution needs to load this build's hermes.so."""
    # nginx and others leave their own memory to the kernel at exit.
    return {**preload(), "ASAN_OPTIONS": "detect_leaks=0"}
