"""A recipe is a list of `fairseq-train` flags. docs/training.md says where each value comes from."""

import math
import shlex
from dataclasses import fields
from typing import Any, Literal

import torch
from fairseq.models import ARCH_MODEL_REGISTRY
from fairseq.tasks import TASK_REGISTRY
from fairseq.trainer import Trainer
from pydantic import Field

from hiergen.environment import cpu_has_bf16
from hiergen.errors import InputError, did_you_mean, require_choice
from hiergen.fairseq_plugins.presets import PRESETS
from hiergen.grammars.language import CLASSIFY, NEXT_SYMBOL
from hiergen.preprocess.options import Options
from hiergen.preprocess.rows import is_gen

Flags = dict[str, Any]
NEVER = 10**9
MODEL_OPTIONS = ("layers", "heads", "width", "ffn_width", "dropout", "positions", "objective")


class TrainOptions(Options):
    arch: str
    seed: int = Field(default=1, ge=0, lt=2**31)
    recipe: Literal["fast", "paper"] = "fast"

    lr: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    batch_size: int | None = Field(default=None, ge=1)
    max_updates: int | None = Field(default=None, ge=1)
    validate_every: int | None = Field(default=None, ge=1)  # examples
    early_stopping: bool = True
    curve_every: int = Field(default=0, ge=0)  # updates
    curve_rows: int = Field(default=500, ge=1)

    layers: int | None = Field(default=None, ge=1)
    heads: int | None = Field(default=None, ge=1)
    width: int | None = Field(default=None, ge=1)
    ffn_width: int | None = Field(default=None, ge=1)
    dropout: float | None = Field(default=None, ge=0, lt=1)
    positions: str | None = None
    objective: str | None = None
    pretrained: str | None = None
    fairseq_args: str = ""

    precision: Literal["auto", "fp32", "bf16"] = "auto"
    device: Literal["auto", "cpu", "cuda"] = "auto"
    threads: int = Field(default=1, ge=1)


def model_flags(arch: str) -> dict[str, Any]:
    return (
        {f.name: f.metadata["choices"] for f in fields(PRESETS[arch][1])} if arch in PRESETS else {}
    )


def fairseq_task(options: TrainOptions, setup: str | None) -> str:
    """The fairseq task that trains this architecture on this setup, if the options fit both."""
    arch = options.arch
    if arch not in ARCH_MODEL_REGISTRY:
        hint = did_you_mean(arch, ARCH_MODEL_REGISTRY)
        raise InputError(f'unknown architecture "{arch}"{hint}. Ours: {", ".join(sorted(PRESETS))}')
    known = model_flags(arch)
    for name in MODEL_OPTIONS:
        if (value := getattr(options, name)) is not None:
            if name not in known:
                hint = "" if known else "; pass its own flags with --fairseq-args"
                raise InputError(f"{arch} has no option --{name.replace('_', '-')}{hint}")
            if known[name]:
                require_choice(name, value, known[name])
    task = PRESETS[arch][0].fairseq_task if arch in PRESETS else "hg_translation"
    if options.pretrained and task != "hg_pretrained":
        raise InputError("--pretrained goes with --arch hg_pretrained")
    recognition = {CLASSIFY: "hg_classify", NEXT_SYMBOL: "hg_next_symbol"}.get(setup or "")
    if task is None and not recognition:
        raise InputError(
            f"{arch} is encoder-only: it needs a formal language in the classify or next-symbol setup"
        )
    if task and recognition:
        raise InputError(
            f"{arch} is an encoder-decoder, and the data's setup is {setup}: "
            "use --setup transduce, or an encoder-only model such as hg_encoder_transformer"
        )
    if task == "hg_tree" and setup:
        raise InputError(f"{arch} needs parses, which formal languages lack")
    return task or str(recognition)


def _fast(arch: str, data: dict[str, Any]) -> Flags:
    """Ours. Every value was chosen on the valid split."""
    flags: Flags = {
        "optimizer": "hg_adamw",
        "adam_beta2": 0.98,
        "clip_norm": 1.0,
        "lr_scheduler": "polynomial_decay",
    }
    flags |= {
        "batch_size": 32,
        "max_update": 5000,
        "warmup_updates": 60,
        "validate_interval_updates": 125,
        "stop_accuracy": 0.98,
        "average_weights": 0.98,
    }
    if data.get("setup") == CLASSIFY:
        return flags | {"lr": 2e-3, "width": 64, "mixed_lengths": True}
    if data.get("setup") == NEXT_SYMBOL:  # five valid strings are soon right by luck
        strict = {"stop_accuracy": 1.0, "stop_loss": 1e-3}
        return flags | strict | {"lr": 1e-2, "max_update": 3000}
    if arch == "hg_pretrained":
        quick = {"warmup_updates": 10, "validate_interval_updates": 50, "average_weights": None}
        return flags | {"lr": 1e-3, "batch_size": 16, **quick}
    if arch not in PRESETS:
        return flags | {"lr": 1e-3 if "lstm" in arch else 3e-4}
    if "heads" in model_flags(arch):
        return flags | {"lr": 1e-3, "dropout": 0.0}
    by_attention: dict[str | None, Flags] = {
        # With no attention the whole sentence must survive in the state, which takes longest.
        "none": {"lr": 2e-3, "memory_bias": 2.5, "validate_interval_updates": 250},
        "additive": {"lr": 3e-3},
        "multiplicative": {"lr": 8e-4},  # unscaled scores saturate at higher rates
        None: {"lr": 1e-3},
    }
    return flags | by_attention[getattr(PRESETS[arch][1], "attention", None)]


