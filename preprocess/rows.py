"""One example, and how it is laid out on a line."""

import hashlib
from typing import NamedTuple

from hiergen.grammars.catalog import AnyTask
from hiergen.grammars.task import Task
from hiergen.grammars.trees import Tokens, without_punctuation

IN_DISTRIBUTION = ("train", "valid", "test")


class Row(NamedTuple):
    """Neither side holds the marker."""

    source: Tokens
    target: Tokens
    transformed: bool = True

    def unpunctuated(self) -> "Row":
        return Row(
            without_punctuation(self.source), without_punctuation(self.target), self.transformed
        )


Splits = dict[str, list[Row]]


def is_gen(split: str) -> bool:
    return split == "gen" or split.startswith("gen-")


def markers_of(task: AnyTask) -> Tokens:
    """The task's marker and then its identity marker, as far as it has them."""
    return (
        tuple(filter(None, (task.marker, task.identity_marker))) if isinstance(task, Task) else ()
    )


def marker_of(markers: Tokens, transformed: bool) -> Tokens:
    return markers[:1] if transformed else markers[-1:]


def laid_out(row: Row, markers: Tokens, placement: str) -> tuple[Tokens, Tokens]:
    """The row as a model sees it."""
    marker = marker_of(markers, row.transformed)
    if placement == "decoder":
        return row.source, marker + row.target
    return (marker + row.source if placement == "start" else row.source + marker), row.target


def stable_share(words: Tokens) -> float:
    """A number in [0, 1) that depends on the sentence alone, on every machine."""
    digest = hashlib.blake2b(" ".join(words).encode(), digest_size=6).digest()
    return int.from_bytes(digest, "big") / 2**48
