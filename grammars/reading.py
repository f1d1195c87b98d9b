"""What a task's rules make of one parse of a sentence."""

import traceback
from collections.abc import Callable, Hashable, Sequence
from types import GeneratorType
from typing import Any

from hiergen.errors import InputError
from hiergen.grammars.task import OTHER, UNDECIDABLE, Condition, Probe, Rule, Task, name_of
from hiergen.grammars.trees import Tokens, Tree, without_punctuation


def call(function: Callable[..., Any], subject: Tree | Tokens, *more: Any) -> Any:
    """Call a function of a task module; if it fails, say on which line and for which sentence."""
    try:
        result = function(subject, *more)
        return list(result) if isinstance(result, GeneratorType) else result
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)[1:]
        own = [frame for frame in frames if frame.filename == frames[0].filename]
        cause = f"raised {type(error).__name__}: {error}"
        raise blame(function, cause, subject, own[-1].lineno if own else None) from error


def blame(
    function: Callable[..., Any], cause: str, subject: Tree | Tokens, line: int | None = None
) -> InputError:
    code = getattr(function, "__code__", None)
    words = subject.words if isinstance(subject, Tree) else subject
    return InputError(
        f'{name_of(function)} {cause}\n  on the sentence "{" ".join(words)}"',
        code.co_filename if code else None,
        line or (code.co_firstlineno if code else None),
    )


def words_from(rule: Rule, tree: Tree) -> Tokens:
    result = call(rule, tree)
    if isinstance(result, Tree):
        return result.words
    if hasattr(result, "leaves"):
        result = result.leaves()
    if isinstance(result, str):
        return tuple(result.split())
    if not isinstance(result, list | tuple) or not all(isinstance(word, str) for word in result):
        raise blame(rule, f"returned {result!r:.60}, not a tree or a list of words", tree)
    return tuple(" ".join(result).split())


class Reading:
    """One parse under one task. Each rule runs once, when it is first needed."""

    __slots__ = ("_held_out", "_outputs", "_probes", "task", "tree")

    def __init__(self, task: Task, tree: Tree) -> None:
        self.task, self.tree = task, tree
        self._held_out: bool | None = None
        self._outputs: dict[Rule, Tokens] = {}
        self._probes: dict[tuple[Probe, Tokens], Hashable] = {}

    def output(self, rule: Rule) -> Tokens:
        if rule not in self._outputs:
            self._outputs[rule] = words_from(rule, self.tree)
        return self._outputs[rule]

    def meets(self, condition: Condition | None) -> bool:
        return condition is None or bool(call(condition, self.tree))

    def follows(self, output: Tokens, rule: Rule, probe: Probe | None = None) -> bool:
        """Whether the probe finds the same in `output` as in the rule's own output."""
        expected, probe = self.output(rule), probe or self.task.probe
        return output == expected or self._probed(probe, output) == self._probed(probe, expected)

    def _probed(self, probe: Probe, output: Tokens) -> Hashable:
        # Probes never see final punctuation, so they work alike on data with and without it.
        if (probe, output) not in self._probes:
            self._probes[probe, output] = call(probe, self.tree, without_punctuation(output))
        return self._probes[probe, output]

    @property
    def gold(self) -> Tokens:
        return self.output(self.task.target)

    @property
    def dissenter(self) -> Rule | None:
        """The first rival whose output is not the target's."""
        return next((rival for rival in self.task.rivals if self.output(rival) != self.gold), None)

    @property
    def held_out(self) -> bool:
        if self._held_out is None:
            holdout = self.task.holdout
            self._held_out = self.meets(holdout) if holdout else self.dissenter is not None
        return self._held_out

    @property
    def decisive(self) -> bool:
        """Whether the probe tells the target from every rival."""
        return not any(self.follows(self.gold, rival) for rival in self.task.rivals)

    @property
    def refutes_diagnostics(self) -> bool:
        diagnostics = self.task.probed_diagnostics
        return not any(self.follows(self.gold, d.rule, d.probe) for d in diagnostics)

    @property
    def hidden_diagnostics(self) -> list[Rule]:
        """Those whose own output would count as the target's."""
        rules = (diagnostic.rule for diagnostic in self.task.probed_diagnostics)
        return [rule for rule in rules if self.follows(self.output(rule), self.task.target)]

    def category(self, prediction: Tokens) -> str:
        if not self.decisive:
            return UNDECIDABLE
        if not prediction:
            return OTHER
        for rule in (self.task.target, *self.task.rivals):
            if self.follows(prediction, rule):
                return name_of(rule)
        for diagnostic in self.task.probed_diagnostics:
            if self.follows(prediction, diagnostic.rule, diagnostic.probe):
                return name_of(diagnostic.rule)
        return OTHER


def all_agree(readings: Sequence[Reading]) -> bool:
    """Whether it makes no difference to the data which of a sentence's parses is meant."""

    def summary(reading: Reading) -> tuple[object, ...]:
        return reading.held_out, reading.gold, *map(reading.output, reading.task.rivals)

    return len(readings) < 2 or len(set(map(summary, readings))) == 1
