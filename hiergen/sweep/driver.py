"""Carry out an experiment file: make each dataset once, search the grid, and do what is missing."""

import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hiergen import environment, files
from hiergen.errors import InputError
from hiergen.preprocess.dataset import MANIFEST, Dataset
from hiergen.run.experiment import Progress, checked_flags, split_options
from hiergen.sweep.jobs import FAILURE, DataJob, RunJob
from hiergen.sweep.plan import Plan, Run, read_plan, resolved
from hiergen.sweep.slurm import Cluster, check_slurm
from hiergen.sweep.tables import Entry, Outcome, outcome_in, recorded_outcomes, write_tables
from hiergen.sweep.workers import Workers

if TYPE_CHECKING:
    import pandas as pd

Execute = Callable[[Sequence[RunJob]], Iterable[tuple[RunJob, str | None]]]
WRITE_EVERY = 5.0  # seconds between rewrites of the tables


def sweep(
    file: str | Path,
    out: str | Path | None = None,
    *,
    jobs: int | None = None,
    slurm: bool = False,
    dry_run: bool = False,
    progress: Progress | None = None,
) -> "pd.DataFrame":
    """Do an experiment's missing runs, and return runs.csv; with `dry_run`, only list them.

    Workers are spawned, so a script that calls this needs `if __name__ == "__main__":`.
    """
    import pandas as pd

    environment.require_fairseq()
    plan = read_plan(Path(file))
    if dry_run:
        varied = plan.varied
        return pd.DataFrame(
            [
                plan.labels(r, varied)
                | {"seed": r.seed, "if_selected": bool(r.grid) and not r.searches}
                for r in plan.runs
            ]
        )
    if out is None or (jobs is not None and jobs < 1):
        raise InputError("a sweep needs --out, and at least one job")
    out = Path(out).resolve()
    present = files.contents(out)
    if (
        present
        and "runs.csv" not in present
        and not all(name.startswith("data/") for name in present)
    ):
        raise InputError(f"holds other files, such as {present[0]}; choose an empty folder", out)
    if slurm:
        check_slurm(out)
    with files.locked(out, wait=True), closing(Workers(jobs)) as workers:
        state = _Sweep(plan, Path(file).resolve().parent, out, progress or (lambda *_: None))
        state.make_data(workers)
        state.find_finished()
        execute: Execute = Cluster(out / "slurm", plan.slurm).each if slurm else workers.each
        try:
            state.do(
                [n for n, run in enumerate(plan.runs) if run.searches or not run.grid], execute
            )
            state.do(state.listed(), execute)
        finally:
            state.write()
        frame = pd.DataFrame([entry.row for entry in state.entries()])
    numbers = [
        column for column in ("seed", "valid_loss", "updates", "cpu_seconds") if column in frame
    ]
    return frame.assign(**{column: pd.to_numeric(frame[column]) for column in numbers})


