"""Carry out an experiment file: make each dataset once, search the grid, and do what is missing."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from hiergen import environment, files
from hiergen.errors import InputError
from hiergen.options.fields import Values
from hiergen.preprocess.dataset import Dataset
from hiergen.provenance import ModelStage, Provenance
from hiergen.results.folder import FAILURE, ResultFolder
from hiergen.results.listing import ListedRun, write_listing
from hiergen.sweep.earlier import EarlierRuns
from hiergen.sweep.evaluations import PlannedEvaluation
from hiergen.sweep.jobs import DataJob, EvaluationJob, RunJob
from hiergen.sweep.plan import DataSource, Plan, Planned, read_plan
from hiergen.sweep.slurm import Cluster, check_slurm
from hiergen.sweep.workers import Workers

if TYPE_CHECKING:
    import pandas as pd

    from hiergen.run.training import Progress

Execute = Callable[[Sequence[RunJob]], Iterable[tuple[RunJob, str | None]]]
OWN_FOLDERS = ("data", "runs", "slurm", "report")
WRITE_EVERY = 5.0  # seconds between rewrites of the tables


def sweep(
    file: str | Path,
    out: str | Path | None = None,
    *,
    jobs: int | None = None,
    slurm: bool = False,
    dry_run: bool = False,
    progress: "Progress | None" = None,
) -> "pd.DataFrame":
    """Do an experiment's missing runs, and return runs.csv; with `dry_run`, only list them.

    Workers are spawned, so a script that calls this needs `if __name__ == "__main__":`.
    """
    import pandas as pd

    environment.require_fairseq()
    plan = read_plan(Path(file))
    if dry_run:
        return pd.DataFrame(
            [r.keys | plan.labels(r.written) | {"if_selected": not r.searches} for r in plan.runs]
        )
    if out is None or (jobs is not None and jobs < 1):
        raise InputError("a sweep needs --out, and at least one job")
    present = files.contents(out := Path(out).resolve())
    foreign = [name for name in present if name.partition("/")[0] not in OWN_FOLDERS]
    if foreign and "runs.csv" not in present:
        raise InputError(f"holds other files, such as {foreign[0]}; choose an empty folder", out)
    for run in plan.runs:
        if isinstance(run, PlannedEvaluation):
            run.provenance(None)  # which refuses an unknown model, or a way that it cannot be asked
    if slurm:
        check_slurm(out)
    with files.locked(out, wait=True), closing(Workers(jobs)) as workers:
        state = _Sweep(plan, out, progress or (lambda *_: None))
        state.find_finished(state.make_data(workers))
        execute: Execute = Cluster(out / "slurm", plan.slurm).each if slurm else workers.each
        try:
            state.do([run for run in plan.runs if run.searches], execute)
            state.do(state.chosen(), execute)
        finally:
            listed = state.write()
    return pd.DataFrame([run.row for run in listed])


class _Sweep:
    def __init__(self, plan: Plan, out: Path, progress: "Progress") -> None:
        self.plan, self.out, self.progress = plan, out, progress
        self.listed: dict[Planned, ListedRun] = {}
        self.jobs: dict[Planned, RunJob] = {}

    def make_data(self, workers: Workers) -> dict[DataSource, Dataset | str]:
        """Each dataset, or why it could not be made."""
        found: dict[DataSource, Dataset | str] = {}
        jobs, waiting = {}, defaultdict(list)
        for source in dict.fromkeys(run.data for run in self.plan.runs):
            task, options = source.task, source.task.options.changed()
            made = (Dataset.made_by(task, folder) for folder in sorted(self.out.glob("data/*")))
            if dataset := source.dataset or next(filter(None, made), None):
                found[source] = dataset
            else:
                name = f"{task.name}-{files.fingerprint([task.provenance.plain(), options])}"
                jobs[name] = DataJob(source.subject, self.out / "data" / name, options)
                waiting[name].append(source)
        self.progress("generating the data", 0, len(jobs))
        for done, (job, failure) in enumerate(workers.each(list(jobs.values())), 1):
            found |= dict.fromkeys(waiting[job.out.name], failure or Dataset.open(job.out))
            self.progress("generating the data", done, len(jobs))
        return found

    def _planned(self, run: Planned, dataset: Dataset | str) -> ListedRun:
        """The run as it stands before anything is known of its result."""
        from hiergen.fairseq_plugins.training.job import TrainingJob

        written, keys, task = run.written, run.keys, run.data.task
        if isinstance(run, PlannedEvaluation):
            made = run.provenance(dataset if isinstance(dataset, Dataset) else None)
        else:
            model = ModelStage(**keys, options=run.training.for_provenance(), settings=written)
            made = Provenance.of_signature(task.name, "").replace(model=model)
        with suppress(InputError):  # the run will fail for it, and stop no other
            if isinstance(dataset, Dataset) and not isinstance(run, PlannedEvaluation):
                job = TrainingJob.of(run.arch, run.training, dataset, task)
                made, overrides = job.provenance, job.overrides
                written, keys = (
                    {k: overrides.get(k, v) for k, v in d.items()} for d in (written, keys)
                )
        own: Values = {
            "labels": self.plan.labels(written),
            "options": written,
            "grid": " ".join(run.grid),
        }
        return ListedRun(**keys | own, status="missing", provenance=made)

    def find_finished(self, datasets: dict[DataSource, Dataset | str]) -> None:
        earlier = EarlierRuns(self.out)
        for run in self.plan.runs:
            planned = self._planned(run, data := datasets[run.data])
            out = earlier.folder_for(wanted := planned.provenance).path
            self.listed[run] = planned = planned.replace(run=out.name)
            if isinstance(data, str):
                self.listed[run] = planned.replace(status="failed", error=data)
            elif finished := earlier.finished(planned):
                self.listed[run] = finished
            elif isinstance(run, PlannedEvaluation):
                own = run.model, run.asking.changed(), out, wanted
                self.jobs[run] = EvaluationJob(data.folder, run.data.module, *own)
            else:
                options = run.training.changed()
                self.jobs[run] = RunJob(
                    data.folder, run.data.module, run.arch, options, out, wanted
                )
        earlier.check_kept(run.run for run in self.listed.values())

    def winners(self) -> dict[str, Values]:
        """For each cell whose search is over, the options with the least valid loss."""
        candidates = defaultdict(list)
        for run in self.plan.runs:
            if run.grid and run.searches:
                candidates[run.cell].append(run)

        def loss(run: Planned) -> float:
            return float("inf") if (found := self.listed[run].valid_loss) is None else found

        over = (c for c, runs in candidates.items() if all(self.listed[r].finished for r in runs))
        return {cell: min(candidates[cell], key=loss).written for cell in over}

    def chosen(self) -> list[Planned]:
        """All but the later seeds of settings that the search has not chosen."""
        winners = self.winners()
        return [r for r in self.plan.runs if r.searches or winners.get(r.cell) == r.written]

    def do(self, runs: list[Planned], execute: Execute) -> None:
        # Seed by seed, so that half a sweep has every cell.
        missing = sorted(filter(self.jobs.get, runs), key=lambda run: self.listed[run].seed)
        sharing = defaultdict(list)  # two spellings of one run share a job
        for run in missing:
            sharing[self.jobs[run].out].append(run)
        jobs, written = [self.jobs[first] for first, *_ in sharing.values()], time.monotonic()
        self.write()
        self.progress("running", 0, len(jobs))
        for done, (job, failure) in enumerate(execute(jobs), 1):
            if failure and not job.failure():
                job.record_failure(failure)
            error = f"{job.failure()} (log: runs/{job.out.name}/{FAILURE})"
            for run in sharing[job.out]:
                failed = self.listed[run].replace(status="failed", error=error)
                finished = None if failure else failed.with_result(ResultFolder(job.out))
                self.listed[run] = finished or failed
                del self.jobs[run]
            self.progress(f"{job.out.name}: {self.listed[run].status}", done, len(jobs))
            if time.monotonic() - written > WRITE_EVERY:
                self.write()
                written = time.monotonic()

    def write(self) -> list[ListedRun]:
        winners, rows = self.winners(), {}
        for run in self.chosen():
            selected = not run.grid or winners.get(run.cell) == run.written
            listed = self.listed[run].replace(selected=selected)
            key = listed.task, listed.arch, listed.recipe, listed.seed, *listed.labels.values()
            if key not in rows or listed.selected:  # --fairseq-args can make two runs one
                rows[key] = listed
        write_listing(self.out, self.plan.varied, listed_runs := list(rows.values()))
        return listed_runs
