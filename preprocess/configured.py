"""A task under its data options: all that this stage needs of one, whatever its kind."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import fields, is_dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

from hiergen.errors import InputError
from hiergen.files import fingerprint, write_lines
from hiergen.grammars.catalog import AnyTask, is_built_in
from hiergen.grammars.syntax.grammar import Grammar
from hiergen.grammars.task import name_of
from hiergen.grammars.trees import Tokens
from hiergen.options.data import DataOptions
from hiergen.preprocess.audit import Audit, Evidence
from hiergen.preprocess.readers.layouts import RawRows
from hiergen.preprocess.rows import Row, Splits
from hiergen.provenance import TaskStage
from hiergen.records import Json

if TYPE_CHECKING:
    from hiergen.preprocess.corpus import Corpus

Kind = TypeVar("Kind", bound=AnyTask)
Call = tuple[Any, ...]  # a function of the task's, and its arguments


class ConfiguredTask(ABC, Generic[Kind]):
    kind: ClassVar[str]  # as dataset.json has it
    may_be_empty: ClassVar[bool] = False  # whether a source may

    def __init__(self, named: Kind, options: DataOptions) -> None:
        self.named, self.name, self.options = named, named.name, options

    @property
    @abstractmethod
    def task(self) -> Kind:
        """With its variant, or its own options."""

    @property
    @abstractmethod
    def setup(self) -> str:
        """What a model is given and is to give, which decides the architectures that fit."""

    @property
    def markers(self) -> Tokens:
        """Its marker and then its identity marker, as far as it has them."""
        return ()

    @cached_property
    def grammar(self) -> Grammar:
        files = self.options.grammar.resolve() if self.options.grammar else self.task.grammar
        return self.task.load_grammar(files, self.options.ignore_undefined)

    @property
    def grammars(self) -> list[Grammar]:
        """Those that rows may be in, its own first."""
        return [self.grammar]

    def check_options(self) -> None:
        """Refuse what can be refused without a row, so that a sweep does so before it starts."""
        assert self.task and self.setup  # either may refuse an option
        if (other := self.options.with_) and not other.is_dir():
            cause = "--with takes a dataset folder, as `hiergen generate` or `import` writes it"
            raise InputError(cause, other)

    @abstractmethod
    def sample(self) -> tuple[Splits, Audit, Json]:
        """New splits, their audit, and what this kind of task adds to dataset.json."""

    @abstractmethod
    def show(self) -> Json: ...

    @abstractmethod
    def corpus(self, rows: list[Row], **place: Any) -> "Corpus": ...

    @abstractmethod
    def read(self, raw: RawRows, **place: Any) -> "Corpus":
        """Somebody's text in this task's words."""

    @abstractmethod
    def audit(self, corpora: Mapping[str, Any]) -> Audit: ...

    @abstractmethod
    def evidence_from(self, rows: list[Row]) -> Evidence:
        """`rows` are another dataset's."""

    def with_shapes(self, rows: list[Row]) -> tuple[list[Row], list[str]]:
        """The rows, with a gold output where they had none, and the shapes of their trees."""
        raise InputError(f"the tree model needs parses, which {self.name} lacks")

    def write_trees(self, folder: Path, splits: Splits, joined: Sequence[str] = ()) -> None:
        """`joined` has the shapes of the rows that --with adds."""
        for name, rows in splits.items():
            shapes = [*self.with_shapes(rows)[1], *(joined if name == "train" else ())]
            write_lines(folder / f"{name}.shapes", shapes)

    @abstractmethod
    def trial_calls(self) -> Iterator[Call]:
        """Each of its functions, on a fixed sample."""

    @cached_property
    def provenance(self) -> TaskStage:
        task, built_in, outputs = self.task, is_built_in(self.named), []
        with suppress(InputError):  # a grammar that gives no sample can still parse
            for function, *arguments in self.trial_calls():
                outputs.append(_attempt(function, *arguments))
        # Fields at their default are left out, so that a new field changes no task.
        held = {f.name: v for f in fields(task) if (v := getattr(task, f.name)) != f.default}
        held = {name: v for name, v in held.items() if v or isinstance(v, int)}  # [] is as ()
        held |= {"origin": task.origin.code, "grammar": [g.hash for g in self.grammars]}
        held.pop("description", None)
        rules = fingerprint(_plain([held, outputs], with_code=not built_in))
        return TaskStage(
            name=task.name,
            version=task.version,
            grammar=self.grammar.hash,
            rules=rules,
            built_in=built_in,
        )


def _attempt(function: Callable[..., Any], *arguments: Any) -> object:
    try:
        result = function(*arguments)
        return list(result) if isinstance(result, Iterator) else result
    except Exception as error:  # it is reported where the real rows meet it
        return type(error).__name__


def _plain(value: Any, with_code: bool) -> object:
    """As JSON, alike in every process."""
    if is_dataclass(value) and not isinstance(value, type):
        value = vars(value)
    if isinstance(value, Mapping | Set):
        items = value.items() if isinstance(value, Mapping) else value
        return sorted(repr(_plain(item, with_code)) for item in items)
    if isinstance(value, list | tuple | range):
        return [_plain(item, with_code) for item in value]
    if isinstance(value, str | int | float | None):
        return value
    with suppress(OSError, TypeError):  # as for a function typed at a prompt
        if with_code:
            return inspect.getsource(value)
    return value.name if isinstance(value, Path) else name_of(value)
