"""What all our models share: flags from a dataclass, named presets, and checked checkpoints."""

import ctypes
import platform
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict, dataclass, field, fields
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
UNSUPPORTED_GENERATION_FLAGS = ("retain_dropout", "print_step", "retain_iter_history")
# The parameters of glibc's `mallopt`, from malloc.h.
M_TRIM_THRESHOLD = -1
M_MMAP_THRESHOLD = -3
MEBIBYTE = 2**20


def flag(default: Any, help: str, choices: Sequence[str] | None = None, **metadata: str) -> Any:
    """Declare a field of a model's or a task's config. It becomes a flag of fairseq-train."""
    return field(default=default, metadata={"help": help, "choices": choices, **metadata})


@dataclass(frozen=True)
class ModelConfig:
    """The flags that every model has."""

    mixed_bf16: bool = flag(False, "multiply matrices in bf16 while training; weights stay fp32")
    plain: bool = flag(False, "use the plain twins of the tuned kernels")


class Model(BaseFairseqModel):
    """A model of ours. A subclass names its `Config`, and is built from one and a fairseq task."""

    Config: ClassVar[type[ModelConfig]]

    def __init__(self, config: Any, task: Any) -> None:
        super().__init__()
        self.config = config
        # The stamp is saved with the weights, so a checkpoint can be checked as it is loaded.
        symbols = [task.source_dictionary.symbols, task.target_dictionary.symbols]
        dictionary_hash = int(fingerprint(symbols), 16)
        self.register_buffer("stamp", torch.tensor([CHECKPOINT_FORMAT, dictionary_hash]))

    @classmethod
    def add_args(cls, parser: ArgumentParser) -> None:
        """Add a flag for each field of the model's `Config`. The preset supplies the defaults."""
        for option in fields(cls.Config):
            name = "--" + option.name.replace("_", "-")
            help_text = option.metadata["help"]
            if option.type is bool:
                parser.add_argument(name, action=BooleanOptionalAction, help=help_text)
            else:
                choices = option.metadata["choices"]
                parser.add_argument(name, type=option.type, choices=choices, help=help_text)

    @classmethod
    def build_model(cls, args: Namespace, task: Any) -> "Model":
        """Build the model from fairseq's parsed flags."""
        problem = fairseq_problem()
        if problem:
            raise InputError(problem)
        tune_process()
        # A checkpoint from before a flag existed gets that flag's default.
        names = [option.name for option in fields(cls.Config) if hasattr(args, option.name)]
        config = cls.Config(**{name: getattr(args, name) for name in names})
        return cls(config, task)

    def load_state_dict(self, state_dict: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        """Load the weights, unless they are in a newer format or belong to other dictionaries."""
        version, dictionary_hash = state_dict["stamp"].tolist()
        if version > CHECKPOINT_FORMAT:
            raise InputError(f"the checkpoint has format {version}; upgrade hiergen to read it")
        if dictionary_hash != self.stamp[1].item():
            raise InputError("the checkpoint was trained with another dictionary than this data's")
        return super().load_state_dict(state_dict, *args, **kwargs)

    def prepare_for_inference_(self, cfg: Any) -> None:
        """Refuse the flags of fairseq-generate that this model cannot honour."""
        generation = cfg.generation
        unsupported = [name for name in UNSUPPORTED_GENERATION_FLAGS if getattr(generation, name)]
        refuse(unsupported, "hiergen's models lack it")
        if generation.print_alignment and not self.start_aligning():
            refuse(["print_alignment"], "this model shows no attention from output to source")
        if generation.score_reference and str(generation.print_alignment) == "soft":
            refuse(["score_reference"], "fairseq gives a reference only a hard alignment")
        super().prepare_for_inference_(cfg)

    def start_aligning(self) -> bool:
        """From now on, give fairseq the attention to the source. Return False if there is none."""
        return False

    def train(self, mode: bool = True) -> "Model":
        """Set the training mode. fairseq asks at every step, so do nothing if it is already set."""
        if mode == self.training:
            return self
        return super().train(mode)

    def precision(self) -> AbstractContextManager[Any]:
        """Return the context for a forward pass: in training under --mixed-bf16, autocast.

        Validation and decoding are always in fp32, so they agree across machines.
        """
        if not (self.config.mixed_bf16 and self.training):
            return nullcontext()
        if next(self.parameters()).dtype == torch.half:  # fairseq's --fp16 takes precedence
            return nullcontext()
        return torch.autocast(self.stamp.device.type, torch.bfloat16)


def preset(model: type[Model], architecture: Architecture, **settings: Any) -> None:
    """Register an `--arch`: a registered model with these settings, which flags may override."""
    defaults = asdict(model.Config(**settings))
    declare(architecture)
    model_name = next(name for name, registered in MODEL_REGISTRY.items() if registered is model)

    @register_model_architecture(model_name, architecture.name)
    def fill_in_defaults(args: Namespace) -> None:
        for name, default in defaults.items():
            if getattr(args, name, None) is None:
                setattr(args, name, default)


def tune_process() -> None:
    """Set this process up for true fp32 on a GPU, and for full speed on a CPU."""
    torch.backends.cudnn.allow_tf32 = False  # or torch's LSTM keeps 10 bits of each operand
    torch.set_flush_denormal(True)  # saturated gates and idle Adam moments turn denormal
    if platform.libc_ver()[0] == "glibc":
        # By default glibc hands each freed activation back to the kernel, to fault it in again.
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_THRESHOLD, 32 * MEBIBYTE)
        libc.mallopt(M_TRIM_THRESHOLD, 256 * MEBIBYTE)
