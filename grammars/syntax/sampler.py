"""Draw trees from a grammar by its weights, down to a depth limit.

A tree's depth is the greatest number of recursive symbols of one category that stand inside one
another: a relative clause in a relative clause has depth 2. At the limit, the rules that would
pass it are set aside and the others share their weight.
"""

import math
from bisect import bisect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, product
from random import Random
from typing import Any

from hiergen.errors import InputError
from hiergen.grammars.syntax.grammar import Grammar, Production, heights
from hiergen.grammars.trees import Tokens, Tree, category_of, with_words
from hiergen.limits import MAX_DEPTH, MAX_TREE_HEIGHT, MAX_WORDS

Nesting = tuple[int, ...]  # for each recursive category, how many stand above a node


class Sampler:
    def __init__(self, grammar: Grammar, max_depth: int) -> None:
        if not 1 <= max_depth <= MAX_DEPTH:
            raise InputError(f"the depth limit must be from 1 to {MAX_DEPTH}, not {max_depth}")
        self.grammar, self.max_depth = grammar, max_depth
        recursive = {s: category_of(s) for s in grammar.recursive}
        categories = sorted(set(recursive.values()))
        self.slots = {symbol: categories.index(category) for symbol, category in recursive.items()}
        self.finite = heights(p for p in grammar.productions if p.weight > 0)
        self.places: dict[tuple[str, Nesting], _Place | None] = {}
        self.top = (0,) * len(categories)
        if (root := self.place(grammar.start, self.top, 0)) is None:
            raise grammar.productions[0].error(
                f"no sentence can be drawn within depth {max_depth}: check that the rules that "
                "end a recursion have weights above zero, or raise --max-depth"
            )
        self.root = root

    def sample(self, rng: Random) -> Tree:
        return self.root.draw(rng.random)

    def everything(self, most: int) -> list[Tree] | None:
        """Every tree that can be drawn, or None if there are more than `most`."""
        if self.root.count(most) > most:
            return None
        # Copies, so that no node stands twice in a tree.
        return [with_words(tree, iter(tree.words).__next__) for tree in self.root.trees()]

    def depth(self, tree: Tree, above: Nesting | None = None) -> int:
        nesting = self._enter(tree.label(), above or self.top)
        below = [self.depth(child, nesting) for child in tree if not isinstance(child, str)]
        return max([0, *nesting, *below])

    def _enter(self, symbol: str, above: Nesting) -> Nesting:
        slot = self.slots.get(symbol)
        return above if slot is None else (*above[:slot], above[slot] + 1, *above[slot + 1 :])

    def place(self, symbol: str, above: Nesting, height: int) -> "_Place | None":
        """The symbol under these recursive ancestors, or None if no tree of it fits there."""
        if not (symbol in self.slots or self.slots.keys() & self.grammar.below[symbol]):
            above = self.top  # nothing below depends on it
        key = symbol, above
        if key not in self.places:
            if height > MAX_TREE_HEIGHT:
                raise self.grammar.alternatives[symbol][0].error(
                    f"trees grow past the limit of {MAX_TREE_HEIGHT} levels; lower --max-depth"
                )
            nesting = self._enter(symbol, above)
            place = _Place(self, symbol, nesting, height)
            fits = symbol in self.finite and max(nesting, default=0) <= self.max_depth
            self.places[key] = place if fits and place.has_a_tree() else None
        return self.places[key]


@dataclass
class _Place:
    """A symbol at one nesting, with the rules that still fit there."""

    sampler: Sampler
    symbol: str
    nesting: Nesting
    height: int
    counted: int | None = field(default=None, init=False)

    def _parts(self, production: Production) -> "list[_Place | str] | None":
        parts: list[_Place | str] = []
        for item in production.right:
            if isinstance(item, str):
                parts.append(item)
            elif place := self.sampler.place(item.name, self.nesting, self.height + 1):
                parts.append(place)
            else:
                return None
        return parts if production.weight > 0 else None

    def has_a_tree(self) -> bool:
        def lowest(production: Production) -> float:
            return max(
                (self.sampler.finite.get(s, math.inf) for s in production.symbols), default=0
            )

        rules = sorted(self.sampler.grammar.alternatives[self.symbol], key=lowest)
        return any(self._parts(production) is not None for production in rules)

    @cached_property
    def choices(self) -> "tuple[list[list[_Place | str]], list[float]]":
        """The right sides that fit, and the cut points in [0, 1) between them."""
        rules = self.sampler.grammar.alternatives[self.symbol]
        fitting = [(parts, p.weight) for p in rules if (parts := self._parts(p)) is not None]
        *cuts, total = accumulate(weight for _, weight in fitting)
        return [parts for parts, _ in fitting], [cut / total for cut in cuts]

    @cached_property
    def draw(self) -> Callable[[Callable[[], float]], Tree]:
        """A function from a source of randomness to a tree.

        Most of the time of `generate` is spent here, so it fills in each Tree itself.
        """
        (rights, cuts), symbol, category = self.choices, self.symbol, category_of(self.symbol)
        new, fill = Tree.__new__, list.extend
        fixed = [tuple(r) if all(isinstance(part, str) for part in r) else None for r in rights]

        def draw(random: Callable[[], float]) -> Tree:
            choice, tree = bisect(cuts, random()) if cuts else 0, new(Tree)
            words: Any = fixed[choice]
            children = words
            if words is None:
                words, children = (), []
                for part in rights[choice]:
                    if isinstance(part, str):
                        words += (part,)
                        children.append(part)
                    else:
                        children.append(child := part.draw(random))
                        words += child.words
                if len(words) > MAX_WORDS:
                    raise self._too_long(words)
            fill(tree, children)
            tree._label, tree.category, tree.words = symbol, category, words
            return tree

        return draw

    def _too_long(self, words: Tokens) -> InputError:
        return self.sampler.grammar.alternatives[self.symbol][0].error(
            f'"{self.symbol}" grew past the limit of {MAX_WORDS:,} words '
            f'("{" ".join(words[:8])} ..."): give its recursive rules less weight, '
            "or lower --max-depth"
        )

    def count(self, most: int) -> int:
        """The number of trees, or any number above `most`."""
        if self.counted is None:
            self.counted = 0
            for parts in self.choices[0]:
                ways = 1
                for part in parts:
                    if not isinstance(part, str) and ways <= most:
                        ways *= part.count(most)
                self.counted = min(most + 1, self.counted + ways)
                if self.counted > most:
                    break
        return self.counted

    def trees(self) -> Iterator[Tree]:
        for parts in self.choices[0]:
            options: list[Sequence[Tree | str]] = [
                [p] if isinstance(p, str) else list(p.trees()) for p in parts
            ]
            yield from (Tree(self.symbol, children) for children in product(*options))
