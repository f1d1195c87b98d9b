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
from hiergen.preprocess.readers.layouts import for_import, read_raw
from hiergen.preprocess.readers.spelling import Changes, Spelling
from hiergen.preprocess.rows import Row
from hiergen.provenance import DataStage, Provenance
from hiergen.records import Json

if TYPE_CHECKING:
    from hiergen.preprocess.dataset import Dataset


@dataclass(frozen=True, kw_only=True)
class Corpus(ABC):
    task: ConfiguredTask[Any]
    grammar: Grammar
    setup: str
    file: Path
    lines: Sequence[int]
    rows: list[Row]
    predictions: list[str] | None = None
    marker_in_target: bool = False
    dataset: "Dataset | None" = None
    normalised: dict[str, Changes] = field(default_factory=dict)  # in its sources and targets

    @property
    @abstractmethod
    def source_spelling(self) -> Spelling: ...

    @property
    @abstractmethod
    def output_spelling(self) -> Spelling: ...

    @cached_property
    def output_words(self) -> set[str]:
        """Those that are no surprise in a prediction."""
        return {word for row in self.rows for word in row.target}

    @abstractmethod
    def held_out_as(self, index: int) -> str | None:
        """ "gen", "undecidable" if the row is held out and of no use there, or None."""

    @property
    def facts(self) -> Json:
        """What this kind of task adds to dataset.json."""
        return {}

    @cached_property
    def provenance(self) -> Provenance:
        if self.dataset:
            return self.dataset.provenance_under(self.task)
        task = self.task.provenance.replace(grammar=self.grammar.hash)
        data = DataStage(text=fingerprint(self.rows), options=self.task.options.for_provenance())
        return Provenance(task=task, data=data)

    @property
    def signature(self) -> str:
        return self.provenance.signature + f"|split:{self.file.stem}" * bool(self.dataset)

    def place(self, index: int) -> str:
        return f"{self.file}:{self.lines[index]}"

    def part(self, indices: Sequence[int]) -> Self:
        rows, lines = [self.rows[i] for i in indices], [self.lines[i] for i in indices]
        return replace(self, rows=rows, lines=lines)


def corpus_of_file(file: Path, task: ConfiguredTask[Any], importing: bool = False) -> Corpus:
    raw = read_raw(file, task)
    if importing:
        raw = for_import(raw, task)
    place = {"file": raw.file, "lines": raw.lines, "predictions": raw.predictions}
    return task.read(raw, marker_in_target=raw.marker_in_target, **place)
