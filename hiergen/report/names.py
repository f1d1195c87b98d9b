"""What a reader calls an architecture, an option, a split or a measure."""

import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import PurePath

from hiergen.architectures import BUILT_IN
from hiergen.results.listed import Measure, option_text
from hiergen.results.summary import TRANSFORMED, UNDER_MIX

PATH_OPTIONS = ("init_from", "with", "grammar", "prompt", "pretrained")
# The phrase for an option with one particular value. Nothing after "=" means that it is empty.
VALUE_PHRASES = {
    "positions=none": "no positions",
    "positions=alibi": "ALiBi positions",
    "objective=seq2seq": "encoder-decoder",
    "objective=lm": "language model",
    "objective=prefix-lm": "prefix language model",
    "setup=sentences": "sentences alone",
    "mix=": "usual mix",
    "with=": "one task",
    "init_from=": "from scratch",
    "layers=1": "1 layer",
    "heads=1": "1 head",
}
# The phrase for an option with any other value.
OPTION_PHRASES = {
    "positions": "{} positions",
    "layers": "{} layers",
    "heads": "{} heads",
    "shots": "{}-shot",
    "lr": "learning rate {}",
    "max_updates": "at most {} updates",
    "init_from": "from {}",
    "pretrained": "{}",
    "by": "by {}",
    "limit": "first {} rows",
    "fairseq_args": "{}",
    "variant": "{} variant",
    "updates": "after {} updates",
    "masking": "{} masking",
}


def model_name(arch: str) -> list[str]:
    """Return a model's name, followed by what qualifies it: ["GRU", "additive attention"].

    The name of a user's own architecture stays as they wrote it.
    """
    if arch in BUILT_IN:
        return BUILT_IN[arch].title.split(", ")
    if arch.startswith("hf:"):
        name = PurePath(arch.removeprefix("hf:")).name
        return [re.sub("^gpt2", "GPT-2", name)]
    return [arch]


def option_name(option: str, value: object) -> str:
    """Return a phrase for an option and its value, such as "learning rate 0.01"."""
    words = option.replace("_", " ")
    if value in ("", {}):
        return VALUE_PHRASES.get(f"{option}=", f"no {words}")
    if isinstance(value, bool):
        return words if value else f"no {words}"

    text = (
        listed(map(option_text, value)) if isinstance(value, list) and value else option_text(value)
    )
    if option in PATH_OPTIONS:
        text = PurePath(text).name
    if f"{option}={text}" in VALUE_PHRASES:
        return VALUE_PHRASES[f"{option}={text}"]
    if option in OPTION_PHRASES:
        return OPTION_PHRASES[option].format(text)
    return f"{words} {text}"


def whole_split(split: str) -> str:
    """Return the split without its subset: "gen" for "gen/object-gap"."""
    return split.partition("/")[0]


def subset_of(split: str) -> str:
    """Return "object-gap" for "gen/object-gap", and "" for a whole split."""
    return split.partition("/")[2]


def split_name(split: str) -> str:
    """Return a split's name as the papers write it: "GEN (object-gap)" for "gen/object-gap"."""
    name = re.sub(r"^(test|gen)\b", lambda match: match[0].upper(), whole_split(split))
    subset = subset_of(split)
    return f"{name} ({subset})" if subset else name


def metric_name(metric: str) -> str:
    """Return a metric's name in words."""
    qualified = {
        TRANSFORMED: "exact match, transformed",
        UNDER_MIX: "exact match, kinds in the mix",
    }
    return qualified.get(metric, metric.replace("_", " "))


def measure_name(measure: Measure) -> str:
    """Return the name of a split's metric, such as "TEST exact match"."""
    split, metric = measure
    return f"{split_name(split)} {metric_name(metric)}"


def listed(items: Iterable[str], conjunction: str = "and") -> str:
    """Join one or more items as a sentence does: "a, b and c"."""
    *others, last = items
    if not others:
        return last
    return f"{', '.join(others)} {conjunction} {last}"


def with_details(name: str, details: Sequence[str]) -> str:
    """Return the name, followed in brackets by its details if it has any."""
    if not details:
        return name
    return f"{name} ({', '.join(details)})"


def count_range(counts: Collection[float], separator: str = " to ") -> str:
    """Return the least and the greatest count, as in "900 to 1,000", or one if they are equal."""
    ends = sorted({min(counts), max(counts)})
    return separator.join(f"{end:,.0f}" for end in ends)
