"""A context-free grammar, and the checks that NLTK does not make."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from hiergen.errors import InputError, did_you_mean
from hiergen.files import fingerprint
from hiergen.limits import MAX_NONTERMINALS, MAX_PRODUCTIONS, MAX_TREE_HEIGHT

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Symbol:
    """A nonterminal on a right side, where a plain string is a word."""

    name: str

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Production:
    left: str
    right: tuple[Symbol | str, ...]
    weight: float
    file: Path = field(compare=False)
    line: int = field(compare=False)

    @property
    def symbols(self) -> list[str]:
        return [item.name for item in self.right if isinstance(item, Symbol)]

    def __str__(self) -> str:
        right = (str(item) if isinstance(item, Symbol) else repr(item) for item in self.right)
        return " ".join([self.left, "->", *right])

    def error(self, cause: str) -> InputError:
        return InputError(cause, self.file, self.line)


@dataclass(frozen=True)
class Grammar:
    name: str
    start: str
    productions: tuple[Production, ...]
    dropped: bool = False  # whether undefined symbols were

    @cached_property
    def alternatives(self) -> dict[str, list[Production]]:
        grouped = defaultdict(list)
        for production in self.productions:
            grouped[production.left].append(production)
        return dict(grouped)

    @cached_property
    def words(self) -> frozenset[str]:
        return frozenset(
            item for p in self.productions for item in p.right if isinstance(item, str)
        )

    @cached_property
    def hash(self) -> str:
        return fingerprint([self.start, [(str(p), p.weight) for p in self.productions]])

    @cached_property
    def nullable(self) -> frozenset[str]:
        """The symbols that can stand for no words."""
        return frozenset(heights(p for p in self.productions if len(p.symbols) == len(p.right)))

    @cached_property
    def below(self) -> dict[str, frozenset[str]]:
        """For each symbol, the symbols that can occur anywhere under it."""
        return _closure((p.left, symbol) for p in self.productions for symbol in p.symbols)

    @property
    def recursive(self) -> list[str]:
        return [symbol for symbol in self.alternatives if symbol in self.below[symbol]]

    def respelled(self, spellings: Mapping[str, str]) -> "Grammar":
        def respell(production: Production) -> Production:
            right = [spellings.get(i, i) if isinstance(i, str) else i for i in production.right]
            return replace(production, right=tuple(right))

        return replace(self, productions=tuple(map(respell, self.productions)))


def heights(productions: Iterable[Production]) -> dict[str, int]:
    """The height of each symbol's lowest tree. Symbols with no finite tree are absent."""
    waiting, found = list(productions), dict[str, int]()
    for height in range(1, MAX_TREE_HEIGHT + 1):
        ready = {p.left for p in waiting if all(symbol in found for symbol in p.symbols)}
        if not ready:
            break
        found |= dict.fromkeys(ready, height)
        waiting = [p for p in waiting if p.left not in found]
    return found


def _closure(edges: Iterable[tuple[str, str]]) -> dict[str, frozenset[str]]:
    steps = defaultdict(set)
    for parent, child in edges:
        steps[parent].add(child)
    closure = defaultdict[str, frozenset[str]](frozenset)
    for symbol in list(steps):
        reached, frontier = set(), steps[symbol]
        while frontier:
            reached |= frontier
            frontier = {child for parent in frontier for child in steps[parent]} - reached
        closure[symbol] = frozenset(reached)
    return closure


def check_size(productions: list[Production]) -> None:
    if len(productions) > MAX_PRODUCTIONS:
        raise productions[MAX_PRODUCTIONS].error(f"is past the limit of {MAX_PRODUCTIONS:,} rules")


