"""What made a thing. Whatever asks "is this the same?" asks here.

hiergen's own version is no part of it: a change that alters results raises the version of the task,
recipe or architecture. None stands for what a format 1 record did not keep, and differs from nothing.
"""

import re
from collections.abc import Mapping
from typing import Self

from hiergen.errors import InputError
from hiergen.files import fingerprint
from hiergen.options.fields import Effect, Values
from hiergen.options.training import RUN_OPTIONS, split_options
from hiergen.records import Record

# The recipes of models that hiergen did not train: Hugging Face's, plain fairseq's, and unseen ones.
PRETRAINED, PLAIN, OUTSIDE = "pretrained", "plain", "outside"


class TaskStage(Record):
    name: str
    version: int = 1
    grammar: str | None = None
    rules: str | None = None  # what its fields hold and do; of a user's task, its code too
    built_in: bool = True


class DataStage(Record):
    text: str | None = None  # the hash of the splits
    seed: int | None = None  # None for a mere file
    options: Values = {}
    imported: bool = False


class ModelStage(Record):
    arch: str
    recipe: str
    seed: int
    options: Values  # as they were asked for
    settings: Values | None = None  # as fairseq finally has them, where not its defaults
    sees_structure: bool = False
    arch_version: int = 1
    recipe_version: int = 1

    @classmethod
    def of_format_1(cls, arch: str, asked: Values) -> Self:
        options = {k: v for k, v in asked.items() if k not in ("seed", "recipe")}
        overriding = re.findall(r"--seed[ =]+(\d+)", options.get("fairseq_args", ""))
        seed = overriding[-1] if overriding else asked.get("seed", 1)
        recipe, trees = asked.get("recipe", "fast"), arch == "hg_tree_gru"
        return cls(arch=arch, recipe=recipe, seed=seed, options=options, sees_structure=trees)


class AskingStage(Record):
    """How `evaluate` asked a model."""

    by: str
    options: Values = {}  # as they were asked for
    prompt: str | None = None  # the hash of its wording and its exemplars' source
    version: int = 1  # raised when the same options would give other answers


class Provenance(Record):
    task: TaskStage
    data: DataStage  # of an evaluation, the rows that were asked about
    model: ModelStage | None = None
    asking: AskingStage | None = None

    @classmethod
    def of_signature(cls, name: str, signature: str) -> Self:
        parts = dict(re.findall(r"\|(\w+):(\w+)", signature))
        parts |= {"name": name, "text": parts.get("data")}
        return cls.model_validate({"task": parts, "data": parts})

    @classmethod
    def of_format_1(cls, task: str, signature: str, arch: str, written: Values) -> Self:
        """From a row of runs.csv, whose options are as the experiment file wrote them."""
        try:
            data, asked = (options.for_provenance() for options in split_options(written))
        except InputError:  # columns of the user's own
            data, asked = {}, written
        stages = cls.of_signature(task, signature)
        return stages.replace(
            data=stages.data.replace(options=data), model=ModelStage.of_format_1(arch, asked)
        )

    @property
    def signature(self) -> str:
        task, data = self.task, self.data
        parts = {"task": task.name, "version": task.version, "grammar": task.grammar}
        parts |= {"seed": data.seed, "data": data.text, "rules": task.rules}
        return "|".join(f"{key}:{value}" for key, value in parts.items() if value is not None)

    @property
    def run_name(self) -> str:
        """The rules are no part of it: they change a run's scores, and not its model."""
        assert self.model
        model = self.model.model_dump(exclude={"options"})
        asking = [self._asked] if self.asking else []
        stamp = fingerprint([self.task.name, self.data.text, model, *asking], 10)
        return re.sub(
            r"[^\w-]", "_", f"{self.task.name}-{model['arch']}-seed{model['seed']}-{stamp}"
        )

    @property
    def options(self) -> Values:
        """Of the data and the model, as `run` names them."""
        data = {"data_seed" if k == "seed" else k: v for k, v in self.data.options.items()}
        asking = self.asking.options | {"by": self.asking.by} if self.asking else {}
        return data | (self.model.options if self.model else {}) | asking

    @property
    def _asked(self) -> Values:
        """A prompt counts by its wording, wherever its file lies."""
        if not (asking := self.asking):
            return {}
        own = {"by": asking.by, "prompt": asking.prompt, "asking_version": asking.version}
        return asking.options | own

    @property
    def experiment(self) -> Values:
        """The options that make it another experiment than the task's, model's and recipe's own."""
        incidental = [k for k, option in RUN_OPTIONS.items() if option.effect is Effect.INCIDENTAL]
        return {key: value for key, value in self.options.items() if key not in incidental}

    def differences(self, other: "Provenance") -> list[str]:
        """What sets the two models apart; nothing, if one can stand for the other."""
        found = ["task"] * (self.task.name != other.task.name)
        if not (self.data.text and self.data.text == other.data.text):
            known = self.data.text and other.data.text
            found += _differing(self.data.options, other.data.options) or ["data"] * bool(known)
        assert self.model and other.model
        own, theirs = self.model.model_dump(), other.model.model_dump()
        compared = "options" if None in (own["settings"], theirs["settings"]) else "settings"
        found += [key for key in _differing(own, theirs) if key not in ("options", "settings")]
        found += _differing(own[compared], theirs[compared])
        return found + _differing(self._asked, other._asked)

    def is_superseded_by(self, other: "Provenance") -> bool:
        """Whether the same was asked for, of a recipe or architecture that has changed since."""
        assert self.model
        found = set(self.replace(model=self.model.replace(settings=None)).differences(other))
        return bool(found) and found <= {"recipe_version", "arch_version"}

    def is_seed_of(self, other: "Provenance") -> bool:
        """Whether the two are of one condition."""
        rules = {self.task.rules, other.task.rules} - {None}
        return len(rules) < 2 and set(self.differences(other)) <= {"seed"}

    def has_rules_of(self, task: TaskStage) -> bool:
        """Where the rules were not kept, the version vouches for a built-in task, and for no other."""
        if self.task.rules:
            return self.task.rules == task.rules
        return self.task.built_in and task.replace(rules=None) == self.task


def _differing(first: Mapping[str, object], second: Mapping[str, object]) -> list[str]:
    return [key for key in {**first, **second} if first.get(key) != second.get(key)]
