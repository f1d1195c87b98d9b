"""runs.csv, results.csv and curves.csv, which a sweep writes and a report reads."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator

from hiergen.errors import InputError
from hiergen.options.fields import Values
from hiergen.preprocess.dataset import MANIFEST, Manifest
from hiergen.provenance import OUTSIDE, PLAIN, PRETRAINED, Provenance
from hiergen.records import Json, NewerFormat, Record, StoredRecord
from hiergen.results.folder import Result, ResultFolder
from hiergen.results.summary import LEARNED, Summary
from hiergen.run.scoring import CURVE_COLUMNS
from hiergen.spreadsheets import read_csv, write_csv

FORMAT = 2
KEYS, SCORE_COLUMNS = ("task", "arch", "recipe", "seed"), CURVE_COLUMNS[1:]
TRANSFORMED = "transformed/exact_match"
Measure = tuple[str, str]  # a split and a metric
Scores = dict[Measure, float]
InJson = BeforeValidator(lambda value: json.loads(value) if isinstance(value, str) else value)


class Example(Record):
    source: str
    target: str
    prediction: str
    correct: bool
    category: str = ""
    subsets: str = ""


class Details(StoredRecord):
    """What a report takes from result.json, and the CSV files do not hold."""

    FORMAT = Result.FORMAT
    splits: dict[str, Summary] = {}
    examples: dict[str, list[Example]] = {}


def _parts(splits: Mapping[str, Summary]) -> Iterator[tuple[str, Summary]]:
    for split, summary in splits.items():
        yield split, summary
        yield from ((f"{split}/{name}", part) for name, part in summary.subsets.items() if part.n)


class ListedRun(Record):
    """A row of runs.csv, with its rows of the other two files."""

    task: str
    arch: str
    recipe: str
    seed: int
    labels: dict[str, str] = {}  # the options that vary in its sweep
    folder: Path = Path()  # its sweep's
    scores: Scores = {}
    curve: dict[int, Scores] = {}
    lengths: dict[int, Scores] = {}  # these four come from its own folder
    intervals: dict[Measure, list[float]] = {}
    examples: dict[str, list[Example]] = {}
    warnings: list[str] = []

    selected: bool = True
    status: str = "done"
    valid_loss: float | None = None
    updates: int | None = None
    stopped: str = ""
    cpu_seconds: float | None = None
    signature: str = ""
    device: str = ""
    precision: str = ""
    target: str = ""
    versions: str = ""
    options: Annotated[Values, InJson] = {}  # as the experiment file has them
    grid: str = ""
    run: str = ""
    error: str = ""
    format: int = FORMAT
    parameters: int | None = None
    label: str = ""
    rivals: str = ""
    train_rows: int | None = None
    provenance: Annotated[Provenance, InJson]

    @property
    def trained(self) -> bool:
        """By hiergen, and so with a recipe."""
        return self.recipe not in (PRETRAINED, PLAIN, OUTSIDE)

    @property
    def tested(self) -> float | None:
        """Its TEST score. A prompted model is judged on the transformed rows alone."""
        found = (("test", metric) for metric in (TRANSFORMED, "exact_match", "accuracy"))
        return next((self.scores[measure] for measure in found if measure in self.scores), None)

    @property
    def learned(self) -> bool:
        return self.tested is None or self.tested >= LEARNED

    def is_seed_of(self, other: "ListedRun") -> bool:
        """A label can keep runs apart, but never pools them."""
        return self.label == other.label and self.provenance.is_seed_of(other.provenance)

    @property
    def finished(self) -> bool:
        return self.status == "diverged" or (self.status == "done" and bool(self.scores))

    @property
    def row(self) -> Json:
        own = {key: getattr(self, key) for key in (*KEYS, *RUN_COLUMNS)} | {"format": FORMAT}
        stored = {"options": self.options, "provenance": self.provenance.plain()}
        texts = {key: json.dumps(value, sort_keys=True) for key, value in stored.items()}
        return {key: own[key] for key in KEYS} | self.labels | own | texts

    def with_result(self, folder: ResultFolder) -> "ListedRun | None":
        if not ((result := folder.result()) and (provenance := folder.provenance())):
            return None
        facts: Json = {
            key: getattr(result, key) for key in RUN_COLUMNS if key in result.model_fields_set
        }
        facts |= {"options": self.options, "provenance": provenance, "run": folder.path.name}
        facts["versions"] = " ".join(
            f"{name}={version}" for name, version in result.versions.items()
        )
        data = Manifest.read_if_whole(folder.vocabulary / MANIFEST)
        facts |= {"rivals": " ".join(result.rivals), "train_rows": data and data.sizes.get("train")}
        run = self.replace(**facts, scores={}, curve={}, error="")
        for name, part in _parts(result.splits):
            run = run.replace(target=next(iter(part.categories or []), run.target))
            metrics = part.metrics | part.further_metrics
            run.scores.update({(name, key): round(value, 6) for key, value in metrics.items()})
        if (curve := folder.path / "curve.csv").exists():
            for line, row in enumerate(read_csv(curve, CURVE_COLUMNS), 2):
                run.add(row, curve, line)
        return run

    def with_details(self, details: Details) -> "ListedRun":
        lengths: dict[int, Scores] = {}
        for split, summary in details.splits.items():
            for length, part in summary.by_length.items():
                own = {k: v for k, v in part.items() if isinstance(v, int | float)}
                own |= part.get("categories") or {}
                lengths.setdefault(int(length), {}).update({(split, k): v for k, v in own.items()})
        parts = _parts(details.splits)
        intervals = {(name, k): ends for name, part in parts for k, ends in part.intervals.items()}
        warnings = [f"{name}: {w}" for name, part in details.splits.items() for w in part.warnings]
        return self.replace(
            lengths=lengths, intervals=intervals, examples=details.examples, warnings=warnings
        )

    def joined(self, other: "ListedRun") -> "ListedRun":
        """With the splits that only another record of the same run has."""
        keys = ("scores", "intervals", "examples")
        lengths = {n: other.lengths.get(n, {}) | self.lengths.get(n, {}) for n in other.lengths}
        merged = {key: getattr(other, key) | getattr(self, key) for key in keys}
        return self.replace(
            **merged, lengths=self.lengths | lengths, warnings=self.warnings + other.warnings
        )

    def add(self, row: dict[str, str], file: Path, line: int) -> None:
        update = int(_number(row["update"], file, line)) if "update" in row else None
        scores = self.scores if update is None else self.curve.setdefault(update, {})
        if (measure := (row["split"], row["metric"])) in scores:
            raise InputError("repeats a score", file, line)
        scores[measure] = _number(row["value"], file, line)


RUN_COLUMNS = list(ListedRun.model_fields)[list(ListedRun.model_fields).index("selected") :]


def _number(text: str, file: Path, line: int) -> float:
    try:
        if math.isfinite(number := float(text)):
            return int(text) if text.isdecimal() else number
    except ValueError:
        pass
    raise InputError(f'"{text}" is not a number', file, line)


def shown(value: Any) -> str:
    """An option's value as a label."""
    if isinstance(value, dict):
        return ",".join(f"{key}={shown(item)}" for key, item in value.items())
    return "" if value is None else value if isinstance(value, str) else json.dumps(value)


