"""The checks that every audit makes, whatever the kind of task, and the report that it gives."""

from collections import Counter
from itertools import combinations
from typing import NamedTuple

from hiergen.grammars.trees import Tokens, without_punctuation
from hiergen.preprocess.rows import Part, Row, Splits
from hiergen.records import Json

SHORTCUT_SHARE = 0.6  # a diagnostic or a baseline that gets more of a split than this is reported
WORDS_LISTED = 8  # in the warning about words that train never shows


class JoinedRowsCheck(NamedTuple):
    """What a task finds when it reads the rows that `--with` adds as if they were its own."""

    contradiction: str | None  # the first row whose output is not the task's, quoted
    refuting_rows: int = 0  # how many rows rule out a rival


class Audit:
    """What is wrong with some splits, what is doubtful, and what their rows show.

    This class checks for overlap, repeats and unseen words. Each kind of task has a subclass,
    which also checks the gold outputs.
    """

    def __init__(self, splits: Splits) -> None:
        self.errors: list[str] = []  # faults of the data
        self.unchecked: list[str] = []  # no fault of the data, but the audit cannot pass
        self.warnings: list[str] = []
        self.conclusions: list[str] = []  # whole sentences, such as "Training is ambiguous: ..."
        self.shortcuts: list[Json] = []  # the surface rules that fit training, simplest first
        self.splits = {name: _describe(rows) for name, rows in splits.items()}
        self.overlap: dict[str, int] = {}
        self._check_overlap(splits)
        self._check_repeats()
        if "train" in splits:
            self._check_unseen_words(splits)

    def _check_overlap(self, splits: Splits) -> None:
        """Count, for each pair of splits, the rows of the second whose input the first has too."""
        inputs = {name: set(map(_input_of, rows)) for name, rows in splits.items()}
        for first, second in combinations(splits, 2):
            shared = sum(_input_of(row) in inputs[first] for row in splits[second])
            self.overlap[f"{first}/{second}"] = shared
            if shared:
                self.errors.append(f"{shared:,} rows of {second} are also in {first}")

    def _check_repeats(self) -> None:
        for name, description in self.splits.items():
            if name != "train" and description["duplicates"]:
                self.warnings.append(f"{name} repeats {description['duplicates']:,} rows")

    def _check_unseen_words(self, splits: Splits) -> None:
        training_words = _words_in(splits["train"])
        for name, rows in splits.items():
            unseen = sorted(_words_in(rows) - training_words)
            self.splits[name]["unseen_words"] = unseen
            if not unseen:
                continue
            listed = ", ".join(unseen[:WORDS_LISTED])
            if len(unseen) > WORDS_LISTED:
                listed += ", ..."
            self.warnings.append(f"{name} has {len(unseen)} words that train never shows: {listed}")

    def check_constant_answers(self, split: str, solved: Counter[Tokens], size: int) -> None:
        """Warn if a model could do well on a GEN split by always giving the same answer.

        `solved` says, for each answer, on how many of the split's `size` rows it counts as right.
        """
        if not solved:
            return
        answer, count = solved.most_common(1)[0]
        if count > max(1, SHORTCUT_SHARE * size):
            self.warnings.append(
                f"{split} is solved by a constant answer on {count:,} of {size:,} rows: "
                f'a model that always says "{" ".join(answer)}" scores {count / size:.0%} there'
            )

    def add_joined(self, part: Part, check: JoinedRowsCheck) -> None:
        """Record that `--with` adds another task's rows to train, and what their check found."""
        rows_by_task = self.splits["train"].setdefault("with", {})
        rows_by_task[part.task] = rows_by_task.get(part.task, 0) + len(part.rows)
        self.conclusions.append(
            f"Train also has {len(part.rows):,} rows of {part.task}, by --with."
        )
        if check.contradiction:
            self.errors.append(
                f"--with: no marker tells {part.task} from the first task, which its row "
                f"{check.contradiction} contradicts"
            )

    def report(self) -> Json:
        """Return the object of `hiergen audit --json`, without the task's name."""
        not_checked = [f"Could not be checked: {cause}." for cause in self.unchecked]
        return {
            "ok": not self.errors and not self.unchecked,
            "errors": self.errors,
            "unchecked": self.unchecked,
            "warnings": self.warnings,
            "verdict": self.conclusions + not_checked,
            "shortcuts": self.shortcuts,
            "splits": self.splits,
            "overlap": self.overlap,
        }


def _input_of(row: Row) -> tuple[Tokens, bool]:
    """Return what a model is given: the source, and whether its marker asks to transform it."""
    return without_punctuation(row.source), row.transformed


def _words_in(rows: list[Row]) -> set[str]:
    words: set[str] = set()
    for row in rows:
        words.update(row.source, row.target)
    return words


def _describe(rows: list[Row]) -> Json:
    """Return the figures that the report has for a split of any kind of task."""
    lengths = [len(row.source) for row in rows]
    return {
        "n": len(rows),
        "duplicates": len(rows) - len(set(rows)),
        "lengths": {"min": min(lengths), "mean": sum(lengths) / len(rows), "max": max(lengths)},
    }
