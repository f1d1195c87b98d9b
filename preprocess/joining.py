"""`--with`: another dataset's training rows, after the task's own."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hiergen import files
from hiergen.errors import InputError
from hiergen.grammars.language import CLASSIFY, NEXT_SYMBOL
from hiergen.grammars.trees import without_punctuation
from hiergen.preprocess.audit import Audit
from hiergen.preprocess.configured import ConfiguredTask
from hiergen.preprocess.dataset import Dataset
from hiergen.preprocess.leaks import GenRows
from hiergen.preprocess.rows import Part, Row, Splits, is_gen, marker_of

log = logging.getLogger(__name__)


def open_other(task: ConfiguredTask[Any], folder: Path, out: Path) -> Dataset:
    """With every check that needs none of the task's rows."""
    if folder.resolve() == out.resolve():
        raise InputError("cannot be both --with and --out; choose another folder", folder)
    other, options = Dataset.open(folder), task.options
    if "train" not in other.splits:
        raise InputError("has no train split for --with to add", folder)
    if task.setup in (CLASSIFY, NEXT_SYMBOL) and other.manifest.setup != task.setup:
        cause = f"is {other.manifest.setup} data, and a {task.setup} model can give no such output"
        raise InputError(cause, folder)
    same = ("trees", "marker", "punctuation")
    if options.trees and any(getattr(options, o) != getattr(other.options, o) for o in same):
        cause = "needs --trees too, and the same --marker and punctuation, to give its trees"
        raise InputError(cause, folder)
    return other


def parts_to_join(task: ConfiguredTask[Any], splits: Splits, other: Dataset) -> list[Part]:
    """The other's rows, less those that valid or TEST has."""
    gen = [row for name in filter(is_gen, splits) for row in splits[name]]
    GenRows(gen, task.markers, task.setup).refuse_in(other)
    tested = {
        (without_punctuation(row.source), marker_of(task.markers, row.transformed))
        for name in ("valid", "test")
        for row in splits.get(name, [])
    }
    shapes = files.read_lines(other.folder / "trees/train.shapes") if task.options.trees else []
    parts, start = [], 0
    for whole in other.training_parts():
        part = _in_layout_of(task, whole)
        kept = [
            at
            for at, row in enumerate(part.rows)
            if (without_punctuation(row.source), marker_of(part.markers, row.transformed))
            not in tested
        ]
        trees = [shapes[start + at] for at in kept] if shapes else []
        parts.append(part._replace(rows=[part.rows[at] for at in kept], shapes=trees))
        start += len(part.rows)
    if not any(part.rows for part in parts):
        raise InputError("has no training row that is not in valid or test", other.folder)
    if left_out := start - sum(len(part.rows) for part in parts):
        log.warning(
            "--with leaves out %d rows of %s, which are in valid or test", left_out, other.folder
        )
    return [part for part in parts if part.rows]


def _in_layout_of(task: ConfiguredTask[Any], part: Part) -> Part:
    if task.options.marker == "decoder" and not part.markers:  # every target's first token is given
        part = part._replace(markers=(part.task.upper().replace(" ", "-"),))
    if task.options.punctuation:
        return part
    bare = [Row(without_punctuation(s), without_punctuation(t), mark) for s, t, mark in part.rows]
    return part._replace(rows=bare)


def judge_joined(task: ConfiguredTask[Any], parts: Sequence[Part], audit: Audit) -> None:
    """A model cannot tell rows that bear the task's own markers from the task's own rows."""
    meanings = {marker_of(task.markers, transformed): transformed for transformed in (False, True)}
    for part in parts:
        marked = ((row, marker_of(part.markers, row.transformed)) for row in part.rows)
        alike = [row._replace(transformed=meanings[m]) for row, m in marked if m in meanings]
        audit.add_joined(part, task.evidence_from(alike))
