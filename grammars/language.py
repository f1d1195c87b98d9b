"""A formal language: a context-free skeleton, a rule that spells it out, and sizes to hold out."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from random import Random
from typing import Any

from hiergen.errors import InputError, require_choice
from hiergen.grammars.task import Phenomenon, Rule
from hiergen.grammars.trees import Tokens, Tree

END = "#"  # stands for the end of the string, in a set of next symbols

# A setup says what a model is given, and what it must give back.
CLASSIFY = "classify"  # a string, and whether it is in the language
NEXT_SYMBOL = "next-symbol"  # a string, and the symbols that may follow each of its prefixes
TRANSDUCE = "transduce"  # the first part of a string, and the rest
SETUPS = (CLASSIFY, NEXT_SYMBOL, TRANSDUCE)
SENTENCES = "sentences"  # stands in for the setup of a sentence task
ALONE = "sentences-alone"  # under `--setup sentences`: a sentence task's outputs, with no source

Range = tuple[int, int]  # the lowest and the highest value, both included


def as_it_stands(tree: Tree) -> Tree:
    """Spell a string as the leaves of its tree. This is the default of `Language.spell`."""
    return tree


@dataclass(frozen=True, kw_only=True)
class Language(Phenomenon):
    """A set of strings, taught on small sizes and tested on larger ones.

    docs/formal-languages.md describes each field.
    """

    alphabet: Sequence[str]
    member: Callable[[Tokens], bool]
    counted: Sequence[str]
    sizes: Range
    gen_sizes: Sequence[Range]
    spell: Rule = as_it_stands
    setup: str = CLASSIFY
    next_symbols: Callable[[Tokens], Iterable[Iterable[str]]] | None = None
    cut: Callable[[Tokens], int] | None = None
    counts_fit: Callable[[Counter[str]], bool] | None = None
    valid_sizes: Sequence[int] = ()
    test_sizes: Sequence[int] = ()
    vary: Callable[[Tokens, Random], Sequence[str]] | None = None
    per_size: int | None = None
    measure: Callable[[Tokens], int] | None = None
    counts: Range | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    configure: Callable[..., "Language"] | None = None
    positions: str = "sinusoidal"
    patience: int = 10
    min_delta: float = 0.0

    def __post_init__(self) -> None:
        require_choice("setup", self.setup, SETUPS)
        for symbol in self.alphabet:
            if symbol == END or "/" in symbol or symbol.split() != [symbol]:
                raise InputError(f'a symbol cannot be "{END}", or hold "/" or a space')
        if bool(self.measure) != bool(self.counts):
            raise InputError("measure and counts go together")
        if (self.vary or self.measure) and not self.per_size:
            raise InputError("a language with vary or measure is sampled, and needs per_size")


def symbol_set(symbols: Iterable[str]) -> str:
    """Write a set of next symbols as one token, such as "a/b/#": sorted, with the end last."""
    ordered = sorted(set(symbols))
    if END in ordered:
        ordered.remove(END)
        ordered.append(END)
    return "/".join(ordered)


def blocks(string: Tokens, order: Iterable[str]) -> list[int] | None:
    """Return the length of each run, if the string is one run of each symbol in `order`.

    With the order "ab", the string "a a b" gives [2, 1], and "a b a" gives None.
    """
    symbols = []
    lengths = []
    for symbol, run in groupby(string):
        symbols.append(symbol)
        lengths.append(len(list(run)))
    if symbols != list(order):
        return None
    return lengths


def forced_after(**choices: Iterable[str]) -> Callable[[Tokens], list[Iterable[str]]]:
    """Build `next_symbols` for a language in which only some symbols leave a choice.

    With `forced_after(a="ab")`, either a or b may follow an a. After any other symbol, the only
    possibility is the one that follows in the string, or else its end.
    """

    # The signature of a user's language hashes this source, so any edit would change it.
    def next_symbols(string: Tokens) -> list[Iterable[str]]:
        return [
            choices.get(s, (after,)) for s, after in zip(string, (*string[1:], END), strict=True)
        ]

    return next_symbols
