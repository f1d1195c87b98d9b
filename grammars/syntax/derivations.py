"""Number a grammar's trees of each size, so that they can be listed or drawn uniformly.

A tree's size is how many nodes it has of each counted category: (n, m) for a^n b^m c^m d^n.
"""

import sys
from collections.abc import Iterator, Sequence
from itertools import product

from hiergen.errors import InputError, did_you_mean
from hiergen.grammars.syntax.grammar import Grammar, RightSide, Symbol
from hiergen.grammars.trees import Tree, category_of
from hiergen.limits import MAX_WORDS

Size = tuple[int, ...]
SizedSymbol = tuple[str, Size]
Expansion = tuple[SizedSymbol | str, ...]  # a right side, with a size for each of its symbols

# Counting takes three calls for each level of a tree, and this allows five levels for each word.
RECURSION_LIMIT = 3 * 5 * MAX_WORDS


class Derivations:
    """Counts the trees of each size, and builds any one of them from its rank."""

    def __init__(self, grammar: Grammar, counted: Sequence[str]) -> None:
        _check_counted(grammar, counted)
        self.grammar = grammar
        self.counted = list(counted)
        # For each symbol, its category and those that can occur under it.
        self._categories_in: dict[str, set[str]] = {}
        for symbol in grammar.alternatives:
            self._categories_in[symbol] = set(map(category_of, [symbol, *grammar.below[symbol]]))
        self._known_expansions: dict[SizedSymbol, list[tuple[Expansion, int]]] = {}
        self._being_expanded: set[SizedSymbol] = set()
        self._known_trees: dict[tuple[str, Size, int], Tree] = {}
        sys.setrecursionlimit(max(sys.getrecursionlimit(), RECURSION_LIMIT))

    def count(self, size: Size, symbol: str | None = None) -> int:
        """Return how many trees of this size the symbol has. By default it is the start symbol."""
        expansions = self._expansions(symbol or self.grammar.start, size)
        return sum([count for _, count in expansions])

    def tree(self, size: Size, rank: int, symbol: str | None = None) -> Tree:
        """Return the tree with this rank, from 0 to `count(size) - 1`. Trees share subtrees."""
        symbol = symbol or self.grammar.start
        key = (symbol, size, rank)
        if key not in self._known_trees:
            self._known_trees[key] = Tree(symbol, self._children(symbol, size, rank))
        return self._known_trees[key]

    def _children(self, symbol: str, size: Size, rank: int) -> list[Tree | str]:
        """Return the children of the symbol's tree with this size and rank."""
        expansion, rank = self._expansion_at(symbol, size, rank)
        children: list[Tree | str] = []
        for item in expansion:
            if isinstance(item, str):
                children.append(item)
                continue
            # The rank is read as a number with one digit for each child. A digit's base is the
            # number of trees that the child has.
            child, child_size = item
            rank, child_rank = divmod(rank, self.count(child_size, child))
            children.append(self.tree(child_size, child_rank, child))
        return children

    def _expansion_at(self, symbol: str, size: Size, rank: int) -> tuple[Expansion, int]:
        """Return the expansion that the tree of this rank uses, and its rank among those that do."""
        for expansion, count in self._expansions(symbol, size):
            if rank < count:
                return expansion, rank
            rank -= count
        raise IndexError(f"the rank is past the last tree of size {size} of {symbol}")

    def _expansions(self, symbol: str, size: Size) -> list[tuple[Expansion, int]]:
        """Return each way to rewrite the symbol at this size, with the number of trees it gives."""
        key = (symbol, size)
        if key in self._known_expansions:
            return self._known_expansions[key]
        if key in self._being_expanded:
            raise self.grammar.alternatives[symbol][0].error(
                f'"{symbol}" is recursive but not counted, so a size has endlessly many trees'
            )
        self._being_expanded.add(key)
        expansions = []
        for expansion in self._candidate_expansions(symbol, size):
            count = self._count_trees(expansion)
            if count > 0:
                expansions.append((expansion, count))
        self._being_expanded.remove(key)
        self._known_expansions[key] = expansions
        return expansions

    def _candidate_expansions(self, symbol: str, size: Size) -> list[Expansion]:
        """Return each way to share the size among the symbol's children. Some may have no tree."""
        # If the symbol is counted, its own node uses up one of the size.
        size_of_children = tuple(
            count - 1 if category == category_of(symbol) else count
            for category, count in zip(self.counted, size, strict=True)
        )
        if min(size_of_children) < 0:
            return []
        candidates: list[Expansion] = []
        for production in self.grammar.alternatives[symbol]:
            candidates += self._share_size(production.right, size_of_children)
        return candidates

    def _count_trees(self, expansion: Expansion) -> int:
        """Return the product of the numbers of trees that the expansion's symbols have."""
        children = [item for item in expansion if not isinstance(item, str)]
        count = 1
        # Smallest first: a child that has no tree rules out a left recursion before it loops.
        for child, child_size in sorted(children, key=_total_size):
            count *= self.count(child_size, child)
            if count == 0:
                break
        return count

    def _share_size(self, right: RightSide, size: Size) -> Iterator[Expansion]:
        """Yield each way to give sizes to the symbols of a right side that add up to `size`."""
        if not right:
            if not any(size):
                yield ()
            return
        first, rest = right[0], right[1:]
        if isinstance(first, str):
            for sized_rest in self._share_size(rest, size):
                yield (first, *sized_rest)
            return
        for share in self._possible_shares(first, rest, size):
            remainder = tuple([total - taken for total, taken in zip(size, share, strict=True)])
            for sized_rest in self._share_size(rest, remainder):
                yield ((first.name, share), *sized_rest)

    def _possible_shares(self, first: Symbol, rest: RightSide, size: Size) -> Iterator[Size]:
        """Return the parts of `size` that the first symbol may take, leaving the others to `rest`."""
        categories_in_rest: set[str] = set()
        for item in rest:
            if isinstance(item, Symbol):
                categories_in_rest |= self._categories_in[item.name]
        ranges = []
        for category, count in zip(self.counted, size, strict=True):
            fewest = 0 if category in categories_in_rest else count
            most = count if category in self._categories_in[first.name] else 0
            ranges.append(range(fewest, most + 1))
        return product(*ranges)


def _total_size(sized_symbol: SizedSymbol) -> int:
    _, size = sized_symbol
    return sum(size)


def _check_counted(grammar: Grammar, counted: Sequence[str]) -> None:
    """Refuse a counted category that no symbol of the grammar has."""
    categories = {category_of(symbol) for symbol in grammar.alternatives}
    for category in counted:
        if category not in categories:
            hint = did_you_mean(category, categories)
            cause = f'the counted symbol "{category}" is not in the grammar{hint}'
            raise InputError(cause, grammar.productions[0].file)
