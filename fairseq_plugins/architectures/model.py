"""What all our models share: flags from a dataclass, named presets, and checked checkpoints."""

import ctypes
import platform
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar

import torch
from fairseq.models import MODEL_REGISTRY, BaseFairseqModel, register_model_architecture

from hiergen.architectures import Architecture
from hiergen.environment import fairseq_problem
from hiergen.errors import InputError
from hiergen.fairseq_plugins.architectures.catalog import declare
from hiergen.fairseq_plugins.objectives.flags import refuse
from hiergen.files import fingerprint

CHECKPOINT_FORMAT = 1


def flag(default: Any, help: str, choices: Sequence[str] | None = None) -> Any:
    return field(default=default, metadata={"help": help, "choices": choices})


@dataclass(frozen=True)
class ModelConfig:
    mixed_bf16: bool = flag(False, "multiply matrices in bf16 while training; weights stay fp32")
    plain: bool = flag(False, "use the plain twins of the tuned kernels")


class Model(BaseFairseqModel):
    """A subclass names its `Config`, and is built from one and from the fairseq task."""

    Config: ClassVar[type[ModelConfig]]

    def __init__(self, config: Any, task: Any) -> None:
        super().__init__()
        self.config = config
        symbols = [task.source_dictionary.symbols, task.target_dictionary.symbols]
        stamp = [CHECKPOINT_FORMAT, int(fingerprint(symbols), 16)]
        self.register_buffer("stamp", torch.tensor(stamp))

    @classmethod
    def add_args(cls, parser: ArgumentParser) -> None:
        for option in fields(cls.Config):
            name, about = f"--{option.name.replace('_', '-')}", option.metadata
            if option.type is bool:
                parser.add_argument(name, action=BooleanOptionalAction, help=about["help"])
            else:
                parser.add_argument(
                    name, type=option.type, choices=about["choices"], help=about["help"]
                )

    @classmethod
    def build_model(cls, args: Namespace, task: Any) -> "Model":
        if problem := fairseq_problem():
            raise InputError(problem)
        tune_process()
        # A checkpoint from before a flag existed gets that flag's default.
        known = {f.name: getattr(args, f.name) for f in fields(cls.Config) if hasattr(args, f.name)}
        return cls(cls.Config(**known), task)

    def load_state_dict(self, state_dict: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        version, dictionaries = state_dict["stamp"].tolist()
        if version > CHECKPOINT_FORMAT:
            raise InputError(f"the checkpoint has format {version}; upgrade hiergen to read it")
        if dictionaries != self.stamp[1].item():
            raise InputError("the checkpoint was trained with another dictionary than this data's")
        return super().load_state_dict(state_dict, *args, **kwargs)

    def prepare_for_inference_(self, cfg: Any) -> None:
        asked = cfg.generation
        others = ("retain_dropout", "print_step", "retain_iter_history")
        refuse([name for name in others if getattr(asked, name)], "hiergen's models lack it")
        if asked.print_alignment and not self.start_aligning():
            refuse(["print_alignment"], "this model shows no attention from output to source")
        if asked.score_reference and str(asked.print_alignment) == "soft":
            refuse(["score_reference"], "fairseq gives a reference only a hard alignment")
        super().prepare_for_inference_(cfg)

    def start_aligning(self) -> bool:
        """From now on give fairseq the attention to the source; False if there is none."""
        return False

    def train(self, mode: bool = True) -> "Model":
        """fairseq asks at every step, and the walk over the modules is not free."""
        return self if mode == self.training else super().train(mode)

    def precision(self) -> AbstractContextManager[Any]:
        """Validation and decoding are always in fp32, so they agree across machines."""
        if self.config.mixed_bf16 and self.training and next(self.parameters()).dtype != torch.half:
            return torch.autocast(self.stamp.device.type, torch.bfloat16)
        return nullcontext()


def preset(model: type[Model], architecture: Architecture, **settings: Any) -> None:
    """Register an `--arch`: a registered model with these settings, which flags may override."""
    config = model.Config(**settings)
    declare(architecture)
    model_name = next(name for name, known in MODEL_REGISTRY.items() if known is model)

    @register_model_architecture(model_name, architecture.name)
    def fill_in(args: Namespace) -> None:
        for option in fields(config):
            if getattr(args, option.name, None) is None:
                setattr(args, option.name, getattr(config, option.name))


def tune_process() -> None:
    """Process-wide settings: one for true fp32 on a GPU, and two for full speed on a CPU."""
    torch.backends.cudnn.allow_tf32 = False  # or torch's LSTM keeps 10 bits of each operand
    torch.set_flush_denormal(True)  # saturated gates and idle Adam moments turn denormal
    if platform.libc_ver()[0] == "glibc":
        # By default glibc hands each freed activation back to the kernel, to fault it in again.
        trim_threshold, mmap_threshold = -1, -3
        ctypes.CDLL(None).mallopt(mmap_threshold, 32 << 20)
        ctypes.CDLL(None).mallopt(trim_threshold, 256 << 20)
