"""An architecture, as the rest of hiergen knows it: ours, a user's, or one of fairseq's."""

from argparse import ArgumentParser, Namespace
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from fairseq import models
from fairseq.models.lstm import LSTMModel
from fairseq.tasks import TASK_REGISTRY

from hiergen.errors import InputError, did_you_mean
from hiergen.grammars.language import CLASSIFY, NEXT_SYMBOL, SENTENCES, TRANSDUCE

Flags = dict[str, Any]  # of fairseq-train
TRANSLATING = {SENTENCES: "hg_translation", TRANSDUCE: "hg_translation"}
RECOGNISING = {CLASSIFY: "hg_classify", NEXT_SYMBOL: "hg_next_symbol"}


@dataclass(frozen=True)
class Architecture:
    name: str
    tasks: Mapping[str, str] = field(default_factory=lambda: TRANSLATING)  # fairseq's, by setup
    fast: Mapping[str, Any] = field(default_factory=dict)  # what it changes in that recipe
    gains_by_bf16: bool = False
    sees_structure: bool = False
    version: int = 1  # raised when its results change

    @property
    def model(self) -> Any:
        return models.ARCH_MODEL_REGISTRY[self.name]

    @cached_property
    def flags(self) -> dict[str, Sequence[str] | None]:
        """Its options, with their choices."""
        parser = ArgumentParser(conflict_handler="resolve")
        for declaring in (*(TASK_REGISTRY[task] for task in self.tasks.values()), self.model):
            declaring.add_args(parser)
        return {action.dest: action.choices for action in parser._actions}  # type: ignore[misc]

    @cached_property
    def preset(self) -> Flags:
        """The values that its name stands for."""
        models.ARCH_CONFIG_REGISTRY[self.name](values := Namespace())
        return vars(values)

    def task_for(self, setup: str) -> str:
        if setup not in self.tasks:
            kind = "an encoder-decoder" if SENTENCES in self.tasks else "encoder-only"
            takes = " or ".join(s if s == SENTENCES else f"--setup {s}" for s in self.tasks)
            other = next(name for name, other in DECLARED.items() if setup in other.tasks)
            raise InputError(f"{self.name} is {kind}, and takes {takes}; for {setup}, try {other}")
        return self.tasks[setup]


DECLARED: dict[str, Architecture] = {}


def find_architecture(name: str) -> Architecture:
    """A plain fairseq model declares nothing, and is taken for an encoder-decoder."""
    if name not in models.ARCH_MODEL_REGISTRY:
        raise InputError(
            f'unknown architecture "{name}"{did_you_mean(name, models.ARCH_MODEL_REGISTRY)}. '
            f"Name the folder of your own with --user-dir. Known: {', '.join(sorted(DECLARED))}"
        )
    recurrent = issubclass(models.ARCH_MODEL_REGISTRY[name], LSTMModel)
    return DECLARED.get(name) or Architecture(name, fast={"lr": 1e-3 if recurrent else 3e-4})
