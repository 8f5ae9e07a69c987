"""Rewrites what stands between the marker comments of docs/performance.md."""

import re
from pathlib import Path

from harness import build

from . import report
from .results import Results

PAGE = build.SOURCE / "docs/performance.md"
BLOCK = re.compile(r"(<!-- bench: (\S+) -->\n).*?(<!-- end -->)", re.DOTALL)


def draw(results: Results, directory: Path) -> dict[str, str]:
    """Returns the Markdown for each plot, by name."""
    from . import plots

    return plots.draw(results, directory)


def fill(page: str, results: Results, pictures: dict[str, str]) -> str:
    blocks = {name: report.table(table) for name, table in results.tables.items()}
    blocks.update(pictures, hardware=report.hardware(results), targets=report.targets(results))
    if homeless := blocks.keys() - {match[2] for match in BLOCK.finditer(page)}:
        raise ValueError(f"{PAGE} lacks the markers for {', '.join(sorted(homeless))}; add them")
    return BLOCK.sub(lambda it: f"{it[1]}\n{blocks.get(it[2], 'Not measured.')}\n\n{it[3]}", page)


def update(results: Results) -> None:
    PAGE.write_text(fill(PAGE.read_text(), results, draw(results, PAGE.parent)))
