"""Number a grammar's trees of each size, so that they can be listed or drawn uniformly.

A tree's size is how many nodes it has of each counted category: (n, m) for a^n b^m c^m d^n.
"""

import sys
from collections.abc import Iterator, Sequence
from itertools import product

from hiergen.errors import InputError, did_you_mean
from hiergen.grammars.syntax.grammar import Grammar, Production, Symbol
from hiergen.grammars.trees import Tree, category_of
from hiergen.limits import MAX_WORDS

Size = tuple[int, ...]
Parts = tuple[tuple[str, Size] | str, ...]  # a right side, with a size for each symbol


class Derivations:
    def __init__(self, grammar: Grammar, counted: Sequence[str]) -> None:
        categories = set(map(category_of, grammar.alternatives))
        for category in counted:
            if category not in categories:
                cause = f'the counted symbol "{category}" is not in the grammar'
                raise InputError(
                    cause + did_you_mean(category, categories), grammar.productions[0].file
                )
        self.grammar, self.counted = grammar, list(counted)
        self.holds = {
            symbol: {category_of(s) for s in (symbol, *grammar.below[symbol])}
            for symbol in grammar.alternatives
        }
        self._ways: dict[tuple[str, Size], list[tuple[Parts, int]] | None] = {}
        self._trees: dict[tuple[str, Size, int], Tree] = {}
        sys.setrecursionlimit(max(sys.getrecursionlimit(), 10 * MAX_WORDS))

    def count(self, size: Size, symbol: str | None = None) -> int:
        return sum([ways for _, ways in self._splits(symbol or self.grammar.start, size)])

    def tree(self, size: Size, rank: int, symbol: str | None = None) -> Tree:
        """The tree with this rank, from 0 to `count(size) - 1`. Trees share their subtrees."""
        symbol = symbol or self.grammar.start
        key = symbol, size, rank
        if key not in self._trees:
            for parts, ways in self._splits(symbol, size):  # noqa: B007
                if rank < ways:
                    break
                rank -= ways
            children: list[Tree | str] = []
            for part in parts:
                if isinstance(part, str):
                    children.append(part)
                else:
                    rank, own = divmod(rank, self.count(part[1], part[0]))
                    children.append(self.tree(part[1], own, part[0]))
            self._trees[key] = Tree(symbol, children)
        return self._trees[key]

    def _splits(self, symbol: str, size: Size) -> list[tuple[Parts, int]]:
        """Each way to share the size among a rule's symbols, with its number of trees."""
        if (symbol, size) not in self._ways:
            self._ways[symbol, size] = None
            left = tuple(
                [n - (c == category_of(symbol)) for n, c in zip(size, self.counted, strict=True)]
            )
            found = []
            for production in self.grammar.alternatives[symbol] if min(left) >= 0 else []:
                for parts in list(self._shares(production, 0, left)):
                    ways = 1
                    sized = [part for part in parts if not isinstance(part, str)]
                    # Smallest first: an empty share rules out a left recursion before it loops.
                    for child, share in sorted(sized, key=lambda part: sum(part[1])):
                        ways = ways and ways * self.count(share, child)
                    if ways:
                        found.append((parts, ways))
            self._ways[symbol, size] = found
        if (known := self._ways[symbol, size]) is None:
            raise self.grammar.alternatives[symbol][0].error(
                f'"{symbol}" is recursive but not counted, so a size has endlessly many trees'
            )
        return known

    def _shares(self, production: Production, at: int, size: Size) -> Iterator[Parts]:
        if at == len(production.right):
            if not any(size):
                yield ()
            return
        item = production.right[at]
        if isinstance(item, str):
            yield from ((item, *rest) for rest in self._shares(production, at + 1, size))
            return
        later = [self.holds[i.name] for i in production.right[at + 1 :] if isinstance(i, Symbol)]
        options = [
            range(
                0 if any(c in h for h in later) else n, 1 + (n if c in self.holds[item.name] else 0)
            )
            for n, c in zip(size, self.counted, strict=True)
        ]
        for own in product(*options):
            others = tuple(n - taken for n, taken in zip(size, own, strict=True))
            yield from (
                ((item.name, own), *rest) for rest in self._shares(production, at + 1, others)
            )
