"""The audit of a sentence task: is training ambiguous, and is GEN decisive?"""

from collections import Counter
from collections.abc import Mapping

from hiergen.grammars.task import Task, name_of
from hiergen.preprocess.audit import SHORTCUT_SHARE, Audit, Evidence
from hiergen.preprocess.rows import IN_DISTRIBUTION, Part, Splits, is_gen
from hiergen.preprocess.sentences.needs import UnmetNeeds
from hiergen.preprocess.sentences.rule_counts import RuleCounts


class SentenceAudit(Audit):
    def __init__(
        self,
        task: Task,
        splits: Splits,
        tallies: Mapping[str, RuleCounts],
        unmet: UnmetNeeds,
        mix: bool = False,
    ) -> None:
        super().__init__(splits)
        self.task, self.target = task, name_of(task.target)
        self.rivals = " and ".join(map(name_of, task.rivals))
        self._weigh(unmet, tallies)
        for name, tally in tallies.items():
            self.splits[name] |= tally.summary()
            self._faults(name, tally)
            if is_gen(name) or name == "mixed":
                self._judge_gen(name, tally)
        if trained := {name: t for name, t in tallies.items() if not is_gen(name)}:
            self._judge_training(trained)
        if {"train", "test"} <= tallies.keys():
            self._compare_constructions(tallies["train"], tallies["test"], mix)

    def add_joined(self, part: Part, evidence: Evidence) -> None:
        super().add_joined(part, evidence)
        if evidence.refuting:
            cause = f"{evidence.refuting:,} rows that --with adds rule out {self.rivals}"
            self.warnings.append(f"training is not ambiguous: {cause}")
            self.verdict = [v for v in self.verdict if not v.startswith("Training is ambiguous")]
            self.verdict.insert(0, f"Training is not ambiguous: {cause}.")

    def _weigh(self, unmet: UnmetNeeds, tallies: Mapping[str, RuleCounts]) -> None:
        """A grammar may lack a name because it has no use for it. The rows show whether rules work."""
        total = sum((tally.counts for tally in tallies.values()), Counter[str]())
        told_apart = total["ruled"] > total["undecidable"] and "mixed" not in tallies
        self.target_fails = bool(unmet.of_target and total["wrong_gold"] > total["wrong_copy"])
        self.holdout_fails = bool(unmet.of_holdout and not (total["held_out"] or told_apart))
        if self.target_fails or self.holdout_fails:
            self.unchecked.append(str(unmet))
        elif unmet:
            self.warnings.append(f"{unmet}; check that they treat its sentences as you mean")

    def _faults(self, name: str, tally: RuleCounts) -> None:
        def say(where: list[str], kind: str, what: str) -> None:
            if tally.counts[kind]:
                where.append(
                    f"{name}: {what} on {tally.counts[kind]:,} rows, such as {tally.examples[kind]}"
                )

        say(self.unchecked, "unparsed", "the grammar finds no parse, so the rules went unchecked,")
        say(self.unchecked, "unreadable_gold", "the gold output has symbols that are not words")
        wrong = "wrong_copy" if self.target_fails else "wrong_gold"
        say(self.errors, wrong, f"the gold output is not that of {self.target}")
        if self.target_fails or self.holdout_fails:
            return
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
                total["ruled"] -= tally.counts["held_out"]
        refuting = total["rival_wrong"] + total["rival_wrong_held_out"] + total["dose"]
        where = "that is not held out" if "mixed" in tallies else f"of {', '.join(tallies)}"
        doubt = self._doubt(total)
        if not (total["ruled"] or total["unparsed"]):
            self.unchecked.append(doubt := f"no row {where} is transformed")
        if refuting and not (self.target_fails or self.holdout_fails):
            dosed = f" ({total['dose']:,} of them the dose)" if total["dose"] else ""
            verdict = f"is not ambiguous: {refuting:,} rows{dosed} rule out {self.rivals}"
        elif doubt:
            verdict = f"cannot be shown to be ambiguous: {doubt}"
        else:
            verdict = f"is ambiguous: {self.target} and {self.rivals} both fit every row {where}"
        if self.task.rivals:
            self.verdict.insert(0, f"Training {verdict}.")

    def _doubt(self, counts: Counter[str]) -> str | None:
        """Why these rows bear out no verdict, if they do not."""
        if self.target_fails or self.holdout_fails:
            return "the rules do not work on this grammar"
        causes = {
            "unparsed": "do not parse",
            "unreadable_gold": "have a gold output that cannot be read",
            "wrong_gold": "have a wrong gold output",
        }
        return ", and ".join(f"{counts[k]:,} rows {causes[k]}" for k in causes if counts[k]) or None

    def _judge_gen(self, name: str, tally: RuleCounts) -> None:
        counts, label = tally.counts, "The held-out part" if name == "mixed" else name
        if name == "mixed":
            rows, undecidable = counts["held_out"], counts["held_out_undecidable"]
        else:
            rows = self.splits[name]["n"]
            undecidable = counts["undecidable"] + rows - counts["transformed"]
        if undecidable and not (self.target_fails or self.holdout_fails):
            cause = (
                f"{undecidable:,} of its {rows:,} rows cannot tell {self.target} from {self.rivals}"
            )
            self.verdict.append(f"{label} is not wholly decisive: {cause}.")
            self.warnings.append(f"{name}: {cause}")
        elif doubt := self._doubt(counts):
            self.verdict.append(f"{label} cannot be shown to be decisive: {doubt}.")
        elif not rows:
            self.verdict.append("No row is held out, so there is no GEN to judge.")
        elif self.task.rivals:
            self.verdict.append(
                f"{label} is decisive: {self.rivals} is wrong on all {rows:,} rows."
            )
        if rows and not (self.target_fails or self.holdout_fails):
            self._shortcuts(name, tally, rows)

    def _shortcuts(self, name: str, tally: RuleCounts, rows: int) -> None:
        for diagnostic in self.task.probed_diagnostics:
            rule = name_of(diagnostic.rule)
            solved = (tally.solves_held_out if name == "mixed" else tally.agrees_probe)[rule]
            if solved > SHORTCUT_SHARE * rows:
                self.warnings.append(
                    f"{name} is also solved by {rule} on {solved:,} of {rows:,} rows, "
                    f"so a high score there need not mean {self.target}"
                )
        self.judge_constant_answers(name, tally.constant_answers, rows)

    def _compare_constructions(self, train: RuleCounts, test: RuleCounts, mix: bool) -> None:
        ours, theirs = train.constructions, test.constructions
        if not (ours and theirs and (unlike := ours.unlike(theirs))):
            return
        shares = "; ".join(
            f"{name} is in {ours.share(name):.0%} of train and {theirs.share(name):.0%} of test"
            for name in unlike[:3]
        )
        why = ""
        if mix:
            why = ". --mix shapes train alone, so TEST also asks for what it made rare"
        elif self.splits["train"]["duplicates"] and not self.splits["test"]["duplicates"]:
            why = (
                ". Train repeats sentences and test does not, so a construction with few different "
                "sentences is rarer there: give it more words, or set repeats=False in the task"
            )
        self.warnings.append(f"test is unlike train in its constructions: {shares}{why}")
