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

# A rule gives the output for a sentence, as a tree or as words.
Rule = Callable[[Tree], Tree | Sequence[str]]
# A probe takes a sentence and an output, and picks out the part that shows which rule was used.
Probe = Callable[[Tree, Tokens], Hashable]
# A condition says whether a sentence is of some kind.
Condition = Callable[[Tree], bool]
# A grammar is one file, or several whose rules add up.
GrammarFiles = str | Path | tuple[str | Path, ...]

OTHER = "other"  # the category of a prediction that follows no rule
UNDECIDABLE = "undecidable"  # the category of a row on which the probe cannot tell the rules apart
FOIL = "foil"  # the candidate that stands against the target where the rivals agree with it
EACH_WORD = "each-word"  # the set of candidates that has an output for each word of the choice
NUMERIC_KEYS = ("n", "exact_match", "first_word", "bleu", "chrf", "accuracy")  # of a score object


def name_of(function: Callable[..., Any]) -> str:
    """Return the name under which a rule or a subset is shown: `move_main` is "move-main"."""
    name = getattr(function, "__name__", type(function).__name__)
    return name.replace("_", "-")


# The signature of a user's task hashes the source of its probes. Any edit to the next two
# functions, even to a docstring, therefore changes the signature of each task that names one.
def whole_output(source: Tree, output: Tokens) -> Tokens:
    """The default probe: all of the output."""
    return output


def first_word(source: Tree, output: Tokens) -> str | None:
    """A probe: the output's first word."""
    return output[0] if output else None


def grammatical(tree: Tree) -> Tree:
    """Leave the sentence as the grammar has it.

    This is the target rule of a task for minimal pairs.
    """
    return tree


@dataclass(frozen=True)
class Diagnostic:
    """A diagnostic rule, with the probe that recognises it in place of the task's probe."""

    rule: Rule
    probe: Probe


@dataclass(frozen=True)
class Table:
    """A cross-tabulation of predictions. `cell` names a prediction's row and column."""

    rows: Sequence[str]
    columns: Sequence[str]
    cell: Callable[[Tree, Tokens], tuple[str, str]]


@dataclass(frozen=True)
class Choice:
    """The choice of a word that a task's rules all make, each in its own way.

    From it hiergen finds the surface rules: those that make the same choice without a tree.
    """

    among: str | Sequence[str]  # the category, or categories, of the words to choose among
    output: Callable[[Tree, Tree], Tree | Sequence[str]]  # of a sentence, if this word is chosen
    # It finds the word that the choice is made for, or None if the sentence poses no choice.
    anchor: Callable[[Tree], Tree | None] | None = None
    action: str = "chooses"  # as in "The model fronts the first auxiliary"

    def __post_init__(self) -> None:
        are_names = isinstance(self.among, str | list | tuple) and bool(self.among)
        if not are_names or not all(isinstance(name, str) for name in self.among):
            raise InputError(f'a choice is among a category, such as "Aux", not {self.among!r}')
        if not callable(self.output) or not (self.anchor is None or callable(self.anchor)):
            raise InputError("a choice's output and its anchor must be functions")

    @property
    def categories(self) -> tuple[str, ...]:
        """The categories of the words to choose among."""
        return (self.among,) if isinstance(self.among, str) else tuple(self.among)

    @property
    def description(self) -> str:
        """The choice as `hiergen show` gives it: "among Aux, by ask"."""
        return f"among {' and '.join(self.categories)}, by {name_of(self.output)}"


@dataclass(frozen=True)
class Origin:
    """Where a task was defined."""

    folders: tuple[Path, ...]  # where its grammar files are looked for, in order
    code: str | None = None  # the hash of a user's module and of the modules that it imports

    def locate(self, name: str | Path) -> Path:
        """Return the file's path in the first folder that has it, or else in the first folder."""
        for folder in self.folders:
            if (folder / name).exists():
                return folder / name
        return self.folders[0] / name


def _origin_of_caller() -> Origin:
    """Return the folder of the module that is calling `Task(...)` or `Language(...)`."""
    caller = sys._getframe(2)  # past this function and the dataclass's __init__
    if "__file__" not in caller.f_globals:  # as in a notebook
        return Origin(folders=(Path.cwd(),))
    module_file = Path(caller.f_globals["__file__"]).resolve()
    return Origin(folders=(module_file.parent,))


