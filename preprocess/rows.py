"""One example, and how it is laid out on a line."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

from hiergen.grammars.trees import Tokens, without_punctuation
from hiergen.options.fields import ignore

IN_DISTRIBUTION = ("train", "valid", "test")


class Row(NamedTuple):
    """Neither side holds the marker."""

    source: Tokens
    target: Tokens
    transformed: bool = True


Splits = dict[str, list[Row]]


class Part(NamedTuple):
    """One task's rows in a train that may hold several tasks."""

    task: str
    markers: Tokens
    rows: list[Row]
    shapes: Sequence[str] = ()


def quoted(row: Row) -> str:
    return f'"{" ".join(row.source)}" -> "{" ".join(row.target)}"'


def is_gen(split: str) -> bool:
    return split == "gen" or split.startswith("gen-")


def unpunctuated(splits: Splits) -> Splits:
    bare = {
        name: [Row(without_punctuation(s), without_punctuation(t), mark) for s, t, mark in rows]
        for name, rows in splits.items()
    }
    if bare == splits:
        ignore("punctuation", "finds no final . or ? to drop", False)
    return bare


def marker_of(markers: Tokens, transformed: bool) -> Tokens:
    return markers[:1] if transformed else markers[-1:]


def laid_out(row: Row, markers: Tokens, placement: str) -> tuple[Tokens, Tokens]:
    """The row as a model sees it."""
    marker = marker_of(markers, row.transformed)
    if placement == "decoder":
        return row.source, marker + row.target
    return (marker + row.source if placement == "start" else row.source + marker), row.target


def row_of(source: Tokens, target: Tokens, markers: Tokens, placement: str) -> Row:
    """The inverse of `laid_out`."""
    if not (marker := markers[:1]):
        return Row(source, target)
    if placement == "decoder":
        return Row(source, target[1:], target[:1] == marker)
    if placement == "start":
        return Row(source[1:], target, source[:1] == marker)
    return Row(source[:-1], target, source[-1:] == marker)


def stable_share(words: Tokens) -> float:
    """A number in [0, 1) that depends on the sentence alone, on every machine."""
    digest = hashlib.blake2b(" ".join(words).encode(), digest_size=6).digest()
    return int.from_bytes(digest, "big") / 2**48
