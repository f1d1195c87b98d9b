"""Run jobs as Slurm arrays, through submitit.

A job's fate is read from its run folder and from `squeue`, since `sacct` needs accounting,
which some clusters lack.
"""

import getpass
import os
import re
import shutil
import subprocess
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from hiergen import files
from hiergen.errors import InputError, RunError
from hiergen.records import read_json
from hiergen.sweep.experiment_file import Slurm
from hiergen.sweep.jobs import RunJob

USUAL_ARRAY_SIZE = 1_001  # Slurm's default MaxArraySize
SUBMISSIONS = 3  # of a job that leaves the queue with neither a result nor an error
REQUEUES = 100  # of a job that runs out of time
FIRST_POLL = 1.0  # seconds between two looks at the queue
LONGEST_POLL = 30.0
OVERRIDING = {  # sbatch prefers these variables to a script's own lines
    "partition": "SBATCH_PARTITION",
    "account": "SBATCH_ACCOUNT",
    "qos": "SBATCH_QOS",
    "mem": "SBATCH_MEM_PER_NODE",
    "gres": "SBATCH_GRES",
}


def check_slurm(out: Path) -> None:
    """Refuse --slurm where Slurm's commands are missing, or could not write below `out`."""
    for program in ("sbatch", "squeue", "srun", "scontrol"):
        if not shutil.which(program):
            raise InputError(f"--slurm needs {program}, which is not on the PATH")
    if set(str(out.resolve())) & set("%\n\\\"'"):
        raise InputError(
            "Slurm cannot write its logs below a path with %, a quote or a backslash", out
        )


def largest_array() -> int:
    """Return the most jobs that the cluster takes in one array, which is 1 if arrays are off."""
    command = ["scontrol", "show", "config"]
    config = subprocess.run(command, capture_output=True, text=True, check=False).stdout
    limits = re.findall(r"\b(?:MaxArraySize|max_array_tasks) *= *(\d+)", config, re.IGNORECASE)
    return max(1, min(map(int, limits), default=USUAL_ARRAY_SIZE))


@contextmanager
def without_variables(names: Iterable[str]) -> Iterator[None]:
    """Hide these environment variables for a while."""
    hidden = {name: os.environ.pop(name) for name in list(names) if name in os.environ}
    try:
        yield
    finally:
        os.environ.update(hidden)


class Cluster:
    """Submits jobs, and follows them until each has a result or has failed."""

    def __init__(self, folder: Path, settings: Slurm) -> None:
        self.folder = folder
        self.settings = settings
        # Slurm's id of each job. It is kept on disk, so that a sweep that is started again waits
        # for the jobs of the last. Without it a job may be submitted twice, which does no harm.
        self.ledger = folder / "submitted.json"
        self.submitted: dict[str, str] = {}
        with suppress(InputError):
            self.submitted = read_json(self.ledger)

    def each(self, jobs: Sequence[RunJob]) -> Iterator[tuple[RunJob, str | None]]:
        """Yield each job as it ends, with what went wrong, if anything."""
        waiting = list(jobs)
        attempts: Counter[str] = Counter()
        array_size = largest_array()
        pause = FIRST_POLL
        while waiting:
            queued = self._queued()
            if queued is not None:
                absent = []
                for job in list(waiting):
                    if not job.is_done() and self.submitted.get(job.name) in queued:
                        attempts[job.name] = max(attempts[job.name], 1)
                    elif self._has_ended(job, attempts[job.name]):
                        waiting.remove(job)
                        yield job, self._failure_of(job)
                    else:
                        absent.append(job)
                starting = absent[: self._room(len(waiting) - len(absent), array_size)]
                attempts.update(job.name for job in starting)
                for start in range(0, len(starting), array_size):
                    self._submit(starting[start : start + array_size])
            if waiting:
                time.sleep(pause)
                pause = min(LONGEST_POLL, pause * 1.05)

    def _has_ended(self, job: RunJob, attempts: int) -> bool:
        """Whether a job that is not in the queue is not to be submitted again."""
        if job.is_done() or attempts >= SUBMISSIONS:
            return True
        return attempts > 0 and job.failure() is not None

    def _failure_of(self, job: RunJob) -> str | None:
        if job.is_done():
            return None
        lost = f"Slurm job {self.submitted[job.name]} ended without a result; see {self.folder}"
        return job.failure() or lost

    def _room(self, in_queue: int, array_size: int) -> int:
        """Return how many more jobs may be submitted.

        Slurm holds each array to max_parallel, but not several arrays together.
        """
        if in_queue:
            return max(0, self.settings.max_parallel - in_queue)
        return max(self.settings.max_parallel, array_size)

    def _queued(self) -> set[str] | None:
        """Return the ids of our user's jobs, or None while the controller does not answer."""
        command = ["squeue", "--all", "--noheader", "--array", "--format=%i"]
        command.append(f"--user={getpass.getuser()}")
        # Hidden partitions, and filters such as SQUEUE_STATES, would make a live job look lost.
        with without_variables(name for name in os.environ if name.startswith("SQUEUE_")):
            answer = subprocess.run(command, capture_output=True, text=True, check=False)
        if answer.returncode and not self.submitted:
            raise RunError(f"squeue fails: {answer.stderr.strip()}")
        return None if answer.returncode else set(answer.stdout.split())

    def _submit(self, jobs: Sequence[RunJob]) -> None:
        """Submit the jobs as one array, and note their ids."""
        import submitit

        settings = self.settings
        executor = submitit.SlurmExecutor(self.folder, max_num_timeout=REQUEUES)
        optional = {
            "partition": settings.partition,
            "account": settings.account,
            "qos": settings.qos,
            "mem": settings.memory.removesuffix("B") if settings.memory else None,
            "gres": f"gpu:{settings.gpus}" if settings.gpus else None,
        }
        given = {name: value for name, value in optional.items() if value}
        executor.update_parameters(
            job_name="hiergen",
            time=settings.minutes(),
            signal_delay_s=min(90, 15 * settings.minutes()),
            cpus_per_task=max(job.threads for job in jobs),
            array_parallelism=settings.max_parallel,
            additional_parameters={"requeue": True},
            **given,
        )
        for job in jobs:
            job.forget_failure()
        try:
            with without_variables(OVERRIDING[name] for name in given):
                accepted = executor.submit_array(jobs)
        except submitit.core.utils.FailedJobError as error:
            raise RunError(f"Slurm refuses the jobs: {error}") from None
        self.submitted |= {
            job.name: slurm.job_id for job, slurm in zip(jobs, accepted, strict=True)
        }
        files.write_json(self.ledger, self.submitted)
