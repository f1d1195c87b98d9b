"""Recognise a task's markers, such as QUEST and DECL, in any spelling and at either end of a text."""

import re
from collections.abc import Container, Sequence
from pathlib import Path
from typing import ClassVar, Protocol

from hiergen.errors import InputError
from hiergen.grammars.syntax.grammar import Grammar
from hiergen.preprocess.readers.columns import SAMPLE
from hiergen.preprocess.readers.tokenisers import SPECIAL_SYMBOL, join_subwords, text_span

FIRST = 0
LAST = -1
SHORTEST_ABBREVIATION = 3  # letters
AFTER_PUNCTUATION = re.compile(r"(?<=[.?:])(?=\w)")  # as in "swim.QUEST" and "quest:the"


class MarkedTask(Protocol):
    """What the reader needs to know of a task."""

    name: str
    may_be_empty: ClassVar[bool]  # whether a source may be the empty string

    @property
    def markers(self) -> Sequence[str]:
        """The marker of the transformation, and then the identity marker, if the task has them."""

    @property
    def grammars(self) -> Sequence[Grammar]:
        """The grammars that a file's sentences may come from."""


def marker_meaning(token: str, markers: Sequence[str], words: Container[str] = ()) -> bool | None:
    """Return True if the token is the first marker, False if it is the identity marker, else None.

    `quest`, `QUEST:`, `<quest>` and `question` are all QUEST, and `passiv` is PASSIVE. But one of
    the task's `words` that merely starts like a marker, as `declared` does, is no marker.
    """
    names = [marker.casefold() for marker in markers]
    written = token.strip(":<>[] ").casefold()
    matches = [name for name in names if name in (written, token.casefold())]
    is_word = token in words or token[:1].lower() + token[1:] in words
    if not matches and not is_word:
        matches = [name for name in names if _is_longer_or_shorter_form(written, name)]
    if len(matches) != 1:
        return None
    return matches[0] == names[0]


def _is_longer_or_shorter_form(written: str, marker: str) -> bool:
    """Whether a single word abbreviates the marker, or spells it out."""
    if any(separator in written for separator in ' ,;|"'):
        return False
    if min(len(written), len(marker)) < SHORTEST_ABBREVIATION:
        return False
    return marker.startswith(written) or written.startswith(marker)


def split_edge(
    text: str, end: int, markers: Sequence[str], words: Container[str] = ()
) -> tuple[str, str]:
    """Return the text's FIRST or LAST word, which may be a marker, and the rest of the text.

    A tokeniser's special symbols are passed over, and stay in the rest. Its subwords are joined,
    unless they are among the task's `words`.
    """
    names = [marker.casefold() for marker in markers]
    tokens = SPECIAL_SYMBOL.sub(r" \1 ", join_subwords(text, words)).split()
    span = text_span(tokens, kept=names)
    if not span:
        return "", text
    position = span[end]
    token = tokens[position]
    pieces = [token] if token.casefold() in names else AFTER_PUNCTUATION.split(token)
    edge = pieces.pop(end)
    tokens[position] = "".join(pieces)
    return edge, " ".join(token for token in tokens if token)


class MarkerReader:
    """Reads the markers of one task in the columns of a file."""

    def __init__(self, task: MarkedTask) -> None:
        self.task = task
        self.words = {word for grammar in task.grammars for word in grammar.words}
        self._meanings: dict[str, bool | None] = {}

    def meaning(self, token: str) -> bool | None:
        """Return the token's `marker_meaning` for this task."""
        if token not in self._meanings:
            self._meanings[token] = marker_meaning(token, self.task.markers, self.words)
        return self._meanings[token]

    def are_markers(self, tokens: Sequence[str]) -> bool:
        """Whether most of the tokens are markers."""
        sample = tokens[:SAMPLE]
        markers = sum(self.meaning(token) is not None for token in sample)
        return 2 * markers > len(sample)

    def are_marked_at(self, texts: Sequence[str], end: int) -> bool:
        """Whether most of the texts have a marker as their FIRST or LAST word."""
        edges = [split_edge(text, end, self.task.markers, self.words)[0] for text in texts[:SAMPLE]]
        return self.are_markers(edges)

    def read(self, tokens: Sequence[str], file: Path, lines: Sequence[int]) -> list[bool]:
        """Return whether each marker asks for the transformation. Any other token is refused."""
        transformed = []
        for token, line in zip(tokens, lines, strict=True):
            meaning = self.meaning(token)
            if meaning is None:
                markers = " or ".join(self.task.markers)
                cause = f'has "{token}" where the marker {markers} of {self.task.name} belongs'
                raise InputError(cause, file, line)
            transformed.append(meaning)
        return transformed
