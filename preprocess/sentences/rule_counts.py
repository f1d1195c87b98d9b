"""Count, row by row, how a task's rules fare on a split. The audit judges by these counts."""

import re
from collections import Counter
from collections.abc import Hashable
from enum import Enum, auto

from hiergen.grammars.reading import Reading
from hiergen.grammars.task import Task, name_of
from hiergen.grammars.trees import Tokens, without_punctuation
from hiergen.preprocess.rows import Row, is_gen, quoted
from hiergen.preprocess.sentences.phrasal_rules import PhrasalRuleCounts
from hiergen.preprocess.sentences.shortcuts import ChoicesInSplit
from hiergen.records import Json

WORD = re.compile(r"[\w'-]+|\W")  # unlike <unk>, or a tokeniser's pieces


def same_output(gold: Tokens, output: Tokens) -> bool:
    """Whether two outputs are equal, but for final punctuation that one of them leaves out."""
    return gold in (output, without_punctuation(output)) or without_punctuation(gold) == output


class Fault(Enum):
    """What can be amiss with a row."""

    UNPARSED = auto()  # the grammar does not cover its source
    UNREADABLE_GOLD = auto()  # its target has symbols such as <unk>, and so cannot be checked
    WRONG_GOLD = auto()  # its target is not what the task gives
    WRONG_COPY = auto()  # it is an identity row with WRONG_GOLD, which no rule can be blamed for
    RIVAL_WRONG = auto()  # a rival misses its target, though it is not held out
    RIVAL_WRONG_HELD_OUT = auto()  # a rival misses its target, and it is held out


