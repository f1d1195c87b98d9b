"""Read sweep folders and result folders. One that cannot be read is named, and stops no other."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from hiergen.errors import InputError
from hiergen.results.listing import Details, ListedRun, read_listing, read_result

MARKS = ("results.csv", "runs.csv", "result.json", "run.json")


@dataclass
class Found:
    runs: list[ListedRun] = field(default_factory=list)
    folders: list[Path] = field(default_factory=list)  # of those named, the ones that gave runs
    problems: list[str] = field(default_factory=list)

    def read(self, folder: Path) -> None:
        try:
            if not folder.is_dir():
                raise InputError("is not a folder" if folder.exists() else "does not exist", folder)
            if any((folder / name).exists() for name in MARKS[:2]):
                self.runs += self._sweep(folder)
            elif (folder / "result.json").exists():
                self.runs.append(run := read_result(folder))
                if not run.scores:
                    self.problems.append(f"{folder}: has no scores: its status is {run.status}")
            elif (folder / "run.json").exists():
                raise InputError("is not finished: it has no result.json", folder)
            elif inner := sorted(
                {file.parent for name in MARKS for file in folder.glob(f"*/{name}")}
            ):
                for each in inner:
                    self.read(each)
            else:
                raise InputError("holds no results: it has no results.csv or result.json", folder)
        except InputError as error:
            self.problems.append(str(error))

    def _sweep(self, folder: Path) -> list[ListedRun]:
        runs = read_listing(folder)
        if not runs:
            raise InputError("lists no run", folder)
        lacking = Counter(run.status for run in runs if run.status in ("missing", "failed"))
        if cut := sum(run.status == "done" and not run.scores for run in runs):
            lacking["without scores in results.csv"] = cut
        if lacking:
            counts = ", ".join(f"{count} {status}" for status, count in lacking.items())
            self.problems.append(f"{folder}: is not finished: of {len(runs)} runs, {counts}")
        return [self._detailed(run) if run.scores and run.selected else run for run in runs]

    def _detailed(self, run: ListedRun) -> ListedRun:
        """The CSV files hold the scores; a run's folder, if it was kept, adds lengths and examples."""
        file = run.folder / "runs" / Path(run.run).name / "result.json"
        try:
            return run.with_details(Details.read(file)) if run.run and file.exists() else run
        except InputError as error:
            self.problems.append(f"{error}; its scores are taken from results.csv")
            return run


def read_folders(folders: Sequence[str | Path]) -> Found:
    if not folders:
        raise InputError("name at least one sweep folder or result folder")
    found = Found()
    for folder in map(Path, folders):
        before = len(found.runs)
        found.read(folder)
        found.folders += [folder] * (len(found.runs) > before)
    if not found.runs:
        raise InputError("\n".join(found.problems))
    found.runs = _each_once(found.runs, found.problems)
    return found


def _each_once(runs: Sequence[ListedRun], problems: list[str]) -> list[ListedRun]:
    """Several sweeps may list one run, and a folder may be named twice."""
    kept: dict[object, ListedRun] = {}
    for run in runs:
        key = (run.run, run.provenance.task.rules, run.label) if run.run else id(run)
        kept[key] = one_of(kept.get(key, run), run, problems)
    return list(kept.values())


def one_of(first: ListedRun, second: ListedRun, problems: list[str]) -> ListedRun:
    """Two records of one seed. If they are of different splits, they make one."""
    shared = first.scores.keys() & second.scores.keys()
    if any(first.scores[measure] != second.scores[measure] for measure in shared):
        model = first.label or first.arch
        twice = f"has seed {first.seed} of {first.task}, {model} a second time, with other scores"
        if not (first.signature and second.signature):
            raise InputError(f"{twice}; report the folders apart", second.folder)
        problems.append(f"{second.folder} {twice}; those of {first.folder} are reported")
    elif first.scores and second.scores and first is not second:
        first = first.joined(second)
    kept = first if first.scores else second
    return kept.replace(selected=first.selected or second.selected)
