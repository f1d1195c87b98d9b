"""Count, row by row, how a task's rules fare on a split."""

from collections import Counter

from hiergen.grammars.reading import Reading
from hiergen.grammars.task import Task, name_of
from hiergen.grammars.trees import Tokens, Tree, without_punctuation
from hiergen.preprocess.rows import Row
from hiergen.records import Json


def same_output(gold: Tokens, output: Tokens) -> bool:
    """Equal, but for final punctuation that one side's file leaves out."""
    return gold in (output, without_punctuation(output)) or without_punctuation(gold) == output


class RuleCounts:
    def __init__(self, task: Task, diagnose: bool = True, constructions: bool = False) -> None:
        self.task, self.diagnose = task, diagnose
        self.counts: Counter[str] = Counter()
        self.agrees: Counter[str] = Counter()
        self.agrees_probe: Counter[str] = Counter()
        self.solves_held_out: Counter[str] = Counter()
        self.subsets: Counter[str] = Counter()
        self.constructions: Counter[str] | None = Counter() if constructions else None
        self.examples: dict[str, str] = {}  # for each kind of fault, the first row that has it
        self.rules = [(name_of(r), r, task.probe) for r in (task.target, *task.rivals)]
        if diagnose:
            self.rules += [(name_of(d.rule), d.rule, d.probe) for d in task.probed_diagnostics]

    def add(self, row: Row, reading: Reading | None, place: str = "", dose: bool = False) -> None:
        self.counts["transformed"] += row.transformed
        if not row.transformed and not same_output(row.target, row.source):
            self._fault("wrong_gold", row, place)
        if reading is None:
            self._fault("unparsed", row, place)
            return
        if self.constructions is not None:
            self.constructions.update(set(_constructions(reading.tree)))
        if row.transformed:
            self._add_transformed(row, reading, place, dose)

    def _add_transformed(self, row: Row, reading: Reading, place: str, dose: bool) -> None:
        held_out, decisive = reading.held_out, reading.decisive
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
            self._fault("wrong_gold", row, place)
        elif reading.dissenter and not dose:
            self._fault("rival_wrong_held_out" if held_out else "rival_wrong", row, place)
        if self.diagnose:
            self.subsets.update(name_of(s) for s in self.task.subsets if reading.meets(s))

    def _fault(self, kind: str, row: Row, place: str) -> None:
        self.counts[kind] += 1
        if kind not in self.examples:
            self.examples[kind] = f'{place}"{" ".join(row.source)}" -> "{" ".join(row.target)}"'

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
            "constructions": dict(sorted((self.constructions or {}).items())),
        }


def _constructions(tree: Tree) -> list[str]:
    """The phrasal rules that built the tree, by category."""
    phrases = [child for child in tree if not isinstance(child, str)]
    if not phrases:
        return []
    right = " ".join([repr(child) if isinstance(child, str) else child.category for child in tree])
    found = [f"{tree.category} -> {right}"]
    for phrase in phrases:
        found += _constructions(phrase)
    return found
