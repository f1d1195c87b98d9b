"""`--init-from`: the earlier run that training starts from, and what it has been trained on."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import torch

from hiergen import files
from hiergen.errors import InputError
from hiergen.fairseq_plugins.objectives.flags import log
from hiergen.fairseq_plugins.objectives.supervised import Supervised
from hiergen.fairseq_plugins.training.checkpoints import Trained, binaries_of, read_checkpoint
from hiergen.fairseq_plugins.training.transfer import Built, transfer
from hiergen.preprocess.dataset import MANIFEST, Dataset, Manifest
from hiergen.preprocess.leaks import refuse_leak

UNCHECKED = "%s, so nothing says that %s has seen no GEN row"


@dataclass(frozen=True)
class Start:
    checkpoint: Path

    @classmethod
    def find(cls, named: str | Path) -> "Start":
        """From a checkpoint, a run's folder, or the folder of a sweep of one run."""
        path = Path(named).resolve()
        places = path, path / "checkpoint.pt", *path.glob("runs/*/checkpoint.pt")
        if len(found := [place for place in places if place.is_file()]) == 1:
            return cls(found[0])
        if found:
            raise InputError(f"holds {len(found)} runs; --init-from needs one of them", path)
        raise InputError("is no checkpoint or finished run, which --init-from needs", path)

    @cached_property
    def state(self) -> dict[str, Any]:
        return read_checkpoint(self.checkpoint)

    @property
    def run(self) -> Path | None:
        """The folder of the run, whose last checkpoint or one of whose kept ones this is."""
        folder = self.checkpoint.parent
        folder = folder.parent if folder.name in ("kept", "training") else folder
        return folder if (folder / "vocabulary" / MANIFEST).is_file() else None

    @cached_property
    def binaries(self) -> Path:
        """The folder with its dictionaries."""
        try:
            return binaries_of(
                self.checkpoint, self.state, self.run and self.run / "vocabulary", None
            )
        except InputError:
            cause = f"is of no translation task, or its dictionaries are not in {self._trained_on}"
            raise InputError(cause, self.checkpoint) from None

    @property
    def _trained_on(self) -> Path:
        return Path(self.state["cfg"].task.data)

    @cached_property
    def fingerprint(self) -> str:
        """Of the weights and their words, and not of the paths and times that lie beside them."""
        weights = hashlib.sha256()
        for weight in self.state["model"].values():
            weights.update(weight.contiguous().view(-1).view(torch.uint8).numpy())
        words = (self.state.get("task_state") or {}).get("dictionaries")
        return files.fingerprint([weights.hexdigest(), words])

    def give_to(self, new: Built) -> None:
        self._refuse_leak(new.task)
        state = read_checkpoint(self.checkpoint)  # afresh, since loading changes it
        with torch.random.fork_rng([]):  # building a model draws numbers
            old = Trained.of(state, self.checkpoint, self.binaries)
            try:
                transfer(Built(old.task, old.model, state["cfg"].model), new)
            except InputError as error:
                raise InputError(str(error), self.checkpoint) from None

    def _refuse_leak(self, task: Supervised) -> None:
        """Of this run, and of each that came before it."""
        if not ((folder := Path(task.cfg.data).resolve().parent) / MANIFEST).is_file():
            log.warning(UNCHECKED, f"{task.cfg.data} is in no dataset folder", self.checkpoint)
            return
        dataset, start = Dataset.open(folder, verify=False), self
        while True:
            if rows := start._dataset():
                refuse_leak(dataset, rows)
            else:
                log.warning(UNCHECKED, "its dataset is not found", start.checkpoint)
            if not (before := start._before()):
                return
            start = before

    def _dataset(self) -> Dataset | None:
        named = (self._trained_on if self.run else self.binaries.resolve()).parent
        if not self.run:
            return Dataset.open(named) if (named / MANIFEST).is_file() else None
        kept = Dataset.open(self.run / "vocabulary", verify=False)
        for folder in (self.run / "data", named, *self.run.parent.parent.glob("data/*")):
            held = Manifest.read_if_whole(folder / MANIFEST)
            if held and held.files == kept.manifest.files:
                return Dataset.open(folder)
        if kept.options.dose or kept.manifest.imported or kept.manifest.joined:
            cause = f"may have been trained on GEN rows, and its dataset is gone from {named}"
            raise InputError(cause, self.run)
        return None

    def _before(self) -> "Start | None":
        if not (named := getattr(self.state["cfg"].task, "init_from_path", "")):
            return None
        try:
            if (start := Start.find(named)).fingerprint == self.state["task_state"]["start"]:
                return start
        except InputError:
            pass
        log.warning(
            UNCHECKED, f"the run that it started from is gone from {named}", self.checkpoint
        )
        return None
