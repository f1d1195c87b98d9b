"""A formal language: a context-free skeleton, a rule that spells it out, and sizes to hold out."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from random import Random
from typing import Any

from hiergen.errors import InputError, require_choice
from hiergen.grammars.task import Phenomenon, Rule
from hiergen.grammars.trees import Tokens, Tree

END = "#"
CLASSIFY, NEXT_SYMBOL, TRANSDUCE = SETUPS = ("classify", "next-symbol", "transduce")
Range = tuple[int, int]


def as_it_stands(tree: Tree) -> Tree:
    return tree


@dataclass(frozen=True, kw_only=True)
class Language(Phenomenon):
    """A set of strings, taught on small sizes and tested on larger. See docs/tasks.md."""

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

    def _checked_setup(self, setup: str | None) -> str:
        setup = setup or self.setup
        require_choice("setup", setup, SETUPS)
        if setup == NEXT_SYMBOL and not self.next_symbols:
            raise InputError(
                f"{self.name} has no next-symbol setup: it defines no next_symbols. Where any "
                "symbol can follow any prefix, as in the copying languages, the sets teach nothing"
            )
        if setup == TRANSDUCE and not self.cut:
            raise InputError(
                f"{self.name} has no transduce setup: no first part of its strings fixes the rest "
                "(it defines no cut)"
            )
        return setup

    def _with_options(self, options: Mapping[str, Any]) -> "Language":
        for option in options:
            require_choice(f"option of {self.name}", option, self.options)
        if not options or not self.configure:
            return self
        built = self.configure(**{**self.options, **options})
        origin = {k: getattr(self, k) for k in ("name", "description", "_folders", "_module_hash")}
        return replace(built, **origin)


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
