"""Run jobs as Slurm arrays, through submitit.

A job's fate is read from its run folder and from `squeue`, since `sacct` needs accounting,
which some clusters lack.
"""

import getpass
import json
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
from hiergen.results.folder import FAILURE
from hiergen.sweep.jobs import RunJob
from hiergen.sweep.plan import Slurm

USUAL_ARRAY_SIZE = 1_001  # Slurm's default MaxArraySize
SUBMISSIONS = 3  # of a job that leaves the queue with neither a result nor an error
REQUEUES = 100  # of a job that runs out of time
FIRST_POLL, LONGEST_POLL = 1.0, 30.0  # seconds
OVERRIDING = {  # sbatch prefers these variables to a script's own lines
    "partition": "SBATCH_PARTITION",
    "account": "SBATCH_ACCOUNT",
    "qos": "SBATCH_QOS",
    "mem": "SBATCH_MEM_PER_NODE",
    "gres": "SBATCH_GRES",
}


def check_slurm(out: Path) -> None:
    for program in ("sbatch", "squeue", "srun", "scontrol"):
        if not shutil.which(program):
            raise InputError(f"--slurm needs {program}, which is not on the PATH")
    if set(str(out.resolve())) & set("%\n\\\"'"):
        raise InputError(
            "Slurm cannot write its logs below a path with %, a quote or a backslash", out
        )


def largest_array() -> int:
    """The most jobs that the cluster takes in one array; 1 where arrays are switched off."""
    command = ["scontrol", "show", "config"]
    config = subprocess.run(command, capture_output=True, text=True, check=False).stdout
    limits = re.findall(r"\b(?:MaxArraySize|max_array_tasks) *= *(\d+)", config, re.IGNORECASE)
    return max(1, min(map(int, limits), default=USUAL_ARRAY_SIZE))


@contextmanager
def without_variables(names: Iterable[str]) -> Iterator[None]:
    hidden = {name: os.environ.pop(name) for name in list(names) if name in os.environ}
    try:
        yield
    finally:
        os.environ.update(hidden)


class Cluster:
    def __init__(self, folder: Path, settings: Slurm) -> None:
        self.folder, self.settings, self.ledger = folder, settings, folder / "submitted.json"
        # Kept on disk, so that a sweep that is started again waits for the jobs of the last.
        self.submitted: dict[str, str] = {}
        with suppress(
            InputError, ValueError
        ):  # without it, a job may be submitted twice, harmlessly
            self.submitted = json.loads(files.read_text(self.ledger))

    def each(self, jobs: Sequence[RunJob]) -> Iterator[tuple[RunJob, str | None]]:
        waiting, submissions, pause = list(jobs), Counter[str](), FIRST_POLL
        array_size = largest_array()
        while waiting:
            queued, absent, in_queue = self._queued(), [], 0
            for job in list(waiting) if queued is not None else []:
                name = job.out.name
                if not job.is_done() and self.submitted.get(name) in (queued or ()):
                    submissions[name] = submissions[name] or 1
                    in_queue += 1
                elif job.is_done() or (submissions[name] and job.failure()):
                    waiting.remove(job)
                    yield job, None if job.is_done() else job.failure()
                elif submissions[name] >= SUBMISSIONS:
                    waiting.remove(job)
                    yield (
                        job,
                        f"Slurm job {self.submitted[name]} ended without a result; see {self.folder}",
                    )
                else:
                    absent.append(job)
            # Slurm holds each array to max_parallel, but not several together.
            most = self.settings.max_parallel
            absent = absent[: max(0, most - in_queue) if in_queue else max(most, array_size)]
            submissions.update(job.out.name for job in absent)
            for start in range(0, len(absent), array_size):
                self._submit(absent[start : start + array_size])
            time.sleep(pause if waiting else 0)
            pause = min(LONGEST_POLL, pause * 1.05)

    def _queued(self) -> set[str] | None:
        """Our user's jobs, or None while the controller does not answer."""
        command = ["squeue", "--all", "--noheader", "--array", "--format=%i"]
        command.append(f"--user={getpass.getuser()}")
        # Hidden partitions, and filters such as SQUEUE_STATES, would make a live job look lost.
        with without_variables(name for name in os.environ if name.startswith("SQUEUE_")):
            answer = subprocess.run(command, capture_output=True, text=True, check=False)
        if answer.returncode and not self.submitted:
            raise RunError(f"squeue fails: {answer.stderr.strip()}")
        return None if answer.returncode else set(answer.stdout.split())

    def _submit(self, jobs: Sequence[RunJob]) -> None:
        import submitit

        settings = self.settings
        executor = submitit.SlurmExecutor(self.folder, max_num_timeout=REQUEUES)
        optional = {
            "partition": settings.partition,
            "account": settings.account,
            "qos": settings.qos,
            "mem": settings.memory and settings.memory.removesuffix("B"),
            "gres": f"gpu:{settings.gpus}" if settings.gpus else None,
        }
        given = {name: value for name, value in optional.items() if value}
        executor.update_parameters(
            job_name="hiergen",
            time=settings.minutes,
            signal_delay_s=min(90, 15 * settings.minutes),
            cpus_per_task=max(job.options.get("threads", 1) for job in jobs),
            array_parallelism=settings.max_parallel,
            additional_parameters={"requeue": True},
            **given,
        )
        for job in jobs:
            (job.out / FAILURE).unlink(missing_ok=True)
        try:
            with without_variables(OVERRIDING[name] for name in given):
                accepted = executor.submit_array(jobs)
        except submitit.core.utils.FailedJobError as error:
            raise RunError(f"Slurm refuses the jobs: {error}") from None
        self.submitted |= {
            job.out.name: slurm.job_id for job, slurm in zip(jobs, accepted, strict=True)
        }
        files.write_json(self.ledger, self.submitted)
