"""The architectures that fairseq has registered: ours, a user's, and fairseq's own."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from fairseq import models
from fairseq.models.lstm import LSTMModel
from fairseq.tasks import TASK_REGISTRY

from hiergen import architectures
from hiergen.errors import InputError, did_you_mean
from hiergen.grammars.language import ALONE, SENTENCES

Flags = dict[str, Any]  # of fairseq-train


class Architecture(architectures.Architecture):
    """An architecture's declaration, together with what fairseq's registries say of it."""

    @property
    def model(self) -> Any:
        """The class of its models."""
        return models.ARCH_MODEL_REGISTRY[self.name]

    @cached_property
    def flags(self) -> dict[str, Iterable[str] | None]:
        """The flags of its model and its fairseq tasks, each with its choices if it has any."""
        parser = ArgumentParser(conflict_handler="resolve")
        for task in self.tasks.values():
            TASK_REGISTRY[task].add_args(parser)
        self.model.add_args(parser)
        return {action.dest: action.choices for action in parser._actions}

    @cached_property
    def preset(self) -> Flags:
        """The values of the model's flags that its name stands for."""
        values = Namespace()
        fill_in_defaults = models.ARCH_CONFIG_REGISTRY[self.name]
        fill_in_defaults(values)
        return vars(values)

    @property
    def is_language_model(self) -> bool:
        """Whether it reads a source and its target as one line, and learns to predict all of it."""
        return self.preset.get("objective") == "lm" or getattr(
            self.model, "is_language_model", False
        )

    def task_for(self, setup: str) -> str:
        """Return the fairseq task that trains it in this setup, or refuse the setup."""
        if setup in self.tasks:
            return self.tasks[setup]
        if setup == ALONE:
            if self.is_language_model:
                return self.tasks[SENTENCES]  # the source is then empty
            suitable = ", ".join(name for name, each in DECLARED.items() if each.is_language_model)
            raise InputError(
                f"{self.name} is no language model; for --setup sentences, try {suitable}"
            )
        kind = "an encoder-decoder" if SENTENCES in self.tasks else "encoder-only"
        setups = " or ".join(map(_describe_setup, self.tasks))
        suitable = next(name for name, other in DECLARED.items() if setup in other.tasks)
        raise InputError(f"{self.name} is {kind}, and takes {setups}; for {setup}, try {suitable}")


def _describe_setup(setup: str) -> str:
    return setup if setup == SENTENCES else f"--setup {setup}"


DECLARED: dict[str, Architecture] = {}  # ours, and those of the user's plugin folder


def declare(declaration: architectures.Architecture) -> None:
    """Add an architecture to `DECLARED`."""
    DECLARED[declaration.name] = Architecture(**vars(declaration))


def find_architecture(name: str) -> Architecture:
    """Return the architecture that `--arch` names.

    A plain fairseq model declares nothing, and is taken for an encoder-decoder.
    """
    if name not in models.ARCH_MODEL_REGISTRY:
        raise InputError(
            f'unknown architecture "{name}"{did_you_mean(name, models.ARCH_MODEL_REGISTRY)}. '
            f"Name the folder of your own with --user-dir. Known: {', '.join(sorted(DECLARED))}"
        )
    if name in DECLARED:
        return DECLARED[name]
    is_lstm = issubclass(models.ARCH_MODEL_REGISTRY[name], LSTMModel)
    return Architecture(name, title=name, fast={"lr": 1e-3 if is_lstm else 3e-4})
