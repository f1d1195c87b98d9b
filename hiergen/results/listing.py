"""A sweep's three tables: runs.csv, results.csv and curves.csv.

In all three, a run is known by its task, architecture, recipe and seed, and by its labels, which are
its values for the options that vary in the sweep.
"""

import json
from collections.abc import Sequence
from pathlib import Path

from hiergen import files, formats
from hiergen.errors import InputError
from hiergen.records import Json, NewerFormat
from hiergen.results.folder import CURVE_COLUMNS
from hiergen.results.listed import ListedRun, Scores, add_curve_point, add_score, option_text
from hiergen.results.result import DONE
from hiergen.spreadsheets import read_csv, write_csv

FORMAT = 3
KEYS = ("task", "arch", "recipe", "seed")
SCORE_COLUMNS = ("split", "metric", "value")
REQUIRED_COLUMNS = (
    *("selected", "status", "valid_loss", "updates", "stopped", "cpu_seconds", "signature"),
    *("device", "precision", "target", "versions", "options", "grid", "run", "error", "format"),
)
VERDICT_COLUMNS = ("verdict", "verdict_rule", "verdict_details")
RUN_COLUMNS = (
    *REQUIRED_COLUMNS,
    *VERDICT_COLUMNS,
    *("parameters", "label", "rivals", "train_rows", "warnings", "audit_errors"),
    *("checksum", "provenance"),
)
CsvRow = dict[str, str]


def row_of(run: ListedRun) -> Json:
    """Return a run's row of runs.csv."""
    facts = {name: getattr(run, name, None) for name in RUN_COLUMNS}
    if run.verdict:
        details = run.verdict.model_dump(include={"fit", "whole", "not_excluded", "text"})
        cells = run.verdict.kind, run.verdict.rule, json.dumps(details, ensure_ascii=False)
        facts.update(zip(VERDICT_COLUMNS, cells, strict=True))
    facts |= {
        "cpu_seconds": run.cpu_seconds or None,
        "versions": " ".join(f"{name}={version}" for name, version in run.versions.items()),
        "options": json.dumps(run.options, sort_keys=True),
        "format": FORMAT,
        "rivals": " ".join(run.rivals),
        "warnings": json.dumps([*run.audit_warnings, *run.warnings], ensure_ascii=False),
        "audit_errors": json.dumps(run.audit_errors, ensure_ascii=False),
        "checksum": _checksum(run.scores) + _curve_checksum(run.curve),
        "provenance": json.dumps(run.provenance.plain(), sort_keys=True),
    }
    keys = {name: getattr(run, name) for name in KEYS}
    return keys | run.labels | {name: facts[name] for name in RUN_COLUMNS}


def _checksum(scores: Scores) -> str:
    """Hash a run's scores, so that a results.csv that was cut short is not believed.

    The prefix keeps a spreadsheet from taking the hash for a number.
    """
    return "#" + files.fingerprint(sorted([*key, float(value)] for key, value in scores.items()))


def _curve_checksum(curve: dict[int, Scores]) -> str:
    """Hash a run's learning curve, if it has one, as the second part of its checksum."""
    if not curve:
        return ""
    return "/" + files.fingerprint([[update, _checksum(curve[update])] for update in sorted(curve)])


def write_listing(folder: Path, varied: Sequence[str], runs: Sequence[ListedRun]) -> None:
    """Write the three tables. `varied` names the options that get a column."""
    results, curves = [], []
    for run in runs:
        keys = [getattr(run, name) for name in KEYS]
        labels = [run.labels[name] for name in varied]
        results += [[*keys, *measure, value, *labels] for measure, value in run.scores.items()]
        for update, scores in run.curve.items():
            curves += [
                [*keys, update, *measure, value, *labels] for measure, value in scores.items()
            ]

    write_csv(folder / "results.csv", (*KEYS, *SCORE_COLUMNS, *varied), results)
    if curves:
        write_csv(folder / "curves.csv", (*KEYS, *CURVE_COLUMNS, *varied), curves)
    else:
        (folder / "curves.csv").unlink(missing_ok=True)
    columns = [*KEYS, *(name for name in varied if name not in RUN_COLUMNS), *RUN_COLUMNS]
    rows = [row_of(run) for run in runs]
    write_csv(folder / "runs.csv", columns, ([row[name] for name in columns] for row in rows))