class _Sweep:
    """Runs are known by their number in the plan."""

    def __init__(self, plan: Plan, home: Path, out: Path, progress: Progress) -> None:
        self.plan, self.home, self.out, self.progress, self.varied = (
            plan,
            home,
            out,
            progress,
            plan.varied,
        )
        self.jobs: dict[int, RunJob] = {}
        self.outcomes: dict[int, Outcome] = {}

    def _data_folder(self, run: Run) -> Path:
        return self.out / "data" / run.data if run.data else Path(run.subject)

    def make_data(self, workers: Workers) -> None:
        options = [
            split_options({"arch": r.arch, "seed": r.seed, **resolved(r.options, self.home)})
            for r in self.plan.runs
        ]
        wanted = {
            self._data_folder(r): DataJob(r.subject, self._data_folder(r), data.changed())
            for r, (data, _) in zip(self.plan.runs, options, strict=True)
        }
        missing = [job for folder, job in wanted.items() if not (folder / MANIFEST).exists()]
        failures = {}
        self.progress("generating the data", 0, len(missing))
        for done, (job, failure) in enumerate(workers.each(missing), 1):
            failures[job.out] = failure
            self.progress("generating the data", done, len(missing))
        datasets = {folder: Dataset.open(folder) for folder in wanted if not failures.get(folder)}
        for number, (run, (_, training)) in enumerate(zip(self.plan.runs, options, strict=True)):
            data = self._data_folder(run)
            if data not in datasets:
                self.outcomes[number] = Outcome({"status": "failed", "error": failures[data]})
                continue
            # The name holds all that decides the result, so a changed setting is another run.
            deciding = [
                run.data,
                datasets[data].signature,
                checked_flags(datasets[data], training),
                training.changed(),
                environment.versions()["hiergen"],
            ]
            name = re.sub(
                r"[^\w-]",
                "_",
                f"{run.task}-{run.arch}-seed{run.seed}-{files.fingerprint(deciding, 10)}",
            )
            module = run.subject if run.subject.endswith(".py") else None
            self.jobs[number] = RunJob(data, module, self.out / "runs" / name, training.changed())

    def find_finished(self) -> None:
        recorded = recorded_outcomes(self.out)
        for name in recorded.keys() - {job.out.name for job in self.jobs.values()}:
            if not (self.out / "runs" / name).exists():
                raise InputError(
                    f"holds the only record of the run {name}, which this experiment "
                    "does not have; choose another folder",
                    self.out / "runs.csv",
                )
        for number, job in self.jobs.items():
            if outcome := outcome_in(job.out) if job.out.exists() else recorded.get(job.out.name):
                self.outcomes[number] = outcome

    def winners(self) -> dict[str, dict[str, Any]]:
        """For each cell whose search is over, the options with the least valid loss."""
        candidates = defaultdict(list)
        for number, run in enumerate(self.plan.runs):
            if run.grid and run.searches:
                candidates[run.cell].append(number)
        winners = {}
        for cell, numbers in candidates.items():
            if all(n in self.outcomes and self.outcomes[n].finished for n in numbers):
                losses = [
                    (float(loss), n)
                    for n in numbers
                    if (loss := self.outcomes[n].facts["valid_loss"]) not in (None, "")
                ]
                winners[cell] = self.plan.runs[min(losses, default=(0, numbers[0]))[1]].options
        return winners

    def listed(self) -> list[int]:
        """All but the later seeds of settings that the search has not chosen."""
        winners = self.winners()
        return [
            n
            for n, r in enumerate(self.plan.runs)
            if not r.grid or r.searches or winners.get(r.cell) == r.options
        ]

    def do(self, numbers: list[int], execute: Execute) -> None:
        # Seed by seed, so that half a sweep has every cell.
        missing = sorted(
            (n for n in numbers if n not in self.outcomes), key=lambda n: self.plan.runs[n].seed
        )
        jobs = {
            self.jobs[n].out: self.jobs[n] for n in missing
        }  # two spellings of one run share a job
        self.write()
        self.progress("running", 0, len(jobs))
        written = time.monotonic()
        for done, (job, failure) in enumerate(execute(list(jobs.values())), 1):
            outcome = None if failure else outcome_in(job.out)
            if not outcome:
                if not job.failure():
                    job.record_failure(failure or "the run left no result")
                outcome = Outcome(
                    {
                        "status": "failed",
                        "error": f"{job.failure()} (log: runs/{job.out.name}/{FAILURE})",
                    }
                )
            self.outcomes |= {n: outcome for n in missing if self.jobs[n].out == job.out}
            self.progress(f"{job.out.name}: {outcome.facts['status']}", done, len(jobs))
            if time.monotonic() - written > WRITE_EVERY:
                self.write()
                written = time.monotonic()

    def entries(self) -> list[Entry]:
        winners, entries = self.winners(), []
        for number in self.listed():
            run, job = self.plan.runs[number], self.jobs.get(number)
            selected = not run.grid or winners.get(run.cell) == run.options
            outcome = self.outcomes.get(number, Outcome({"status": "missing"}))
            entries.append(
                Entry(
                    self.plan.labels(run, self.varied),
                    run.options,
                    run.grid,
                    job.out.name if job else "",
                    selected,
                    outcome,
                )
            )
        return entries

    def write(self) -> None:
        write_tables(self.out, self.varied, self.entries())
