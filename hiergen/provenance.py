"""What made a dataset or a result. Whatever asks "is this the same?" asks here.

Each question compares a key for equality, so sameness is transitive. hiergen's own version is in no
key: a change that alters results raises the version of the task, the recipe or the architecture.
"""

import re
from collections.abc import Mapping
from typing import Self

from hiergen.files import fingerprint
from hiergen.options.fields import Effect, Values
from hiergen.options.training import RUN_OPTIONS
from hiergen.records import Record

# These stand in place of a recipe for the models that hiergen did not train.
PRETRAINED = "pretrained"  # a Hugging Face model
PLAIN = "plain"  # a checkpoint of plain fairseq-train
OUTSIDE = "outside"  # a model of which we have only the predictions

# A setting of those runs that had to wait for their dose, or to be given it early.
DOSE_VERSION = "dose_version"

TRAINING_FILES = ("train.src", "train.tgt", "valid.src", "valid.tgt")


def training_hash(file_hashes: Mapping[str, str]) -> str:
    """Hash the part of a dataset that a model depends on: its train and valid splits."""
    return fingerprint([file_hashes.get(name) for name in TRAINING_FILES])


class TaskStage(Record):
    """The task whose rules made the rows and judge the predictions."""

    name: str
    version: int = 1
    grammar: str = ""  # the hash of its grammar
    rules: str = ""  # the hash of its fields and their outputs, and of a user's code
    built_in: bool = True


class DataStage(Record):
    """The rows that are scored."""

    text: str = ""  # the hash of all the splits
    seed: int | None = None  # a file that is no dataset folder has none
    options: Values = {}
    imported: bool = False

    @property
    def is_generated(self) -> bool:
        """Whether hiergen drew the rows from a grammar, and did not read them from anybody's file."""
        return self.seed is not None and not self.imported


class ModelStage(Record):
    """The model that made the predictions."""

    arch: str
    recipe: str
    seed: int
    options: Values  # as they were asked for; they describe the model, and `settings` identify it
    settings: Values = {}  # as fairseq finally has them, where they are not its defaults
    trained_on: str = ""  # the `training_hash` of its data, if hiergen trained it
    commit: str = ""  # of a model from the hub, in full; `settings` have its start
    sees_structure: bool = False
    arch_version: int = 1
    recipe_version: int = 1


class EvaluationStage(Record):
    """How `evaluate` asked a model."""

    by: str
    options: Values = {}  # as they were asked for
    prompt: str | None = None  # the hash of the template and the instructions, if there are any
    checkpoint: str = ""  # the hash of the weights of a model that hiergen trained
    code: str = ""  # the hash of the user's plugin that ran the model
    version: int = 1  # raised when the same options would give other answers

    @property
    def identity(self) -> Values:
        """All that decides the answers. A prompt counts by its wording, wherever its file lies."""
        return self.options | {
            "by": self.by,
            "prompt": self.prompt,
            "weights": self.checkpoint,
            "code": self.code,
            "evaluation_version": self.version,
        }


class DataProvenance(Record):
    """What made a set of rows."""

    task: TaskStage
    data: DataStage

    @classmethod
    def of_signature(cls, task_name: str, signature: str) -> Self:
        """Recover as much as a signature tells."""
        parts = dict(re.findall(r"\|(\w+):(\w+)", signature))
        task = {key: parts[key] for key in ("version", "grammar", "rules") if key in parts}
        data = {"text": parts.get("data", ""), "seed": parts.get("seed")}
        return cls.model_validate({"task": task | {"name": task_name}, "data": data})

    @property
    def signature(self) -> str:
        """The line to quote with a score. Scores with one signature are of the same rows and rules."""
        parts = {
            "task": self.task.name,
            "version": self.task.version,
            "grammar": self.task.grammar,
            "seed": self.data.seed,
            "data": self.data.text,
            "rules": self.task.rules,
        }
        return "|".join(f"{key}:{value}" for key, value in parts.items() if value not in (None, ""))

    def with_model(self, model: ModelStage, asking: EvaluationStage | None = None) -> "Provenance":
        """Return the provenance of this model's result on these rows."""
        return Provenance(task=self.task, data=self.data, model=model, asking=asking)


