"""The audit of a sentence task: is training ambiguous, and is GEN decisive?"""

from collections import Counter
from collections.abc import Mapping

from hiergen.grammars.task import Task, name_of
from hiergen.preprocess.findings import SHORTCUT_SHARE, Findings
from hiergen.preprocess.rows import IN_DISTRIBUTION, Splits, is_gen
from hiergen.preprocess.sentences.rule_counts import RuleCounts


class SentenceFindings(Findings):
    def __init__(self, task: Task, splits: Splits, tallies: Mapping[str, RuleCounts]) -> None:
        super().__init__(splits)
        self.task, self.target = task, name_of(task.target)
        self.rivals = " and ".join(map(name_of, task.rivals))
        for name, tally in tallies.items():
            self.splits[name] |= tally.summary()
            self._faults(name, tally)
            if is_gen(name) or name == "mixed":
                self._judge_gen(name, tally)
        trained = {name: t for name, t in tallies.items() if not is_gen(name)}
        if trained and task.rivals:
            self._judge_training(trained)

    def _faults(self, name: str, tally: RuleCounts) -> None:
        def say(where: list[str], kind: str, what: str) -> None:
            if tally.counts[kind]:
                where.append(
                    f"{name}: {what} on {tally.counts[kind]:,} rows, such as {tally.examples[kind]}"
                )

        say(self.warnings, "unparsed", "the grammar finds no parse, so the rules went unchecked,")
        say(self.errors, "wrong_gold", f"the gold output is not that of {self.target}")
        if not is_gen(name):
            say(self.errors, "rival_wrong", f"{self.rivals} misses the gold output")
        if name in IN_DISTRIBUTION:
            say(self.errors, "rival_wrong_held_out", f"a held-out sentence refutes {self.rivals}")
            counts = tally.counts
            if harmless := counts["held_out"] - counts["rival_wrong_held_out"] - counts["dose"]:
                self.warnings.append(
                    f"{name} has {harmless:,} rows of a kind that the task holds out"
                )

    def _judge_training(self, tallies: Mapping[str, RuleCounts]) -> None:
        total: Counter[str] = Counter()
        for name, tally in tallies.items():
            total.update(tally.counts)
            if name == "mixed":  # its held-out rows are not for training
                total["rival_wrong_held_out"] -= tally.counts["rival_wrong_held_out"]
        refuting = total["rival_wrong"] + total["rival_wrong_held_out"] + total["dose"]
        where = "every row " + (
            "that is not held out" if "mixed" in tallies else f"of {', '.join(tallies)}"
        )
        if refuting:
            dosed = f" ({total['dose']:,} of them the dose)" if total["dose"] else ""
            verdict = f"is not ambiguous: {refuting:,} rows{dosed} rule out {self.rivals}"
        elif total["wrong_gold"] or total["unparsed"] or not total["transformed"]:
            verdict = (
                "cannot be shown to be ambiguous: "
                "some rows do not parse or are wrong, or none is transformed"
            )
        else:
            verdict = f"is ambiguous: {self.target} and {self.rivals} both fit {where}"
        self.verdict.insert(0, f"Training {verdict}.")

    def _judge_gen(self, name: str, tally: RuleCounts) -> None:
        counts, label = tally.counts, "The held-out part" if name == "mixed" else name
        if name == "mixed":
            rows, undecidable = counts["held_out"], counts["held_out_undecidable"]
        else:
            rows = self.splits[name]["n"]
            undecidable = counts["undecidable"] + rows - counts["transformed"]
        if not rows:
            return
        if undecidable:
            cause = (
                f"{undecidable:,} of its {rows:,} rows cannot tell {self.target} from {self.rivals}"
            )
            self.verdict.append(f"{label} is not wholly decisive: {cause}.")
            self.warnings.append(f"{name}: {cause}")
        elif counts["unparsed"]:
            self.verdict.append(f"{label} cannot be shown to be decisive: some rows do not parse.")
        elif self.task.rivals:
            self.verdict.append(
                f"{label} is decisive: {self.rivals} is wrong on all {rows:,} rows."
            )
        for diagnostic in self.task.probed_diagnostics:
            rule = name_of(diagnostic.rule)
            solved = (tally.solves_held_out if name == "mixed" else tally.agrees_probe)[rule]
            if solved > SHORTCUT_SHARE * rows:
                self.warnings.append(
                    f"{name} is also solved by {rule} on {solved:,} of {rows:,} rows, "
                    f"so a high score there need not mean {self.target}"
                )
