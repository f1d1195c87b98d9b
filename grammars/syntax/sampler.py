"""Draw trees from a grammar by its weights, down to a depth limit.

A tree's depth is the greatest number of recursive symbols of one category that stand inside one
another: a relative clause in a relative clause has depth 2. At the limit, the rules that would
pass it are set aside and the others share their weight.
"""

import math
from bisect import bisect
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate, product
from random import Random

from hiergen.errors import InputError
from hiergen.grammars.frames import FilledFrame, Frame, Parse
from hiergen.grammars.syntax.grammar import Grammar, Production, lowest_heights
from hiergen.grammars.trees import FINAL_PUNCTUATION, Tree, category_of, substitute, with_words
from hiergen.limits import MAX_DEPTH, MAX_TREE_HEIGHT, MAX_WORDS

MAX_FRAMES = 10_000  # that are kept, of which the commonest are among the first to be drawn

Nesting = tuple[int, ...]  # for each recursive category, how many of its nodes enclose a point
Uniform = Callable[[], float]  # each call gives a random number in [0, 1)


class Sampler:
    """Draws the trees of one grammar that are no deeper than `max_depth`."""

    def __init__(self, grammar: Grammar, max_depth: int) -> None:
        if not 1 <= max_depth <= MAX_DEPTH:
            raise InputError(f"the depth limit must be from 1 to {MAX_DEPTH}, not {max_depth}")
        self.grammar = grammar
        self.max_depth = max_depth

        categories = sorted({category_of(symbol) for symbol in grammar.recursive})
        # For each recursive symbol, the index of its category's count in a Nesting.
        self.slots = {symbol: categories.index(category_of(symbol)) for symbol in grammar.recursive}
        self._no_nesting = (0,) * len(categories)
        drawable = [production for production in grammar.productions if production.weight > 0]
        self.lowest_heights = lowest_heights(drawable)
        self._nested_symbols: dict[tuple[str, Nesting], _NestedSymbol | None] = {}
        self._frames: dict[tuple[int, ...], Frame] = {}  # by the choices that derive them

        root = self.nested_symbol(grammar.start, self._no_nesting, height=0)
        if root is None:
            raise grammar.productions[0].error(
                f"no sentence can be drawn within depth {max_depth}: check that the rules that "
                "end a recursion have weights above zero, or raise --max-depth"
            )
        self._root = root

    def sample(self, rng: Random) -> Tree:
        """Draw one tree."""
        return self._root.sample(rng.random)

    def draw(self, rng: Random) -> Parse:
        """Draw what `sample` would, but build no tree if one of the same frame was drawn before."""
        choices: list[int] = []
        words: list[str] = []
        self._root.derive(rng.random, choices, words)
        key = tuple(choices)
        if key in self._frames:
            return FilledFrame(self._frames[key], tuple(words))
        tree = self._root.build(iter(choices), iter(words))
        if len(self._frames) < MAX_FRAMES:
            self._frames[key] = Frame(tree)
        return tree

    def redraw_part(self, tree: Tree, rng: Random) -> Tree:
        """Return a tree like this one, in which one node, taken at random, is drawn afresh."""
        nodes = list(self._nodes_under(self._no_nesting, tree, height=0))[1:]
        if not nodes:
            return self.sample(rng)
        node, above, height = nodes[int(rng.random() * len(nodes))]
        symbol = self.nested_symbol(node.label(), above, height)
        assert symbol is not None  # since the node itself was drawn there
        return substitute(tree, (node, symbol.sample(rng.random)))

    def _nodes_under(
        self, above: Nesting, tree: Tree, height: int
    ) -> Iterator[tuple[Tree, Nesting, int]]:
        """Yield each node of a subtree, with the nesting and the number of its ancestors."""
        yield tree, above, height
        nesting = self._nesting_inside(tree.label(), above)
        for child in tree:
            if not isinstance(child, str):
                yield from self._nodes_under(nesting, child, height + 1)

    def everything(self, most: int) -> list[Tree] | None:
        """Return every tree that can be drawn, or None if there are more than `most`."""
        if self._root.count_trees(most) > most:
            return None
        # Listed trees share their subtrees. They are copied, so that no node stands twice in one.
        return [with_words(tree, iter(tree.words)) for tree in self._root.all_trees()]

    def depth(self, tree: Tree) -> int:
        """Return the tree's depth, in the sense of the depth limit."""
        return self._depth_under(self._no_nesting, tree)

    def _depth_under(self, above: Nesting, tree: Tree) -> int:
        """Return the greatest depth reached in a subtree whose ancestors have this nesting."""
        nesting = self._nesting_inside(tree.label(), above)
        deepest = max(nesting, default=0)
        for child in tree:
            if not isinstance(child, str):
                deepest = max(deepest, self._depth_under(nesting, child))
        return deepest

    def _nesting_inside(self, symbol: str, above: Nesting) -> Nesting:
        """Return `above`, with one more of the symbol's category if the symbol is recursive."""
        if symbol not in self.slots:
            return above
        nesting = list(above)
        nesting[self.slots[symbol]] += 1
        return tuple(nesting)

    def _leads_to_recursion(self, symbol: str) -> bool:
        """Return whether the symbol is recursive, or a recursive symbol can occur under it."""
        return not self.grammar.below[symbol].isdisjoint(self.slots)

    def nested_symbol(self, symbol: str, above: Nesting, height: int) -> "_NestedSymbol | None":
        """Return the symbol under ancestors with this nesting, or None if no tree of it fits there.

        `height` is the number of those ancestors.
        """
        if not self._leads_to_recursion(symbol):
            above = self._no_nesting  # its trees are the same anywhere, so one entry serves
        key = (symbol, above)
        if key in self._nested_symbols:
            return self._nested_symbols[key]
        if height > MAX_TREE_HEIGHT:
            raise self.grammar.alternatives[symbol][0].error(
                f"trees grow past the limit of {MAX_TREE_HEIGHT} levels; lower --max-depth"
            )
        nesting = self._nesting_inside(symbol, above)
        nested = _NestedSymbol(self, symbol, nesting, height)
        within_limit = max(nesting, default=0) <= self.max_depth
        if symbol in self.lowest_heights and within_limit and nested.has_a_tree():
            self._nested_symbols[key] = nested
        else:
            self._nested_symbols[key] = None
        return self._nested_symbols[key]


