"""Turn counts into an audit: is training ambiguous, is GEN decisive, and what else is amiss?"""

from collections import Counter
from collections.abc import Callable, Mapping
from itertools import combinations
from typing import Any

from hiergen.grammars.language import CLASSIFY, NEXT_SYMBOL, Language
from hiergen.grammars.reading import call
from hiergen.grammars.task import Task, name_of
from hiergen.grammars.trees import Tokens
from hiergen.preprocess.formal_splits import row_for
from hiergen.preprocess.rows import IN_DISTRIBUTION, Row, Splits, is_gen
from hiergen.preprocess.tally import Tally

SHORTCUT_SHARE = 0.6  # a diagnostic or a baseline that gets more of a split than this is reported


class Findings:
    """The checks that hold for any data; the subclasses add those of a kind of task."""

    def __init__(self, splits: Splits) -> None:
        self.errors: list[str] = []
        self.warnings: list[str] = []
        self.verdict: list[str] = []
        self.splits = {name: _describe(rows) for name, rows in splits.items()}
        self.overlap = self._overlap(splits)
        for name, split in self.splits.items():
            if split["duplicates"] and name != "train":
                self.warnings.append(f"{name} repeats {split['duplicates']:,} rows")
        if "train" in splits:
            self._unseen_words(splits)

    def _overlap(self, splits: Splits) -> dict[str, int]:
        sources = {name: {(r.source, r.transformed) for r in rows} for name, rows in splits.items()}
        overlap = {}
        for first, second in combinations(splits, 2):
            shared = sum((r.source, r.transformed) in sources[first] for r in splits[second])
            overlap[f"{first}/{second}"] = shared
            if shared:
                self.errors.append(f"{shared:,} rows of {second} are also in {first}")
        return overlap

    def _unseen_words(self, splits: Splits) -> None:
        seen = _words(splits["train"])
        for name, rows in splits.items():
            unseen = self.splits[name]["unseen_words"] = sorted(_words(rows) - seen)
            if unseen:
                listed = ", ".join(unseen[:8]) + (", ..." if len(unseen) > 8 else "")
                self.warnings.append(
                    f"{name} has {len(unseen)} words that train never shows: {listed}"
                )

    def report(self) -> dict[str, Any]:
        return {
            "ok": not self.errors,
            "errors": self.errors,
            "warnings": self.warnings,
            "verdict": self.verdict,
            "splits": self.splits,
            "overlap": self.overlap,
        }


def _words(rows: list[Row]) -> set[str]:
    words: set[str] = set()
    for row in rows:
        words.update(row.source, row.target)
    return words


def _describe(rows: list[Row]) -> dict[str, Any]:
    lengths = [len(row.source) for row in rows]
    return {
        "n": len(rows),
        "duplicates": len(rows) - len(set(rows)),
        "lengths": {"min": min(lengths), "mean": sum(lengths) / len(rows), "max": max(lengths)},
    }


class SentenceFindings(Findings):
    def __init__(self, task: Task, splits: Splits, tallies: Mapping[str, Tally]) -> None:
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

    def _faults(self, name: str, tally: Tally) -> None:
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

    def _judge_training(self, tallies: Mapping[str, Tally]) -> None:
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

    def _judge_gen(self, name: str, tally: Tally) -> None:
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
        for diagnostic in self.task._probed_diagnostics:
            rule = name_of(diagnostic.rule)
            solved = (tally.solves_held_out if name == "mixed" else tally.agrees_probe)[rule]
            if solved > SHORTCUT_SHARE * rows:
                self.warnings.append(
                    f"{name} is also solved by {rule} on {solved:,} of {rows:,} rows, "
                    f"so a high score there need not mean {self.target}"
                )


class LanguageFindings(Findings):
    def __init__(
        self,
        language: Language,
        setup: str,
        splits: Splits,
        own: Callable[[Tokens], Tokens] = tuple,
    ) -> None:
        """`own` respells a file's symbols, such as FLaRe's 0 and 1, as the language's."""
        super().__init__(splits)
        self.language, self.setup, self.own = language, setup, own
        for name, rows in splits.items():
            self._check_gold(name, rows)
        if not self.errors:
            self.verdict.append(
                f"Every gold output is right for {language.name}, and no string is in two splits."
            )
        if setup == CLASSIFY:
            self._count_symbols(splits)

    def _is_right(self, row: Row) -> bool:
        source = self.own(row.source)
        if self.setup == CLASSIFY:
            return row.target == ("1" if call(self.language.member, source) else "0",)
        target = self.own(row.target)
        string = source if self.setup == NEXT_SYMBOL else source + target
        is_member = call(self.language.member, string)
        return is_member and row_for(self.language, self.setup, string) == Row(source, target)

    def _check_gold(self, name: str, rows: list[Row]) -> None:
        alphabet = set(self.language.alphabet)
        stray = sum(not alphabet.issuperset(self.own(row.source)) for row in rows)
        wrong = [number for number, row in enumerate(rows, 1) if not self._is_right(row)]
        self.splits[name] |= {
            "unparsed": stray,
            "transformed": len(rows),
            "held_out": len(rows) * is_gen(name),
            "undecidable": 0,
            "agrees": {self.language.name: len(rows) - len(wrong)},
            "agrees_probe": {self.language.name: len(rows) - len(wrong)},
        }
        if stray:
            self.warnings.append(f"{name}: {stray:,} rows have symbols outside the alphabet")
        if wrong:
            self.errors.append(
                f"{name}: the gold output is wrong on {len(wrong):,} rows, first on row {wrong[0]}"
            )

    def _count_symbols(self, splits: Splits) -> None:
        """The baseline calls a string a member if some member has the same symbol counts."""

        if not (counts_fit := self.language.counts_fit):
            return

        def is_guessed(row: Row) -> bool:
            fits = call(lambda string: counts_fit(Counter(string)), self.own(row.source))
            return bool(fits) == (row.target == ("1",))

        scores = []
        for name, rows in splits.items():
            scores.append(sum(map(is_guessed, rows)) / len(rows))
            positives = sum(row.target == ("1",) for row in rows)
            self.splits[name] |= {"positives": positives, "counting_baseline": scores[-1]}
        self.verdict.append(
            f"Counting symbols, with no regard to order, scores up to {max(scores):.1%}."
        )
        if max(scores) > SHORTCUT_SHARE:
            self.warnings.append(
                f"counting symbols scores up to {max(scores):.1%}; where order matters to the "
                "language, --negatives near takes that shortcut away"
            )
