"""Apply a task's rules, conditions and probes to one parse of a sentence."""

import traceback
from collections.abc import Callable, Hashable, Sequence
from types import GeneratorType
from typing import Any, TypeVar

from hiergen.errors import InputError
from hiergen.grammars.frames import FilledFrame, Parse, Template, tree_of
from hiergen.grammars.structural import is_structural
from hiergen.grammars.task import OTHER, UNDECIDABLE, Condition, Probe, Rule, Task, name_of
from hiergen.grammars.trees import Tokens, Tree, without_punctuation

Finding = TypeVar("Finding")


def call(function: Callable[..., Any], subject: Tree | Tokens, *more: Any) -> Any:
    """Call a function of a task module on a sentence, and return its result.

    Whatever it raises becomes an InputError that names its line and the sentence. A generator is
    read into a list, so that its errors are caught here too.
    """
    try:
        result = function(subject, *more)
        if isinstance(result, GeneratorType):
            return list(result)
        return result
    except Exception as error:
        cause = f"raised {type(error).__name__}: {error}"
        raise blame(function, cause, subject, _failing_line(error)) from error


def _failing_line(error: Exception) -> int | None:
    """Return the last line that ran in the task's module, before `call` caught this error."""
    frames = traceback.extract_tb(error.__traceback__)[1:]  # the first frame is `call` itself
    if not frames:
        return None
    task_file = frames[0].filename
    lines = [frame.lineno for frame in frames if frame.filename == task_file]
    return lines[-1]


def blame(
    function: Callable[..., Any], cause: str, subject: Tree | Tokens, line: int | None = None
) -> InputError:
    """Return an error that says what a task's function did wrong, and on which sentence.

    It points to `line` of the function's file, or else to the line that defines the function.
    """
    words = subject.words if isinstance(subject, Tree) else subject
    sentence = " ".join(words)
    message = f'{name_of(function)} {cause}\n  on the sentence "{sentence}"'
    code = getattr(function, "__code__", None)
    if code is None:  # a built-in function or a callable object has no file to point to
        return InputError(message)
    return InputError(message, code.co_filename, line or code.co_firstlineno)


def words_from(rule: Rule, tree: Tree) -> Tokens:
    """Apply a rule, and return its output as words."""
    return as_words(call(rule, tree), rule, tree)


def as_words(result: Any, rule: Callable[..., Any], tree: Tree) -> Tokens:
    """Turn what a rule returned for a sentence into words.

    It may be one of our trees, one of NLTK's, a string, or a list of strings.
    """
    if isinstance(result, Tree):
        return result.words
    if hasattr(result, "leaves"):
        result = result.leaves()
    if isinstance(result, str):
        return tuple(result.split())
    if not isinstance(result, list | tuple) or not all(isinstance(word, str) for word in result):
        raise blame(rule, f"returned {result!r:.60}, not a tree or a list of words", tree)
    # An item of the list may hold several words, or none.
    return tuple(" ".join(result).split())


