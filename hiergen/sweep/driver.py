"""`hiergen sweep`: make each dataset once, search the grid, and do the runs that are missing."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from hiergen import environment, files
from hiergen.errors import InputError
from hiergen.options.fields import Values
from hiergen.preprocess.dataset import Dataset
from hiergen.preprocess.pairs import PairSet
from hiergen.progress import Progress, no_progress
from hiergen.provenance import DataProvenance, ModelStage, Provenance
from hiergen.results.listed import FAILED, MISSING, ListedRun
from hiergen.results.listing import row_of, write_listing
from hiergen.sweep.earlier import EarlierRuns
from hiergen.sweep.jobs import DataJob, RunJob
from hiergen.sweep.plan import DataSource, Plan, PlannedRun, read_plan
from hiergen.sweep.slurm import Cluster, check_slurm
from hiergen.sweep.workers import Workers

if TYPE_CHECKING:
    import pandas as pd

# It carries out jobs, and yields each as it ends, with what went wrong, if anything.
Executor = Callable[[Sequence[RunJob]], Iterable[tuple[RunJob, str | None]]]
Data = Dataset | PairSet | str  # what a run works on, or the reason why that could not be made
OUR_FOLDERS = ("data", "runs", "slurm", "report")
WRITE_EVERY = 5.0  # seconds between two rewrites of the tables


def sweep(
    file: str | Path,
    out: str | Path | None = None,
    *,
    jobs: int | None = None,
    slurm: bool = False,
    dry_run: bool = False,
    progress: Progress = no_progress,
) -> "pd.DataFrame":
    """Do an experiment's missing runs, and return runs.csv; with `dry_run`, only list them.

    That list has each run's `status` in `out`, if `out` is given.

    Workers are spawned, so a script that calls this needs `if __name__ == "__main__":`.
    """
    environment.require_fairseq()
    plan = read_plan(Path(file))
    import pandas as pd

    if dry_run:
        rows = [r.keys | plan.labels(r) | {"if_selected": r.waits_for_grid} for r in plan.runs]
        if out is None:
            return pd.DataFrame(rows)
        return pd.DataFrame(rows).assign(
            status=_statuses(plan, Path(out).resolve(), jobs, progress)
        )
    if out is None or (jobs is not None and jobs < 1):
        raise InputError("a sweep needs --out, and at least one job")
    out = Path(out).resolve()
    _require_ours(out)
    for run in plan.runs:
        run.work.check(run.data.task, run.data.setup)
    if slurm:
        check_slurm(out)

    with files.locked(out, wait=True), closing(Workers(jobs)) as workers:
        datasets = _make_datasets(plan, out, out / "data", workers, progress)
        state = _Sweep(plan, out, datasets, progress)
        execute: Executor = Cluster(out / "slurm", plan.slurm).each if slurm else workers.each
        try:
            state.carry_out([run for run in plan.runs if not run.waits_for_grid], execute)
            state.carry_out(state.chosen(), execute)
        finally:
            listed = state.write_tables()
    return pd.DataFrame([row_of(run) for run in listed])


def _statuses(plan: Plan, out: Path, jobs: int | None, progress: Progress) -> list[str]:
    """Return the status that each planned run has in a sweep's folder, and write nothing there.

    A run is known by its data, so a dataset that the folder lacks is made for the moment.
    """
    _require_ours(out)
    if not (out / "runs.csv").exists():
        return [MISSING] * len(plan.runs)
    with TemporaryDirectory() as scratch, closing(Workers(jobs)) as workers:
        datasets = _make_datasets(plan, out, Path(scratch), workers, progress)
        state = _Sweep(plan, out, datasets, progress, repair=False)
    return [state.listed[run].status for run in plan.runs]


def _require_ours(out: Path) -> None:
    """Refuse a folder that holds files and is no sweep's."""
    present = files.contents(out)
    foreign = [name for name in present if name.partition("/")[0] not in OUR_FOLDERS]
    if foreign and "runs.csv" not in present:
        raise InputError(f"holds other files, such as {foreign[0]}; choose an empty folder", out)


def _make_datasets(
    plan: Plan, out: Path, into: Path, workers: Workers, progress: Progress
) -> dict[DataSource, Data]:
    """Return each source's dataset, or why it could not be made. Those that `out` lacks go `into`."""
    datasets: dict[DataSource, Data] = {}
    jobs: dict[Path, DataJob] = {}
    waiting = defaultdict(list)
    for source in dict.fromkeys(run.data for run in plan.runs):
        existing = source.pairs or source.dataset or _dataset_made_earlier(source, out)
        if existing:
            datasets[source] = existing
            continue
        assert source.task
        options = source.task.options.changed()
        stamp = files.fingerprint([source.task.provenance.plain(), options])
        folder = into / f"{source.task.name}-{stamp}"
        jobs[folder] = DataJob(source.subject, folder, options)
        waiting[folder].append(source)

    progress("generating the data", 0, len(jobs))
    for done, (job, failure) in enumerate(workers.each(list(jobs.values())), 1):
        for source in waiting[job.out]:
            datasets[source] = failure or Dataset.open(job.out)
        progress("generating the data", done, len(jobs))
    return datasets


