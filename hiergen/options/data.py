"""The options of data. Each `Fit` gets a `ConfiguredTask`."""

import re
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Annotated, Any, Literal

from annotated_types import Ge

from hiergen.limits import MAX_ROWS
from hiergen.options.fields import Effect, Fit, Options, Values, option

GROUPS = READING, LAYOUT, SPLITTING, SAMPLING, WRITING = tuple(
    "reading layout splitting sampling writing".split()
)
Range = tuple[int, int]
Numbers = tuple[Annotated[int, Ge(1)], ...]


def _sizes(value: Any) -> Any:
    if isinstance(value, str):
        pairs = [item.split("=") for item in value.split(",")]
        if any(len(pair) != 2 or not re.fullmatch(r"\s*\d[\d_]*\s*", pair[1]) for pair in pairs):
            raise ValueError("should look like train=1000,valid=100,test=100,gen=100")
        value = {name.strip(): int(count) for name, count in pairs}
    if isinstance(value, dict) and sum(n for n in value.values() if isinstance(n, int)) > MAX_ROWS:
        raise ValueError(f"is past the limit of {MAX_ROWS:,} rows")
    return value


def _mix(value: Any) -> Any:
    """Nothing, as in `mix = ["", "identity=0.1"]`, is the usual train."""
    pairs = list(value.items()) if isinstance(value, dict) else []
    if isinstance(value, str) and value.strip():
        pairs = [item.partition("=")[::2] for item in value.split(",")]
    try:
        mix = {str(name).strip().replace("_", "-"): Fraction(str(n)) for name, n in pairs}
    except (ValueError, ZeroDivisionError):
        mix = {}
    if not mix and (pairs or not isinstance(value, str | dict)):
        raise ValueError("should look like identity=0.1,identity/subject-rc=0")
    if len(mix) < len(pairs):
        raise ValueError("names a share twice")
    if not all(0 <= share <= 1 for share in mix.values()):
        raise ValueError("a share should be from 0 to 1")
    return {name: float(mix[name]) for name in sorted(mix)}


def _range(value: Any) -> Any:
    if not isinstance(value, str | int):
        return value
    match = re.fullmatch(r"\s*(\d+)\s*(?:(?:-|\.\.)\s*(\d+)\s*)?", str(value))
    if not match or not 1 <= int(match[1]) <= int(match[2] or match[1]):
        raise ValueError("should be a size or a rising range of sizes from 1, such as 2-50")
    return int(match[1]), int(match[2] or match[1])


def _items(value: Any) -> Any:
    return str(value).split(",") if isinstance(value, str | int) else value


def _ranges(value: Any) -> Any:
    return list(map(_range, items)) if isinstance(items := _items(value), list | tuple) else value


SENTENCES = Fit(lambda t, _: t.kind == "sentences", "is for sentence tasks, unlike {}", True)
LANGUAGES = Fit(lambda t, _: t.kind == "language", "is for formal languages, unlike {}", True)
CLASSIFYING = Fit(lambda t, _: t.setup == "classify", "needs --setup classify", True)
CONFIGURABLE = Fit(lambda t, _: t.task.configure, "needs a `configure` in the module of {}")
DRAWN = Fit(lambda t, _: t.is_drawn, "changes nothing, since the rows of {} are listed, not drawn")
MARKED = Fit(lambda t, _: t.markers, "needs a marker, and {} has none")
PUNCTUATED = SENTENCES._replace(refused=False)
CONTROLLED = Fit(lambda t, _: t.has_controls, "leaves out no split of {}")
RECURSIVE = Fit(lambda t, _: t.grammar.recursive, "needs a recursive grammar, unlike that of {}")
UNDEFINED = Fit(lambda t, _: any(g.dropped for g in t.grammars), "finds no undefined symbol")
BY_SHARES = Fit(lambda _, o: not (o.valid_sizes or o.test_sizes), "gives way to the fixed sizes")
VARYING = Fit(
    lambda t, o: not o.grammar or t.named.variants.get(o.variant, {}).keys() != {"grammar"},
    "changes the grammar alone, which --grammar replaces",
)


