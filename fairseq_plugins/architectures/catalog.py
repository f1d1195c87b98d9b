"""The architectures that fairseq has registered: ours, a user's, and fairseq's own."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any

from fairseq import models
from fairseq.models.lstm import LSTMModel
from fairseq.tasks import TASK_REGISTRY

from hiergen import architectures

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


DECLARED: dict[str, Architecture] = {}  # ours, and those of the user's plugin folder


def declare(declaration: architectures.Architecture) -> None:
    """Add an architecture to `DECLARED`."""
    DECLARED[declaration.name] = Architecture(**vars(declaration))


def find_architecture(name: str) -> Architecture:
    """Return the architecture that `--arch` names.

    A plain fairseq model declares nothing, and is taken for an encoder-decoder.
    """
    if name not in models.ARCH_MODEL_REGISTRY:
        raise architectures.unknown_architecture(name, models.ARCH_MODEL_REGISTRY, DECLARED)
    if name in architectures.BUILT_IN:
        return DECLARED[name]
    is_lstm = issubclass(models.ARCH_MODEL_REGISTRY[name], LSTMModel)
    plain = Architecture(name, title=name, fast={"lr": 1e-3 if is_lstm else 3e-4})
    found = DECLARED.get(name, plain)
    return replace(found, options=found.flags)
