"""Markdown tables on standard output, ready for docs/performance.md."""

import os
import re
from pathlib import Path

from .measure import Spread


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def heading(*cells: str) -> None:
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


def ms(seconds: float) -> str:
    return f"{1000 * seconds:.1f} ms"


def latencies(spread: Spread) -> str:
    figures = spread.median, spread.percentile_99, spread.worst
    return " / ".join(f"{1000 * figure:.0f}" for figure in figures) + f" ms of {spread.count}"


def load_average() -> str:
    return f"{os.getloadavg()[0]:.1f}"


def processor() -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return f"{model[1] if model else os.uname().machine}, {os.cpu_count()} processors"