def read_listing(folder: Path) -> list[ListedRun]:
    """Read a sweep's runs from its tables. results.csv alone will do, though it says less.

    A run whose scores are not whole in results.csv is returned without them, and likewise its curve.
    """
    results_file = folder / "results.csv"
    results = read_csv(results_file, (*KEYS, *SCORE_COLUMNS))
    header = results[0] if results else {}
    varied = [name for name in header if name not in (*KEYS, *SCORE_COLUMNS)]

    runs_file = folder / "runs.csv"
    if runs_file.exists():
        rows = read_csv(runs_file, (*KEYS, *REQUIRED_COLUMNS))
    else:
        runs_file = results_file
        rows = _rows_implied_by(results, varied)
    runs = [_run_of(row, varied, runs_file, line) for line, row in enumerate(rows, 2)]

    by_key = {(*_keys(run), *run.labels.values()): run for run in runs}

    def run_on(row: CsvRow, file: Path, line: int) -> ListedRun:
        key = tuple(row.get(name, "") for name in (*KEYS, *varied))
        if key not in by_key:
            raise InputError("has a run that runs.csv does not list", file, line)
        return by_key[key]

    for line, row in enumerate(results, 2):
        add_score(run_on(row, results_file, line).scores, row, results_file, line)
    curves_file = folder / "curves.csv"
    if curves_file.exists():
        for line, row in enumerate(read_csv(curves_file, CURVE_COLUMNS), 2):
            add_curve_point(run_on(row, curves_file, line).curve, row, curves_file, line)

    cut_run = None
    if results and not varied and not files.read_text(results_file).endswith("\n"):
        cut_run = run_on(results[-1], results_file, len(results) + 1)  # its last value may be cut
    for run, row in zip(runs, rows, strict=True):
        checksum, slash, of_curve = row.get("checksum", "").partition("/")
        if slash and slash + of_curve != _curve_checksum(run.curve):
            run.curve.clear()
        is_whole = checksum == _checksum(run.scores) if checksum else run is not cut_run
        if not is_whole:
            run.scores.clear()
    return runs


def _keys(run: ListedRun) -> tuple[str, ...]:
    return tuple(str(getattr(run, name)) for name in KEYS)


def _rows_implied_by(results: Sequence[CsvRow], varied: Sequence[str]) -> list[CsvRow]:
    """Make a row of runs.csv for each run in results.csv, with the little that its columns tell."""
    rows = {}
    for result in results:
        row = {name: result[name] for name in (*KEYS, *varied)}
        texts = {name: row[name] for name in varied if row[name]}
        options = {name: int(text) if text.isdecimal() else text for name, text in texts.items()}
        rows[tuple(row.values())] = row | {"options": json.dumps(options), "format": "1"}
    return list(rows.values())


def _run_of(row: CsvRow, varied: Sequence[str], file: Path, line: int) -> ListedRun:
    """Read one row of runs.csv, as yet without the run's scores."""
    if row["format"] not in [str(version) for version in range(1, FORMAT + 1)]:
        cause = f"is not in format {FORMAT} or an earlier one; upgrade hiergen"
        raise NewerFormat(cause, file, line)
    try:
        if int(row["format"]) < FORMAT:
            row = formats.upgrade_row(row, file.parent)
        facts = _facts_in(row)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"is damaged: {str(error).splitlines()[0]}", file, line) from None
    run = ListedRun.checked({"status": DONE, "folder": file.parent} | facts, file, line)

    labels = {name: row.get(name, "") for name in varied}
    for name in labels.keys() & set(RUN_COLUMNS):
        # This column says what the run used, such as a CPU's name. Its label is what was asked for.
        labels[name] = option_text(run.options.get(name))
    return run.replace(labels=labels)


def _facts_in(row: CsvRow) -> Json:
    """Turn the cells of a row of runs.csv back into the fields of a run."""
    facts: Json = {name: row[name] for name in (*KEYS, *RUN_COLUMNS) if row.get(name)}
    for name in facts.keys() & {"options", "warnings", "audit_errors", "provenance"}:
        facts[name] = json.loads(facts[name])
    if "verdict" in facts:
        named = {"kind": facts["verdict"], "rule": facts.get("verdict_rule")}
        facts["verdict"] = named | json.loads(facts["verdict_details"])
    versions = [item.partition("=") for item in row.get("versions", "").split()]
    facts["versions"] = {name: None if text == "None" else text for name, _, text in versions}
    facts["rivals"] = row.get("rivals", "").split()
    return facts