def _dataset_made_earlier(source: DataSource, out: Path) -> Dataset | None:
    assert source.task
    for folder in sorted(out.glob("data/*")):
        dataset = Dataset.made_by(source.task, folder)
        if dataset:
            return dataset
    return None


def _provenance_of(run: PlannedRun, dataset: Data) -> Provenance:
    """Say what will have made a run's result.

    A run that is bound to fail must stop no other, so it gets a provenance from its options alone.
    """
    if not isinstance(dataset, str):
        with suppress(InputError):
            return run.work.provenance(dataset, run.data.task)
    model = ModelStage(**run.work.keys, options={}, settings=run.options)
    return DataProvenance.of_signature(run.data.name, "").with_model(model)


class _Sweep:
    """The state of each planned run, and the job of each that is not finished."""

    def __init__(
        self,
        plan: Plan,
        out: Path,
        datasets: dict[DataSource, Data],
        progress: Progress,
        repair: bool = True,
    ) -> None:
        self.plan = plan
        self.out = out
        self.progress = progress
        self.listed: dict[PlannedRun, ListedRun] = {}
        self.jobs: dict[PlannedRun, RunJob] = {}

        wanted = [_provenance_of(run, datasets[run.data]) for run in plan.runs]
        earlier = EarlierRuns(out, wanted)
        names = earlier.names()
        for run, provenance, name in zip(plan.runs, wanted, names, strict=True):
            planned = self._as_missing(run, provenance, name)
            dataset = datasets[run.data]
            if isinstance(dataset, str):
                self.listed[run] = planned.replace(status=FAILED, error=dataset)
                continue
            if repair:
                earlier.repair(planned)
            self.listed[run] = earlier.finished(planned) or planned
            if not self.listed[run].finished:
                folder = earlier.folder(name)
                data = dataset.file if isinstance(dataset, PairSet) else dataset.folder
                command = run.work.command(data, run.data.module, folder.path)
                self.jobs[run] = RunJob(command, folder, provenance, run.work.threads)
        earlier.require_kept(names)

    def _as_missing(self, run: PlannedRun, provenance: Provenance, name: str) -> ListedRun:
        """List a run as it stands before anything is known of its result."""
        return ListedRun(
            format=ListedRun.FORMAT,
            task=provenance.task.name,
            arch=provenance.model.arch,
            recipe=provenance.model.recipe,
            seed=provenance.model.seed,
            status=MISSING,
            provenance=provenance,
            label=str(run.options.get("label", "")),
            options=run.options,
            run=name,
            labels=self.plan.labels(run),
            grid=" ".join(run.grid),
        )

    def carry_out(self, runs: list[PlannedRun], execute: Executor) -> None:
        """Do the jobs of these runs, seed by seed, so that half a sweep has every cell."""
        missing = [run for run in runs if run in self.jobs]
        missing.sort(key=lambda run: self.listed[run].seed)
        sharing = defaultdict(list)  # two spellings of one run share a job
        for run in missing:
            sharing[self.jobs[run].name].append(run)
        jobs = [self.jobs[first] for first, *_ in sharing.values()]

        self.write_tables()
        last_written = time.monotonic()
        self.progress("running", 0, len(jobs))
        for done, (job, failure) in enumerate(execute(jobs), 1):
            if failure and not job.failure():  # the job died before it could say so itself
                job.record_failure(failure)
            for run in sharing[job.name]:
                self.listed[run] = _outcome(job, self.listed[run], bool(failure))
                del self.jobs[run]
            self.progress(f"{job.name}: {self.listed[run].status}", done, len(jobs))
            if time.monotonic() - last_written > WRITE_EVERY:
                self.write_tables()
                last_written = time.monotonic()

    def _winners(self) -> dict[str, Values]:
        """Return, for each cell whose grid search is over, the options with the least valid loss."""
        searches = defaultdict(list)
        for run in self.plan.runs:
            if run.grid and not run.waits_for_grid:
                searches[run.cell].append(run)
        return {
            cell: min(runs, key=self._valid_loss).options
            for cell, runs in searches.items()
            if all(self.listed[run].finished for run in runs)
        }

    def _valid_loss(self, run: PlannedRun) -> float:
        loss = self.listed[run].valid_loss
        return math.inf if loss is None else loss

    def chosen(self) -> list[PlannedRun]:
        """List all the runs but the later seeds of the settings that a grid search has not chosen."""
        winners = self._winners()
        return [
            run
            for run in self.plan.runs
            if not run.waits_for_grid or winners.get(run.cell) == run.options
        ]

    def write_tables(self) -> list[ListedRun]:
        """Write the tables as the runs stand now, and return the runs that they list."""
        winners = self._winners()
        listed = []
        for run in self.chosen():
            selected = not run.grid or winners.get(run.cell) == run.options
            listed.append(self.listed[run].replace(selected=selected))
        write_listing(self.out, self.plan.varied, listed)
        return listed


def _outcome(job: RunJob, planned: ListedRun, has_failed: bool) -> ListedRun:
    """List a run whose job has ended."""
    result = None if has_failed else job.folder.result_for(job.wanted)
    if result:
        return ListedRun.of(result, job.folder).in_place_of(planned)
    error = f"{job.failure()} (log: runs/{job.name}/{job.folder.failure_file.name})"
    return planned.replace(status=FAILED, error=error)
