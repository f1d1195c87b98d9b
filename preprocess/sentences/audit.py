"""The audit of a sentence task: is training ambiguous, and is GEN decisive?

Training is ambiguous if the target rule and its rivals all fit every row. A GEN split is decisive
against the rivals if they are wrong on every row, and defeats a surface rule that is often wrong.
The split "mixed" is a file that holds rows of both sorts.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from hiergen.grammars.task import Task, name_of
from hiergen.preprocess.audit import SHORTCUT_SHARE, Audit, JoinedRowsCheck
from hiergen.preprocess.rows import IN_DISTRIBUTION, Part, Splits, is_gen
from hiergen.preprocess.sentences.missing_labels import MissingLabels
from hiergen.preprocess.sentences.phrasal_rules import PhrasalRuleCounts
from hiergen.preprocess.sentences.rule_counts import Fault, RuleCounts
from hiergen.preprocess.sentences.shortcuts import FoundShortcuts, Shortcut
from hiergen.shares import percent

AMBIGUOUS = "Training is ambiguous"
UNDEFEATED = "no GEN split defeats the surface rule"  # the report knows stored warnings by it
PASSES = 0.9  # a surface rule that gets this share of a split passes it
SHORTCUTS_LISTED = 3
PHRASAL_RULES_LISTED = 3  # in the warning that TEST is unlike train
DOUBTS = {  # the faults that keep rows from bearing out a conclusion
    Fault.UNPARSED: "{:,} rows do not parse",
    Fault.UNREADABLE_GOLD: "{:,} rows have a gold output that cannot be read",
    Fault.WRONG_GOLD: "{:,} rows have a wrong gold output",
}


class SentenceAudit(Audit):
    """An audit that also judges each split by how the task's rules fare on it.

    `counts` has those figures for each split, and `has_mix` says whether `--mix` shaped train.
    """

    def __init__(
        self,
        task: Task,
        splits: Splits,
        counts: Mapping[str, RuleCounts],
        missing_labels: MissingLabels,
        has_mix: bool,
        found: FoundShortcuts,
    ) -> None:
        super().__init__(splits)
        self.found = found
        self.task = task
        self.target = name_of(task.target)
        self.rivals = " and ".join(name_of(rival) for rival in task.rivals)

        # A grammar may lack a label because it has no use for it, so the rows have the last word.
        self.target_fails = bool(missing_labels.for_target) and _target_misses_gold(counts)
        holdout_fails = bool(missing_labels.for_holdout) and not _holdout_shows_itself(counts)
        self.rules_work = not self.target_fails and not holdout_fails
        self._report_missing_labels(missing_labels)

        for name, split_counts in counts.items():
            self.splits[name] |= split_counts.summary()
            self._check_gold(split_counts)
            self._check_rivals(split_counts)
            if is_gen(name) or name == "mixed":
                self._judge_gen(split_counts)
        if self.rules_work:
            self._report_search()
        training = {name: counts[name] for name in counts if not is_gen(name)}
        if training:
            self._judge_training(training)
        if "train" in counts and "test" in counts:
            self._compare_phrasal_rules(
                counts["train"].phrasal_rules, counts["test"].phrasal_rules, has_mix
            )

    def add_joined(self, part: Part, check: JoinedRowsCheck) -> None:
        """Record the rows of `--with`. If any rules out a rival, training is ambiguous no more."""
        super().add_joined(part, check)
        if not check.refuting_rows:
            return
        cause = f"{check.refuting_rows:,} rows that --with adds rule out {self.rivals}"
        self.warnings.append(f"training is not ambiguous: {cause}")
        still_true = [text for text in self.conclusions if not text.startswith(AMBIGUOUS)]
        self.conclusions = [f"Training is not ambiguous: {cause}.", *still_true]

    def _report_missing_labels(self, missing_labels: MissingLabels) -> None:
        if not self.rules_work:
            self.unchecked.append(str(missing_labels))
        elif missing_labels:
            self.warnings.append(
                f"{missing_labels}; check that they treat its sentences as you mean"
            )

    def _check_gold(self, counts: RuleCounts) -> None:
        """Report a split's rows whose gold output is wrong, or could not be checked."""
        self.unchecked += _describe_fault(
            counts, Fault.UNPARSED, "the grammar finds no parse, so the rules went unchecked,"
        )
        self.unchecked += _describe_fault(
            counts, Fault.UNREADABLE_GOLD, "the gold output has symbols that are not words"
        )
        # If the target rule does not work on this grammar, only copies can be called wrong.
        wrong = Fault.WRONG_COPY if self.target_fails else Fault.WRONG_GOLD
        self.errors += _describe_fault(
            counts, wrong, f"the gold output is not that of {self.target}"
        )

    def _check_rivals(self, counts: RuleCounts) -> None:
        """Report the rows outside GEN that rule out a rival, or that the task holds out."""
        if not self.rules_work or is_gen(counts.split):
            return
        self.errors += _describe_fault(
            counts, Fault.RIVAL_WRONG, f"{self.rivals} misses the gold output"
        )
        if counts.split not in IN_DISTRIBUTION:
            return
        self.errors += _describe_fault(
            counts, Fault.RIVAL_WRONG_HELD_OUT, f"a held-out sentence refutes {self.rivals}"
        )
        harmless = counts.held_out - counts.faults[Fault.RIVAL_WRONG_HELD_OUT] - counts.dose
        if harmless:
            self.warnings.append(
                f"{counts.split} has {harmless:,} rows of a kind that the task holds out"
            )

    def _judge_training(self, counts: Mapping[str, RuleCounts]) -> None:
        """Conclude whether the rows outside GEN leave the choice between the rules open."""
        transformed = 0
        refuting = 0
        dose = 0
        for name, split_counts in counts.items():
            transformed += split_counts.parsed_transformed
            refuting += split_counts.refuting_rows + split_counts.dose
            dose += split_counts.dose
            if name == "mixed":  # its held-out rows are not for training
                transformed -= split_counts.held_out
                refuting -= split_counts.faults[Fault.RIVAL_WRONG_HELD_OUT]

        which_rows = "that is not held out" if "mixed" in counts else f"of {', '.join(counts)}"
        faults = _total_faults(counts.values())
        doubt = self._doubt(faults)
        if not transformed and not faults[Fault.UNPARSED]:
            doubt = f"no row {which_rows} is transformed"
            self.unchecked.append(doubt)
        if self.task.rivals:
            self.conclusions.insert(0, self._training_conclusion(refuting, dose, doubt, which_rows))

    def _training_conclusion(
        self, refuting: int, dose: int, doubt: str | None, which_rows: str
    ) -> str:
        """Say whether training is ambiguous. The `refuting` rows include the `dose`."""
        if self.rules_work and dose:
            return (
                f"Training is not ambiguous: {refuting:,} rows ({dose:,} of them the dose) "
                f"rule out {self.rivals}."
            )
        if self.rules_work and refuting:
            return f"Training is not ambiguous: {refuting:,} rows rule out {self.rivals}."
        if doubt:
            return f"Training cannot be shown to be ambiguous: {doubt}."
        return f"{AMBIGUOUS}: {self.target} and {self.rivals} both fit every row {which_rows}."

    def _doubt(self, faults: Counter[Fault]) -> str | None:
        """Say why rows with these faults bear out no conclusion, or return None if they do."""
        if not self.rules_work:
            return "the rules do not work on this grammar"
        causes = [text.format(faults[fault]) for fault, text in DOUBTS.items() if faults[fault]]
        return ", and ".join(causes) if causes else None

    def _judge_gen(self, counts: RuleCounts) -> None:
        """Conclude whether a GEN split, or the held-out part of a mixed file, is decisive."""
        name = counts.split
        if name == "mixed":
            subject = "The held-out part"
            size = counts.held_out
            undecidable = counts.held_out_undecidable
        else:
            subject = name
            size = self.splits[name]["n"]
            identity_rows = size - counts.transformed
            undecidable = counts.undecidable + identity_rows

        doubt = self._doubt(counts.faults)
        if undecidable and self.rules_work:
            cause = (
                f"{undecidable:,} of its {size:,} rows cannot tell {self.target} from {self.rivals}"
            )
            self.conclusions.append(f"{subject} is not wholly decisive: {cause}.")
            self.warnings.append(f"{name}: {cause}")
        elif doubt:
            self.conclusions.append(f"{subject} cannot be shown to be decisive: {doubt}.")
        elif not size:
            self.conclusions.append("No row is held out, so there is no GEN to judge.")
        elif self.task.rivals:
            self.conclusions.append(
                f"{subject} is decisive against {self.rivals}, which is wrong on all {size:,} rows."
            )
        if size and self.rules_work:
            self._check_listed_shortcuts(counts, size)
            self._name_passing_shortcuts(name, subject)

    def _name_passing_shortcuts(self, name: str, subject: str) -> None:
        """Conclude which of the surface rules that fit training pass a GEN split."""
        scored = [each for each in self.found.shortcuts if name in each.scores]
        passing = [each for each in scored if each.scores[name] >= PASSES]
        if passing:
            listed = _simplest_of(passing, name)
            self.conclusions.append(
                f"{subject} is passed by surface rules that fit training: {listed}."
            )
        elif scored and self.task.choice:
            best = max(scored, key=lambda each: each.scores[name])
            self.conclusions.append(
                f"{subject} defeats every searched surface rule that fits training; the best, "
                f'"{best.rule}", scores {percent(best.scores[name])}.'
            )

    def _report_search(self) -> None:
        """List the shortcuts, warn of those that no GEN split defeats, and say what was not searched."""
        self.shortcuts = [shortcut.plain() for shortcut in self.found.shortcuts]
        undefeated = []
        for shortcut in self.found.shortcuts:
            scores = [
                score for name, score in shortcut.scores.items() if is_gen(name) or name == "mixed"
            ]
            if scores and min(scores) >= PASSES:
                undefeated.append(shortcut)
        if undefeated:
            self.warnings.append(
                f'{UNDEFEATED} "{undefeated[0].rule}", so a high score need not mean {self.target}'
            )
        if not self.task.choice:
            self.conclusions.append(
                "The task has no choice, so no search for surface rules was made."
            )
        elif self.found.left_out:
            self.conclusions.append(self.found.left_out)

    def _check_listed_shortcuts(self, counts: RuleCounts, size: int) -> None:
        """Warn if a diagnostic rule or a constant answer solves most of `size` GEN rows."""
        name = counts.split
        solved = counts.agrees_probe_held_out if name == "mixed" else counts.agrees_probe
        for diagnostic in self.task.probed_diagnostics:
            rule = name_of(diagnostic.rule)
            if solved[rule] > SHORTCUT_SHARE * size:
                self.warnings.append(
                    f"{name} is also solved by {rule} on {solved[rule]:,} of {size:,} rows, "
                    f"so a high score there need not mean {self.target}"
                )
        self.check_constant_answers(name, counts.constant_answers, size)

    def _compare_phrasal_rules(
        self, train: PhrasalRuleCounts, test: PhrasalRuleCounts, has_mix: bool
    ) -> None:
        """Warn if train and TEST use some phrasal rule at very different rates, and say why."""
        differing = train.differing_from(test)
        if not differing:
            return
        shares = "; ".join(
            f"{rule} is in {train.share(rule):.0%} of train and {test.share(rule):.0%} of test"
            for rule in differing[:PHRASAL_RULES_LISTED]
        )
        sentences = [f"test is unlike train in its constructions: {shares}"]
        if has_mix:
            sentences.append("--mix shapes train alone, so TEST also asks for what it made rare")
        elif self.splits["train"]["duplicates"] and not self.splits["test"]["duplicates"]:
            sentences.append(
                "Train repeats sentences and test does not, so a construction with few different "
                "sentences is rarer there: give it more words, or set repeats=False in the task"
            )
        self.warnings.append(". ".join(sentences))