@dataclass(frozen=True)
class Phenomenon:
    """What tasks and formal languages share: a name, a version and grammar files."""

    grammar: GrammarFiles
    _: KW_ONLY
    version: int = 1
    name: str = "task"
    description: str = ""
    origin: Origin = field(default_factory=_origin_of_caller, repr=False)

    def load_grammar(self, files: GrammarFiles, ignore_undefined: bool = False) -> Grammar:
        """Read and check a grammar, whose files are looked for beside the task's module."""
        names = files if isinstance(files, tuple) else (files,)
        paths = [self.origin.locate(name) for name in names]
        return load_grammar(paths, ignore_undefined)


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
    choice: Choice | None = None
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
    foil: Rule | None = None
    pairs_only: bool = False

    def __post_init__(self) -> None:
        self._check_field_types()
        self._check_rules()
        self._check_markers()

    def _check_field_types(self) -> None:
        """Refuse a field of the wrong type, such as one rule where a list of them belongs."""
        for name in ("rivals", "diagnostics", "subsets", "other_grammars"):
            if not isinstance(getattr(self, name), list | tuple):
                raise InputError(f"{name} must be a list")
        if not _is_mapping_to_lists(self.candidates):
            raise InputError('candidates must name lists of rules, as in {"six-way": [rule, ...]}')
        if not isinstance(self.choice, Choice | None):
            raise InputError('choice must be a Choice, as in Choice("Aux", output=ask)')
        if not (self.foil is None or callable(self.foil)):
            raise InputError(f"foil must be a rule, not {self.foil!r}")
        if not isinstance(self.instruction, str):
            raise InputError(f"instruction must be a string, not {self.instruction!r}")

    def _check_rules(self) -> None:
        """Refuse rules whose names cannot be keys of a score, and a task that holds nothing out."""
        for rule in (*self.rules, *self.further_rules):
            if not callable(rule) or name_of(rule) == "<lambda>":
                raise InputError(f"a rule must be a function with a name, not {rule!r}")
        keys = [*self.categories, *NUMERIC_KEYS]
        if len(set(keys)) < len(keys):
            raise InputError(
                "the categories must differ in name, from each other and from the metrics: "
                f"{', '.join(self.categories)}"
            )
        if self.pairs_only and not self.rivals:
            raise InputError("a task for pairs only needs a rival: a rule that spoils a sentence")
        if not self.rivals and not self.holdout:
            raise InputError("a task needs a rival or a holdout, or nothing is kept for GEN")

    def _check_markers(self) -> None:
        """Refuse markers that could not tell a transformed row from a copied one."""
        if self.identity_marker and self.marker in (None, self.identity_marker):
            raise InputError("a task with an identity_marker needs a different marker")
        for marker in (self.marker, self.identity_marker):
            if marker is not None and marker.split() != [marker]:
                raise InputError(f"a marker must be one word, not {marker!r}")

    @property
    def probed_diagnostics(self) -> list[Diagnostic]:
        """The diagnostics, each with its probe. A bare rule gets the task's probe."""
        probed = []
        for diagnostic in self.diagnostics:
            if isinstance(diagnostic, Diagnostic):
                probed.append(diagnostic)
            else:
                probed.append(Diagnostic(rule=diagnostic, probe=self.probe))
        return probed

    @property
    def rules(self) -> list[Rule]:
        """The rules that predictions are compared with: target, rivals and diagnostics."""
        diagnostics = [diagnostic.rule for diagnostic in self.probed_diagnostics]
        return [self.target, *self.rivals, *diagnostics]

    @property
    def has_gen_controlled(self) -> bool:
        """Whether it has shortcuts for the split gen-controlled to rule out, listed or searched for."""
        return bool(self.diagnostics or self.controlled or self.choice)

    @property
    def further_rules(self) -> list[Rule]:
        """The rules of all the named sets in `candidates`."""
        return [rule for rules in self.candidates.values() for rule in rules]

    @property
    def markers(self) -> Tokens:
        """The marker and then the identity marker, leaving out any that the task lacks."""
        return tuple(marker for marker in (self.marker, self.identity_marker) if marker)

    @property
    def categories(self) -> list[str]:
        """The names that predictions are sorted into, in the order in which they are tried."""
        return [*map(name_of, self.rules), OTHER, UNDECIDABLE]

    def candidate_rules(self, name: str | None = None) -> list[Rule]:
        """Return the rules among whose outputs a model is asked to choose.

        These are the target, the rivals, and the set of `candidates` with this name. Without a
        name, the diagnostics take the place of that set. So they do for EACH_WORD, whose further
        outputs come from the choice.
        """
        if name is not None:
            names = [*self.candidates, EACH_WORD] if self.choice else list(self.candidates)
            require_choice(f"set of candidates of {self.name}", name, names)
        if name is None or name not in self.candidates:
            return self.rules
        rules = [self.target, *self.rivals, *self.candidates[name]]
        return list(dict.fromkeys(rules))

    def scored_subsets(self, present: Container[str]) -> list[str]:
        """Return the names of the subsets that a score shows, in the task's order.

        `present` holds the names of the subsets that have rows. The others are left out.
        """
        names = dict.fromkeys(name_of(subset) for subset in self.subsets)
        return [name for name in names if name in present]

    def instruction_for(self, transformed: bool = True) -> str:
        """Return the sentence with which a prompt asks for a transformed row, or for a copy.

        The task's description is never used, since it would give the rules away.
        """
        if not transformed:
            return "Repeat the sentence."
        if self.instruction:
            return self.instruction
        return f'Apply the transformation "{self.marker or self.name}" to the sentence.'

    def load_grammar(self, files: GrammarFiles, ignore_undefined: bool = False) -> Grammar:
        """Read and check a grammar, and replace its words as the field `respell` says."""
        grammar = super().load_grammar(files, ignore_undefined)
        return grammar.respelled(self.respell)


def _is_mapping_to_lists(value: object) -> bool:
    if not isinstance(value, Mapping):
        return False
    return all(isinstance(entry, list | tuple) for entry in value.values())
