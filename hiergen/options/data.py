"""The options of data. Each `Fit` is given a `ConfiguredTask`."""

import re
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Annotated, Any, Literal

from annotated_types import Ge

from hiergen.limits import MAX_ROWS
from hiergen.options.fields import Effect, Fit, Options, Values, option

READING = "reading"  # how to understand rows, wherever they come from
LAYOUT = "layout"  # how rows are written down
SPLITTING = "splitting"  # which splits generated data has
SAMPLING = "sampling"  # which rows are drawn
WRITING = "writing"  # which files are written
GROUPS = (READING, LAYOUT, SPLITTING, SAMPLING, WRITING)

OF_THE_TASK = "the task's"
SETUP_SENTENCES = "sentences"  # the one value of --setup that is for sentence tasks

Range = tuple[int, int]
Numbers = tuple[Annotated[int, Ge(1)], ...]


def _sizes(value: Any) -> Any:
    """Read "train=1000,valid=100" as the number of rows in each split."""
    if isinstance(value, str):
        value = dict(_size(item) for item in value.split(","))
    if isinstance(value, dict):
        total = sum(rows for rows in value.values() if isinstance(rows, int))
        if total > MAX_ROWS:
            raise ValueError(f"is past the limit of {MAX_ROWS:,} rows")
    return value


def _size(item: str) -> tuple[str, int]:
    split, _, rows = item.partition("=")
    if not re.fullmatch(r"\s*\d[\d_]*\s*", rows):
        raise ValueError("should look like train=1000,valid=100,test=100,gen=100")
    return split.strip(), int(rows)


def _mix(value: Any) -> Any:
    """Read "identity=0.1,identity/subject-rc=0" as shares by name. Empty text asks for no mix."""
    malformed = ValueError("should look like identity=0.1,identity/subject-rc=0")
    if isinstance(value, dict):
        pairs = list(value.items())
    elif not isinstance(value, str):
        raise malformed
    elif value.strip():
        pairs = [item.partition("=")[::2] for item in value.split(",")]
    else:
        pairs = []
    try:
        mix = {str(name).strip().replace("_", "-"): Fraction(str(share)) for name, share in pairs}
    except (ValueError, ZeroDivisionError):
        raise malformed from None
    if len(mix) < len(pairs):
        raise ValueError("names a share twice")
    if not all(0 <= share <= 1 for share in mix.values()):
        raise ValueError("a share should be from 0 to 1")
    return {name: float(mix[name]) for name in sorted(mix)}


def _range(value: Any) -> Any:
    """Read "2-50", "2..50" or a single size as its least and its greatest size."""
    if not isinstance(value, str | int):
        return value
    match = re.fullmatch(r"\s*(\d+)\s*(?:(?:-|\.\.)\s*(\d+)\s*)?", str(value))
    if match:
        least = int(match[1])
        greatest = int(match[2] or least)
        if 1 <= least <= greatest:
            return least, greatest
    raise ValueError("should be a size or a rising range of sizes from 1, such as 2-50")


def _items(value: Any) -> Any:
    """Read text as a list, at its commas."""
    return str(value).split(",") if isinstance(value, str | int) else value


def _ranges(value: Any) -> Any:
    """Read "51-100,101-150" as a list of ranges."""
    items = _items(value)
    if not isinstance(items, list | tuple):
        return value
    return [_range(item) for item in items]


def _variant_survives_grammar(task: Any, options: "DataOptions") -> bool:
    """A variant that changes nothing but the grammar is undone by --grammar."""
    changes = task.named.variants.get(options.variant, {})
    return not options.grammar or changes.keys() - {"controlled_grammar"} != {"grammar"}


SENTENCES = Fit(
    lambda task, _: task.kind == "sentences", "{flag} is for sentence tasks, unlike {name}"
)
LANGUAGES = Fit(
    lambda task, _: task.kind == "language", "{flag} is for formal languages, unlike {name}"
)
SETUP_OF_SENTENCES = Fit(
    lambda task, options: task.kind == "sentences" or options.setup != SETUP_SENTENCES,
    "{flag} sentences is for sentence tasks; for a language model of {name}, try {flag} next-symbol",
)
SETUP_OF_LANGUAGES = Fit(
    lambda task, options: task.kind == "language" or options.setup == SETUP_SENTENCES,
    "{flag} is for formal languages, unlike {name}, whose only other setup is sentences",
)
WITH_SOURCES = Fit(
    lambda task, _: not task.is_alone,
    "{flag} is for rows with a source, and not for sentences alone",
)
TRAINED = Fit(lambda task, _: task.has_training, "{flag} changes train, and {name} has none")
CLASSIFYING = Fit(lambda task, _: task.setup == "classify", "{flag} needs --setup classify")
CONFIGURABLE = Fit(
    lambda task, _: task.task.configure, "{flag} needs a `configure` in the module of {name}"
)
DRAWN = Fit(
    lambda task, _: task.is_drawn,
    "{flag} changes nothing, since the rows of {name} are listed, not drawn",
)
MARKED = Fit(lambda task, _: task.markers, "{flag} needs a marker, and {name} has none")
PUNCTUATED = Fit(
    lambda task, _: task.has_punctuation, "{flag} finds no final . or ? to drop in {name}"
)
CONTROLLED = Fit(lambda task, _: task.has_controls, "{flag} leaves out no split of {name}")
RECURSIVE = Fit(
    lambda task, _: task.grammar.recursive,
    "{flag} needs a recursive grammar, unlike that of {name}",
)
UNDEFINED = Fit(
    lambda task, _: any(grammar.dropped for grammar in task.grammars),
    "{flag} finds no undefined symbol",
)
BY_SHARES = Fit(
    lambda _, options: not (options.valid_sizes or options.test_sizes),
    "{flag} cannot go with --valid-sizes or --test-sizes",
)
VARYING = Fit(
    _variant_survives_grammar, "{flag} changes the grammar alone, which --grammar replaces"
)


