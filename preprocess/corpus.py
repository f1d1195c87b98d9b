"""Rows from a dataset folder or from anybody's file: the one way in for every command."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from hiergen.files import fingerprint
from hiergen.grammars.syntax.grammar import Grammar
from hiergen.preprocess.configured import ConfiguredTask
from hiergen.preprocess.readers.layouts import RawRows, read_raw
from hiergen.preprocess.readers.spelling import Changes, Spelling
from hiergen.preprocess.rows import Row
from hiergen.provenance import DataProvenance, DataStage
from hiergen.records import Json

if TYPE_CHECKING:
    from hiergen.preprocess.dataset import Dataset


@dataclass(frozen=True, kw_only=True)
class Corpus(ABC):
    """Rows in a task's words, together with the task and the place that they were read from."""

    task: ConfiguredTask[Any]
    grammar: Grammar  # the one of the task's grammars that covers the rows best
    setup: str
    file: Path
    lines: Sequence[int]  # the line of each row in the file
    rows: list[Row]
    predictions: list[str] | None = None  # if the file has a column of them
    marker_in_target: bool = False
    dataset: "Dataset | None" = None  # if the rows are a split of a dataset folder
    normalised: dict[str, Changes] = field(default_factory=dict)  # what was respelled, by side

    @property
    @abstractmethod
    def source_spelling(self) -> Spelling:
        """What brings somebody's copy of a source to the words of these rows."""

    @property
    @abstractmethod
    def output_spelling(self) -> Spelling:
        """What brings a model's prediction to the words of these rows."""

    @cached_property
    def output_words(self) -> set[str]:
        """The words that a prediction can be expected to hold."""
        return {word for row in self.rows for word in row.target}

    @abstractmethod
    def held_out_as(self, index: int) -> str | None:
        """Return "gen" if the task holds this row out of training, and None if it does not.

        A held-out row that cannot tell the rules apart is of no use in GEN, and is "undecidable".
        """

    @property
    def facts(self) -> Json:
        """What this kind of task adds to dataset.json."""
        return {}

    @cached_property
    def provenance(self) -> DataProvenance:
        """What made the rows, with the task as it stands now."""
        if self.dataset:
            return self.dataset.provenance_under(self.task)
        task = self.task.provenance.replace(grammar=self.grammar.hash)
        data = DataStage(text=fingerprint(self.rows), options=self.task.options.for_provenance())
        return DataProvenance(task=task, data=data)

    @property
    def signature(self) -> str:
        """The line to quote with a score on these rows."""
        if self.dataset:
            return f"{self.provenance.signature}|split:{self.file.stem}"
        return self.provenance.signature

    def place(self, index: int) -> str:
        """Return where a row stands, as FILE:LINE."""
        return f"{self.file}:{self.lines[index]}"

    def part(self, indices: Sequence[int]) -> Self:
        """Return a corpus of these rows alone."""
        rows = [self.rows[index] for index in indices]
        lines = [self.lines[index] for index in indices]
        return replace(self, rows=rows, lines=lines)

    def head(self, count: int | None) -> Self:
        """Return a corpus of the first so many rows, or of all of them if `count` is None."""
        return self.part(range(len(self.rows))[:count])


def corpus_of_file(file: Path, task: ConfiguredTask[Any], needs_targets: bool = True) -> Corpus:
    """Read a file in any layout that hiergen knows as the task's rows.

    Unless it `needs_targets`, the file may hold sources alone, and the task supplies the gold outputs.
    A task whose sentences stand alone needs none.
    """
    return corpus_of_rows(read_raw(file, task, needs_targets and not task.is_alone), task)


def corpus_of_rows(raw: RawRows, task: ConfiguredTask[Any]) -> Corpus:
    """Bring the text of a file's rows to the task's words."""
    if not raw.has_targets:
        return task.with_gold(raw)
    return task.read(
        raw,
        file=raw.file,
        lines=raw.lines,
        predictions=raw.predictions,
        marker_in_target=raw.marker_in_target,
    )