def read_result(folder: Path) -> ListedRun:
    """A result folder that belongs to no sweep."""
    result = Result.read(file := folder / "result.json")
    unknown = Provenance.of_signature(result.task, "")
    bare = ListedRun(**result.model_dump(include=set(KEYS)), folder=folder, provenance=unknown)
    if not (run := bare.with_result(ResultFolder(folder))):
        raise InputError("does not say what made it: run.json or vocabulary/ is damaged", folder)
    return run.replace(run="").with_details(Details.read(file))


def read_listing(folder: Path) -> list[ListedRun]:
    """results.csv alone will do, though it cannot say as much."""
    scores, file = read_csv(folder / "results.csv", (*KEYS, *SCORE_COLUMNS)), folder / "runs.csv"
    varied = [key for key in (scores[0] if scores else ()) if key not in (*KEYS, *SCORE_COLUMNS)]
    if file.exists():
        rows = read_csv(file, (*KEYS, *RUN_COLUMNS[: RUN_COLUMNS.index("format") + 1]))
    else:
        file, rows = folder / "results.csv", []
        for key in dict.fromkeys(tuple(row[key] for key in (*KEYS, *varied)) for row in scores):
            own = {
                k: int(v) if v.isdecimal() else v for k, v in zip(varied, key[4:], strict=True) if v
            }
            rows.append(
                dict(zip((*KEYS, *varied), key, strict=True)) | {"options": json.dumps(own)}
            )
    runs = [_listed(row, varied, file, line) for line, row in enumerate(rows, 2)]
    by_labels = {(r.task, r.arch, r.recipe, str(r.seed), *r.labels.values()): r for r in runs}
    for file in filter(Path.exists, (folder / "results.csv", folder / "curves.csv")):
        for line, row in enumerate(
            scores if file.stem == "results" else read_csv(file, CURVE_COLUMNS), 2
        ):
            if not (run := by_labels.get(tuple(row.get(key, "") for key in (*KEYS, *varied)))):
                raise InputError("has a run that runs.csv does not list", file, line)
            run.add(row, file, line)
    return runs


