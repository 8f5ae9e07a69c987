"""What a run found, and its JSON file."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Optional

FORMAT = 1


@dataclass
class Table:
    title: str
    columns: dict[str, str]  # each row's field, and its heading
    rows: list[dict[str, Any]] = field(default_factory=list)

    def add(self, *cells: object) -> None:
        assert len(cells) == len(self.columns)
        self.rows.append(dict(zip(self.columns, cells)))


@dataclass
class Target:
    name: str
    figure: float
    unit: str
    target: float
    floor: Optional[float]
    at_least: bool
    met: Optional[bool]  # None if the experiment was too small to tell


@dataclass
class Outcome:
    """Of one experiment."""

    mode: str
    seconds: float = 0.0
    load_average: float = 0.0  # as it began
    error: Optional[str] = None
    tables: dict[str, Table] = field(default_factory=dict)
    targets: list[Target] = field(default_factory=list)

    def table(self, name: str, title: str, /, **columns: str) -> Table:
        self.tables[name] = Table(title, columns)
        return self.tables[name]

    def target(
        self,
        name: str,
        figure: float,
        unit: str,
        target: float,
        *,
        floor: Optional[float] = None,
        at_least: bool = False,
        judged: bool = True,
    ) -> None:
        met = figure >= target if at_least else figure <= target
        verdict = met if judged and self.mode != "smoke" else None
        self.targets.append(Target(name, figure, unit, target, floor, at_least, verdict))


@dataclass
class Results:
    machine: dict[str, Any]
    experiments: dict[str, Outcome] = field(default_factory=dict)

    @property
    def targets(self) -> list[Target]:
        return [target for outcome in self.experiments.values() for target in outcome.targets]

    @property
    def tables(self) -> dict[str, Table]:
        outcomes = self.experiments.values()
        return {name: table for outcome in outcomes for name, table in outcome.tables.items()}

    def rows(self, table: str) -> list[dict[str, Any]]:
        return self.tables[table].rows if table in self.tables else []

    def save(self, path: Path) -> None:
        fields = ("nodes", "threshold", "latency_ms")
        document = {
            "format": FORMAT,
            "load_average": max((it.load_average for it in self.experiments.values()), default=0),
            "latency": [{name: row[name] for name in fields} for row in self.rows("sharing")],
            **asdict(self),
        }
        path.write_text(json.dumps(document, indent=1) + "\n")


def _outcome(fields: dict[str, Any]) -> Outcome:
    tables = {name: Table(**table) for name, table in fields.pop("tables").items()}
    targets = [Target(**target) for target in fields.pop("targets")]
    return Outcome(**fields, tables=tables, targets=targets)


def load(path: Path) -> Results:
    try:
        document = json.loads(path.read_text())
        if document["format"] == FORMAT:
            outcomes = {name: _outcome(it) for name, it in document["experiments"].items()}
            return Results(document["machine"], outcomes)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is not a file that --json wrote") from error
    raise ValueError(f"{path} has format {document['format']}, not {FORMAT}; measure again")
