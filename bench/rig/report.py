"""Results as Markdown."""

import math
import textwrap
from collections.abc import Iterable

from .results import Results, Table, Target

VERDICTS = {True: "met", False: "**missed**", None: "not judged"}


def _cell(value: object) -> str:
    """Three significant digits, or all those before the point."""
    if isinstance(value, float) and value != 0:
        return f"{value:,.{max(0, 2 - math.floor(math.log10(abs(value))))}f}"
    if isinstance(value, (int, float)):
        return f"{value:,.0f}"
    return "" if value is None else str(value)


def _grid(headings: Iterable[str], rows: Iterable[Iterable[object]]) -> str:
    lines = ["| " + " | ".join(map(_cell, cells)) + " |" for cells in (headings, *rows)]
    lines.insert(1, "|---" * len(list(headings)) + "|")
    return "\n".join(lines)


def table(source: Table) -> str:
    return _grid(source.columns.values(), (row.values() for row in source.rows))


def _target(it: Target) -> list[str]:
    floor = "" if it.floor is None else f"{it.floor:g}{it.unit}"
    target = f"{'≥' if it.at_least else '≤'} {it.target:g}{it.unit}"
    return [it.name, floor, target, _cell(it.figure) + it.unit, VERDICTS[it.met]]


def targets(results: Results) -> str:
    return _grid(["Figure", "Floor", "Target", "Measured", ""], map(_target, results.targets))


def hardware(results: Results) -> str:
    machine, outcomes = results.machine, results.experiments.values()
    modes = " and ".join(sorted({outcome.mode for outcome in outcomes}))
    loads = [outcome.load_average for outcome in outcomes] or [0.0]
    text = (
        f"Measured in {modes} mode on {machine['processors']} processors ({machine['processor']}; "
        f"{machine['extensions']}) with {machine['system']} and {machine['openssl']}. "
        f"The nodes' memory protection was `{machine['protection']}`. The load average, which "
        f"includes the benchmark, was {min(loads):.1f} to {max(loads):.1f}. Nodes, servers and "
        "callers shared those processors, so the tables give each role's CPU time beside wall time."
    )
    return textwrap.fill(text, 100, break_on_hyphens=False)


def everything(results: Results) -> str:
    parts = [hardware(results)]
    parts += [f"## {it.title}\n\n{table(it)}" for it in results.tables.values()]
    if results.targets:
        parts.append(f"## Targets\n\n{targets(results)}")
    return "\n\n".join(parts)