@dataclass(frozen=True, kw_only=True)
class DataOptions(Options):
    """What decides a dataset, or how a file of rows is read."""

    seed: int = option(1, "The seed of the data.", SAMPLING, DRAWN, effect=Effect.INCIDENTAL, ge=0)
    size: dict[str, Annotated[int, Ge(0)]] = option(
        {},
        "Rows in each split, as train=1000,valid=100,test=100,gen=100.",
        SAMPLING,
        parse=_sizes,
        default_in_words="for sentences, train=100000,valid=1000,test=10000,gen=10000",
    )
    grammar: Path | None = option(
        None, "A .cfg, .pcfg, .fcfg or .gr grammar in place of the task's own.", READING
    )
    ignore_undefined: bool = option(
        False, "Take the grammar's undefined symbols for tags, and drop them.", READING, UNDEFINED
    )
    marker: Literal["end", "start", "decoder"] = option(
        "end", "Where the marker goes: end, start or decoder.", LAYOUT, MARKED, WITH_SOURCES
    )
    punctuation: bool = option(True, "Drop the final . or ?", LAYOUT, SENTENCES, PUNCTUATED)
    trees: bool = option(
        False,
        "Write tree shapes for plain fairseq-train.",
        LAYOUT,
        SENTENCES,
        WITH_SOURCES,
        effect=Effect.NONE,
    )
    binaries: bool = option(True, "Write text only, without torch.", WRITING, effect=Effect.NONE)
    with_: Path | None = option(
        None,
        "Add the training rows of this dataset folder.",
        SAMPLING,
        WITH_SOURCES,
        parse=lambda folder: folder or None,
    )

    variant: str | None = option(
        None, "A variant of the task; `hiergen show` lists them.", READING, SENTENCES, VARYING
    )
    dose: int = option(
        0,
        "Replace so many training rows by rows on which the rules part.",
        SAMPLING,
        SENTENCES,
        TRAINED,
        ge=0,
    )
    mix: dict[str, float] = option(
        {},
        "Shares of train, as identity=0.1,identity/subject-rc=0.",
        SAMPLING,
        SENTENCES,
        TRAINED,
        parse=_mix,
    )
    max_depth: int | None = option(
        None,
        "How deep a recursive category may nest.",
        SAMPLING,
        SENTENCES,
        RECURSIVE,
        default_in_words=OF_THE_TASK,
    )
    controlled: bool = option(
        True,
        "Leave out both controlled GEN splits.",
        SPLITTING,
        CONTROLLED,
        effect=Effect.INCIDENTAL,
    )

    setup: str | None = option(
        None,
        "sentences: the outputs alone, for a language model. "
        "Formal languages: classify, next-symbol or transduce.",
        READING,
        SETUP_OF_SENTENCES,
        SETUP_OF_LANGUAGES,
        default_in_words=OF_THE_TASK,
    )
    negatives: Literal["random", "near"] = option(
        "random",
        "With --setup classify: whether non-members are random, or near to a member.",
        SAMPLING,
        LANGUAGES,
        CLASSIFYING,
    )
    range: Range | None = option(
        None,
        "Formal languages: the sizes in training, as 2-50.",
        LAYOUT,
        LANGUAGES,
        parse=_range,
        default_in_words=OF_THE_TASK,
    )
    gen_ranges: tuple[Range, ...] | None = option(
        None,
        "The sizes of the GEN splits, as 51-100,101-150.",
        SAMPLING,
        LANGUAGES,
        parse=_ranges,
        default_in_words=OF_THE_TASK,
    )
    shares: Numbers | None = option(
        None,
        "Formal languages: the shares of train, valid and test.",
        SAMPLING,
        LANGUAGES,
        BY_SHARES,
        parse=_items,
        default_in_words="70,15,15",
    )
    valid_sizes: Numbers | None = option(
        None,
        "The sizes that go to valid, as 5,15,25.",
        SPLITTING,
        LANGUAGES,
        parse=_items,
        default_in_words=OF_THE_TASK,
    )
    test_sizes: Numbers | None = option(
        None,
        "The sizes that go to test.",
        SPLITTING,
        LANGUAGES,
        parse=_items,
        default_in_words=OF_THE_TASK,
    )
    kinds: int | None = option(
        None, "dyck: the kinds of bracket.", READING, LANGUAGES, default_in_words=OF_THE_TASK
    )
    depth: int | None = option(
        None,
        "dyck: the deepest nesting in training.",
        READING,
        LANGUAGES,
        default_in_words=OF_THE_TASK,
    )
    option: dict[str, int | float | str | bool] = option(  # a table, so it has no flag
        {}, "", READING, LANGUAGES, CONFIGURABLE
    )

    @property
    def language_options(self) -> Values:
        """The keywords for a formal language's own `configure`."""
        named = {"kinds": self.kinds, "depth": self.depth}
        return self.option | {key: value for key, value in named.items() if value is not None}


READING_OPTIONS = [name for name, each in DataOptions.declared().items() if each.group == READING]
