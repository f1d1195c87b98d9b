"""Read sweep folders and result folders. One that cannot be read is named, and stops no other."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from hiergen.errors import InputError
from hiergen.formats import KnownFacts
from hiergen.report.inspections import Inspected
from hiergen.results.folder import ResultFolder
from hiergen.results.listed import FAILED, MISSING, ListedRun
from hiergen.results.listing import read_listing
from hiergen.results.result import DONE, Result

SWEEP_FILES = ("results.csv", "runs.csv")
RUN_FILES = ("result.json", "run.json")


@dataclass
class FoundRuns:
    """The runs in the folders that the user named, and what was wrong with those folders."""

    named: list[Path]
    runs: list[ListedRun] = field(default_factory=list)
    inspections: list[Inspected] = field(default_factory=list)
    folders: list[Path] = field(default_factory=list)  # of those named, the ones that had either
    problems: list[str] = field(default_factory=list)

    def add_folder(self, folder: Path) -> None:
        """Add the runs of a sweep, of a result folder, or of a folder of either; or note a problem."""
        try:
            self._read(folder)
        except InputError as error:
            self.problems.append(str(error))

    def _read(self, folder: Path) -> None:
        if not folder.is_dir():
            raise InputError("is not a folder" if folder.exists() else "does not exist", folder)
        if any((folder / name).exists() for name in SWEEP_FILES):
            self._read_sweep(folder)
        elif (folder / "result.json").exists():
            self._read_result(folder)
        elif (folder / "run.json").exists():
            raise InputError("is not finished: it has no result.json", folder)
        else:
            self._read_subfolders(folder)

    def _read_result(self, folder: Path) -> None:
        result = Result.read(folder / "result.json")
        if result.inspection:
            self.inspections.append(Inspected.read(result, ResultFolder(folder)))
            return
        run = ListedRun.of(result, ResultFolder(folder))
        self.runs.append(run)
        if not run.scores:
            self.problems.append(f"{folder}: has no scores: its status is {run.status}")

    def _read_subfolders(self, folder: Path) -> None:
        subfolders = set()
        for name in SWEEP_FILES + RUN_FILES:
            subfolders |= {file.parent for file in folder.glob(f"*/{name}")}
        if not subfolders:
            raise InputError("holds no results: it has no results.csv or result.json", folder)
        for subfolder in sorted(subfolders):
            self.add_folder(subfolder)

    def _read_sweep(self, folder: Path) -> None:
        runs = read_listing(folder)
        if not runs:
            raise InputError("lists no run", folder)
        unfinished = _count_unfinished(runs)
        if unfinished:
            counts = ", ".join(f"{count} {reason}" for reason, count in unfinished.items())
            self.problems.append(f"{folder}: is not finished: of {len(runs)} runs, {counts}")
        self.runs += [self._with_details(run) for run in runs]

    def _with_details(self, run: ListedRun) -> ListedRun:
        """Add what only a run's own folder has, such as its examples, if the sweep has kept that."""
        if not (run.scores and run.selected and run.run):
            return run
        file = run.folder / "runs" / Path(run.run).name / "result.json"
        if not file.exists():
            return run
        try:
            result = Result.read(file)
        except InputError as error:
            self.problems.append(f"{error}; its scores are taken from results.csv")
            return run
        return run.replace(splits=result.splits, examples=result.examples, outline=result.outline)


def _count_unfinished(runs: Sequence[ListedRun]) -> Counter[str]:
    """Count a sweep's unfinished runs by the reason. A run that diverged is finished."""
    counts = Counter(run.status for run in runs if run.status in (MISSING, FAILED))
    for run in runs:
        if run.status == DONE and not run.scores:
            counts["without scores in results.csv"] += 1
    return counts


def read_folders(folders: Sequence[str | Path]) -> FoundRuns:
    """Read the runs of all the folders. Raise an InputError only if none of them has any."""
    if not folders:
        raise InputError("name at least one sweep folder or result folder")
    found = FoundRuns(named=list(map(Path, folders)))
    for folder in found.named:
        count_before = len(found.runs) + len(found.inspections)
        found.add_folder(folder)
        if len(found.runs) + len(found.inspections) > count_before:
            found.folders.append(folder)
    if not found.folders:
        raise InputError("\n".join(found.problems))
    facts = KnownFacts(run.provenance for run in found.runs)
    runs = [run.replace(provenance=facts.complete(run.provenance)) for run in found.runs]
    found.runs = _without_repeats(runs, found.problems)
    found.inspections = list({each.identity: each for each in found.inspections}.values())
    return found


def _without_repeats(runs: Sequence[ListedRun], problems: list[str]) -> list[ListedRun]:
    """Return each run once, though several sweeps may list it and a folder may be named twice."""
    unique: dict[object, ListedRun] = {}
    for run in runs:
        # Runs that are in no sweep are merged later, where a grid's selection cannot matter.
        identity = (run.provenance.scores_key, run.label) if run.run else id(run)
        if identity in unique:
            unique[identity] = merge_records(unique[identity], run, problems)
        else:
            unique[identity] = run
    return list(unique.values())


def merge_records(first: ListedRun, second: ListedRun, problems: list[str]) -> ListedRun:
    """Make one run of two records of the same seed, which may be of different splits.

    If their scores conflict, the first is kept, and the conflict is added to `problems`.
    """
    if scores_conflict(first, second):
        problems.append(_describe_conflict(first, second))
        merged = first
    elif not first.scores:
        merged = second
    elif not second.scores:
        merged = first
    else:
        merged = first.joined(second)
    return merged.replace(selected=first.selected or second.selected)


def scores_conflict(first: ListedRun, second: ListedRun) -> bool:
    """Return whether two records have different values for some score."""
    shared = first.scores.keys() & second.scores.keys()
    return any(first.scores[measure] != second.scores[measure] for measure in shared)


def _describe_conflict(first: ListedRun, second: ListedRun) -> str:
    """Return the warning, or raise an InputError if the two may be of different experiments."""
    model = first.label or first.arch
    conflict = f"has seed {first.seed} of {first.task}, {model} a second time, with other scores"
    if not (first.signature and second.signature):
        raise InputError(f"{conflict}; report the folders apart", second.folder)
    return f"{second.folder} {conflict}; those of {first.folder} are reported"
