"""Parse trees, and the operations that rules are written with."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from typing import Any

import nltk

Tokens = tuple[str, ...]
FINAL_PUNCTUATION = (".", "?")


class Tree(nltk.ImmutableTree):
    """An NLTK tree that cannot change, and so can keep its `words` and `category` at hand.

    The operations below tell nodes apart by identity: two nodes with the same words differ.
    """

    __slots__ = ("_label", "category", "words")
    category: str
    words: Tokens

    def __init__(self, label: str, children: Iterable["Tree | str"]) -> None:
        list.extend(self, children)
        words: Tokens = ()
        for child in self:
            words += (child,) if isinstance(child, str) else child.words
        self._label, self.category, self.words = label, category_of(label), words

    def __hash__(self) -> int:
        return hash((self._label, self.words))

    def __reduce__(self) -> tuple[Any, ...]:
        return Tree, (self._label, list(self))

    def leaves(self) -> list[str]:
        return list(self.words)

    @property
    def text(self) -> str:
        return " ".join(self.words)

    @property
    def tags(self) -> frozenset[str]:
        """What the label says beyond the category: {"pl"} for `N_pl` and for `N[NUM=pl]`."""
        return _tags_of(self._label)


@cache
def category_of(label: str) -> str:
    return re.split(r"[_\[]", label)[0]


@cache
def _tags_of(label: str) -> frozenset[str]:
    name, _, features = label.partition("[")
    values = re.findall(r"=\s*'?(\w+)|(?<![\w'])([+-]\w+)", features)
    return frozenset([*name.split("_")[1:], *(value or switch for value, switch in values)])


def children(tree: Tree, *categories: str) -> list[Tree]:
    """The node's children of these categories."""
    return [c for c in tree if not isinstance(c, str) and c.category in categories]


def path(tree: Tree, *categories: str) -> Tree:
    """Step down to the first child of each category in turn; the root may be named first."""
    for step, category in enumerate(categories):
        for child in tree:
            if not isinstance(child, str) and child.category == category:
                tree = child
                break
        else:
            if step or tree.category != category:
                raise LookupError(f'{tree.label()} "{tree.text}" has no child {category}')
    return tree


def find_all(tree: Tree, *categories: str) -> list[Tree]:
    """The nodes of these categories at any depth below `tree`, from left to right."""
    found = []
    for child in tree:
        if not isinstance(child, str):
            if child.category in categories:
                found.append(child)
            if len(child.words) != 1 or isinstance(next(iter(child)), Tree):
                found += find_all(child, *categories)
    return found


def depth(tree: Tree, *categories: str) -> int:
    """How many nodes of these categories stand inside one another, at most."""
    below = [depth(child, *categories) for child in tree if not isinstance(child, str)]
    return max(below, default=0) + (tree.category in categories)


def position(tree: Tree, node: Tree) -> int:
    """The index in the sentence of the node's first word."""
    found = _offset(tree, node)
    if found is None:
        raise LookupError(f'{node.label()} "{node.text}" is not a node of this tree')
    return found


def _offset(tree: Tree, node: Tree) -> int | None:
    if tree is node:
        return 0
    start = 0
    for child in tree:
        if isinstance(child, str):
            start += 1
        elif (inside := _offset(child, node)) is not None:
            return start + inside
        else:
            start += len(child.words)
    return None


Replacement = Sequence[Tree | str] | Tree | str


def substitute(tree: Tree, *changes: tuple[Tree, Replacement]) -> Tree:
    """A copy with each (node, replacement) made. An empty replacement deletes the node."""
    pending = {id(n): [new] if isinstance(new, Tree | str) else new for n, new in changes}
    if id(tree) in pending:
        return Tree(tree.label(), pending[id(tree)])
    result = _substitute(tree, pending)
    if pending:
        raise LookupError("a node to replace is not part of this tree")
    return result


def _substitute(tree: Tree, pending: dict[int, Sequence[Tree | str]]) -> Tree:
    new: list[Tree | str] = []
    before = len(pending)
    for child in tree:
        if isinstance(child, str) or not pending:
            new.append(child)
        elif id(child) in pending:
            new += pending.pop(id(child))
        else:
            new.append(_substitute(child, pending))
    return tree if len(pending) == before else Tree(tree.label(), new)


def front(tree: Tree, at: Tree) -> Tree:
    """Move a node to the start of the sentence."""
    return Tree(tree.label(), [at, *substitute(tree, (at, []))])


def end_with(tree: Tree, *ending: Tree | str) -> Tree:
    """Put `ending` in place of the sentence's final punctuation, or after its last word."""
    return Tree(tree.label(), [*_unpunctuated(tree), *ending])


def _unpunctuated(tree: Tree) -> list[Tree | str]:
    if not tree.words or tree.words[-1] not in FINAL_PUNCTUATION:
        return list(tree)
    *rest, last = [child for child in tree if isinstance(child, str) or child.words]
    if isinstance(last, str) or len(last.words) == 1:
        return rest
    return [*rest, Tree(last.label(), _unpunctuated(last))]


def without_punctuation(words: Tokens) -> Tokens:
    return words[:-1] if words and words[-1] in FINAL_PUNCTUATION else words


def with_words(tree: Tree, next_word: Callable[[], str]) -> Tree:
    """The same structure over other words."""
    return Tree(
        tree._label, [next_word() if isinstance(c, str) else with_words(c, next_word) for c in tree]
    )


def align(source: Tokens, output: Tokens, lemmas: Mapping[str, str] | None = None) -> list[int]:
    """For each source word, the index of its counterpart in the output, or -1.

    This is the alignment with the fewest edits. Forms with one entry in `lemmas` count as the
    same word. Ties go to the earlier source word, so an output that stops short is a prefix.
    """
    if lemmas:
        source = tuple([lemmas.get(word, word) for word in source])
        output = tuple([lemmas.get(word, word) for word in output])
    if source == output:
        return list(range(len(source)))
    # edits[i][j] turns source[i:] into output[j:]. A substitution costs more than one gap and
    # less than two, so among alignments of as many edits the one with most matches wins.
    gap, swap = 2, 3
    edits = [[gap * j for j in range(len(output), -1, -1)]]
    for word in reversed(source):
        below, row = edits[-1], [0] * len(output) + [edits[-1][-1] + gap]
        for j in range(len(output) - 1, -1, -1):
            paired = below[j + 1] + (0 if word == output[j] else swap)
            row[j] = min(paired, below[j] + gap, row[j + 1] + gap)
        edits.append(row)
    edits.reverse()
    links, i, j = [-1] * len(source), 0, 0
    while i < len(source) and j < len(output):
        if edits[i][j] == edits[i + 1][j + 1] + (0 if source[i] == output[j] else swap):
            links[i], i, j = j, i + 1, j + 1
        elif edits[i][j] == edits[i + 1][j] + gap:
            i += 1
        else:
            j += 1
    return links
