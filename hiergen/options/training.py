"""The options of training. Each `Fit` gets an `Architecture`."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from hiergen.errors import InputError, did_you_mean
from hiergen.options.data import WRITING, DataOptions
from hiergen.options.fields import Effect, Fit, Option, Options, option, public_name

TRAINING, MODEL = "training", "model"  # a MODEL option is the flag of its name, where there is one
INCIDENTAL = Effect.INCIDENTAL
CURVED = Fit(lambda _, o: o.curve_every, "needs --curve-every")
MIXING = Fit(
    lambda a, o: o.precision != "bf16" or "mixed_bf16" in a.flags, "bf16 is not for {}", True
)


@dataclass(frozen=True, kw_only=True)
class TrainOptions(Options):
    seed: int = option(
        1, "The seed of training; 1 by default.", TRAINING, fairseq="seed", ge=0, lt=2**31
    )
    recipe: str = option("fast", "fast (the default), paper or grokking.", TRAINING)
    lr: float | None = option(None, "The learning rate.", TRAINING, fairseq="lr", gt=0, lt=1e38)
    weight_decay: float | None = option(
        None, "The optimiser's weight decay.", TRAINING, fairseq="weight_decay", ge=0, lt=1e38
    )
    batch_size: int | None = option(None, "Rows in a batch.", TRAINING, fairseq="batch_size", ge=1)
    max_updates: int | None = option(
        None, "Stop after so many updates at the latest.", TRAINING, fairseq="max_update", ge=1
    )
    validate_every: int | None = option(None, "Validate after so many examples.", TRAINING, ge=1)
    early_stopping: bool = option(True, "Train to the end of the budget.", TRAINING)
    curve_every: int = option(
        0, "Score TEST and GEN every so many updates.", TRAINING, effect=INCIDENTAL, ge=0
    )
    curve_rows: int = option(
        500,
        "Rows of each split for the curve; 500 by default.",
        TRAINING,
        CURVED,
        effect=INCIDENTAL,
        ge=1,
    )
    keep_every: int = option(
        0, "Keep a checkpoint every so many updates, in kept/.", TRAINING, effect=INCIDENTAL, ge=0
    )
    init_from: Path | None = option(
        None,
        "Start from the weights of this run or checkpoint.",
        TRAINING,
        parse=lambda named: named or None,
        fairseq="init_from_path",
    )
    label: str = option("", "A name for this condition in reports.", TRAINING, effect=Effect.NONE)

    layers: int | None = option(None, "Layers.", MODEL, ge=1)
    heads: int | None = option(None, "Attention heads.", MODEL, ge=1)
    width: int | None = option(None, "Size of embeddings and hidden states.", MODEL, ge=1)
    ffn_width: int | None = option(None, "Size of the feed-forward layer.", MODEL, ge=1)
    dropout: float | None = option(None, "Dropout.", MODEL, ge=0, lt=1)
    positions: str | None = option(
        None, "none, sinusoidal, learned, relative, alibi or rotary.", MODEL
    )
    objective: str | None = option(None, "seq2seq, or decoder-only: lm or prefix-lm.", MODEL)
    teacher_forcing: float | None = option(
        None, "The share of batches that are fed the gold output.", MODEL, ge=0, le=1
    )
    pretrained: str | None = option(
        None, "For --arch hg_pretrained: a Hugging Face model or its folder.", MODEL
    )
    fairseq_args: str = option("", "More flags for fairseq-train, in one string.", TRAINING)
    user_dir: Path | None = option(  # the code in it that a run uses does decide
        None,
        "A fairseq plugin folder, with architectures of your own.",
        TRAINING,
        effect=Effect.NONE,
    )

    precision: Literal["auto", "fp32", "bf16"] = option(
        "auto", "auto, fp32 or bf16.", TRAINING, MIXING, effect=INCIDENTAL
    )
    device: Literal["auto", "cpu", "cuda"] = option(
        "auto", "auto, cpu or cuda.", TRAINING, effect=INCIDENTAL
    )
    threads: int = option(1, "CPU threads; 1 by default.", TRAINING, effect=Effect.NONE, ge=1)


OPTION_OF_SETTING = {
    declared.fairseq or name: name
    for name, declared in TrainOptions.declared().items()
    if declared.fairseq or declared.group == MODEL
}
# In a run, `seed` is the training's.
DATA_OF_A_RUN = {
    "data_seed" if name == "seed" else name: name
    for name, declared in DataOptions.declared().items()
    if declared.group != WRITING
}
RUN_OPTIONS: dict[str, Option] = TrainOptions.declared() | {
    key: DataOptions.declared()[name] for key, name in DATA_OF_A_RUN.items()
}


def split_options(options: Mapping[str, Any]) -> tuple[DataOptions, TrainOptions]:
    options = {public_name(key): value for key, value in options.items()}
    for key in options.keys() - RUN_OPTIONS.keys():
        raise InputError(f'unknown option "{key}"{did_you_mean(key, RUN_OPTIONS)}')
    data = {DATA_OF_A_RUN[k]: v for k, v in options.items() if k in DATA_OF_A_RUN}
    training = {k: v for k, v in options.items() if k not in DATA_OF_A_RUN}
    return DataOptions.of(data), TrainOptions.of(training)