def _listed(row: dict[str, str], varied: list[str], file: Path, line: int) -> ListedRun:
    if row.get("format", "1") not in map(str, range(1, FORMAT + 1)):
        raise NewerFormat(
            f"is not in format {FORMAT} or an earlier one; upgrade hiergen", file, line
        )
    unknown = Provenance.of_signature(row["task"], "")
    given = {key: row[key] for key in (*KEYS, *RUN_COLUMNS) if row.get(key)}
    run = ListedRun.checked({"provenance": unknown, "folder": file.parent} | given, file, line)
    # `device` and `precision` have their columns already, which say what was used.
    labels = {k: shown(run.options.get(k)) if k in RUN_COLUMNS else row.get(k, "") for k in varied}
    run = run.replace(
        label=shown(run.options.get("label")) or run.label
    )  # a missing run has only that
    if run.provenance.model:
        return run.replace(labels=labels)
    asked = run.options | {"recipe": run.recipe, "seed": run.seed}
    kept = ResultFolder(file.parent / "runs" / Path(run.run).name).provenance() if run.run else None
    return run.replace(
        labels=labels,
        provenance=kept or Provenance.of_format_1(run.task, run.signature, run.arch, asked),
    )


def write_listing(folder: Path, varied: list[str], runs: Sequence[ListedRun]) -> None:
    def rows(run: ListedRun, scores: Scores, *update: int) -> list[tuple[object, ...]]:
        keys, labels = [getattr(run, key) for key in KEYS], [run.labels[key] for key in varied]
        return [(*keys, *update, *measure, value, *labels) for measure, value in scores.items()]

    results = [row for run in runs for row in rows(run, run.scores)]
    write_csv(folder / "results.csv", (*KEYS, *SCORE_COLUMNS, *varied), results)
    if points := [
        row for run in runs for at, scores in run.curve.items() for row in rows(run, scores, at)
    ]:
        write_csv(folder / "curves.csv", (*KEYS, *CURVE_COLUMNS, *varied), points)
    else:
        (folder / "curves.csv").unlink(missing_ok=True)
    columns = [*KEYS, *(key for key in varied if key not in RUN_COLUMNS), *RUN_COLUMNS]
    write_csv(folder / "runs.csv", columns, ([*map(run.row.get, columns)] for run in runs))
