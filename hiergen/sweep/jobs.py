"""The jobs that a sweep hands to a worker or to Slurm. Calling one returns what went wrong, if anything."""

import traceback
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hiergen import files
from hiergen.errors import InputError, RunError
from hiergen.options.fields import Values
from hiergen.preprocess.generate import generate
from hiergen.provenance import Provenance
from hiergen.results.folder import ResultFolder
from hiergen.sweep.work import Command


@dataclass(frozen=True)
class DataJob:
    """Generates one dataset."""

    subject: str
    out: Path
    options: Values

    def __call__(self) -> str | None:
        try:
            generate(self.subject, self.out, overwrite=True, **self.options)
        except (InputError, OSError) as error:
            return str(error)
        return None


@dataclass(frozen=True)
class RunJob:
    """Fills one result folder, by a training or by an evaluation."""

    command: Command
    folder: ResultFolder
    wanted: Provenance
    threads: int = 1

    @property
    def name(self) -> str:
        """The name of its folder."""
        return self.folder.path.name

    def __call__(self) -> str | None:
        try:
            # A worker of a sweep that was killed may still be at work here.
            with files.locked(self.folder.path, wait=True):
                self.forget_failure()
            self.command()
            if not self.is_done():
                raise RunError("its task or its model was edited while the sweep ran")
        except (InputError, RunError, OSError) as error:
            self.record_failure(str(error))
        except Exception:
            self.record_failure(traceback.format_exc())
        return self.failure()

    def is_done(self) -> bool:
        """Whether the folder holds the result that the sweep planned."""
        return self.folder.holds_scores_of(self.wanted)

    def failure(self) -> str | None:
        """Return the last line of the record of its last attempt, if that failed."""
        if not self.folder.failure_file.exists():
            return None
        return files.read_text(self.folder.failure_file).strip().splitlines()[-1]

    def record_failure(self, cause: str) -> None:
        """Leave the cause in the folder, where a sweep on another machine can read it."""
        files.write_text(self.folder.failure_file, cause + "\n")

    def forget_failure(self) -> None:
        """Delete the record of an earlier attempt's failure."""
        self.folder.failure_file.unlink(missing_ok=True)

    def checkpoint(self) -> Any:
        """Queue the job again. submitit calls this when the job is pre-empted or out of time."""
        from submitit.helpers import DelayedSubmission

        return DelayedSubmission(self)
