"""What a sweep's run does with its dataset: train an architecture, or evaluate a model."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Protocol

from hiergen.models.saved import SavedModel
from hiergen.options.evaluation import HUB, EvaluationOptions, split_revision
from hiergen.options.fields import Values
from hiergen.options.training import TrainOptions
from hiergen.preprocess.configured import ConfiguredTask
from hiergen.preprocess.dataset import Dataset
from hiergen.preprocess.pairs import PairSet
from hiergen.provenance import PRETRAINED, Provenance
from hiergen.run.evaluation import evaluate
from hiergen.run.running import run

Command = Callable[[], object]


class Work(Protocol):
    """One call of `run` or of `evaluate`, before its data and its folder are known."""

    @property
    def keys(self) -> Values:
        """Its `arch`, `recipe` and `seed`. Listing these needs no data and no network."""

    @property
    def threads(self) -> int:
        """The CPU cores that it needs."""

    def check(self, task: ConfiguredTask[Any] | None, setup: str) -> None:
        """Refuse what can be refused before the data is made, and could not be while planning."""

    def provenance(self, data: Dataset | PairSet, task: ConfiguredTask[Any] | None) -> Provenance:
        """Say what will have made its result. Minimal pairs have no task."""

    def command(self, data: Path, module: str | None, out: Path) -> Command:
        """Return the call, in a form that can be sent to another process."""


@dataclass(frozen=True)
class Training:
    """The `Work` for an entry of "archs"."""

    arch: str
    options: TrainOptions

    @property
    def keys(self) -> Values:
        return {"arch": self.arch, "recipe": self.options.recipe, "seed": self.options.seed}

    @property
    def threads(self) -> int:
        return self.options.threads

    def check(self, task: ConfiguredTask[Any] | None, setup: str) -> None:
        """Planning has checked a training already."""

    def provenance(self, data: Dataset | PairSet, task: ConfiguredTask[Any] | None) -> Provenance:
        from hiergen.fairseq_plugins.training.job import TrainingJob

        assert isinstance(data, Dataset) and task
        return TrainingJob.of(self.arch, self.options, data, task).provenance

    def command(self, data: Path, module: str | None, out: Path) -> Command:
        return partial(run, data, self.arch, out, task=module, **self.options.changed())


@dataclass(frozen=True)
class Evaluating:
    """The `Work` for an entry of "models"."""

    model: str  # a name on the hub, or an absolute path
    is_local: bool
    options: EvaluationOptions
    find_model: Callable[[], SavedModel]  # it finds each model once for the whole plan

    @property
    def keys(self) -> Values:
        if not self.is_local:
            name, _ = split_revision(self.model.removeprefix(HUB))
            return {"arch": HUB + name, "recipe": PRETRAINED, "seed": self.options.seed}
        return self.find_model().stage(self.options).model_dump(include={"arch", "recipe", "seed"})

    @property
    def threads(self) -> int:
        return self.options.threads or 1

    def check(self, task: ConfiguredTask[Any] | None, setup: str) -> None:
        """Refuse an unknown model, or a way of asking that it has no answer to."""
        self.find_model().evaluation_stage(task, setup, self.options)

    def provenance(self, data: Dataset | PairSet, task: ConfiguredTask[Any] | None) -> Provenance:
        if isinstance(data, PairSet):
            rows, setup = data.head(self.options.limit).provenance, data.setup
        else:
            assert task
            rows, setup = data.provenance_under(task), data.manifest.setup
        return self.find_model().provenance(rows, task, setup, self.options)

    def command(self, data: Path, module: str | None, out: Path) -> Command:
        return partial(evaluate, self.model, data, out, task=module, **self.options.changed())
