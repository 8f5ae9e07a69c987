"""The plots, as SVG files that are the same for the same results."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, StrMethodFormatter

from .results import Results

Rows = Sequence[dict[str, Any]]

STYLE = {
    "svg.hashsalt": "hermes",
    "svg.fonttype": "none",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.alpha": 0.3,
    "legend.frameon": False,
}


def _lines(axes: Axes, series: dict[str, Rows], x: str, y: str) -> None:
    for (label, rows), marker in zip(series.items(), "os^"):
        points = [row[x] for row in rows], [row[y] for row in rows]
        axes.plot(*points, marker=marker, markersize=4, label=label)


def _sharing(figure: Figure, rows: Rows) -> None:
    most = max(row["nodes"] for row in rows)
    by_nodes: dict[str, Rows] = {
        "threshold = nodes": [row for row in rows if row["threshold"] == row["nodes"]],
        "threshold 2": [row for row in rows if row["threshold"] == 2],
    }
    largest = [row for row in rows if row["nodes"] == most]
    left, middle, right = figure.subplots(1, 3)
    _lines(left, by_nodes, "nodes", "latency_ms")
    left.set(title="Latency, one caller", xlabel="Nodes", ylabel="ms")
    _lines(middle, by_nodes, "nodes", "per_second")
    middle.set(title="Throughput", xlabel="Nodes", ylabel="Signatures a second")
    parts = ([row[part] for row in largest] for part in ("combining_ms", "network_ms"))
    thresholds = [row["threshold"] for row in largest]
    right.stackplot(
        thresholds, *parts, labels=["combining", "network and nodes"], colors=["0.25", "0.75"]
    )
    right.set(title=f"Latency with {most} nodes", xlabel="Threshold", ylabel="ms")
    for axes in (left, middle, right):
        axes.set_ylim(bottom=0)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    left.legend(loc="upper left")
    right.legend(loc="upper left")


def _callers(figure: Figure, rows: Rows) -> None:
    series: dict[str, Rows] = {
        it["key"]: [row for row in rows if row["key"] == it["key"]] for it in rows
    }
    left, right = figure.subplots(1, 2)
    _lines(left, series, "callers", "per_second")
    left.set(title="Throughput", ylabel="Signatures a second", yscale="log")
    _lines(right, series, "callers", "latency_ms")
    right.set(title="Median latency", ylabel="ms", yscale="log")
    for axes in (left, right):
        axes.set(xscale="log", xlabel="Concurrent callers")
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 3)))
        axes.minorticks_off()
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(StrMethodFormatter("{x:,g}"))
    right.legend()


PLOTS = {
    "sharing": (_sharing, "RSA-2048 latency and throughput by nodes and threshold"),
    "callers": (_callers, "Throughput and latency by concurrent callers"),
}


def draw(results: Results, directory: Path) -> dict[str, str]:
    directory.mkdir(parents=True, exist_ok=True)
    pictures = {}
    for name, (plot, description) in PLOTS.items():
        if rows := results.rows(name):
            path = directory / f"performance-{name}.svg"
            with matplotlib.rc_context(STYLE):
                figure = Figure(figsize=(9, 3), constrained_layout=True)
                plot(figure, rows)
                figure.savefig(path, metadata={"Date": None, "Creator": None})
            pictures[f"{name}-plot"] = f"![{description}]({path.name})"
    return pictures
