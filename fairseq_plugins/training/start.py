"""`--init-from`: the earlier model that training starts from, and what it has been trained on."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import torch

from hiergen import files
from hiergen.errors import InputError
from hiergen.fairseq_plugins.inference.trained import Trained
from hiergen.fairseq_plugins.objectives.flags import log
from hiergen.fairseq_plugins.objectives.supervised import Supervised
from hiergen.fairseq_plugins.training.checkpoints import Checkpoint
from hiergen.fairseq_plugins.training.history import History
from hiergen.fairseq_plugins.training.transfer import Built, transfer
from hiergen.preprocess.dataset import Dataset, is_dataset
from hiergen.preprocess.leaks import gen_rows_of
from hiergen.results.folder import ResultFolder


@dataclass(frozen=True)
class Start:
    """The weights from which a new model starts."""

    checkpoint: Checkpoint
    known_dictionaries: Path | None = None  # if they are not to be looked for

    @classmethod
    def find(cls, named: str | Path) -> "Start":
        """Open a checkpoint, a run's folder, or the folder of a sweep of one run."""
        path = Path(named).resolve()
        places = [path, ResultFolder(path).checkpoint, *path.glob("runs/*/checkpoint.pt")]
        found = [place for place in places if place.is_file()]
        if not found:
            raise InputError("is no checkpoint or finished run, which --init-from needs", path)
        if len(found) > 1:
            raise InputError(f"holds {len(found)} runs; --init-from needs one of them", path)
        return cls(Checkpoint.read(found[0]))

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the weights and their words. The paths and times in the file do not count."""
        weights = hashlib.sha256()
        for weight in self.checkpoint.state["model"].values():
            weights.update(weight.contiguous().view(-1).view(torch.uint8).numpy())
        words = self.checkpoint.task_state.get("dictionaries")
        return files.fingerprint([weights.hexdigest(), words])

    def give_to(self, new: Built) -> None:
        """Copy the weights into a new model, unless they have been trained on its GEN rows."""
        self._refuse_leak(new.task)
        with torch.random.fork_rng([]):  # building a model draws random numbers
            old = Trained.of(self.checkpoint, self._dictionaries)
            try:
                transfer(Built(old.task, old.model, self.checkpoint.config.model), new)
            except InputError as error:
                raise InputError(str(error), self.checkpoint.file) from None

    @cached_property
    def _run(self) -> ResultFolder | None:
        return self.checkpoint.run()

    @property
    def _trained_on(self) -> Path:
        """Where its binaries were during its training."""
        return Path(self.checkpoint.config.task.data)

    @cached_property
    def _dictionaries(self) -> Path:
        if self.known_dictionaries:
            return self.known_dictionaries
        try:
            return self.checkpoint.find_dictionaries(self._run.vocabulary if self._run else None)
        except InputError:
            cause = f"is of no translation task, or its dictionaries are not in {self._trained_on}"
            raise InputError(cause, self.checkpoint.file) from None

    def _refuse_leak(self, task: Supervised) -> None:
        """Check the training rows of this model, and of each model that came before it."""
        folder = Path(task.cfg.data).resolve().parent
        if not is_dataset(folder):
            self._warn_unchecked(f"{task.cfg.data} is in no dataset folder")
            return
        history = self.history()
        gen = gen_rows_of(Dataset.open(folder, verify=False))
        for rows in history.rows:
            gen.refuse_in(rows)
        if history.suspect:
            cause = f"may have been trained on GEN rows, and {history.suspect[0]}"
            raise InputError(cause, self.checkpoint.file)
        for gap in history.gaps:
            self._warn_unchecked(gap)

    def history(self, also_in: Path | None = None) -> History:
        """Find all that these weights have been trained on. Their data may have moved to `also_in`."""
        history = History()
        start: Start | None = self
        while start:
            history.add(start.checkpoint, start._dictionaries, also_in)
            named = getattr(start.checkpoint.config.task, "init_from_path", "")
            start = start._predecessor(named) if named else None
            if named and start is None:
                history.gaps.append(f"the run that it started from is gone from {named}")
        return history

    def _predecessor(self, named: str) -> "Start | None":
        """Open the weights from which this model itself started, if they are still where they were."""
        try:
            start = Start.find(named)
        except InputError:
            return None
        return start if start.fingerprint == self.checkpoint.task_state["start"] else None

    def _warn_unchecked(self, why: str) -> None:
        log.warning("%s, so nothing says that %s has seen no GEN row", why, self.checkpoint.file)
