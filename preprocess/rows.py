"""One example, and how it is laid out on a line."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

from hiergen.errors import InputError
from hiergen.grammars.trees import Tokens, without_punctuation

IN_DISTRIBUTION = ("train", "valid", "test")


class Row(NamedTuple):
    """One example. Neither side holds the marker."""

    source: Tokens
    target: Tokens
    transformed: bool = True  # false if the row has the identity marker, and is only to be copied

    def without_punctuation(self) -> "Row":
        """Return the row without the final . or ? of either side."""
        source, target = without_punctuation(self.source), without_punctuation(self.target)
        return Row(source, target, self.transformed)


Splits = dict[str, list[Row]]


class Part(NamedTuple):
    """One task's rows in a train that may hold several tasks."""

    task: str
    markers: Tokens
    rows: list[Row]
    shapes: Sequence[str] = ()


def quoted(row: Row) -> str:
    """Write a row as a message shows it."""
    return f'"{" ".join(row.source)}" -> "{" ".join(row.target)}"'


def is_gen(split: str) -> bool:
    """Whether the split is one of those that test generalisation."""
    return split == "gen" or split.startswith("gen-")


def unpunctuated(splits: Splits) -> Splits:
    """Carry out --no-punctuation, or refuse it if there is nothing to drop."""
    bare = {name: [row.without_punctuation() for row in rows] for name, rows in splits.items()}
    if bare == splits:
        raise InputError("--no-punctuation finds no final . or ? to drop")
    return bare


def marker_of(markers: Tokens, transformed: bool) -> Tokens:
    """Return the marker of a transformed or a copied row, or nothing if the task has none."""
    return markers[:1] if transformed else markers[-1:]


def laid_out(row: Row, markers: Tokens, placement: str) -> tuple[Tokens, Tokens]:
    """Return the source and the target as a model sees them, with the marker in its place."""
    marker = marker_of(markers, row.transformed)
    if placement == "decoder":
        return row.source, marker + row.target
    if placement == "start":
        return marker + row.source, row.target
    return row.source + marker, row.target


def row_of(source: Tokens, target: Tokens, markers: Tokens, placement: str) -> Row:
    """Take the marker off a pair of lines. This is the inverse of `laid_out`."""
    if not markers:
        return Row(source, target)
    marker = markers[:1]
    if placement == "decoder":
        return Row(source, target[1:], target[:1] == marker)
    if placement == "start":
        return Row(source[1:], target, source[:1] == marker)
    return Row(source[:-1], target, source[-1:] == marker)


def stable_share(words: Tokens) -> float:
    """A number in [0, 1) that depends on the sentence alone, on every machine."""
    digest = hashlib.blake2b(" ".join(words).encode(), digest_size=6).digest()
    return int.from_bytes(digest, "big") / 2**48
