"""A result as a sweep lists it and a report reads it."""

import json
import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Self

from hiergen import formats
from hiergen.errors import InputError
from hiergen.preprocess.manifest import FAILS_AUDIT
from hiergen.provenance import OUTSIDE, PLAIN, PRETRAINED
from hiergen.results.folder import CURVE_COLUMNS, ResultFolder
from hiergen.results.result import DIVERGED, DONE, Result
from hiergen.results.summary import LEARNED, Summary, learning_score
from hiergen.results.verdict import Verdict
from hiergen.spreadsheets import read_csv

# A sweep's runs may have these statuses too.
MISSING = "missing"
FAILED = "failed"

Measure = tuple[str, str]  # a split and a metric
Scores = dict[Measure, float]


class ListedRun(Result):
    """A `Result` with its place in a sweep, and its scores as a flat table.

    One that is read from a sweep's CSV files alone has `scores`, but no `splits` or `examples`.
    Its `options` are those that an experiment file gave it; its provenance has them all.
    """

    folder: Path = Path()  # its sweep's, or else its own
    run: str = ""  # the name of its folder in the sweep's runs/
    labels: dict[str, str] = {}  # its value for each option that varies in the sweep
    grid: str = ""  # the options that a grid search chooses
    selected: bool = True  # false for the losers of that search
    error: str = ""
    scores: Scores = {}
    curve: dict[int, Scores] = {}  # by update

    @classmethod
    def of(cls, result: Result, folder: ResultFolder) -> Self:
        """List a finished result, with the learning curve in its folder."""
        scores = {}
        for split, summary in _splits_and_subsets(result.splits):
            for metric, value in (summary.metrics | summary.further_metrics).items():
                scores[split, metric] = round(value, 6)
        curve: dict[int, Scores] = {}
        if folder.curve_file.exists():
            for line, row in enumerate(read_csv(folder.curve_file, CURVE_COLUMNS), 2):
                add_curve_point(curve, row, folder.curve_file, line)
        facts = {name: getattr(result, name) for name in result.model_fields_set - {"options"}}
        return cls.model_construct(**facts, folder=folder.path, scores=scores, curve=curve)

    def in_place_of(self, planned: "ListedRun") -> Self:
        """Return this run with the place in a sweep that the planned run has."""
        place = ("run", "labels", "options", "grid")
        listed = self.replace(**{name: getattr(planned, name) for name in place})
        return listed.replace(label=planned.label or self.label)

    def joined(self, other: "ListedRun") -> Self:
        """Return this run with the splits that only another record of it has."""
        return self.replace(
            verdict=_verdict_of_both(self, other),
            scores=other.scores | self.scores,
            splits=other.splits | self.splits,
            examples=other.examples | self.examples,
            warnings=list(dict.fromkeys(self.warnings + other.warnings)),
        )

    @property
    def finished(self) -> bool:
        """Whether there is no more work to do on it. A run that diverged is a result."""
        return self.status == DIVERGED or (self.status == DONE and bool(self.scores))

    @property
    def trained(self) -> bool:
        """Whether hiergen trained the model, which then has a recipe."""
        return self.recipe not in (PRETRAINED, PLAIN, OUTSIDE)

    @property
    def tested(self) -> float | None:
        """Its TEST score, on the rows that can show whether it learned the task."""
        test = {metric: value for (split, metric), value in self.scores.items() if split == "test"}
        return learning_score(test, self.provenance)

    @property
    def learned(self) -> bool:
        """Whether nothing shows that the model failed to learn the task."""
        return self.tested is None or self.tested >= LEARNED

    @property
    def saw_part_of_dose(self) -> bool:
        """Whether an earlier release trained it, and stopped before it had seen its whole dose."""
        return formats.saw_part_of_dose(self.provenance, self.updates, self.train_rows)

    @property
    def lengths(self) -> dict[int, Scores]:
        """Its scores on the rows of each length."""
        lengths: dict[int, Scores] = {}
        for split, summary in self.splits.items():
            for length, part in summary.by_length.items():
                numbers = {name: n for name, n in part.items() if isinstance(n, int | float)}
                for metric, value in (numbers | (part.get("categories") or {})).items():
                    lengths.setdefault(int(length), {})[split, metric] = value
        return lengths

    @property
    def scored_splits(self) -> set[str]:
        """The splits on which it has scores, and their subsets."""
        return {split for split, _ in self.scores}

    @property
    def all_warnings(self) -> list[str]:
        """What its dataset's audit, the run itself and each of its scores warned of."""
        warnings = [
            *map(FAILS_AUDIT.format, self.audit_errors),
            *self.audit_warnings,
            *self.warnings,
        ]
        for split, summary in self.splits.items():
            warnings += [f"{split}: {warning}" for warning in summary.warnings]
        return list(dict.fromkeys(warnings))

    @property
    def condition_key(self) -> tuple[str, str]:
        """Runs with one key are seeds of one condition. A label can part runs, but never pools them."""
        return self.label, self.provenance.condition_key


def _verdict_of_both(first: ListedRun, second: ListedRun) -> Verdict | None:
    """Return the verdict of a record that has all the splits of both. One on fewer rows may be wrong."""
    for record, other in ((first, second), (second, first)):
        if record.verdict and record.scored_splits >= other.scored_splits:
            return record.verdict
    return None


def _splits_and_subsets(splits: Mapping[str, Summary]) -> Iterator[tuple[str, Summary]]:
    """Yield each split's score, and then its subsets' under names such as "gen/subject-gap"."""
    for split, summary in splits.items():
        yield split, summary
        for subset, part in summary.subsets.items():
            yield f"{split}/{subset}", part


def add_score(scores: Scores, row: Mapping[str, str], file: Path, line: int) -> None:
    """Add the score on one row of a CSV file."""
    measure = row["split"], row["metric"]
    if measure in scores:
        raise InputError("repeats a score", file, line)
    scores[measure] = _number(row["value"], file, line)


def add_curve_point(
    curve: dict[int, Scores], row: Mapping[str, str], file: Path, line: int
) -> None:
    """Add the score on one row of a CSV file of learning curves."""
    update = int(_number(row["update"], file, line))
    add_score(curve.setdefault(update, {}), row, file, line)


def _number(text: str, file: Path, line: int) -> float:
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise InputError(f'"{text}" is not a number', file, line)
    return int(text) if text.isdecimal() else number


def option_text(value: Any) -> str:
    """Spell an option's value as a cell of a table."""
    if value is None:
        return ""
    if isinstance(value, str):
        return value
    if isinstance(value, dict):
        return ",".join(f"{key}={option_text(item)}" for key, item in value.items())
    return json.dumps(value)