class Provenance(DataProvenance):
    """What made a result: the task, the rows, the model, and for an evaluation how it was asked."""

    model: ModelStage
    asking: EvaluationStage | None = None

    @property
    def is_training(self) -> bool:
        """Whether this is a run that hiergen trained, and no evaluation or outside score."""
        return self.asking is None and self.model.recipe not in (PRETRAINED, PLAIN, OUTSIDE)

    @property
    def options(self) -> Values:
        """The options of the data, the model and the evaluation, as the commands name them."""
        options = dict(self.data.options)
        if "seed" in options:
            options["data_seed"] = options.pop("seed")
        options |= self.model.options
        if self.asking:
            options |= self.asking.options | {"by": self.asking.by}
        return options

    @property
    def training_mix(self) -> Values:
        """The --mix of the model's training. For a model that hiergen did not train, that of the rows."""
        is_evaluated_run = self.asking is not None and bool(self.model.trained_on)
        options = self.model.options if is_evaluated_run else self.data.options
        return options.get("mix") or {}

    @property
    def experiment(self) -> Values:
        """The options that make this another experiment than the default of its task and recipe."""
        incidental = [
            name for name, option in RUN_OPTIONS.items() if option.effect is Effect.INCIDENTAL
        ]
        return {name: value for name, value in self.options.items() if name not in incidental}

    @property
    def _work(self) -> Values:
        """All that decides the costly part of a result: its training, or else its predictions.

        A trained model depends on train and valid alone. It does not depend on the task's rules or
        name, nor on the splits on which it is then scored.
        """
        work = self.model.model_dump(exclude={"options", "commit"})
        if not self.is_training:
            work |= {"task": self.task.name, "rows": self.data.text}
        if self.asking:
            work |= self.asking.identity
        return work

    @property
    def _scoring(self) -> Values:
        """The rows and the rules by which the model is scored."""
        return {"task": self.task.name, "rules": self.task.rules, "rows": self.data.text}

    @property
    def work_key(self) -> str:
        """Results with one key can share a folder, since one's training or answers serve the other."""
        return fingerprint(self._work)

    @property
    def scores_key(self) -> str:
        """Results with one key have the same scores."""
        return fingerprint([self._work, self._scoring])

    @property
    def condition_key(self) -> str:
        """Results with one key are seeds of one condition."""
        work = self._work | {"seed": None, "weights": None}
        return fingerprint([work, self._scoring])

    @property
    def run_name(self) -> str:
        """A name for the result's folder in a sweep."""
        stamp = fingerprint([self._work, self.data.text], 10)
        name = f"{self.task.name}-{self.model.arch}-seed{self.model.seed}-{stamp}"
        return re.sub(r"[^\w-]", "_", name)

    def differences(self, other: "Provenance") -> list[str]:
        """Name what gives the two results different `work_key`s, by its option where it has one."""
        names = []
        for key in _differing(self._work, other._work):
            if key in ("rows", "trained_on"):
                names += _differing(self.data.options, other.data.options) or ["data"]
            elif key == "settings":
                options = _differing(self.model.options, other.model.options)
                names += options or _differing(self.model.settings, other.model.settings)
            else:
                names.append(key)
        if self.model.trained_on != other.model.trained_on:  # which may bring a dose with it
            names = [name for name in names if name != DOSE_VERSION]
        return list(dict.fromkeys(names))


def _differing(first: Values, second: Values) -> list[str]:
    """List the keys that the two mappings do not share, or under which their values differ."""
    return [
        key
        for key in first | second
        if key not in first or key not in second or first[key] != second[key]
    ]
