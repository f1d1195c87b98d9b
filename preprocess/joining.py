"""`--with`: add another dataset's training rows to train, after the task's own."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from hiergen import files
from hiergen.errors import InputError
from hiergen.grammars.language import CLASSIFY, NEXT_SYMBOL
from hiergen.grammars.trees import Tokens, without_punctuation
from hiergen.options.data import DataOptions
from hiergen.preprocess.audit import Audit
from hiergen.preprocess.configured import ConfiguredTask
from hiergen.preprocess.dataset import Dataset
from hiergen.preprocess.leaks import GenRows, TrainingRows
from hiergen.preprocess.rows import Part, Row, Splits, is_gen, marker_of

log = logging.getLogger(__name__)

MarkedSource = tuple[Tokens, Tokens]  # a source without its final punctuation, and its marker


def open_joined(task: ConfiguredTask[Any], folder: Path, out: Path) -> Dataset:
    """Open the dataset of `--with`, and make every check that needs none of the task's rows."""
    if folder.resolve() == out.resolve():
        raise InputError("cannot be both --with and --out; choose another folder", folder)
    other = Dataset.open(folder)
    if "train" not in other.splits:
        raise InputError("has no train split for --with to add", folder)
    if other.manifest.is_alone:
        raise InputError("has sentences alone, with no sources for --with to add", folder)
    if task.setup in (CLASSIFY, NEXT_SYMBOL) and other.manifest.setup != task.setup:
        cause = f"is {other.manifest.setup} data, and a {task.setup} model can give no such output"
        raise InputError(cause, folder)
    if task.options.trees and not _has_trees_for(other.options, task.options):
        cause = "needs --trees too, and the same --marker and punctuation, to give its trees"
        raise InputError(cause, folder)
    return other


def _has_trees_for(other: DataOptions, wanted: DataOptions) -> bool:
    """A tree's shape includes the marker and the punctuation, so both must be laid out alike."""
    return other.trees and other.marker == wanted.marker and other.punctuation == wanted.punctuation


def parts_to_join(task: ConfiguredTask[Any], splits: Splits, other: Dataset) -> list[Part]:
    """Return the other dataset's training rows, task by task, in the layout of this task.

    Rows that the task's train, valid or TEST already has are left out. A GEN row among them is refused.
    """
    gen_rows = [row for name in filter(is_gen, splits) for row in splits[name]]
    GenRows(gen_rows, task.markers, task.setup).refuse_in(TrainingRows.of(other))
    tested_rows = splits.get("valid", []) + splits.get("test", [])
    tested = {_marked_source(row, task.markers) for row in tested_rows}

    own = {
        (row.without_punctuation(), marker_of(task.markers, row.transformed))
        for row in splits["train"]
    }

    def is_new(row: Row, markers: Tokens) -> bool:
        # A row with one of train's sources and another target stays, for the audit to refuse.
        is_in_train = (row.without_punctuation(), marker_of(markers, row.transformed)) in own
        return not is_in_train and _marked_source(row, markers) not in tested

    offered = _training_parts(other, with_shapes=task.options.trees)
    parts = [_filtered(_in_layout(part, task.options), is_new) for part in offered]
    if not _count_rows(parts):
        cause = "adds nothing: each of its training rows is already in train, valid or test"
        raise InputError(cause, other.folder)
    left_out = _count_rows(offered) - _count_rows(parts)
    if left_out:
        message = "--with leaves out %d rows of %s, which are already in train, valid or test"
        log.warning(message, left_out, other.folder)
    return [part for part in parts if part.rows]


def joined_dose_lines(other: Dataset, joined: Sequence[Part], own_rows: int) -> list[int]:
    """Return the lines of the new train on which the other dataset's dose now stands."""
    offered = [row for part in other.training_parts() for row in part.rows]
    dose = {offered[line - 1].without_punctuation() for line in other.manifest.dose_lines}
    rows = [row for part in joined for row in part.rows]
    numbered = enumerate(rows, own_rows + 1)
    return [line for line, row in numbered if row.without_punctuation() in dose]


def _count_rows(parts: Sequence[Part]) -> int:
    return sum(len(part.rows) for part in parts)


def _marked_source(row: Row, markers: Tokens) -> MarkedSource:
    return without_punctuation(row.source), marker_of(markers, row.transformed)


def _training_parts(dataset: Dataset, with_shapes: bool) -> list[Part]:
    """Return each task's rows in the dataset's train, with their trees' shapes if asked for."""
    shapes = files.read_lines(dataset.folder / "trees/train.shapes") if with_shapes else []
    parts = []
    start = 0
    for part in dataset.training_parts():
        end = start + len(part.rows)
        parts.append(part._replace(shapes=shapes[start:end]))
        start = end
    return parts


def _in_layout(part: Part, options: DataOptions) -> Part:
    """Give another task's rows the marker and the punctuation that these options call for."""
    if options.marker == "decoder" and not part.markers:
        # The decoder is given the first token of every target, so these rows need a marker too.
        marker = part.task.upper().replace(" ", "-")
        part = part._replace(markers=(marker,))
    if options.punctuation:
        return part
    rows = [
        Row(without_punctuation(source), without_punctuation(target), transformed)
        for source, target, transformed in part.rows
    ]
    return part._replace(rows=rows)


def _filtered(part: Part, keeps: Callable[[Row, Tokens], bool]) -> Part:
    """Keep the rows that pass a test, which is given the part's markers too, and their shapes."""
    rows = []
    shapes = []
    for index, row in enumerate(part.rows):
        if not keeps(row, part.markers):
            continue
        rows.append(row)
        if part.shapes:
            shapes.append(part.shapes[index])
    return part._replace(rows=rows, shapes=shapes)


def audit_joined(task: ConfiguredTask[Any], parts: Sequence[Part], audit: Audit) -> None:
    """Add the joined parts to the task's audit.

    A model cannot tell a row that bears one of the task's markers from the task's own rows. Such a
    row is therefore checked as one of them: it may contradict the task, or rule out a rival.
    """
    # Without an identity marker the two keys are equal, and the second entry wins.
    asks_to_transform = {
        marker_of(task.markers, transformed=False): False,
        marker_of(task.markers, transformed=True): True,
    }
    for part in parts:
        lookalikes = []
        for row in part.rows:
            marker = marker_of(part.markers, row.transformed)
            if marker in asks_to_transform:
                lookalikes.append(row._replace(transformed=asks_to_transform[marker]))
        audit.add_joined(part, task.check_joined_rows(lookalikes))
