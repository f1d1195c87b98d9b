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

END = "#"
CLASSIFY, NEXT_SYMBOL, TRANSDUCE = SETUPS = ("classify", "next-symbol", "transduce")
SENTENCES = "sentences"  # stands in for the setup of a sentence task
Range = tuple[int, int]


def as_it_stands(tree: Tree) -> Tree:
    return tree


@dataclass(frozen=True, kw_only=True)
class Language(Phenomenon):
    """A set of strings, taught on small sizes and tested on larger. See docs/formal-languages.md."""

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
        if any(s == END or "/" in s or s.split() != [s] for s in self.alphabet):
            raise InputError(f'a symbol cannot be "{END}", or hold "/" or a space')
        if bool(self.measure) != bool(self.counts):
            raise InputError("measure and counts go together")
        if (self.vary or self.measure) and not self.per_size:
            raise InputError("a language with vary or measure is sampled, and needs per_size")


def symbol_set(symbols: Iterable[str]) -> str:
    """A next-symbol set as one token: sorted, with the end of the string last."""
    return "/".join(sorted(set(symbols), key=lambda symbol: (symbol == END, symbol)))


def blocks(string: Tokens, order: Iterable[str]) -> list[int] | None:
    """The length of each run, if the string is one run of each symbol in `order`."""
    runs = [(symbol, len(list(run))) for symbol, run in groupby(string)]
    return [length for _, length in runs] if [s for s, _ in runs] == list(order) else None


def forced_after(**choices: Iterable[str]) -> Callable[[Tokens], list[Iterable[str]]]:
    """Next-symbol sets where only some symbols leave a choice: `forced_after(a="ab")`."""

    def next_symbols(string: Tokens) -> list[Iterable[str]]:
        return [
            choices.get(s, (after,)) for s, after in zip(string, (*string[1:], END), strict=True)
        ]

    return next_symbols