class Reading:
    """One parse of a sentence, and what a task's rules say about it.

    Each rule runs once, when its output is first needed. A structural one runs once for a frame.
    """

    __slots__ = ("_frame", "_held_out", "_outputs", "_parse", "_probed", "task", "words")

    def __init__(self, task: Task, parse: Parse) -> None:
        self.task = task
        self.words = parse.words
        self._parse = parse
        self._frame = parse.frame if isinstance(parse, FilledFrame) else None
        self._held_out: bool | None = None
        self._outputs: dict[Rule, Tokens] = {}
        self._probed: dict[tuple[Probe, Tokens], Hashable] = {}

    @property
    def tree(self) -> Tree:
        """The sentence's tree, which is built when it is first needed."""
        self._parse = tree_of(self._parse)
        return self._parse

    def of_frame(self, key: Hashable, find: Callable[[Tree], Finding]) -> Finding:
        """Return what `find` makes of the tree. That must be the same for all of the frame's trees.

        The frame keeps the finding under `key`.
        """
        if self._frame is None:
            return find(self.tree)
        if key not in self._frame.findings:
            self._frame.findings[key] = find(self.tree)
        finding: Finding = self._frame.findings[key]
        return finding

    def structural_outputs(
        self, key: Hashable, apply: Callable[[Tree], list[Tokens]]
    ) -> list[Tokens]:
        """Return the outputs that `apply` gives for the tree, by way of structural functions alone.

        The frame keeps their templates under `key`.
        """
        if self._frame is None:
            return apply(self.tree)
        if key not in self._frame.findings:
            try:
                blank_outputs = apply(self._frame.blank)
            except InputError:  # it fails on the tree too, and that message quotes real words
                return apply(self.tree)
            self._frame.findings[key] = [Template(output) for output in blank_outputs]
        return [template.filled(self.words) for template in self._frame.findings[key]]

    def output(self, rule: Rule) -> Tokens:
        """Return the words that the rule gives for this sentence."""
        if rule in self._outputs:
            return self._outputs[rule]
        if is_structural(rule):
            (output,) = self.structural_outputs(rule, lambda tree: [words_from(rule, tree)])
        else:
            output = words_from(rule, self.tree)
        self._outputs[rule] = output
        return output

    def meets(self, condition: Condition | None) -> bool:
        """Return whether the sentence meets the condition. Every sentence meets None."""
        if condition is None:
            return True
        if is_structural(condition):
            return self.of_frame(condition, lambda tree: bool(call(condition, tree)))
        return bool(call(condition, self.tree))

    def follows(self, output: Tokens, rule: Rule, probe: Probe | None = None) -> bool:
        """Return whether the probe finds the same in `output` as in the rule's output.

        The probe is the task's, unless another is given.
        """
        return self.alike(output, self.output(rule), probe or self.task.probe)

    def alike(self, first: Tokens, second: Tokens, probe: Probe) -> bool:
        """Return whether the probe finds the same in two outputs."""
        return first == second or self._apply_probe(probe, first) == self._apply_probe(
            probe, second
        )

    def answer_in(self, output: Tokens) -> Hashable:
        """Return what the task's probe finds in an output, in a form that can be counted."""
        answer = self._apply_probe(self.task.probe, output)
        if isinstance(answer, list):
            answer = tuple(answer)
        try:
            hash(answer)
        except TypeError:
            return repr(answer)
        return answer

    def _apply_probe(self, probe: Probe, output: Tokens) -> Hashable:
        """Return what the probe finds in an output, and remember it."""
        key = (probe, output)
        if key not in self._probed:
            source = self._frame.example if self._frame and is_structural(probe) else self.tree
            # Probes never see final punctuation, so they work alike on data with and without it.
            self._probed[key] = call(probe, source, without_punctuation(output))
        return self._probed[key]

    @property
    def gold(self) -> Tokens:
        """The correct output, which is that of the target rule."""
        return self.output(self.task.target)

    @property
    def disagreeing_rival(self) -> Rule | None:
        """The first rival whose output differs from the target's, or None if they all agree."""
        for rival in self.task.rivals:
            if self.output(rival) != self.gold:
                return rival
        return None

    @property
    def held_out(self) -> bool:
        """Whether the transformed sentence is kept out of training.

        The task's `holdout` decides. Without one, a sentence is held out if a rival disagrees.
        """
        if self._held_out is None:
            if self.task.holdout:
                self._held_out = self.meets(self.task.holdout)
            else:
                self._held_out = self.disagreeing_rival is not None
        return self._held_out

    @property
    def decisive(self) -> bool:
        """Whether the probe tells the target's output from that of every rival."""
        return not any(self.follows(self.gold, rival) for rival in self.task.rivals)

    @property
    def refutes_diagnostics(self) -> bool:
        """Whether each diagnostic's probe tells the target's output from the diagnostic's."""
        for diagnostic in self.task.probed_diagnostics:
            if self.follows(self.gold, diagnostic.rule, diagnostic.probe):
                return False
        return True

    @property
    def hidden_diagnostics(self) -> list[Rule]:
        """The diagnostic rules whose output on this sentence would be credited to the target."""
        rules = [diagnostic.rule for diagnostic in self.task.probed_diagnostics]
        return [rule for rule in rules if self.follows(self.output(rule), self.task.target)]

    def category(self, prediction: Tokens) -> str:
        """Return the name of the first rule that the prediction follows, or else "other".

        The category is "undecidable" if this sentence cannot tell the target from a rival.
        """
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
    """Return whether it makes no difference to the data which of a sentence's parses is meant.

    All or none of them must be held out, and the target and each rival must give them one output.
    """
    if len(readings) < 2:
        return True
    outcomes = set()
    for reading in readings:
        rules = (reading.task.target, *reading.task.rivals)
        outcomes.add((reading.held_out, *map(reading.output, rules)))
    return len(outcomes) == 1
