"""What a reader calls an architecture, an option, a split or a measure."""

import re
from collections.abc import Iterable
from pathlib import PurePath

from hiergen.results.listing import Measure, shown

# In order, on the name of one of our architectures, less hg_ and with spaces for underscores.
SPELLINGS = {
    r"^encoder (\w+)": r"\1 encoder",
    r"\bon lstm\b": "ON-LSTM",
    r" (additive|multiplicative|location)\b": r", \1 attention",
    r" (\d+)x(\d+)\b": r", \1 layers, \2 heads",
    r" right branching\b": " GRU, right-branching",
    r"\blm\b": "language model",
    r"\bgru\b": "GRU",
    r"\blstm\b": "LSTM",
    r"\bpretrained\b": "pre-trained",
}
PATHS = ("init_from", "with", "grammar", "prompt", "pretrained")
PHRASES = {
    "positions=none": "no positions",
    "positions=alibi": "ALiBi positions",
    "objective=seq2seq": "encoder-decoder",
    "objective=lm": "language model",
    "objective=prefix-lm": "prefix language model",
    "mix=": "usual mix",
    "with=": "one task",
    "init_from=": "from scratch",
    "layers=1": "1 layer",
    "heads=1": "1 head",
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
}


def model_name(arch: str) -> list[str]:
    """The name, then what qualifies it. A user's own name stays as they wrote it."""
    if arch.startswith("hf:"):
        return [re.sub("^gpt2", "GPT-2", PurePath(arch.removeprefix("hf:")).name)]
    if not arch.startswith("hg_"):
        return [arch]
    name = arch.removeprefix("hg_").replace("_", " ")
    for pattern, spelling in SPELLINGS.items():
        name = re.sub(pattern, spelling, name)
    return (name[:1].upper() + name[1:]).split(", ")


def option_name(key: str, value: object) -> str:
    words, text = key.replace("_", " "), shown(value)
    if isinstance(value, list) and value:
        text = listed(map(shown, value))
    if key in PATHS:
        text = PurePath(text).name
    if value in ("", {}):
        return PHRASES.get(f"{key}=", f"no {words}")
    if isinstance(value, bool):
        return words if value else f"no {words}"
    phrase = PHRASES.get(f"{key}={text}") or PHRASES.get(key)
    return phrase.format(text) if phrase else f"{words} {text}"


def split_name(split: str) -> str:
    whole, _, subset = split.partition("/")
    return re.sub(r"^(test|gen)\b", lambda m: m[0].upper(), whole) + f" ({subset})" * bool(subset)


def metric_name(metric: str) -> str:
    return metric.replace("_", " ").replace("transformed/exact match", "exact match, transformed")


def measure_name(measure: Measure) -> str:
    return f"{split_name(measure[0])} {metric_name(measure[1])}"


def listed(items: Iterable[str], last: str = "and") -> str:
    *most, final = items
    return f"{', '.join(most)} {last} {final}" if most else final
