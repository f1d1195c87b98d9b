"""A task: a grammar, and the rules that compete to explain the training data."""

import sys
from collections.abc import Callable, Container, Hashable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Any

from hiergen.errors import InputError, require_choice
from hiergen.grammars.syntax.grammar import Grammar
from hiergen.grammars.syntax.notation import load_grammar
from hiergen.grammars.trees import Tokens, Tree

Rule = Callable[[Tree], Tree | Sequence[str]]
Probe = Callable[[Tree, Tokens], Hashable]
Condition = Callable[[Tree], bool]
GrammarFiles = str | Path | tuple[str | Path, ...]

OTHER, UNDECIDABLE = "other", "undecidable"
NUMERIC_KEYS = ("n", "exact_match", "first_word", "bleu", "chrf", "accuracy")  # of a score object


def name_of(function: Callable[..., Any]) -> str:
    """How a rule or a subset is shown: `move_main` is "move-main"."""
    return getattr(function, "__name__", type(function).__name__).replace("_", "-")


def whole_output(source: Tree, output: Tokens) -> Tokens:
    """The default probe: all of the output."""
    return output


def first_word(source: Tree, output: Tokens) -> str | None:
    """A probe: the output's first word."""
    return output[0] if output else None


def construction(subset: Condition) -> Condition:
    """Mark a subset that a score leaves out if it has no rows. Programs count on the others' keys."""
    vars(subset)["is_construction"] = True
    return subset


@dataclass(frozen=True)
class Diagnostic:
    """A diagnostic rule that is recognised by a probe of its own."""

    rule: Rule
    probe: Probe


@dataclass(frozen=True)
class Table:
    """A cross-tabulation of predictions. `cell` names a prediction's row and column."""

    rows: Sequence[str]
    columns: Sequence[str]
    cell: Callable[[Tree, Tokens], tuple[str, str]]


@dataclass(frozen=True)
class Origin:
    folders: tuple[Path, ...]  # where its grammar files are looked for
    code: str | None = None  # the hash of a user's module and of the modules that it brings


def _callers_folder() -> Origin:
    frame = sys._getframe(2)  # past this function and the dataclass's __init__
    return Origin((Path(frame.f_globals.get("__file__", "here")).resolve().parent,))


@dataclass(frozen=True)
class Phenomenon:
    """What tasks and formal languages share: a name, a version and grammar files."""

    grammar: GrammarFiles
    _: KW_ONLY
    version: int = 1
    name: str = "task"
    description: str = ""
    origin: Origin = field(default_factory=_callers_folder, repr=False)

    def load_grammar(self, files: GrammarFiles, ignore_undefined: bool = False) -> Grammar:
        def locate(name: str | Path) -> Path:
            candidates = [folder / name for folder in self.origin.folders]
            return next((path for path in candidates if path.exists()), candidates[0])

        names = files if isinstance(files, tuple) else (files,)
        return load_grammar([locate(name) for name in names], ignore_undefined)


@dataclass(frozen=True, kw_only=True)
class Task(Phenomenon):
    """A mapping from sentences to outputs. docs/tasks.md describes each field."""

    target: Rule
    rivals: Sequence[Rule] = ()
    diagnostics: Sequence[Rule | Diagnostic] = ()
    marker: str | None = None
    identity_marker: str | None = None
    holdout: Condition | None = None
    probe: Probe = whole_output
    narrow: Condition | None = None
    controlled: Condition | None = None
    controlled_grammar: GrammarFiles | None = None
    subsets: Sequence[Condition] = ()
    candidates: Mapping[str, Sequence[Rule]] = field(default_factory=dict)
    instruction: str = ""
    tables: Mapping[str, Table] = field(default_factory=dict)
    other_grammars: Sequence[GrammarFiles] = ()
    respell: Mapping[str, str] = field(default_factory=dict)
    variants: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    max_depth: int = 3
    repeats: bool = True

    def __post_init__(self) -> None:
        for listed in ("rivals", "diagnostics", "subsets", "other_grammars"):
            if not isinstance(getattr(self, listed), list | tuple):
                raise InputError(f"{listed} must be a list")
        further = self.candidates.values() if isinstance(self.candidates, Mapping) else [None]
        if not all(isinstance(rules, list | tuple) for rules in further):
            raise InputError('candidates must name lists of rules, as in {"six-way": [rule, ...]}')
        if not isinstance(self.instruction, str):
            raise InputError(f"instruction must be a string, not {self.instruction!r}")
        for rule in (*self.rules, *self.further_rules):
            if not callable(rule) or name_of(rule) == "<lambda>":
                raise InputError(f"a rule must be a function with a name, not {rule!r}")
        if len({*self.categories, *NUMERIC_KEYS}) < len(self.categories) + len(NUMERIC_KEYS):
            raise InputError(
                "the categories must differ in name, from each other and from the metrics: "
                f"{', '.join(self.categories)}"
            )
        if not self.rivals and not self.holdout:
            raise InputError("a task needs a rival or a holdout, or nothing is kept for GEN")
        if self.identity_marker and self.marker in (None, self.identity_marker):
            raise InputError("a task with an identity_marker needs a different marker")
        for marker in (self.marker, self.identity_marker):
            if marker is not None and marker.split() != [marker]:
                raise InputError(f"a marker must be one word, not {marker!r}")

    @property
    def probed_diagnostics(self) -> list[Diagnostic]:
        return [
            d if isinstance(d, Diagnostic) else Diagnostic(d, self.probe) for d in self.diagnostics
        ]

    @property
    def rules(self) -> list[Rule]:
        return [self.target, *self.rivals, *(d.rule for d in self.probed_diagnostics)]

    @property
    def further_rules(self) -> list[Rule]:
        return [rule for rules in self.candidates.values() for rule in rules]

    def candidate_rules(self, name: str | None = None) -> list[Rule]:
        """The target and the rivals; then the diagnostics, or else the candidates of this name."""
        if name is None:
            return self.rules
        require_choice(f"set of candidates of {self.name}", name, self.candidates)
        return list(dict.fromkeys([self.target, *self.rivals, *self.candidates[name]]))

    def scored_subsets(self, present: Container[str]) -> list[str]:
        """The names in the score of a split in which only those `present` have rows."""
        optional = {name_of(s): hasattr(s, "is_construction") for s in self.subsets}
        return [name for name in optional if name in present or not optional[name]]

    def instruction_for(self, transformed: bool = True) -> str:
        """What a prompt asks for. The description will not do, since it tells the rules."""
        if not transformed:
            return "Repeat the sentence."
        name = self.marker or self.name
        return self.instruction or f'Apply the transformation "{name}" to the sentence.'

    @property
    def markers(self) -> Tokens:
        return tuple(filter(None, (self.marker, self.identity_marker)))

    @property
    def categories(self) -> list[str]:
        """The names that predictions are sorted into, in the order in which they are tried."""
        return [*map(name_of, self.rules), OTHER, UNDECIDABLE]

    def load_grammar(self, files: GrammarFiles, ignore_undefined: bool = False) -> Grammar:
        return super().load_grammar(files, ignore_undefined).respelled(self.respell)
