"""Frames: what sentences share when they differ only in which words fill their places.

A split has 100,000 sentences, but often only a few hundred frames. Whatever does not depend on the
words is therefore worked out once for a frame, and most sentences never need a tree of their own.
"""

from collections.abc import Hashable
from functools import cached_property
from typing import Any, NamedTuple

from hiergen.grammars.trees import FINAL_PUNCTUATION, Tokens, Tree, with_words

BLANK = "\0"  # with a position after it, this stands for the word in that position


class Frame:
    """The trees that differ from `example` only in the words under nodes that hold nothing but words.

    A "." or a "?" belongs to the frame, since the operations on trees look for them.
    """

    def __init__(self, example: Tree) -> None:
        self.example = example
        self.findings: dict[Hashable, Any] = {}  # what holds of every sentence of the frame

    @cached_property
    def blank(self) -> Tree:
        """The tree with a blank for each word. A rule's output for it makes a `Template`."""
        blanks = (
            word if word in FINAL_PUNCTUATION else f"{BLANK}{position}"
            for position, word in enumerate(self.example.words)
        )
        return with_words(self.example, blanks)


class FilledFrame(NamedTuple):
    """A parse whose tree has not been built."""

    frame: Frame
    words: Tokens


Parse = Tree | FilledFrame  # both have `words`


def tree_of(parse: Parse) -> Tree:
    """Return the tree of a parse, which is built if need be."""
    if isinstance(parse, Tree):
        return parse
    return with_words(parse.frame.example, iter(parse.words))


class Template:
    """A rule's output for any sentence of one frame, made from its output for the blank tree."""

    def __init__(self, blank_output: Tokens) -> None:
        # Each part is a position in the sentence, or a word that the rule adds.
        self.parts = [int(word[1:]) if word.startswith(BLANK) else word for word in blank_output]

    def filled(self, words: Tokens) -> Tokens:
        """Return the output for the sentence with these words."""
        return tuple([words[part] if isinstance(part, int) else part for part in self.parts])
