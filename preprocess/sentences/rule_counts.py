"""Count, row by row, how a task's rules fare on a split."""

import re
from collections import Counter

from hiergen.grammars.reading import Reading, call
from hiergen.grammars.task import Task, name_of
from hiergen.grammars.trees import Tokens, without_punctuation
from hiergen.preprocess.rows import Row, is_gen, quoted
from hiergen.preprocess.sentences.phrasal_rules import Constructions
from hiergen.records import Json

WORD = re.compile(r"[\w'-]+|\W")  # unlike <unk>, or a tokeniser's pieces


def same_output(gold: Tokens, output: Tokens) -> bool:
    """Equal, but for final punctuation that one side's file leaves out."""
    return gold in (output, without_punctuation(output)) or without_punctuation(gold) == output


class RuleCounts:
    def __init__(
        self, task: Task, split: str, diagnose: bool = True, constructions: bool = False
    ) -> None:
        self.task, self.split, self.diagnose = task, split, diagnose
        self.counts: Counter[str] = Counter()
        self.agrees: Counter[str] = Counter()
        self.agrees_probe: Counter[str] = Counter()
        self.solves_held_out: Counter[str] = Counter()
        self.subsets: Counter[str] = Counter()
        self.copied_subsets: Counter[str] = Counter()
        self.constructions = Constructions() if constructions else None
        self.constant_answers: Counter[Tokens] = Counter()  # the GEN rows that each would solve
        self._first_answers: dict[str, Tokens] = {}  # by what the probe finds in them
        self.examples: dict[str, str] = {}  # for each kind of fault, the first row that has it
        self.rules = [(name_of(r), r, task.probe) for r in (task.target, *task.rivals)]
        if diagnose:
            self.rules += [(name_of(d.rule), d.rule, d.probe) for d in task.probed_diagnostics]

    def add(self, row: Row, reading: Reading | None, place: str = "", dose: bool = False) -> None:
        self.counts["transformed"] += row.transformed
        if not row.transformed and not same_output(row.target, row.source):
            self._gold_differs(row, row.source, place)
        if reading is None:
            self._fault("unparsed", row, place)
            return
        if self.constructions is not None:
            self.constructions.add(reading.tree)
        if row.transformed:
            self._add_transformed(row, reading, place, dose)
        else:
            self.counts["copied"] += 1
        if self.diagnose:
            subsets = self.subsets if row.transformed else self.copied_subsets
            subsets.update(name_of(s) for s in self.task.subsets if reading.meets(s))

    def _add_transformed(self, row: Row, reading: Reading, place: str, dose: bool) -> None:
        held_out, decisive = reading.held_out, reading.decisive
        self.counts["ruled"] += 1
        self.counts["held_out"] += held_out
        self.counts["undecidable"] += not decisive
        self.counts["held_out_undecidable"] += held_out and not decisive
        self.counts["dose"] += dose
        for name, rule, probe in self.rules:
            agrees = same_output(row.target, reading.output(rule))
            probed = agrees or reading.follows(row.target, rule, probe)
            self.agrees[name] += agrees
            self.agrees_probe[name] += probed
            self.solves_held_out[name] += held_out and probed
        if not same_output(row.target, reading.gold):
            self._gold_differs(row, reading.gold, place)
        elif reading.dissenter and not dose:
            self._fault("rival_wrong_held_out" if held_out else "rival_wrong", row, place)
        if decisive and (is_gen(self.split) or (self.split == "mixed" and held_out)):
            self._try_constant_answer(reading)

    def _try_constant_answer(self, reading: Reading) -> None:
        """A probe may consult the source, so equal audit only suggest an answer to try."""
        found = call(self.task.probe, reading.tree, without_punctuation(reading.gold))
        answer = self._first_answers.setdefault(repr(found), reading.gold)
        self.constant_answers[answer] += reading.follows(answer, self.task.target)

    def _gold_differs(self, row: Row, expected: Tokens, place: str) -> None:
        if not all(map(WORD.fullmatch, set(row.target).difference(expected, row.source))):
            self._fault("unreadable_gold", row, place)
            return
        self._fault("wrong_gold", row, place)
        if not row.transformed:
            self._fault("wrong_copy", row, place)

    def _fault(self, kind: str, row: Row, place: str) -> None:
        self.counts[kind] += 1
        if kind not in self.examples:
            self.examples[kind] = place + quoted(row)

    def _shares(self) -> dict[str, float]:
        """Of the rows that parse, under the names that --mix takes."""
        rows = {"identity": self.counts["copied"], "transformed": self.counts["ruled"]}
        total, names = sum(rows.values()), list(map(name_of, self.task.subsets))
        found = {name: (self.subsets[name] + self.copied_subsets[name], total) for name in names}
        forms = zip(rows, (self.copied_subsets, self.subsets), strict=True)
        for form, subsets in forms if self.task.identity_marker else ():
            found[form] = rows[form], total
            found |= {f"{form}/{name}": (subsets[name], rows[form]) for name in names}
        return {name: count / among for name, (count, among) in found.items() if among}

    def summary(self) -> Json:
        keys = (
            "unparsed",
            "transformed",
            "held_out",
            "undecidable",
            "held_out_undecidable",
            "dose",
        )
        return {
            **{key: self.counts[key] for key in keys},
            "agrees": {name: self.agrees[name] for name, _, _ in self.rules},
            "agrees_probe": {name: self.agrees_probe[name] for name, _, _ in self.rules},
            "subsets": {name: self.subsets[name] for name in map(name_of, self.task.subsets)},
            "shares": self._shares(),
            "constructions": dict(sorted((self.constructions or Constructions()).using.items())),
        }