class _NestedSymbol:
    """A symbol at one nesting, with those of its productions that stay within the depth limit."""

    def __init__(self, sampler: Sampler, symbol: str, nesting: Nesting, height: int) -> None:
        self.sampler = sampler
        self.symbol = symbol
        self.nesting = nesting
        self.height = height
        self.productions = sampler.grammar.alternatives[symbol]
        self._tree_count: int | None = None

    def has_a_tree(self) -> bool:
        """Return whether any production can be drawn here."""
        # The productions with the lowest trees are tried first, which keeps the search shallow.
        lowest_first = sorted(self.productions, key=self._lowest_height)
        return any(self._parts(production) is not None for production in lowest_first)

    def _lowest_height(self, production: Production) -> float:
        """Return the height that the production's children need, at the least."""
        heights = self.sampler.lowest_heights
        return max([heights.get(symbol, math.inf) for symbol in production.symbols], default=0)

    def _parts(self, production: Production) -> "Parts | None":
        """Return the production's words and nested symbols, or None if it cannot be drawn here."""
        parts: Parts = []
        for item in production.right:
            if isinstance(item, str):
                parts.append(item)
                continue
            child = self.sampler.nested_symbol(item.name, self.nesting, self.height + 1)
            if child is None:
                return None
            parts.append(child)
        if production.weight == 0:
            return None
        return parts

    @cached_property
    def choices(self) -> "list[tuple[Parts, float]]":
        """The right sides that can be drawn here, each with its weight."""
        choices = []
        for production in self.productions:
            parts = self._parts(production)
            if parts is not None:
                choices.append((parts, production.weight))
        return choices

    @cached_property
    def cut_points(self) -> list[float]:
        """The points that cut [0, 1) in proportion to the choices' weights: [1, 3] gives [0.25]."""
        *running_totals, total = accumulate(weight for _, weight in self.choices)
        return [running_total / total for running_total in running_totals]

    @cached_property
    def open_words(self) -> list[str] | None:
        """The word of each choice, if there are several and they all leave a tree's frame the same."""
        words = []
        for parts, _ in self.choices:
            if len(parts) != 1 or not isinstance(parts[0], str) or parts[0] in FINAL_PUNCTUATION:
                return None
            words.append(parts[0])
        return words if len(words) > 1 else None

    @cached_property
    def derive(self) -> Callable[[Uniform, list[int], list[str]], None]:
        """A function that draws a tree, but only appends its frame's choices and its words to two lists.

        `generate` spends more time there than anywhere else, so each part is looked into beforehand.
        """
        cut_points = self.cut_points
        right_sides = [[_step_for(part) for part in parts] for parts, _ in self.choices]

        def derive(uniform: Uniform, choices: list[int], words: list[str]) -> None:
            words_before = len(words)
            # A symbol with one right side uses up no random number.
            choice = bisect(cut_points, uniform()) if cut_points else 0
            choices.append(choice)
            for phrase, open_words, their_cut_points in right_sides[choice]:
                if their_cut_points:
                    words.append(open_words[bisect(their_cut_points, uniform())])
                elif phrase:
                    phrase.derive(uniform, choices, words)
                else:
                    words += open_words
            if len(words) - words_before > MAX_WORDS:
                raise self._too_long(words[words_before:])

        return derive

    def build(self, choices: Iterator[int], words: Iterator[str]) -> Tree:
        """Return the tree for which `derive` gave these choices and words."""
        children: list[Tree | str] = []
        for part in self.choices[next(choices)][0]:
            if isinstance(part, str):
                children.append(next(words))
            elif part.open_words:
                children.append(Tree(part.symbol, [next(words)]))
            else:
                children.append(part.build(choices, words))
        return Tree(self.symbol, children)

    def sample(self, uniform: Uniform) -> Tree:
        """Draw a tree of this symbol."""
        choices: list[int] = []
        words: list[str] = []
        self.derive(uniform, choices, words)
        return self.build(iter(choices), iter(words))

    def _too_long(self, words: Sequence[str]) -> InputError:
        """Return the error for a tree of this symbol that has too many words."""
        beginning = " ".join(words[:8])
        return self.productions[0].error(
            f'"{self.symbol}" grew past the limit of {MAX_WORDS:,} words ("{beginning} ..."): '
            "give its recursive rules less weight, or lower --max-depth"
        )

    def count_trees(self, most: int) -> int:
        """Return how many trees can be drawn here, or `most + 1` if there are more than `most`."""
        if self._tree_count is not None:
            return self._tree_count
        total = 0
        for parts, _ in self.choices:
            combinations = 1
            for part in parts:
                if not isinstance(part, str) and combinations <= most:
                    combinations *= part.count_trees(most)
            total += combinations
            if total > most:
                break
        self._tree_count = min(total, most + 1)
        return self._tree_count

    def all_trees(self) -> Iterator[Tree]:
        """Yield every tree that can be drawn here."""
        for parts, _ in self.choices:
            options: list[Sequence[Tree | str]] = []  # for each part, what can fill it
            for part in parts:
                if isinstance(part, str):
                    options.append([part])
                else:
                    options.append(list(part.all_trees()))
            for children in product(*options):
                yield Tree(self.symbol, children)


Parts = list[_NestedSymbol | str]  # a right side, with each symbol at its nesting


def _step_for(part: _NestedSymbol | str) -> tuple[_NestedSymbol | None, list[str], list[float]]:
    """Return a phrase to derive; or else the words to draw from, and their cut points if any."""
    if isinstance(part, str):
        return None, [part], []
    if part.open_words:
        return None, part.open_words, part.cut_points
    return part, [], []
