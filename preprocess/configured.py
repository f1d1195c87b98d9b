"""A task together with its data options: the interface that every kind of task implements."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

from hiergen.errors import InputError
from hiergen.files import write_lines
from hiergen.grammars.catalog import AnyTask, is_built_in
from hiergen.grammars.syntax.grammar import Grammar
from hiergen.grammars.trees import Tokens
from hiergen.options.data import DataOptions
from hiergen.preprocess.audit import Audit, JoinedRowsCheck
from hiergen.preprocess.outline import Outline
from hiergen.preprocess.readers.layouts import RawRows
from hiergen.preprocess.readers.spelling import Spelling
from hiergen.preprocess.rows import Row, Splits
from hiergen.preprocess.rules_hash import Call, rules_hash
from hiergen.provenance import TaskStage
from hiergen.records import Json

if TYPE_CHECKING:
    from hiergen.preprocess.corpus import Corpus

Kind = TypeVar("Kind", bound=AnyTask)


class ConfiguredTask(ABC, Generic[Kind]):
    """A task under its data options. It generates, reads and audits the task's rows.

    `named` is the task as the user named it, and `task` is what the options make of it.
    `kinds.py` chooses between the subclasses, `SentenceTask` and `StringTask`.
    """

    kind: ClassVar[str]  # as dataset.json has it
    may_be_empty: ClassVar[bool]  # whether a source may be the empty string
    is_natural_language: ClassVar[bool]  # if so, people spell the same sentence in several ways
    is_alone: ClassVar[bool] = (
        False  # whether its sentences stand alone, with no source before them
    )
    has_training: ClassVar[bool] = True  # false if it is for minimal pairs only

    def __init__(self, named: Kind, options: DataOptions) -> None:
        self.named = named
        self.name = named.name
        self.options = options

    @property
    @abstractmethod
    def task(self) -> Kind:
        """The task with its `--variant` applied, or the language with options such as `--kinds`."""

    @property
    @abstractmethod
    def setup(self) -> str:
        """What a model is given and is to give, which decides the architectures that fit."""

    @property
    @abstractmethod
    def is_drawn(self) -> bool:
        """Whether rows are drawn at random, so that the seed changes them."""

    @property
    @abstractmethod
    def has_controls(self) -> bool:
        """Whether the task can have the split gen-controlled or gen-deep."""

    @property
    def markers(self) -> Tokens:
        """The task's marker and then its identity marker, as far as it has them."""
        return ()

    @cached_property
    def grammar(self) -> Grammar:
        """The grammar of `--grammar`, or else the task's own."""
        files = self.options.grammar.resolve() if self.options.grammar else self.task.grammar
        return self.task.load_grammar(files, self.options.ignore_undefined)

    @property
    def grammars(self) -> list[Grammar]:
        """Every grammar that the task's rows may come from, beginning with `grammar`."""
        return [self.grammar]

    @staticmethod
    @abstractmethod
    def speller(words: Iterable[str]) -> Spelling:
        """Return what brings somebody's text to these words, for this kind of task."""

    def check_options(self) -> None:
        """Refuse what can be refused without a row, so that a sweep does so before it starts."""
        _ = self.task  # refuses an unknown variant, or an unknown option of a language
        _ = self.setup  # refuses a setup that the language lacks
        joined_folder = self.options.with_
        if joined_folder and not joined_folder.is_dir():
            cause = "--with takes a dataset folder, as `hiergen generate` or `import` writes it"
            raise InputError(cause, joined_folder)

    def require_training(self) -> None:
        """Refuse to train a model on a task that has no rows for that."""
        if not self.has_training:
            raise InputError(
                f"{self.name} is for minimal pairs only, and has no training rows; "
                "ask a language model about its data with `hiergen evaluate`"
            )

    @abstractmethod
    def sample(self) -> tuple[Splits, Audit, Json]:
        """Return new splits, their audit, and what this kind of task adds to dataset.json."""

    @abstractmethod
    def show(self) -> Json:
        """Return what this kind of task adds to the object of `hiergen show --json`."""

    @abstractmethod
    def outline(self) -> Outline:
        """Return the task in words, with one example, as a report introduces it."""

    @abstractmethod
    def corpus(self, rows: list[Row], **fields: Any) -> "Corpus":
        """Return a corpus of rows that are already in the task's words.

        `fields` are those of `Corpus` that say where the rows come from, and their `setup`.
        """

    @abstractmethod
    def read(self, raw: RawRows, **fields: Any) -> "Corpus":
        """Return a corpus of a file's sources and targets, respelled in the task's words.

        `fields` are those of `Corpus` that say where the rows come from.
        """

    @abstractmethod
    def with_gold(self, raw: RawRows) -> "Corpus":
        """Return a corpus of a file that has sources alone. The task supplies the gold outputs."""

    @abstractmethod
    def audit(self, corpora: Mapping[str, Any]) -> Audit:
        """Audit this task's corpora, which are given under the names of their splits."""

    @abstractmethod
    def check_joined_rows(self, rows: list[Row]) -> JoinedRowsCheck:
        """Check another dataset's rows against this task, as far as it can read them."""

    def with_shapes(self, rows: list[Row]) -> tuple[list[Row], list[str]]:
        """Return the rows, with a gold output where they had none, and their trees' shapes."""
        raise InputError(f"the tree model needs parses, which {self.name} lacks")

    def write_trees(self, folder: Path, splits: Splits, joined: Sequence[str] = ()) -> None:
        """Write SPLIT.shapes for each split. `joined` has the shapes of the rows of `--with`."""
        for name, rows in splits.items():
            _, shapes = self.with_shapes(rows)
            if name == "train":
                shapes.extend(joined)
            write_lines(folder / f"{name}.shapes", shapes)

    @abstractmethod
    def trial_calls(self) -> Iterator[Call]:
        """Yield calls of each of the task's functions on a fixed sample, for `rules_hash`.

        Any change to these calls, or to their order, changes every dataset's signature.
        """

    @cached_property
    def provenance(self) -> TaskStage:
        """What identifies the task: its name, its version, and hashes of its grammar and rules."""
        built_in = is_built_in(self.named)
        return TaskStage(
            name=self.task.name,
            version=self.task.version,
            grammar=self.grammar.hash,
            rules=rules_hash(self.task, self.grammars, self.trial_calls(), with_code=not built_in),
            built_in=built_in,
        )
