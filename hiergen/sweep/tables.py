"""A sweep's results.csv, runs.csv and curves.csv, and the outcomes that they hold."""

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hiergen.eval.columns import (
    CURVE_COLUMNS,
    FACTS,
    FORMAT,
    KEYS,
    RUN_COLUMNS,
    SCORE_COLUMNS,
    read_runs,
)
from hiergen.eval.score import metrics_of
from hiergen.run.folder import RunFolder
from hiergen.spreadsheets import read_csv, write_csv


@dataclass(frozen=True)
class Outcome:
    facts: dict[str, Any]
    scores: list[dict[str, Any]] = field(default_factory=list)
    curve: list[dict[str, Any]] = field(default_factory=list)

    @property
    def finished(self) -> bool:
        return self.facts["status"] in ("done", "diverged")


def outcome_in(folder: Path) -> Outcome | None:
    result = RunFolder(folder).result()
    if not result:
        return None
    facts = {key: result.get(key) for key in FACTS}
    facts["versions"] = " ".join(
        f"{name}={version}" for name, version in result["versions"].items()
    )
    scores = []
    for split, summary in result["splits"].items():
        facts["target"] = next(iter(summary.get("categories") or []), facts.get("target"))
        parts = {split: summary} | {
            f"{split}/{name}": part
            for name, part in summary.get("subsets", {}).items()
            if part["n"]
        }
        for name, part in parts.items():
            scores += [
                {"split": name, "metric": metric, "value": round(value, 6)}
                for metric, value in metrics_of(part).items()
            ]
    curve = folder / "curve.csv"
    return Outcome(facts, scores, read_csv(curve, CURVE_COLUMNS) if curve.exists() else [])


def recorded_outcomes(out: Path) -> dict[str, Outcome]:
    """The finished runs that the CSV files know, so that they alone can carry a sweep on."""
    if not (out / "runs.csv").exists():
        return {}
    runs = read_runs(out / "runs.csv")
    labels = [column for column in (runs[0] if runs else {}) if column not in RUN_COLUMNS]
    rows: dict[tuple[str | None, ...], list[dict[str, str]]] = defaultdict(list)
    for name in ("results.csv", "curves.csv"):
        for row in read_csv(out / name, SCORE_COLUMNS) if (out / name).exists() else []:
            rows[name, *map(row.get, labels)].append(
                {key: row[key] for key in CURVE_COLUMNS if key in row}
            )
    outcomes = {}
    for run in runs:
        scores, curve = (
            rows[name, *map(run.get, labels)] for name in ("results.csv", "curves.csv")
        )
        if run["status"] == "diverged" or (run["status"] == "done" and scores):
            outcomes[run["run"]] = Outcome(
                {key: run[key] for key in (*FACTS, "target", "versions")}, scores, curve
            )
    return outcomes


@dataclass(frozen=True)
class Entry:
    """A run, as the tables list it."""

    labels: dict[str, str]
    options: dict[str, Any]
    grid: tuple[str, ...]
    name: str
    selected: bool
    outcome: Outcome

    @property
    def row(self) -> dict[str, Any]:
        own = {
            "selected": self.selected,
            "options": json.dumps(self.options, sort_keys=True),
            "grid": " ".join(self.grid),
            "run": self.name,
            "format": FORMAT,
        }
        return self.labels | self.outcome.facts | own


def write_tables(out: Path, varied: list[str], entries: Iterable[Entry]) -> None:
    entries = list(entries)
    write_csv(
        out / "results.csv",
        (*KEYS, *SCORE_COLUMNS, *varied),
        (e.labels | s for e in entries for s in e.outcome.scores),
    )
    if points := [e.labels | point for e in entries for point in e.outcome.curve]:
        write_csv(out / "curves.csv", (*KEYS, *CURVE_COLUMNS, *varied), points)
    else:
        (out / "curves.csv").unlink(missing_ok=True)
    write_csv(out / "runs.csv", (*KEYS, *varied, *RUN_COLUMNS), (entry.row for entry in entries))
