"""An audit, as far as it is the same for every kind of task."""

from collections import Counter
from itertools import combinations
from typing import NamedTuple

from hiergen.grammars.trees import Tokens
from hiergen.preprocess.rows import Part, Row, Splits
from hiergen.records import Json

SHORTCUT_SHARE = 0.6  # a diagnostic or a baseline that gets more of a split than this is reported


class Evidence(NamedTuple):
    """What another task's rows say about a task, as far as it can read them as its own."""

    contradiction: str | None  # a row with another output than the task's
    refuting: int = 0  # rows that rule out a rival


class Audit:
    def __init__(self, splits: Splits) -> None:
        self.errors: list[str] = []
        self.unchecked: list[str] = []  # no fault of the data, but the audit cannot pass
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

    def judge_constant_answers(self, name: str, solved: Counter[Tokens], rows: int) -> None:
        """`solved` says on how many rows of a GEN split each answer counts as right."""
        for answer, count in solved.most_common(1):
            if count > max(1, SHORTCUT_SHARE * rows):
                self.warnings.append(
                    f"{name} is solved by a constant answer on {count:,} of {rows:,} rows: "
                    f'a model that always says "{" ".join(answer)}" scores {count / rows:.0%} there'
                )

    def add_joined(self, part: Part, evidence: Evidence) -> None:
        joined = self.splits["train"].setdefault("with", {})
        joined[part.task] = joined.get(part.task, 0) + len(part.rows)
        self.verdict.append(f"Train also has {len(part.rows):,} rows of {part.task}, by --with.")
        if evidence.contradiction:
            self.errors.append(
                f"--with: no marker tells {part.task} from the first task, which its row "
                f"{evidence.contradiction} contradicts"
            )

    def report(self) -> Json:
        return {
            "ok": not (self.errors or self.unchecked),
            "errors": self.errors + self.unchecked,
            "unchecked": self.unchecked,
            "warnings": self.warnings,
            "verdict": self.verdict + [f"Could not be checked: {u}." for u in self.unchecked],
            "splits": self.splits,
            "overlap": self.overlap,
        }


def _words(rows: list[Row]) -> set[str]:
    words: set[str] = set()
    for row in rows:
        words.update(row.source, row.target)
    return words


def _describe(rows: list[Row]) -> Json:
    lengths = [len(row.source) for row in rows]
    return {
        "n": len(rows),
        "duplicates": len(rows) - len(set(rows)),
        "lengths": {"min": min(lengths), "mean": sum(lengths) / len(rows), "max": max(lengths)},
    }
