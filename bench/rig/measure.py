"""Elapsed time and CPU time, in seconds. Other work on the machine disturbs CPU time far less."""

import statistics
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from harness import procfs


def elapsed(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


@contextmanager
def cpu_time(pids: Iterable[int]) -> Iterator[list[float]]:
    """After the body, the list holds what each process used during it."""
    before = {pid: procfs.cpu_seconds(pid) for pid in pids}
    used: list[float] = []
    yield used
    used.extend(procfs.cpu_seconds(pid) - start for pid, start in before.items())


@dataclass(frozen=True)
class Spread:
    count: int
    median: float
    percentile_99: float
    worst: float

    @classmethod
    def of(cls, samples: Sequence[float]) -> "Spread":
        ordered = sorted(samples)
        count = len(ordered)
        return cls(count, statistics.median(ordered), ordered[count * 99 // 100], ordered[-1])
