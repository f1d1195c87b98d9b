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
from hiergen.fairseq_plugins.training.transfer import Built, transfer
from hiergen.preprocess.dataset import Dataset, is_dataset
from hiergen.preprocess.leaks import refuse_leak
from hiergen.preprocess.manifest import MANIFEST, Manifest
from hiergen.results.folder import ResultFolder


@dataclass(frozen=True)
class Start:
    """The weights from which a new model starts."""

    checkpoint: Checkpoint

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
        dataset = Dataset.open(folder, verify=False)
        start: Start | None = self
        while start:
            earlier_data = start._training_data()
            if earlier_data:
                refuse_leak(dataset, earlier_data)
            else:
                start._warn_unchecked("its dataset is not found")
            start = start._predecessor()

    def _training_data(self) -> Dataset | None:
        """Find the dataset that it was trained on. One that may hold GEN rows must be found."""
        if self._run is None:
            folder = self._dictionaries.resolve().parent
            return Dataset.open(folder) if is_dataset(folder) else None
        described = Dataset.open(self._run.vocabulary, verify=False).manifest
        sweep_data = self._run.path.parent.parent.glob("data/*")
        for folder in (self._run.data, self._trained_on.parent, *sweep_data):
            manifest = Manifest.read_if_whole(folder / MANIFEST)
            if manifest and manifest.training_hash == described.training_hash:
                return Dataset.open(folder)
        if described.dose_rows or described.imported or described.joined:
            raise InputError(
                "may have been trained on GEN rows, and its dataset is gone from "
                f"{self._trained_on.parent}",
                self._run.path,
            )
        return None

    def _predecessor(self) -> "Start | None":
        """Find the weights from which this model itself started, if it did."""
        named = getattr(self.checkpoint.config.task, "init_from_path", "")
        if not named:
            return None
        try:
            start = Start.find(named)
        except InputError:
            start = None
        if start and start.fingerprint == self.checkpoint.task_state["start"]:
            return start
        self._warn_unchecked(f"the run that it started from is gone from {named}")
        return None

    def _warn_unchecked(self, why: str) -> None:
        log.warning("%s, so nothing says that %s has seen no GEN row", why, self.checkpoint.file)
