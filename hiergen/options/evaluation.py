"""The options of `evaluate` and `export`. Each `Fit` is given a `ModelName`."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Final, Literal, NamedTuple

from hiergen.options.data import READING_OPTIONS, DataOptions
from hiergen.options.fields import Effect, Fit, Options, option

ROWS = "rows"  # which rows are asked about
CHOOSING = "choosing"  # whether the model writes or chooses, and among what
PROMPTING = "prompting"  # what a pre-trained model is shown
ANSWERING = "answering"  # how its figures become an answer
RESPONDING = "responding"  # how it writes a response
MASKING = "masking"  # how a masked model is scored
LOADING = "loading"  # where and how the model runs
PAIRING = "pairing"  # how a file of minimal pairs is read
NAMING = "naming"
GROUPS = (ROWS, PAIRING, CHOOSING, PROMPTING, ANSWERING, RESPONDING, MASKING, LOADING, NAMING)

# The three ways to ask.
DECODING: Final = "decoding"
CHOICE: Final = "choice"
ACCEPTABILITY: Final = "acceptability"

WITHIN_WORD: Final = "within-word"  # a masked model's default: a word's later tokens are masked too

MINIMAL_PAIRS = "minimal-pairs"  # stands in place of a task for pairs that have none
HUB = "hf:"  # the prefix of a Hugging Face model's name


class ModelName(NamedTuple):
    """A model as the user names it. That is enough to tell which options fit it."""

    name: str

    @property
    def is_hugging_face(self) -> bool:
        """Whether it is a Hugging Face model, from the hub or from a folder."""
        return self.name.startswith(HUB)


def split_revision(name: str) -> tuple[str, str | None]:
    """Part a Hugging Face model's NAME@REVISION. A folder may have an @ in its own name."""
    if "@" not in name or Path(name).expanduser().is_dir():
        return name, None
    model, _, revision = name.partition("@")
    return model, revision


def _names(value: Any) -> Any:
    """Read one name, or several, as a sorted list without repeats."""
    if isinstance(value, str):
        return [value]
    if isinstance(value, list | tuple):
        return sorted({str(name) for name in value})
    return value


OF_THE_HUB = Fit(
    lambda model, _: model.is_hugging_face, "{flag} is for Hugging Face models, unlike {name}"
)
OF_FAIRSEQ = Fit(
    lambda model, _: not model.is_hugging_face, "{flag} is for fairseq's checkpoints, unlike {name}"
)
NO_RUN = Fit(
    lambda model, _: not Path(model.name).is_dir(),
    "{flag} is for a plain checkpoint: a run keeps its own",
)
WITH_A_PROMPT = Fit(
    lambda _, options: options.by != ACCEPTABILITY, "{flag} means nothing where no prompt is given"
)
PROMPTED = (OF_THE_HUB, WITH_A_PROMPT)
DRAWING = Fit(
    lambda _, options: options.shots, "{flag} chooses exemplars, and there are no --shots"
)
AMONG_SHOTS = Fit(
    lambda _, options: options.disambiguating <= options.shots, "{flag} cannot be more than --shots"
)
WEIGHED = Fit(
    lambda _, options: options.by != DECODING, "{flag} needs --by choice or --by acceptability"
)
DECODED = Fit(lambda _, options: options.by == DECODING, "{flag} is for --by decoding")
NONE = Effect.NONE


@dataclass(frozen=True, kw_only=True)
class EvaluationOptions(Options):
    """What decides how a model is asked, and about which rows."""

    split: tuple[str, ...] = option((), "", ROWS, parse=_names)  # a flag that may be repeated
    limit: int | None = option(None, "Take only a split's first N rows.", ROWS, ge=1)
    good: Literal["first", "second"] | None = option(
        None,
        "first or second: the good sentence of each minimal pair, if the file does not say.",
        PAIRING,
        effect=NONE,  # the provenance has the pairs as they were read
    )

    by: Literal["decoding", "choice", "acceptability"] = option(
        DECODING,
        "decoding, choice or acceptability. Pairs and sentences alone go by acceptability.",
        CHOOSING,
    )
    candidates: str | None = option(
        None,
        "Choose among a set of the task's, such as six-way; or each-word of its choice.",
        CHOOSING,
        WEIGHED,
    )

    shots: int = option(0, "So many ambiguous exemplars in the prompt.", PROMPTING, *PROMPTED, ge=0)
    disambiguating: int = option(
        0, "So many of them are rows of the data's --dose.", PROMPTING, *PROMPTED, AMONG_SHOTS, ge=0
    )
    seed: int = option(1, "The seed of the exemplars.", PROMPTING, *PROMPTED, DRAWING, ge=0)
    prompt: Path | None = option(
        None, "A template with {exemplars}, {instruction} and {source}.", PROMPTING, *PROMPTED
    )

    per_word: bool | None = option(
        None,
        "Choose by log probability per word; the default if the candidates differ in length.",
        ANSWERING,
        WEIGHED,
    )
    chat: bool = option(True, "Do without the model's chat template.", RESPONDING, *PROMPTED)
    max_new_tokens: int | None = option(
        None, "The most tokens in a response.", RESPONDING, OF_THE_HUB, DECODED, ge=1
    )
    masking: Literal["within-word", "token"] = option(
        WITHIN_WORD,
        "For a masked model: within-word also masks a word's later tokens; token masks one alone.",
        MASKING,
        OF_THE_HUB,
    )
    precision: Literal["auto", "fp32", "bf16"] = option(
        "auto", "fp32 or bf16; auto is fp32.", LOADING, OF_THE_HUB
    )
    device: Literal["auto", "cpu", "cuda"] = option(
        "auto", "auto, cpu or cuda.", LOADING, effect=NONE
    )
    batch_size: int | None = option(
        None, "Rows in a batch; by default it goes by their length.", LOADING, effect=NONE, ge=1
    )
    threads: int | None = option(
        None, "CPU threads; by default torch chooses.", LOADING, effect=NONE, ge=1
    )
    user_dir: Path | None = option(
        None, "The plugin folder of the model, if it is your own.", LOADING, OF_FAIRSEQ, effect=NONE
    )
    dictionaries: Path | None = option(
        None,
        "The binaries that a plain checkpoint was trained on, if they have moved.",
        LOADING,
        OF_FAIRSEQ,
        NO_RUN,
        effect=NONE,
    )

    label: str = option("", "A name for this condition, for a report.", NAMING, effect=NONE)


def split_options(options: Mapping[str, Any]) -> tuple[DataOptions, EvaluationOptions]:
    """Sort the options of `evaluate` into those that say how to read a file, and the rest."""
    reading = {name: value for name, value in options.items() if name in READING_OPTIONS}
    asking = {name: value for name, value in options.items() if name not in READING_OPTIONS}
    return DataOptions.of(reading), EvaluationOptions.of(asking)