def _simplest_of(shortcuts: Sequence[Shortcut], split: str) -> str:
    """Name the first few shortcuts, each with its score on the split, and count the rest."""
    named = [
        f'"{each.rule}" ({percent(each.scores[split])})' for each in shortcuts[:SHORTCUTS_LISTED]
    ]
    if len(shortcuts) > SHORTCUTS_LISTED:
        named.append(f"and {len(shortcuts) - SHORTCUTS_LISTED:,} more")
    return "; ".join(named)


def _total_faults(counts: Iterable[RuleCounts]) -> Counter[Fault]:
    total: Counter[Fault] = Counter()
    for split_counts in counts:
        total += split_counts.faults
    return total


def _target_misses_gold(counts: Mapping[str, RuleCounts]) -> bool:
    """Whether the target rule misses the gold output of any transformed row."""
    faults = _total_faults(counts.values())
    return faults[Fault.WRONG_GOLD] > faults[Fault.WRONG_COPY]


def _holdout_shows_itself(counts: Mapping[str, RuleCounts]) -> bool:
    """Whether the holdout finds any row, or the splits tell the rules apart without it."""
    if any(split.held_out for split in counts.values()):
        return True
    if "mixed" in counts:  # only the holdout can part such a file
        return False
    return any(split.parsed_transformed > split.undecidable for split in counts.values())


def _describe_fault(counts: RuleCounts, fault: Fault, problem: str) -> list[str]:
    """Return one message if some row of the split has this fault, and otherwise none."""
    rows = counts.faults[fault]
    if not rows:
        return []
    return [f"{counts.split}: {problem} on {rows:,} rows, such as {counts.examples[fault]}"]
