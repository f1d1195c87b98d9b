"""Carry out an experiment file: make each dataset once, search the grid, and do what is missing."""

import logging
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
from hiergen.run.folder import FAILURE, RunFolder
from hiergen.run.listing import ListedRun, read_listing, write_listing
from hiergen.sweep.jobs import DataJob, RunJob
from hiergen.sweep.plan import DataSource, Plan, PlannedRun, read_plan
from hiergen.sweep.slurm import Cluster, check_slurm
from hiergen.sweep.workers import Workers

if TYPE_CHECKING:
    import pandas as pd

    from hiergen.run.training import Progress

log = logging.getLogger(__name__)
Execute = Callable[[Sequence[RunJob]], Iterable[tuple[RunJob, str | None]]]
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
            {
                "task": r.data.task.name,
                "arch": r.arch,
                "recipe": r.training.recipe,
                "seed": r.training.seed,
            }
            | plan.labels(r.written)
            | {"if_selected": not r.searches}
            for r in plan.runs
        )
    if out is None or (jobs is not None and jobs < 1):
        raise InputError("a sweep needs --out, and at least one job")
    present = files.contents(out := Path(out).resolve())
    if "runs.csv" not in present and (foreign := [n for n in present if not n.startswith("data/")]):
        raise InputError(f"holds other files, such as {foreign[0]}; choose an empty folder", out)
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
        self.listed: dict[PlannedRun, ListedRun] = {}
        self.jobs: dict[PlannedRun, RunJob] = {}

    def make_data(self, workers: Workers) -> dict[DataSource, Dataset | str]:
        """Each dataset, or why it could not be made."""
        found: dict[DataSource, Dataset | str] = {}
        missing: dict[Path, tuple[DataJob, list[DataSource]]] = {}
        for source in dict.fromkeys(run.data for run in self.plan.runs):
            task = source.task
            made = (Dataset.made_by(task, folder) for folder in sorted(self.out.glob("data/*")))
            if dataset := source.dataset or next(filter(None, made), None):
                found[source] = dataset
            else:
                stamp = files.fingerprint([task.provenance.plain(), task.options.changed()])
                job = DataJob(
                    source.subject,
                    self.out / "data" / f"{task.name}-{stamp}",
                    task.options.changed(),
                )
                missing.setdefault(job.out, (job, []))[1].append(source)
        self.progress("generating the data", 0, len(missing))
        for done, (job, failure) in enumerate(
            workers.each([job for job, _ in missing.values()]), 1
        ):
            found |= dict.fromkeys(missing[job.out][1], failure or Dataset.open(job.out))
            self.progress("generating the data", done, len(missing))
        return found

    def _list(self, run: PlannedRun, dataset: Dataset | str) -> ListedRun:
        """The run as it stands before anything is known of its result."""
        from hiergen.fairseq_plugins.training.job import TrainingJob

        task, written = run.data.task, run.written
        model = ModelStage.of_format_1(run.arch, run.training.for_provenance())
        provenance = Provenance.of_signature(task.name, "").but(model=model.but(settings=written))
        with suppress(InputError):  # the run will fail for it, and stop no other
            if isinstance(dataset, Dataset):
                job = TrainingJob.of(run.arch, run.training, dataset, task)
                written = written | {k: v for k, v in job.overrides.items() if k in written}
                provenance = job.provenance
        assert provenance.model
        return ListedRun(
            task=task.name,
            **provenance.model.model_dump(include={"arch", "recipe", "seed"}),
            labels=self.plan.labels(written),
            status="missing",
            options=written,
            grid=" ".join(run.grid),
            run=provenance.run_name,
            provenance=provenance,
        )

    def find_finished(self, datasets: dict[DataSource, Dataset | str]) -> None:
        """A run is known by its provenance, whatever its folder is called."""
        recorded = read_listing(self.out) if (self.out / "runs.csv").exists() else []
        records = {run.run: run for run in recorded if run.finished}
        known = {run.run: run.provenance for run in records.values()}
        known |= {
            f.name: held
            for f in sorted(self.out.glob("runs/*"))
            if (held := RunFolder(f).provenance())
        }
        alike = defaultdict(list)
        for name in sorted(known, key=lambda name: name not in records):
            alike[known[name].data.text, known[name].model.seed].append(name)  # type: ignore[union-attr]
        for run in self.plan.runs:
            listed, dataset = self._list(run, datasets[run.data]), datasets[run.data]
            wanted = listed.provenance
            same = (
                n for n in alike[wanted.data.text, listed.seed] if not known[n].differences(wanted)
            )
            self.listed[run] = listed = listed.but(run=next(same, listed.run))
            folder, record = RunFolder(self.out / "runs" / listed.run), records.get(listed.run)
            if isinstance(dataset, str):
                self.listed[run] = listed.but(status="failed", error=dataset)
                continue
            job = RunJob(
                dataset.folder, run.data.module, run.arch, run.options, folder.path, wanted
            )
            if (
                folder.log.exists() and not folder.provenance()
            ):  # damaged, but its name vouches for it
                folder.record(known.get(listed.run, wanted))
            mendable = folder.predictions("valid") if folder.result() else folder.checkpoint
            if job.is_done():
                self.listed[run] = listed.with_result(folder) or listed
            elif record and not mendable.exists():
                self.listed[run] = self._kept(record, listed)
            else:
                self.jobs[run] = job
        for name in records.keys() - {run.run for run in self.listed.values()}:
            if not RunFolder(self.out / "runs" / name).result():
                cause = (
                    f"holds the only record of the run {name}, which this experiment does not have"
                )
                raise InputError(f"{cause}; choose another folder", self.out / "runs.csv")

    def _kept(self, record: ListedRun, planned: ListedRun) -> ListedRun:
        """A run of which the CSV files alone are left, so that it cannot be scored again."""
        then, task = record.provenance, planned.provenance.task
        if not then.has_rules_of(task):
            cause = f"holds the only record of runs that were scored before {task.name} changed"
            if then.task.rules and not task.built_in:
                raise InputError(f"{cause}; choose another folder", self.out / "runs.csv")
            if not task.built_in or then.task.rules:
                log.warning("%s: %s, if it has", self.out / "runs.csv", cause)
        own = planned.model_dump(include={"seed", "labels", "options", "grid"})
        known = then.task.but(built_in=task.built_in)
        return record.but(**own, provenance=then.but(task=known, data=planned.provenance.data))

    def winners(self) -> dict[str, Values]:
        """For each cell whose search is over, the options with the least valid loss."""
        candidates = defaultdict(list)
        for run in self.plan.runs:
            if run.grid and run.searches:
                candidates[run.cell].append(run)

        def loss(run: PlannedRun) -> float:
            return float("inf") if (found := self.listed[run].valid_loss) is None else found

        over = (c for c, runs in candidates.items() if all(self.listed[r].finished for r in runs))
        return {cell: min(candidates[cell], key=loss).written for cell in over}

    def chosen(self) -> list[PlannedRun]:
        """All but the later seeds of settings that the search has not chosen."""
        winners = self.winners()
        return [r for r in self.plan.runs if r.searches or winners.get(r.cell) == r.written]

    def do(self, runs: list[PlannedRun], execute: Execute) -> None:
        # Seed by seed, so that half a sweep has every cell.
        missing = sorted(filter(self.jobs.get, runs), key=lambda run: run.training.seed)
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
                failed = self.listed[run].but(status="failed", error=error)
                self.listed[run] = (
                    not failure and failed.with_result(RunFolder(job.out))
                ) or failed
                del self.jobs[run]
            self.progress(f"{job.out.name}: {self.listed[run].status}", done, len(jobs))
            if time.monotonic() - written > WRITE_EVERY:
                self.write()
                written = time.monotonic()

    def write(self) -> list[ListedRun]:
        winners, rows = self.winners(), {}
        for run in self.chosen():
            listed = self.listed[run].but(
                selected=not run.grid or winners.get(run.cell) == run.written
            )
            key = listed.task, listed.arch, listed.recipe, listed.seed, *listed.labels.values()
            if key not in rows or listed.selected:  # --fairseq-args can make two runs one
                rows[key] = listed
        write_listing(self.out, self.plan.varied, listed_runs := list(rows.values()))
        return listed_runs
