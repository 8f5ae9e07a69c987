"""Waiting for a condition, never for a fixed time."""

import time
from collections.abc import Callable
from typing import Optional, TypeVar

T = TypeVar("T")

# Long enough for a sanitizer build on a loaded machine. Only a failing test waits this long.
PATIENCE = 60.0


def until(condition: Callable[[], T], what: str, timeout: Optional[float] = None) -> T:
    """Returns the condition's first true value."""
    timeout = PATIENCE if timeout is None else timeout  # the benchmarks raise it
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {timeout:.0f} s in vain for {what}"
        time.sleep(0.01)
    return value
