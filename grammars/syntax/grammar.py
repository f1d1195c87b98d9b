"""A weighted context-free grammar, and what can be worked out from its productions alone."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from hiergen.errors import InputError
from hiergen.files import fingerprint
from hiergen.limits import MAX_TREE_HEIGHT


@dataclass(frozen=True)
class Symbol:
    """A nonterminal on the right side of a production, where a plain string is a word."""

    name: str

    def __str__(self) -> str:
        return self.name


RightSide = tuple[Symbol | str, ...]


@dataclass(frozen=True)
class Production:
    """One way to rewrite a symbol, such as `NP -> Det N`, and the line on which it is written."""

    left: str
    right: RightSide
    weight: float
    file: Path = field(compare=False)
    line: int = field(compare=False)

    @property
    def symbols(self) -> list[str]:
        """The names of the nonterminals on the right side."""
        return [item.name for item in self.right if isinstance(item, Symbol)]

    @property
    def words(self) -> list[str]:
        """The words on the right side."""
        return [item for item in self.right if isinstance(item, str)]

    def __str__(self) -> str:
        right = [item.name if isinstance(item, Symbol) else repr(item) for item in self.right]
        return " ".join([self.left, "->", *right])

    def respelled(self, spellings: Mapping[str, str]) -> "Production":
        """Return a copy in which each word that is a key of `spellings` is replaced by its value."""
        right: list[Symbol | str] = []
        for item in self.right:
            if isinstance(item, str):
                right.append(spellings.get(item, item))
            else:
                right.append(item)
        return replace(self, right=tuple(right))

    def error(self, cause: str) -> InputError:
        """Return an error that points to this production's file and line."""
        return InputError(cause, self.file, self.line)


@dataclass(frozen=True)
class Grammar:
    """A start symbol and its productions. The name is that of the files they were read from."""

    name: str
    start: str
    productions: tuple[Production, ...]
    dropped: bool = False  # whether --ignore-undefined removed any symbol from the productions

    @cached_property
    def alternatives(self) -> dict[str, list[Production]]:
        """For each symbol, the productions that rewrite it, in the order of the file."""
        grouped = defaultdict(list)
        for production in self.productions:
            grouped[production.left].append(production)
        return dict(grouped)

    @cached_property
    def words(self) -> frozenset[str]:
        """The vocabulary: every word that some production has."""
        return frozenset(word for production in self.productions for word in production.words)

    @cached_property
    def hash(self) -> str:
        """A hash of the start symbol, productions and weights. Comments and layout do not count."""
        weighted = [(str(production), production.weight) for production in self.productions]
        return fingerprint([self.start, weighted])

    @cached_property
    def nullable(self) -> frozenset[str]:
        """The symbols that can be rewritten as no words at all."""
        wordless = [production for production in self.productions if not production.words]
        return frozenset(lowest_heights(wordless))

    @cached_property
    def below(self) -> dict[str, frozenset[str]]:
        """For each symbol, the symbols that can occur anywhere under it."""
        edges = []
        for production in self.productions:
            edges += [(production.left, symbol) for symbol in production.symbols]
        return transitive_closure(edges)

    @cached_property
    def reachable(self) -> frozenset[str]:
        """The start symbol, and the symbols that can occur under it."""
        return self.below[self.start] | {self.start}

    @property
    def recursive(self) -> list[str]:
        """The symbols that can occur under themselves."""
        return [symbol for symbol in self.alternatives if symbol in self.below[symbol]]

    def without_unreachable(self) -> "Grammar":
        """Return a copy without the productions that no sentence can use."""
        used = [production for production in self.productions if production.left in self.reachable]
        return replace(self, productions=tuple(used))

    def respelled(self, spellings: Mapping[str, str]) -> "Grammar":
        """Return a copy in which each word that is a key of `spellings` is replaced by its value."""
        productions = [production.respelled(spellings) for production in self.productions]
        return replace(self, productions=tuple(productions))


def lowest_heights(productions: Iterable[Production]) -> dict[str, int]:
    """Return the height of the lowest tree that these productions give each symbol.

    A symbol that has no tree within MAX_TREE_HEIGHT levels is left out.
    """
    heights: dict[str, int] = {}
    remaining = list(productions)
    for height in range(1, MAX_TREE_HEIGHT + 1):
        # A production gives a tree of this height once all of its symbols have lower ones.
        found = set()
        for production in remaining:
            if all(symbol in heights for symbol in production.symbols):
                found.add(production.left)
        if not found:
            break
        heights |= dict.fromkeys(found, height)
        remaining = [production for production in remaining if production.left not in heights]
    return heights


def transitive_closure(edges: Iterable[tuple[str, str]]) -> dict[str, frozenset[str]]:
    """Map each symbol to all that it reaches through one or more (parent, child) edges.

    Looking up a symbol that has no edge gives the empty set.
    """
    children = defaultdict(set)
    for parent, child in edges:
        children[parent].add(child)
    descendants: dict[str, frozenset[str]] = defaultdict(frozenset)
    for symbol in list(children):
        reached: set[str] = set()
        frontier = children[symbol]
        while frontier:
            reached |= frontier
            frontier = {child for parent in frontier for child in children[parent]} - reached
        descendants[symbol] = frozenset(reached)
    return descendants