class RuleCounts:
    """The counts for one split, which grow as its rows are added.

    With `diagnose`, the task's diagnostic rules and subsets are counted too, which takes longer.
    """

    def __init__(self, task: Task, split: str, diagnose: bool = True) -> None:
        self.task = task
        self.split = split
        self.diagnose = diagnose
        self.rules = [(name_of(rule), rule, task.probe) for rule in (task.target, *task.rivals)]
        if diagnose:
            for diagnostic in task.probed_diagnostics:
                self.rules.append((name_of(diagnostic.rule), diagnostic.rule, diagnostic.probe))

        self.transformed = 0
        self.parsed_transformed = 0
        self.parsed_identity = 0
        self.faults: Counter[Fault] = Counter()
        self.examples: dict[Fault, str] = {}  # the first row that has each fault
        self.phrasal_rules = PhrasalRuleCounts()  # `add` leaves these to the caller, being slow

        # Among the transformed rows that parse:
        self.held_out = 0
        self.undecidable = 0
        self.held_out_undecidable = 0
        self.dose = 0
        self.choices = ChoicesInSplit(task)  # of those whose gold output is right
        self.agrees: Counter[str] = Counter()  # by rule: the rows whose target it gives
        self.agrees_probe: Counter[str] = Counter()  # the same, as far as the probe can tell
        self.agrees_probe_held_out: Counter[str] = Counter()  # the same, of held-out rows

        self.transformed_by_subset: Counter[str] = Counter()
        self.identity_by_subset: Counter[str] = Counter()
        self.constant_answers: Counter[Tokens] = Counter()  # the GEN rows that each would solve
        self._answer_by_probe: dict[Hashable, Tokens] = {}

    def add(self, row: Row, reading: Reading | None, place: str = "", dose: bool = False) -> None:
        """Count a row. `reading` is its parse, if it has one, and `dose` says if `--dose` put it in.

        `place` is put before the row if it becomes the example of a fault.
        """
        if row.transformed:
            self.transformed += 1
        elif not same_output(row.target, row.source):
            self._add_gold_fault(row, row.source, place)
        if reading is None:
            self._add_fault(Fault.UNPARSED, row, place)
            return
        if row.transformed:
            self._add_transformed(row, reading, place, dose)
        else:
            self.parsed_identity += 1
        if self.diagnose:
            by_subset = self.transformed_by_subset if row.transformed else self.identity_by_subset
            by_subset.update(
                name_of(subset) for subset in self.task.subsets if reading.meets(subset)
            )

    def add_sound(self, row: Row, reading: Reading) -> None:
        """Count what `add` would for a row that was made as train needs it, without checking it again.

        It is a copy, or it is not held out and the target and all rivals give its output.
        """
        if not row.transformed:
            self.parsed_identity += 1
            return
        self.transformed += 1
        self.parsed_transformed += 1
        self.undecidable += bool(self.task.rivals)
        for name, _, _ in self.rules:
            self.agrees[name] += 1
            self.agrees_probe[name] += 1
        self._add_choice(reading)

    def _add_transformed(self, row: Row, reading: Reading, place: str, dose: bool) -> None:
        """Count a transformed row that parses."""
        held_out = reading.held_out
        decisive = reading.decisive
        self.parsed_transformed += 1
        self.held_out += held_out
        self.dose += dose
        if not decisive:
            self.undecidable += 1
            self.held_out_undecidable += held_out
        self._add_agreement(row, reading)

        if same_output(row.target, reading.gold):
            self._add_choice(reading)
            if reading.disagreeing_rival and not dose:
                fault = Fault.RIVAL_WRONG_HELD_OUT if held_out else Fault.RIVAL_WRONG
                self._add_fault(fault, row, place)
        else:
            self._add_gold_fault(row, reading.gold, place)

        is_gen_row = is_gen(self.split) or (self.split == "mixed" and held_out)
        if is_gen_row and decisive:
            self._try_constant_answer(reading)

    def _add_choice(self, reading: Reading) -> None:
        if self.split == "train" or (self.split == "mixed" and not reading.held_out):
            self.choices.add_training(reading)
        elif self.diagnose:
            self.choices.add_scored(reading)

    def _add_agreement(self, row: Row, reading: Reading) -> None:
        """Count the row for each rule that gives its target, wholly or as far as the probe goes."""
        for name, rule, probe in self.rules:
            if same_output(row.target, reading.output(rule)):
                self.agrees[name] += 1
            elif not reading.follows(row.target, rule, probe):
                continue
            self.agrees_probe[name] += 1
            if reading.held_out:
                self.agrees_probe_held_out[name] += 1

    def _try_constant_answer(self, reading: Reading) -> None:
        """Count the row for an earlier gold output that would be scored as right here too.

        The output to try is the first in which the probe found the same as in this row's. That it
        is right here does not follow, since a probe may consult the source.
        """
        probed = reading.answer_in(reading.gold)
        answer = self._answer_by_probe.setdefault(probed, reading.gold)
        self.constant_answers[answer] += reading.follows(answer, self.task.target)

    def _add_gold_fault(self, row: Row, expected: Tokens, place: str) -> None:
        """Count a row whose target is not the expected one, as either unreadable or wrong."""
        unexpected = set(row.target).difference(expected, row.source)
        if not all(WORD.fullmatch(token) for token in unexpected):
            self._add_fault(Fault.UNREADABLE_GOLD, row, place)
            return
        self._add_fault(Fault.WRONG_GOLD, row, place)
        if not row.transformed:
            self._add_fault(Fault.WRONG_COPY, row, place)

    def _add_fault(self, fault: Fault, row: Row, place: str) -> None:
        self.faults[fault] += 1
        if fault not in self.examples:
            self.examples[fault] = place + quoted(row)

    @property
    def refuting_rows(self) -> int:
        """How many rows outside the dose have a right target that a rival misses."""
        return self.faults[Fault.RIVAL_WRONG] + self.faults[Fault.RIVAL_WRONG_HELD_OUT]

    def _shares(self) -> dict[str, float]:
        """Return each share that `--mix` can name, among the rows that parse."""
        parsed = self.parsed_identity + self.parsed_transformed
        if not parsed:
            return {}
        subsets = [name_of(subset) for subset in self.task.subsets]
        by_subset = self.identity_by_subset + self.transformed_by_subset
        shares = {subset: by_subset[subset] / parsed for subset in subsets}
        if not self.task.identity_marker:
            return shares
        for form, rows, rows_by_subset in (
            ("identity", self.parsed_identity, self.identity_by_subset),
            ("transformed", self.parsed_transformed, self.transformed_by_subset),
        ):
            shares[form] = rows / parsed
            if rows:
                shares |= {f"{form}/{subset}": rows_by_subset[subset] / rows for subset in subsets}
        return shares

    def summary(self) -> Json:
        """Return the counts as the audit's report has them. docs/scoring.md explains each key."""
        rules = [name for name, _, _ in self.rules]
        subsets = [name_of(subset) for subset in self.task.subsets]
        return {
            "unparsed": self.faults[Fault.UNPARSED],
            "transformed": self.transformed,
            "held_out": self.held_out,
            "undecidable": self.undecidable,
            "held_out_undecidable": self.held_out_undecidable,
            "dose": self.dose,
            "agrees": {rule: self.agrees[rule] for rule in rules},
            "agrees_probe": {rule: self.agrees_probe[rule] for rule in rules},
            "subsets": {subset: self.transformed_by_subset[subset] for subset in subsets},
            "shares": self._shares(),
            "constructions": dict(sorted(self.phrasal_rules.sentences_using.items())),
        }
