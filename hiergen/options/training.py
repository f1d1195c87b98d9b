"""The options of training. Each `Fit` is given an `Architecture`."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from hiergen.options.data import WRITING, DataOptions
from hiergen.options.fields import Effect, Fit, Option, Options, option, public_name, require_known

TRAINING = "training"
MODEL = "model"  # each option of this group sets the architecture's own flag of the same name
INCIDENTAL = Effect.INCIDENTAL
OF_THE_RECIPE = "the recipe's"

CURVED = Fit(lambda _, options: options.curve_every, "{flag} needs --curve-every")
MIXING = Fit(
    lambda arch, options: options.precision != "bf16" or "mixed_bf16" in arch.options,
    "{flag} bf16 is not for {name}",
)


def _model_option(name: str, help: str, default: str = "the architecture's", **bounds: Any) -> Any:
    """Declare an option that fits the architectures which have a flag of its name."""
    has_flag = Fit(
        lambda arch, _: name in arch.options,
        "{name} has no option {flag}; pass flags of its own with --fairseq-args",
    )
    return option(None, help, MODEL, has_flag, default_in_words=default, **bounds)


@dataclass(frozen=True, kw_only=True)
class TrainOptions(Options):
    """What decides how a model is trained, besides its architecture and its data."""

    seed: int = option(1, "The seed of training.", TRAINING, fairseq="seed", ge=0, lt=2**31)
    recipe: str = option("fast", "How to train: fast (ours), paper or grokking.", TRAINING)
    lr: float | None = option(
        None,
        "The learning rate.",
        TRAINING,
        fairseq="lr",
        gt=0,
        lt=1e38,
        default_in_words=OF_THE_RECIPE,
    )
    weight_decay: float | None = option(
        None,
        "The optimiser's weight decay.",
        TRAINING,
        fairseq="weight_decay",
        ge=0,
        lt=1e38,
        default_in_words=OF_THE_RECIPE,
    )
    batch_size: int | None = option(
        None,
        "Rows in a batch.",
        TRAINING,
        fairseq="batch_size",
        ge=1,
        default_in_words=OF_THE_RECIPE,
    )
    max_updates: int | None = option(
        None,
        "Stop after so many updates at the latest.",
        TRAINING,
        fairseq="max_update",
        ge=1,
        default_in_words=OF_THE_RECIPE,
    )
    validate_every: int | None = option(
        None, "Validate after so many examples.", TRAINING, ge=1, default_in_words=OF_THE_RECIPE
    )
    early_stopping: bool = option(True, "Train to the end of the budget.", TRAINING)
    curve_every: int = option(
        0, "Score TEST and GEN every so many updates.", TRAINING, effect=INCIDENTAL, ge=0
    )
    curve_rows: int = option(
        500,
        "Rows of each split for the curve.",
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

    layers: int | None = _model_option("layers", "The number of layers.", ge=1)
    heads: int | None = _model_option("heads", "The number of attention heads.", ge=1)
    width: int | None = _model_option("width", "Size of embeddings and hidden states.", ge=1)
    ffn_width: int | None = _model_option("ffn_width", "Size of the feed-forward layer.", ge=1)
    dropout: float | None = _model_option(
        "dropout", "The share of units that dropout zeroes.", ge=0, lt=1
    )
    positions: str | None = _model_option(
        "positions",
        "How a Transformer knows positions: none, sinusoidal, learned, relative, alibi or rotary.",
    )
    objective: str | None = _model_option("objective", "seq2seq, or decoder-only: lm or prefix-lm.")
    teacher_forcing: float | None = _model_option(
        "teacher_forcing", "The share of batches that are fed the gold output.", ge=0, le=1
    )
    pretrained: str | None = _model_option(
        "pretrained", "For --arch hg_pretrained: a Hugging Face model or its folder.", default=""
    )
    fairseq_args: str = option("", "More flags for fairseq-train, in one string.", TRAINING)
    user_dir: Path | None = option(  # the provenance has the hash of its code, not its path
        None,
        "A fairseq plugin folder, with architectures of your own.",
        TRAINING,
        effect=Effect.NONE,
    )

    precision: Literal["auto", "fp32", "bf16"] = option(
        "auto",
        "The precision of training: auto, fp32 or bf16.",
        TRAINING,
        MIXING,
        effect=INCIDENTAL,
    )
    device: Literal["auto", "cpu", "cuda"] = option(
        "auto",
        "Where to train: cpu, cuda, or auto, which takes a GPU if there is one.",
        TRAINING,
        effect=INCIDENTAL,
    )
    threads: int = option(1, "CPU threads.", TRAINING, effect=Effect.NONE, ge=1)


MODEL_OPTIONS = [name for name, option in TrainOptions.declared().items() if option.group == MODEL]
# For each setting of fairseq-train that an option overrides, the name of that option.
OPTION_OF_SETTING = {
    declared.fairseq or name: name
    for name, declared in TrainOptions.declared().items()
    if declared.fairseq or declared.group == MODEL
}
# The data options by their names in `run`, where `seed` is the seed of training.
DATA_OF_A_RUN = {
    "data_seed" if name == "seed" else name: name
    for name, declared in DataOptions.declared().items()
    if declared.group != WRITING
}
RUN_OPTIONS: dict[str, Option] = TrainOptions.declared() | {
    key: DataOptions.declared()[name] for key, name in DATA_OF_A_RUN.items()
}


def split_options(options: Mapping[str, Any]) -> tuple[DataOptions, TrainOptions]:
    """Sort the options of `run` into those of the data and those of training."""
    options = {public_name(name): value for name, value in options.items()}
    require_known(options, RUN_OPTIONS)
    data = {DATA_OF_A_RUN[name]: value for name, value in options.items() if name in DATA_OF_A_RUN}
    training = {name: value for name, value in options.items() if name not in DATA_OF_A_RUN}
    return DataOptions.of(data), TrainOptions.of(training)
