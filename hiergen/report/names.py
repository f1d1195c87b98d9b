"""What a reader calls a model, an option, a split or a measure. No name shows where a file lies."""

import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import PurePath

from hiergen.architectures import BUILT_IN
from hiergen.options.evaluation import HUB
from hiergen.options.fields import Values
from hiergen.results.listed import FAILED, MISSING, Measure, option_text
from hiergen.results.result import DIVERGED
from hiergen.results.summary import TRANSFORMED, UNDER_MIX

FOLDERS_OF_A_PATH = re.compile(
    r"""
    (?<![^\s"'(=])  (?: ~ | \.\.? )? /     # A path begins a word, with /, ~/, ./ or ../.
    (?:
        (?: (?! \.\w+\s ) [^/:"\n] )*      # A folder may have spaces, but not after a file's name,
        [^/:"\s] /                         # and not at its end.
    )+
    (?= [^\s/] )
    | (?<![^\s"'(=]) (?: [\w.-]+ / )+      # Any other path is known by its file's suffix.
    (?= [^\s/]+ \.[a-z] )
    """,
    re.VERBOSE,
)
MOST_NAMED = 4  # a sentence names so many models, and counts the rest
PATH_OPTIONS = (
    *("init_from", "with", "grammar", "prompt", "pretrained"),
    *("model", "user_dir", "dictionaries", "folder"),
)
# The phrase for an option with one particular value. Nothing after "=" means that it is empty.
VALUE_PHRASES = {
    "positions=none": "no positions",
    "positions=alibi": "ALiBi positions",
    "objective=seq2seq": "encoder-decoder",
    "objective=lm": "language model",
    "objective=prefix-lm": "prefix language model",
    "setup=sentences": "sentences alone",
    "marker=decoder": "the marker given to the decoder",
    "variant=mccoy": "McCoy's variant",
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
    "marker": "the marker at the {}",
    "updates": "after {} updates",
    "masking": "{} masking",
    "size": "rows: {}",
    "range": "sizes {}",
    "gen_ranges": "GEN sizes {}",
}


def model_name(arch: str, options: Values | None = None, path_parts: int = 1) -> str:
    """Return the name of a model with some options, such as "GRU, additive attention, dose 50".

    A user's own architecture keeps the name that they gave it. A path keeps its last `path_parts`.
    """
    if arch in BUILT_IN:
        title = BUILT_IN[arch].title
    elif arch.startswith(HUB):
        title = re.sub("^gpt2", "GPT-2", _end_of_path(arch.removeprefix(HUB), path_parts))
    else:
        title = arch
    phrases = [option_name(name, value, path_parts) for name, value in (options or {}).items()]
    return ", ".join([title, *phrases])


def option_name(option: str, value: object, path_parts: int = 1) -> str:
    """Return a phrase for an option and its value, such as "learning rate 0.01"."""
    words = option.replace("_", " ")
    if value in ("", {}, []):
        return VALUE_PHRASES.get(f"{option}=", f"no {words}")
    if isinstance(value, bool):
        return words if value else f"no {words}"

    text = _value_text(option, value)
    text = _end_of_path(text, path_parts) if option in PATH_OPTIONS else without_paths(text)
    if f"{option}={text}" in VALUE_PHRASES:
        return VALUE_PHRASES[f"{option}={text}"]
    if option in OPTION_PHRASES:
        return OPTION_PHRASES[option].format(text)
    return f"{words} {text}"


def _value_text(option: str, value: object) -> str:
    if not isinstance(value, list | tuple):
        return option_text(value)
    if option == "range":
        return "–".join(map(str, value))
    return listed(_value_text("range", item) for item in value)  # a list within a list is a range


def _end_of_path(path: str, parts: int) -> str:
    return "/".join(PurePath(path.lstrip("/")).parts[-parts:])


def without_paths(text: str) -> str:
    """Cut each path in a message down to its last part."""
    return FOLDERS_OF_A_PATH.sub("", text)


def status_name(status: str) -> str:
    """Say what became of a run that has no scores, as it reads after a count."""
    names = {DIVERGED: "diverged", MISSING: "not run", FAILED: "ended in an error"}
    return names.get(status, "without scores")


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
    """Join one or more items as a sentence does: "a, b and c". Those with commas get semicolons."""
    *others, last = items
    if not others:
        return last
    if any(", " in item for item in (*others, last)):
        return f"{'; '.join(others)}; {conjunction} {last}"
    return f"{', '.join(others)} {conjunction} {last}"


def some_of(names: Sequence[str]) -> str:
    """List the names of some models. Of many, list the first few and count the rest."""
    if len(names) <= MOST_NAMED + 1:
        return listed(names)
    return listed([*names[:MOST_NAMED], f"{len(names) - MOST_NAMED} more"])


def count_range(counts: Collection[float], separator: str = " to ") -> str:
    """Return the least and the greatest count, as in "900 to 1,000", or one if they are equal."""
    ends = sorted({min(counts), max(counts)})
    return separator.join(f"{end:,.0f}" for end in ends)