@dataclass(frozen=True, kw_only=True)
class DataOptions(Options):
    seed: int = option(
        1, "The seed of the data; 1 by default.", SAMPLING, DRAWN, effect=Effect.INCIDENTAL, ge=0
    )
    size: dict[str, Annotated[int, Ge(0)]] = option(
        {}, "Rows in each split, as train=1000,valid=100,test=100,gen=100.", SAMPLING, parse=_sizes
    )
    grammar: Path | None = option(
        None, "A .cfg, .pcfg, .fcfg or .gr grammar in place of the task's own.", READING
    )
    ignore_undefined: bool = option(
        False, "Take the grammar's undefined symbols for tags, and drop them.", READING, UNDEFINED
    )
    marker: Literal["end", "start", "decoder"] = option(
        "end", "Where the marker goes: end (the default), start or decoder.", LAYOUT, MARKED
    )
    punctuation: bool = option(True, "Drop the final . or ?", LAYOUT, PUNCTUATED)
    trees: bool = option(
        False, "Write tree shapes for plain fairseq-train.", LAYOUT, SENTENCES, effect=Effect.NONE
    )
    binaries: bool = option(True, "Write text only, without torch.", WRITING, effect=Effect.NONE)
    with_: Path | None = option(
        None, "Add the training rows of this dataset folder.", SAMPLING, parse=lambda v: v or None
    )

    variant: str | None = option(
        None, "A variant of the task; `hiergen show` lists them.", READING, SENTENCES, VARYING
    )
    dose: int = option(
        0, "So many disambiguating rows replace training rows.", SAMPLING, SENTENCES, ge=0
    )
    mix: dict[str, float] = option(
        {},
        "Shares of train, as identity=0.1,identity/subject-rc=0.",
        SAMPLING,
        SENTENCES,
        parse=_mix,
    )
    max_depth: int | None = option(
        None, "How deep a recursive category may nest.", SAMPLING, SENTENCES, RECURSIVE
    )
    controlled: bool = option(
        True,
        "Leave out both controlled GEN splits.",
        SPLITTING,
        CONTROLLED,
        effect=Effect.INCIDENTAL,
    )

    setup: str | None = option(
        None, "Formal languages: classify, next-symbol or transduce.", READING, LANGUAGES
    )
    negatives: Literal["random", "near"] = option(
        "random", "classify: random (the default) or near.", SAMPLING, LANGUAGES, CLASSIFYING
    )
    range: Range | None = option(
        None, "Formal languages: the sizes in training, as 2-50.", LAYOUT, LANGUAGES, parse=_range
    )
    gen_ranges: tuple[Range, ...] | None = option(
        None, "The sizes of the GEN splits, as 51-100,101-150.", SAMPLING, LANGUAGES, parse=_ranges
    )
    shares: Numbers | None = option(
        None,
        "The shares of train, valid and test, as 70,15,15.",
        SAMPLING,
        LANGUAGES,
        BY_SHARES,
        parse=_items,
    )
    valid_sizes: Numbers | None = option(
        None, "The sizes that go to valid, as 5,15,25.", SPLITTING, LANGUAGES, parse=_items
    )
    test_sizes: Numbers | None = option(
        None, "The sizes that go to test.", SPLITTING, LANGUAGES, parse=_items
    )
    kinds: int | None = option(None, "dyck: the kinds of bracket.", READING, LANGUAGES)
    depth: int | None = option(None, "dyck: the deepest nesting in training.", READING, LANGUAGES)
    option: dict[str, int | float | str | bool] = option(  # a table, so it has no flag
        {}, "", READING, LANGUAGES, CONFIGURABLE
    )

    @property
    def language_options(self) -> Values:
        named = {"kinds": self.kinds, "depth": self.depth}
        return self.option | {key: value for key, value in named.items() if value is not None}
