"""The options of `evaluate` and `export`. Each `Fit` gets a `ModelName`."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

from hiergen.options.data import READING, DataOptions
from hiergen.options.fields import Effect, Fit, Options, option

GROUPS = ROWS, CHOOSING, PROMPTING, ANSWERING, LOADING, NAMING = tuple(
    "rows choosing prompting answering loading naming".split()
)
DECODING, CHOICE, ACCEPTABILITY = "decoding", "choice", "acceptability"
HUB = "hf:"


class ModelName(NamedTuple):
    name: str

    @property
    def takes_prompts(self) -> bool:
        return self.name.startswith(HUB)


def _names(value: Any) -> Any:
    names = [value] if isinstance(value, str) else value
    return sorted(set(map(str, names))) if isinstance(names, list | tuple) else value


OF_THE_HUB = Fit(lambda m, _: m.takes_prompts, "is for Hugging Face models, unlike {}")
OF_FAIRSEQ = Fit(lambda m, _: not m.takes_prompts, "is for fairseq's checkpoints, unlike {}")
GIVEN = Fit(lambda _, o: o.by != ACCEPTABILITY, "means nothing where no prompt is given")
PROMPTED = OF_THE_HUB, GIVEN
DRAWING = Fit(lambda _, o: o.shots, "chooses exemplars, and there are no --shots")
AMONG_SHOTS = Fit(lambda _, o: o.disambiguating <= o.shots, "cannot be more than --shots", True)
WEIGHED = Fit(lambda _, o: o.by != DECODING, "needs --by choice or --by acceptability", True)
DECODED = Fit(lambda _, o: o.by == DECODING, "is for --by decoding")
NONE = Effect.NONE


@dataclass(frozen=True, kw_only=True)
class AskOptions(Options):
    split: tuple[str, ...] = option((), "", ROWS, parse=_names)  # a flag that may be repeated
    limit: int | None = option(None, "Take only a split's first N rows.", ROWS, ge=1)

    by: Literal["decoding", "choice", "acceptability"] = option(
        DECODING, "How to ask: decoding, choice or acceptability.", CHOOSING
    )
    candidates: str | None = option(
        None, "Choose among this set of the task's, such as six-way.", CHOOSING, WEIGHED
    )

    shots: int = option(0, "So many ambiguous exemplars in the prompt.", PROMPTING, *PROMPTED, ge=0)
    disambiguating: int = option(
        0, "So many of them are rows of the data's --dose.", PROMPTING, *PROMPTED, AMONG_SHOTS, ge=0
    )
    seed: int = option(
        1, "The seed of the exemplars; 1 by default.", PROMPTING, *PROMPTED, DRAWING, ge=0
    )
    prompt: Path | None = option(
        None, "A template with {exemplars}, {instruction} and {source}.", PROMPTING, *PROMPTED
    )

    per_word: bool = option(False, "Choose by log probability per word.", ANSWERING, WEIGHED)
    chat: bool = option(True, "Do without the model's chat template.", LOADING, *PROMPTED)
    max_new_tokens: int | None = option(
        None, "The most tokens in a response.", LOADING, OF_THE_HUB, DECODED, ge=1
    )
    precision: Literal["auto", "fp32", "bf16"] = option(
        "auto", "fp32 (the default) or bf16.", LOADING, OF_THE_HUB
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
        effect=NONE,
    )

    label: str = option("", "A name for this condition, for a report.", NAMING, effect=NONE)


def split_options(options: Mapping[str, Any]) -> tuple[DataOptions, AskOptions]:
    """Those that say how to read a file, and the rest."""
    reading = {name for name, known in DataOptions.declared().items() if known.group == READING}
    asking = AskOptions.of({k: v for k, v in options.items() if k not in reading})
    return DataOptions.of({k: v for k, v in options.items() if k in reading}), asking
