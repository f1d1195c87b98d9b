"""The one way to fill a result folder: reuse what is there, lock, replace only if asked, finish."""

import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from hiergen import files
from hiergen.errors import InputError
from hiergen.formats import KnownFacts
from hiergen.provenance import Provenance
from hiergen.results.folder import ResultFolder
from hiergen.results.result import Result


@dataclass(frozen=True)
class Stopwatch:
    """Measures the time on the clock and on the CPU since it was made."""

    clock: float = field(default_factory=time.monotonic)
    cpu: float = field(default_factory=time.process_time)

    def added_to(self, result: Result) -> Result:
        """Return the result with the time so far added to what it has already taken."""
        return result.replace(
            seconds=round(result.seconds + time.monotonic() - self.clock, 1),
            cpu_seconds=round(result.cpu_seconds + time.process_time() - self.cpu, 1),
        )


class ResultWriter:
    """Brings a folder to the result that is `wanted`.

    Making one changes nothing on disk, so a caller can check its input before `writing`.
    """

    def __init__(
        self, folder: ResultFolder, wanted: Provenance, overwrite: bool, stopwatch: Stopwatch
    ) -> None:
        self.folder = folder
        self.wanted = wanted
        self.overwrite = overwrite
        self.stopwatch = stopwatch
        self._refuse_other_work()
        # A finished result of the same work. Its scores may be of other rows or rules.
        self.earlier = None if overwrite else folder.result_for(wanted)

    @property
    def is_done(self) -> bool:
        """Whether the folder already holds the very result that is wanted."""
        if self.earlier is None:
            return False
        return self.earlier.provenance.scores_key == self.wanted.scores_key

    def reuse(self, label: str) -> Result:
        """Return the earlier result. If it is given a new label, that is stored."""
        assert self.earlier
        if label in ("", self.earlier.label):
            return self.earlier
        relabelled = self.earlier.replace(label=label)
        with files.locked(self.folder.path):
            relabelled.write(self.folder.result_file)
        return relabelled

    @contextmanager
    def writing(self, in_use: Path) -> Iterator[None]:
        """Lock the folder and make it this result's. What an earlier attempt at it left is kept.

        `in_use` is the data of the work, which is never deleted.
        """
        with files.locked(self.folder.path):
            self._refuse_other_work()  # again, since another process may have been quicker
            if self.overwrite or self._differences():
                self.folder.clear(in_use)
                self.folder.write_request(self.wanted)
            yield

    def finish(self, result: Result) -> Result:
        """Write result.json, and delete what was kept only so that the work could resume."""
        if not (self.earlier and result.seconds):  # a run's time is that of its first completion
            result = self.stopwatch.added_to(result)
        result.write(self.folder.result_file)
        self.folder.write_request(result.provenance)
        shutil.rmtree(self.folder.training, ignore_errors=True)
        shutil.rmtree(self.folder.saved_answers, ignore_errors=True)
        return result

    def _differences(self) -> list[str]:
        """Name what sets the folder's work apart from the work that is wanted."""
        stored = self.folder.provenance()
        if stored is None:
            return ["run.json does not say which"]
        return KnownFacts([self.wanted]).complete(stored).differences(self.wanted)

    def _holds_work(self) -> bool:
        """Whether the folder has anything that it took time to make."""
        folder = self.folder
        if folder.result_file.exists() or folder.checkpoint.exists() or folder.predicted_splits():
            return True
        return any(folder.training.glob("*.pt")) or any(folder.saved_answers.glob("*.json"))

    def _is_outdated(self) -> bool:
        """Whether the folder has the wanted architecture and recipe, in versions since raised."""
        stored = self.folder.provenance()
        if stored is None:
            return False
        then, now = stored.model, self.wanted.model
        if (then.arch, then.recipe) != (now.arch, now.recipe):
            return False
        return any(name.endswith("_version") for name in stored.differences(self.wanted))

    def _refuse_other_work(self) -> None:
        if self.overwrite or not self._holds_work():
            return
        differences = self._differences()
        if differences and self._is_outdated():
            cause = "holds a result from before its recipe, model or way of asking was corrected"
        elif differences:
            cause = f"holds a result with other settings ({', '.join(differences[:3])})"
        else:
            return
        raise InputError(f"{cause}; choose another folder, or pass --overwrite", self.folder.path)