def _petty_and_frank(arch: str, data: dict[str, Any]) -> Flags:
    flags: Flags = {
        "optimizer": "hg_sgd",
        "lr": 0.01,
        "batch_size": 5,
        "max_epoch": 100,
        "stop_patience": 5,
        "stop_delta": 0.001,
    }
    own = {"teacher_forcing": 0.5, "ffn_width": 2048, "dropout": 0.1, "decoder_dropout": 0.0}
    return flags | {name: value for name, value in own.items() if name in model_flags(arch)}


def _wang(arch: str, data: dict[str, Any]) -> Flags:
    stopping = {
        "stop_patience": data["training"]["patience"],
        "stop_delta": data["training"]["min_delta"],
    }
    return {
        "optimizer": "hg_adamw",
        "weight_decay": 0.01,
        "batch_size": 32,
        "mixed_lengths": True,
        "max_epoch": 10_000,
        **stopping,
        # Two points of the thesis's grid. With an update or two an epoch, the lower rate is too slow.
        **({"lr": 0.01} if data["sizes"]["train"] < 100 else {"lr": 0.001, "width": 64}),
    }


def recipe_flags(options: TrainOptions, data: dict[str, Any]) -> Flags:
    """The flags that decide the result, for the dataset whose dataset.json is `data`."""
    arch, task = options.arch, fairseq_task(options, data.get("setup"))
    recipe = _fast if options.recipe == "fast" else _wang if data.get("setup") else _petty_and_frank
    flags: Flags = {
        "task": task,
        "arch": arch,
        "criterion": TASK_REGISTRY[task].criterion_name,
        "seed": options.seed,
    }
    flags |= recipe(arch, data)
    if data.get("setup") in (CLASSIFY, NEXT_SYMBOL) and "positions" in model_flags(arch):
        # Without a causal mask, a Transformer without positions sees only a bag of symbols.
        flags["positions"] = data["training"]["positions"] if data["setup"] == NEXT_SYMBOL else None
    for name in (*MODEL_OPTIONS, "lr", "batch_size", "pretrained"):
        if getattr(options, name) is not None:
            flags[name] = getattr(options, name)
    if not options.early_stopping:
        flags |= dict.fromkeys(["stop_accuracy", "stop_loss", "stop_patience", "stop_delta"])
    flags |= _schedule(flags, options, data["sizes"]["train"])
    flags |= {
        "forced_prefix": data["forced_prefix"] or None,
        "output_ratio": data["max_len_a"],
        "output_margin": data["max_len_b"],
    }
    if arch not in PRESETS and data["longest"] * data["max_len_a"] > 1000:
        flags |= dict.fromkeys(
            ["max_source_positions", "max_target_positions"],
            (data["longest"] + 10) * data["max_len_a"],
        )
    if options.curve_every:
        splits = ",".join(name for name in data["sizes"] if name == "test" or is_gen(name))
        flags |= {
            "curve_interval": options.curve_every,
            "curve_splits": splits,
            "curve_rows": options.curve_rows,
        }
    return {
        name: value for name, value in flags.items() if value is not None and value is not False
    }


def _schedule(flags: Flags, options: TrainOptions, rows: int) -> Flags:
    """When to validate and save. Saving also validates, so it happens only at a validation."""
    batch, schedule = flags["batch_size"], Flags()
    if options.max_updates:
        schedule |= {"max_update": options.max_updates, "max_epoch": None}
    if "warmup_updates" in flags:
        budget = options.max_updates or flags["max_update"]
        schedule |= {
            "total_num_update": budget,
            "warmup_updates": min(flags["warmup_updates"], budget // 4),
        }
    interval = (
        math.ceil(options.validate_every / batch)
        if options.validate_every
        else flags.get("validate_interval_updates")
    )
    if interval:
        return schedule | {
            "validate_interval_updates": interval,
            "validate_interval": NEVER,
            "save_interval": NEVER,
            "save_interval_updates": interval * math.ceil(500 / interval),
        }
    return schedule | {"save_interval": math.ceil(500 / math.ceil(rows / batch))}


def gpu_count() -> int:
    return torch.cuda.device_count() if torch.cuda.is_available() else 0


def gpu_name() -> str:
    return torch.cuda.get_device_name()


def machine_flags(options: TrainOptions, flags: Flags) -> Flags:
    """The flags that depend on the hardware and on the fairseq at hand."""
    if options.device == "cuda" and not gpu_count():
        raise InputError("--device cuda: torch finds no GPU")
    on_cpu = options.device == "cpu" or not gpu_count()
    bf16 = options.precision == "bf16"
    if (
        options.precision == "auto"
        and options.recipe == "fast"
        and flags["task"] == "hg_translation"
    ):
        bf16 = on_cpu and cpu_has_bf16() and options.arch in PRESETS
    if bf16 and options.arch not in PRESETS:
        raise InputError(f"--precision bf16 is for our architectures, not {options.arch}")
    machine = {
        "cpu": on_cpu,
        "mixed_bf16": bf16,
        "distributed_world_size": 1,
        "max_tokens_valid": 3000,
        "batch_size_valid": 1000,
    }
    if not hasattr(Trainer, "has_task_hooks"):  # a fairseq without our patches has only --patience
        machine |= {"patience": flags.get("stop_patience", -1), "average_weights": 0}
    return machine


def as_arguments(flags: Flags, extra: str = "") -> list[str]:
    arguments = []
    for name, value in flags.items():
        if value is not False:
            arguments += [f"--{name.replace('_', '-')}", *([] if value is True else [str(value)])]
    try:
        return arguments + shlex.split(extra)
    except ValueError as error:
        raise InputError(f"--fairseq-args: {error}") from None
