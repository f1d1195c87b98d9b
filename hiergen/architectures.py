"""What is known of each built-in architecture without building it.

This module imports neither torch nor fairseq, so a report can name and cite a model without them.
The models themselves are in fairseq_plugins/architectures.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from hiergen.errors import InputError, did_you_mean
from hiergen.grammars.language import ALONE, CLASSIFY, NEXT_SYMBOL, SENTENCES, TRANSDUCE

if TYPE_CHECKING:
    import pandas as pd

OUR_PREFIX = "hg_"  # of the name of every built-in architecture
POSITIONS = ("none", "sinusoidal", "learned", "relative", "alibi", "rotary")
OBJECTIVES = ("seq2seq", "lm", "prefix-lm")
Options = Mapping[str, Iterable[str] | None]  # each with its choices, if it has any

# Each of these gives the fairseq task that trains a model in each setup.
TRANSLATION_TASKS = {SENTENCES: "hg_translation", TRANSDUCE: "hg_translation"}
LANGUAGE_MODEL_TASKS = TRANSLATION_TASKS | {ALONE: "hg_translation"}  # the source is then empty
RECOGNITION_TASKS = {CLASSIFY: "hg_classify", NEXT_SYMBOL: "hg_next_symbol"}
PRETRAINED_TASKS = {SENTENCES: "hg_pretrained", TRANSDUCE: "hg_pretrained"}
TREE_TASKS = {SENTENCES: "hg_tree"}
SOURCE_TREE_TASKS = {SENTENCES: "hg_source_tree"}


@dataclass(frozen=True)
class Architecture:
    """One value of `--arch`: what it is called, what it can be trained on, and how."""

    name: str
    title: str  # what a report calls it
    citations: tuple[str, ...] = ()  # keys in report/references.bib
    options: Options = field(default_factory=dict)  # those of the model's flags that `run` sets
    tasks: Mapping[str, str] = field(default_factory=lambda: TRANSLATION_TASKS)  # by setup
    fast: Mapping[str, Any] = field(default_factory=dict)  # its changes to the `fast` recipe
    gains_by_bf16: bool = False  # whether bf16 trains it faster, on a CPU that has bf16
    sees_structure: bool = False  # whether it is given gold trees
    version: int = 1  # raised when its results change

    def task_for(self, setup: str) -> str:
        """Return the fairseq task that trains it in this setup, or refuse the setup."""
        if setup in self.tasks:
            return self.tasks[setup]
        if setup == ALONE:
            names = ", ".join(name for name, other in BUILT_IN.items() if setup in other.tasks)
            raise InputError(
                f"{self.name} is no language model; for --setup sentences, try {names}"
            )
        kind = "an encoder-decoder" if SENTENCES in self.tasks else "encoder-only"
        setups = " or ".join(_describe_setup(each) for each in self.tasks if each != ALONE)
        suitable = next(name for name, other in BUILT_IN.items() if setup in other.tasks)
        raise InputError(f"{self.name} is {kind}, and takes {setups}; for {setup}, try {suitable}")


def _describe_setup(setup: str) -> str:
    return setup if setup == SENTENCES else f"--setup {setup}"


def unknown_architecture(
    name: str, registered: Collection[str], declared: Collection[str]
) -> InputError:
    """Return the error for a name that is not `registered`. It lists the `declared` names."""
    return InputError(
        f'unknown architecture "{name}"{did_you_mean(name, registered)}. '
        f"Name the folder of your own with --user-dir. Known: {', '.join(sorted(declared))}"
    )


def _options(*names: str, **choices: Iterable[str]) -> Options:
    return {**dict.fromkeys(("mixed_bf16", *names)), **choices}


_RECURRENT_OPTIONS = _options("teacher_forcing", "layers", "width", "dropout")
_SIZES = ("layers", "heads", "width", "ffn_width", "dropout")
_TRANSFORMER_ENCODER_OPTIONS = _options(*_SIZES, positions=POSITIONS)
_TRANSFORMER_OPTIONS = _options(
    *_SIZES, "teacher_forcing", positions=POSITIONS, objective=OBJECTIVES
)

# Without attention the whole sentence must survive in the state, which takes longest to learn.
_WITHOUT_ATTENTION = {"memory_bias": 2.5, "validate_interval_updates": 250}

_RECURRENT = [
    Architecture(
        name="hg_gru",
        title="GRU",
        options=_RECURRENT_OPTIONS,
        citations=("cho2014learning",),
        fast={"lr": 2e-3, **_WITHOUT_ATTENTION},
        gains_by_bf16=True,
    ),
    Architecture(
        name="hg_gru_additive",
        title="GRU, additive attention",
        options=_RECURRENT_OPTIONS,
        citations=("cho2014learning", "bahdanau2016neural"),
        fast={"lr": 3e-3},
        gains_by_bf16=True,
    ),
    Architecture(
        name="hg_gru_multiplicative",
        title="GRU, multiplicative attention",
        options=_RECURRENT_OPTIONS,
        citations=("cho2014learning", "luong2015effective"),
        fast={"lr": 8e-4},  # unscaled scores saturate at higher rates
        gains_by_bf16=True,
    ),
    Architecture(
        name="hg_gru_location",
        title="GRU, location attention",
        options=_options("teacher_forcing", "width", "dropout"),
        citations=("cho2014learning", "mccoy2020syntax"),
        fast={"lr": 3e-3},
    ),
    Architecture(
        name="hg_lstm",
        title="LSTM",
        options=_RECURRENT_OPTIONS,
        citations=("hochreiter1997long",),
        fast={"lr": 2e-3, **_WITHOUT_ATTENTION},
        gains_by_bf16=True,
    ),
    Architecture(
        name="hg_lstm_additive",
        title="LSTM, additive attention",
        options=_RECURRENT_OPTIONS,
        citations=("hochreiter1997long", "bahdanau2016neural"),
        fast={"lr": 3e-3},
        gains_by_bf16=True,
    ),
    Architecture(
        name="hg_lstm_multiplicative",
        title="LSTM, multiplicative attention",
        options=_RECURRENT_OPTIONS,
        citations=("hochreiter1997long", "luong2015effective"),
        fast={"lr": 8e-4},
        gains_by_bf16=True,
    ),
    Architecture(
        name="hg_on_lstm",
        title="ON-LSTM",
        options=_options("teacher_forcing", "width"),
        citations=("hochreiter1997long", "shen2018ordered"),
        fast={"lr": 4e-3, **_WITHOUT_ATTENTION},
    ),
]

_TRANSFORMERS = [
    Architecture(
        name="hg_transformer",
        title="Transformer",
        options=_TRANSFORMER_OPTIONS,
        citations=("vaswani2017attention",),
        fast={"dropout": 0.0},
        gains_by_bf16=True,
    ),
    Architecture(
        name="hg_transformer_lm",
        title="Transformer language model",
        tasks=LANGUAGE_MODEL_TASKS,
        options=_TRANSFORMER_OPTIONS,
        citations=("vaswani2017attention",),
        fast={"dropout": 0.0},
        gains_by_bf16=True,
    ),
    Architecture(
        name="hg_transformer_prefix_lm",
        title="Transformer prefix language model",
        options=_TRANSFORMER_OPTIONS,
        citations=("vaswani2017attention",),
        fast={"dropout": 0.0},
        gains_by_bf16=True,
    ),
    Architecture(
        name="hg_stack_attention_lm",
        title="Stack-attention language model",
        tasks=LANGUAGE_MODEL_TASKS,
        options=_options(*_SIZES, "teacher_forcing"),
        citations=("vaswani2017attention", "dusell2025bearing"),
        fast={"dropout": 0.0, "lr": 3e-3},
    ),
]

_RECURRENT_LANGUAGE_MODELS = [
    Architecture(
        name="hg_gru_lm",
        title="GRU language model",
        tasks=LANGUAGE_MODEL_TASKS,
        options=_RECURRENT_OPTIONS,
        citations=("cho2014learning",),
        fast={"lr": 3e-3, **_WITHOUT_ATTENTION},
        gains_by_bf16=True,
    ),
    Architecture(
        name="hg_lstm_lm",
        title="LSTM language model",
        tasks=LANGUAGE_MODEL_TASKS,
        options=_RECURRENT_OPTIONS,
        citations=("hochreiter1997long",),
        fast={"lr": 3e-3, **_WITHOUT_ATTENTION},
        gains_by_bf16=True,
    ),
    Architecture(
        name="hg_mamba_lm",
        title="Mamba language model",
        tasks=LANGUAGE_MODEL_TASKS,
        options=_options("teacher_forcing", "layers", "width"),
        citations=("gu2024mamba",),
        fast={"lr": 1e-2},
    ),
]

_TREE_MODELS = [
    Architecture(
        name="hg_tree_gru",
        title="Tree GRU",
        options=_options("width"),
        citations=("mccoy2020syntax",),
        tasks=TREE_TASKS,
        sees_structure=True,
    ),
    Architecture(
        name="hg_tree_right_branching",
        title="Tree GRU, right-branching",
        options=_options("width"),
        citations=("mccoy2020syntax",),
        tasks=TREE_TASKS,
        fast={"lr": 2e-3},
        sees_structure=True,
    ),
    Architecture(
        name="hg_tree_decoder",
        title="Tree decoder",
        options=_options("width"),
        citations=("mccoy2020syntax",),
        tasks=TREE_TASKS,
        fast={"lr": 4e-3, **_WITHOUT_ATTENTION},
        sees_structure=True,
    ),
    Architecture(
        name="hg_tree_encoder",
        title="Tree encoder",
        options=_options("teacher_forcing", "width"),
        citations=("mccoy2020syntax",),
        tasks=SOURCE_TREE_TASKS,
        fast={"lr": 4e-3, **_WITHOUT_ATTENTION},
        sees_structure=True,
    ),
]

_ENCODER_ONLY = [
    Architecture(
        name="hg_encoder_transformer",
        title="Transformer encoder",
        options=_TRANSFORMER_ENCODER_OPTIONS,
        citations=("vaswani2017attention",),
        tasks=RECOGNITION_TASKS,
    ),
    Architecture(
        name="hg_encoder_transformer_2x4",
        title="Transformer encoder, 2 layers, 4 heads",
        options=_TRANSFORMER_ENCODER_OPTIONS,
        citations=("vaswani2017attention",),
        tasks=RECOGNITION_TASKS,
    ),
    Architecture(
        name="hg_encoder_lstm",
        title="LSTM encoder",
        options=_options("layers", "width"),
        citations=("hochreiter1997long",),
        tasks=RECOGNITION_TASKS,
    ),
]

_PRETRAINED = Architecture(
    name="hg_pretrained",
    title="Pre-trained",
    options=_options("pretrained"),
    tasks=PRETRAINED_TASKS,
    fast={
        "batch_size": 16,
        "warmup_updates": 10,
        "validate_interval_updates": 50,
        "average_weights": None,
    },
)

BUILT_IN: dict[str, Architecture] = {
    architecture.name: architecture
    for architecture in [
        *_RECURRENT,
        *_TRANSFORMERS,
        *_RECURRENT_LANGUAGE_MODELS,
        *_TREE_MODELS,
        *_ENCODER_ONLY,
        _PRETRAINED,
    ]
}


def architecture_list() -> list[dict[str, Any]]:
    """Return the facts about each built-in architecture that help to choose one."""
    return [
        {
            "name": architecture.name,
            "title": architecture.title,
            "setups": list(architecture.tasks),
            "options": [name for name in architecture.options if name != "mixed_bf16"],
            "sees_structure": architecture.sees_structure,
        }
        for architecture in BUILT_IN.values()
    ]


def archs() -> "pd.DataFrame":
    """Return a frame with the name, title, setups and options of each built-in architecture."""
    import pandas as pd

    return pd.DataFrame(architecture_list())
