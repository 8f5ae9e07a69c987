"""Elapsed time and CPU time in seconds. Other work disturbs CPU time far less."""

import ctypes
import os
import statistics
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from harness import procfs

MS, US = 1e3, 1e6  # in a second
LIBC = ctypes.CDLL(None)


def elapsed(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def cpu_seconds(pid: int) -> float:
    """Of all its threads, to the nanosecond."""
    clock = ctypes.c_int()
    if error := LIBC.clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise OSError(error, os.strerror(error))
    return time.clock_gettime(clock.value)


def family_cpu_seconds(pid: int) -> float:
    """With its descendants. The kernel gives the sum for those that have ended only in ticks."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    total = cpu_seconds(pid) + (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")
    for child in procfs.children(pid):
        with suppress(OSError):  # it ended just now
            total += family_cpu_seconds(child)
    return total


@contextmanager
def cpu_time(
    pids: Iterable[int], clock: Callable[[int], float] = cpu_seconds
) -> Iterator[list[float]]:
    """After the body, the list holds what each process used during it."""
    before = {pid: clock(pid) for pid in pids}
    used: list[float] = []
    yield used
    used.extend(clock(pid) - start for pid, start in before.items())


def medians(samples: Iterable[dict[str, float]]) -> dict[str, float]:
    listed = list(samples)
    return {name: statistics.median(sample[name] for sample in listed) for name in listed[0]}
