"""The work that a sweep hands to a worker or to Slurm."""

import traceback
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hiergen import files
from hiergen.errors import InputError, RunError
from hiergen.options.fields import Values
from hiergen.preprocess.generate import generate
from hiergen.provenance import Provenance
from hiergen.results.folder import FAILURE, ResultFolder
from hiergen.run.evaluation import evaluate
from hiergen.run.experiment import run


@dataclass(frozen=True)
class DataJob:
    subject: str
    out: Path
    options: Values

    def __call__(self) -> str | None:
        """What went wrong, if anything."""
        try:
            generate(self.subject, self.out, overwrite=True, **self.options)
        except (InputError, OSError) as error:
            return str(error)
        return None


@dataclass(frozen=True)
class RunJob:
    data: Path
    module: str | None
    arch: str
    options: Values
    out: Path
    provenance: Provenance

    def __call__(self) -> str | None:
        try:
            with files.locked(self.out, wait=True):  # a worker of a killed sweep may still be here
                (self.out / FAILURE).unlink(missing_ok=True)
            self.work()
            if not self.is_done():
                raise RunError("its task or its model was edited while the sweep ran")
        except Exception as error:
            expected = isinstance(error, InputError | RunError | OSError)
            self.record_failure(str(error) if expected else traceback.format_exc())
        return self.failure()

    def work(self) -> None:
        run(self.data, self.arch, self.out, task=self.module, **self.options)

    def record_failure(self, cause: str) -> None:
        files.write_text(self.out / FAILURE, cause + "\n")

    def failure(self) -> str | None:
        file = self.out / FAILURE
        return files.read_text(file).strip().splitlines()[-1] if file.exists() else None

    def is_done(self) -> bool:
        return ResultFolder(self.out).holds_scores_of(self.provenance)

    def checkpoint(self) -> Any:
        """submitit's hook for a job that is pre-empted or out of time: queue it again."""
        from submitit.helpers import DelayedSubmission

        return DelayedSubmission(self)


class EvaluationJob(RunJob):
    """Its `arch` is the model to ask."""

    def work(self) -> None:
        evaluate(self.arch, self.data, self.out, task=self.module, **self.options)