def checked(grammar: Grammar, ignore_undefined: bool = False) -> Grammar:
    """The grammar, if every symbol is defined and has finite trees, finitely many a sentence."""
    if grammar.start not in grammar.alternatives:
        hint = did_you_mean(grammar.start, grammar.alternatives)
        cause = f'the start symbol "{grammar.start}" is never defined{hint}'
        raise grammar.productions[0].error(cause)
    if len(grammar.alternatives) > MAX_NONTERMINALS:
        surplus = list(grammar.alternatives.values())[MAX_NONTERMINALS][0]
        raise surplus.error(f"is past the limit of {MAX_NONTERMINALS:,} nonterminals")
    _refuse_duplicates(grammar)
    grammar = _without_undefined(grammar, ignore_undefined)
    reachable = grammar.below[grammar.start] | {grammar.start}
    finite = heights(grammar.productions)
    for symbol, (first, *_) in grammar.alternatives.items():
        if symbol not in reachable:
            cause = f'"{symbol}" is unreachable from "{grammar.start}", so it is never used'
            log.warning("%s", first.error(cause))
    endless = [s for s in grammar.alternatives if s in reachable and s not in finite]
    if endless:
        culprit = next((s for s in reversed(endless) if s in grammar.below[s]), endless[-1])
        raise grammar.alternatives[culprit][0].error(
            f'"{culprit}" never ends in words (within {MAX_TREE_HEIGHT} levels): '
            "it needs a rule that is not recursive"
        )
    grammar = replace(
        grammar, productions=tuple(p for p in grammar.productions if p.left in reachable)
    )
    _refuse_cycles(grammar)
    return grammar


def _refuse_duplicates(grammar: Grammar) -> None:
    seen: dict[str, Production] = {}
    for production in grammar.productions:
        first = seen.setdefault(str(production), production)
        if first is not production:
            raise production.error(
                f"duplicate rule {production} (first on line {first.line}); "
                "to make it more likely, give it a weight"
            )


def check_undefined(
    undefined: Mapping[str, Production],
    defined: Collection[str],
    words: Collection[str],
    allowed: bool,
) -> None:
    """Symbols with no rule are slips, tags that may be dropped, or words that lack their quotes."""
    if not undefined:
        return
    wordless = set(words) <= set(".,?!")
    unquoted = [
        name
        for name, production in undefined.items()
        if name[0].islower() or (name.istitle() and name.isalpha() and len(production.right) == 1)
    ]
    symbol, *others = unquoted + [name for name in undefined if name not in unquoted]
    hint = "" if wordless else did_you_mean(symbol, defined)
    also = f"; so are {', '.join(others[:30])}" if others else ""
    cause = f'"{symbol}" is used but never defined{hint}{also}. '
    quote = f"Words go in quotes, as in '{symbol}'"
    if unquoted and (wordless or not allowed):
        raise undefined[symbol].error(cause + quote)
    if not allowed:
        advice = quote if wordless else "If such symbols are mere tags, pass --ignore-undefined"
        raise undefined[symbol].error(cause + advice)
    if unquoted:
        log.warning("%s", undefined[symbol].error(f'"{symbol}" is dropped as a tag. {quote}'))


def _without_undefined(grammar: Grammar, allowed: bool) -> Grammar:
    defined = grammar.alternatives
    undefined: dict[str, Production] = {}
    for production in grammar.productions:
        for symbol in production.symbols:
            if symbol not in defined:
                undefined.setdefault(symbol, production)
    if not undefined:
        return grammar
    check_undefined(undefined, defined, grammar.words, allowed)
    tags = set(map(Symbol, undefined))
    kept = (
        replace(p, right=tuple(item for item in p.right if item not in tags))
        for p in grammar.productions
    )
    return replace(grammar, productions=tuple(kept), dropped=True)


def _refuse_cycles(grammar: Grammar) -> None:
    def sole_content(production: Production) -> list[str]:
        solid = [item for item in production.right if item not in empty]
        if not solid:
            return production.symbols
        return [solid[0].name] if len(solid) == 1 and isinstance(solid[0], Symbol) else []

    empty = set(map(Symbol, grammar.nullable))
    becomes = _closure((p.left, symbol) for p in grammar.productions for symbol in sole_content(p))
    for production in grammar.productions:
        if any(production.left in becomes[symbol] for symbol in sole_content(production)):
            raise production.error(
                f'through {production}, "{production.left}" can be rewritten as itself, '
                "which gives a sentence endlessly many parses"
            )
