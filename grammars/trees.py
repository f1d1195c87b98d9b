"""Parse trees, and the operations that rules are written with."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any

import nltk

Tokens = tuple[str, ...]
FINAL_PUNCTUATION = (".", "?")

FEATURE_VALUE = re.compile(r"=\s*'?(\w+)")  # the pl of [NUM=pl] or [NUM='pl']
BOOLEAN_FEATURE = re.compile(r"(?<![\w'])[+-]\w+")  # the +WH of [+WH]


class Tree(nltk.ImmutableTree):
    """An NLTK tree that cannot change, and so can store its `words` and its `category`.

    The operations below tell nodes apart by identity: two nodes with the same words differ.
    """

    __slots__ = ("_label", "category", "holds_only_words", "words")
    category: str
    holds_only_words: bool  # as most nodes do, so a search saves time by not looking inside them
    words: Tokens

    def __init__(self, label: str, children: Iterable["Tree | str"]) -> None:
        list.extend(self, children)  # an immutable tree refuses self.extend
        words: Tokens = ()
        self.holds_only_words = True
        for child in self:
            if isinstance(child, str):
                words += (child,)
            else:
                words += child.words
                self.holds_only_words = False
        self._label = label
        self.category = category_of(label)
        self.words = words

    def __hash__(self) -> int:
        return hash((self._label, self.words))

    def __reduce__(self) -> tuple[Any, ...]:
        """Have pickle and copy call the constructor, since a tree cannot be filled in later."""
        return Tree, (self._label, list(self))

    def leaves(self) -> list[str]:
        """Return the words as a list, as NLTK's trees do."""
        return list(self.words)

    @property
    def text(self) -> str:
        """The words, joined by spaces."""
        return " ".join(self.words)

    @property
    def tags(self) -> frozenset[str]:
        """What the label says beyond the category: {"pl"} for `N_pl` and for `N[NUM=pl]`."""
        return _tags_of(self._label)


Replacement = Sequence[Tree | str] | Tree | str


@cache
def category_of(label: str) -> str:
    """Return the part of a label that rules see: "NP" for `NP_sg` and for `NP[NUM=sg]`."""
    return re.split(r"[_\[]", label)[0]


@cache
def _tags_of(label: str) -> frozenset[str]:
    """Return a label's suffixes and features: {"obj", "pl", "+WH"} for `NP_obj[NUM=pl, +WH]`."""
    name, _, features = label.partition("[")
    suffixes = name.split("_")[1:]
    values = FEATURE_VALUE.findall(features)
    booleans = BOOLEAN_FEATURE.findall(features)
    return frozenset(suffixes + values + booleans)


def children(tree: Tree, *categories: str) -> list[Tree]:
    """Return the node's children of these categories, from left to right."""
    return [child for child in tree if not isinstance(child, str) and child.category in categories]


def path(tree: Tree, *categories: str) -> Tree:
    """Step down to the first child of each category in turn, and return the node that is reached.

    The first category may be that of the root, so `path(tree, "S", "VP")` works whether S is the
    root or its child. A step that finds no such child raises a LookupError.
    """
    node = tree
    for step, category in enumerate(categories):
        for child in node:
            if not isinstance(child, str) and child.category == category:
                node = child
                break
        else:  # no child has this category
            names_the_root = step == 0 and tree.category == category
            if not names_the_root:
                raise LookupError(f'{node.label()} "{node.text}" has no child {category}')
    return node


def find_all(tree: Tree, *categories: str) -> list[Tree]:
    """Return the nodes of these categories at any depth below `tree`, from left to right."""
    found = []
    for child in tree:
        if isinstance(child, str):
            continue
        if child.category in categories:
            found.append(child)
        if not child.holds_only_words:
            found += find_all(child, *categories)
    return found


def depth(tree: Tree, *categories: str) -> int:
    """Return the greatest number of nodes of these categories that stand inside one another."""
    depths = [depth(child, *categories) for child in tree if not isinstance(child, str)]
    deepest = max(depths, default=0)
    if tree.category in categories:
        return deepest + 1
    return deepest


def position(tree: Tree, node: Tree) -> int:
    """Return the index in the sentence of the node's first word."""
    index = _words_before(tree, node)
    if index is None:
        raise LookupError(f'{node.label()} "{node.text}" is not a node of this tree')
    return index


def _words_before(tree: Tree, node: Tree) -> int | None:
    """Return how many of the tree's words precede the node, or None if it is not in the tree."""
    if tree is node:
        return 0
    before_child = 0
    for child in tree:
        if isinstance(child, str):
            before_child += 1
            continue
        within_child = _words_before(child, node)
        if within_child is not None:
            return before_child + within_child
        before_child += len(child.words)
    return None


def substitute(tree: Tree, *changes: tuple[Tree, Replacement]) -> Tree:
    """Return a copy of the tree in which each (node, replacement) pair's node is replaced.

    A replacement is a word, a tree, or a list of these. An empty list deletes the node.
    """
    pending: dict[int, Sequence[Tree | str]] = {}
    for node, replacement in changes:
        if isinstance(replacement, Tree | str):
            replacement = [replacement]
        pending[id(node)] = replacement
    if id(tree) in pending:
        return Tree(tree.label(), pending[id(tree)])
    result = _replace_below(tree, pending)
    if pending:
        raise LookupError("a node to replace is not part of this tree")
    return result


def _replace_below(tree: Tree, pending: dict[int, Sequence[Tree | str]]) -> Tree:
    """Replace the nodes whose ids are in `pending`, and remove from it those that were found."""
    pending_at_start = len(pending)
    new_children: list[Tree | str] = []
    for child in tree:
        if isinstance(child, str) or not pending:
            new_children.append(child)
        elif id(child) in pending:
            new_children += pending.pop(id(child))
        elif child.holds_only_words:
            new_children.append(child)
        else:
            new_children.append(_replace_below(child, pending))
    if len(pending) == pending_at_start:  # nothing in this subtree was replaced
        return tree
    return Tree(tree.label(), new_children)


def front(tree: Tree, at: Tree) -> Tree:
    """Return a copy of the tree in which the node `at` has moved to the start of the sentence."""
    rest = substitute(tree, (at, []))
    return Tree(tree.label(), [at, *rest])


def end_with(tree: Tree, *ending: Tree | str) -> Tree:
    """Return a copy with `ending` in place of the final punctuation, or after the last word."""
    return Tree(tree.label(), [*_children_without_punctuation(tree), *ending])


def _children_without_punctuation(tree: Tree) -> list[Tree | str]:
    """Return the node's children, less a final "." or "?", however deep that is attached."""
    if not tree.words or tree.words[-1] not in FINAL_PUNCTUATION:
        return list(tree)
    *rest, last = [child for child in tree if isinstance(child, str) or child.words]
    if isinstance(last, str) or len(last.words) == 1:  # the last child is the punctuation
        return rest
    return [*rest, Tree(last.label(), _children_without_punctuation(last))]


def without_punctuation(words: Tokens) -> Tokens:
    """Return the words, less a final "." or "?"."""
    if words and words[-1] in FINAL_PUNCTUATION:
        return words[:-1]
    return words


def with_words(tree: Tree, words: Iterator[str]) -> Tree:
    """Return a tree of the same structure, whose leaves are taken in turn from `words`."""
    new_children: list[Tree | str] = []
    for child in tree:
        if isinstance(child, str):
            new_children.append(next(words))
        else:
            new_children.append(with_words(child, words))
    return Tree(tree._label, new_children)
