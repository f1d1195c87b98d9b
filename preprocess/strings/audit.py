"""The audit of a formal language: are the gold outputs right, and does counting suffice?"""

from collections import Counter
from collections.abc import Callable, Mapping

from hiergen.grammars.language import CLASSIFY, END, NEXT_SYMBOL, Language
from hiergen.grammars.reading import call
from hiergen.grammars.trees import Tokens
from hiergen.preprocess.audit import SHORTCUT_SHARE, Audit
from hiergen.preprocess.rows import Row, Splits, is_gen
from hiergen.preprocess.strings.counting import counting_baseline
from hiergen.preprocess.strings.flare import Respelling, unchanged
from hiergen.preprocess.strings.splits import MEMBER, NON_MEMBER, row_for


def has_right_gold(language: Language, setup: str, row: Row) -> bool:
    """Whether the row's target is the one that the language gives its source in this setup."""
    if setup == CLASSIFY:
        label = MEMBER if call(language.member, row.source) else NON_MEMBER
        return row.target == label
    string = row.source if setup == NEXT_SYMBOL else row.source + row.target
    if not call(language.member, string):
        return False
    return row_for(language, setup, string) == row


class StringAudit(Audit):
    """An audit that also checks each row against the language's test of membership.

    `respell` brings a file's symbols, such as FLaRe's 0 and 1, to the language's. For each split that
    was read from a file, `places` has a function that says where the row of an index stands in it.
    """

    def __init__(
        self,
        language: Language,
        setup: str,
        splits: Splits,
        respell: Respelling = unchanged,
        places: Mapping[str, Callable[[int], str]] | None = None,
    ) -> None:
        super().__init__(splits)
        self.language = language
        self.alphabet = set(language.alphabet)
        self.setup = setup
        self.respell = respell
        self.places = places or {}

        readable = {name: self._check_gold(name, rows) for name, rows in splits.items()}
        for name, rows in splits.items():
            if is_gen(name):
                self.check_constant_answers(name, Counter(row.target for row in rows), len(rows))
        if not self.errors and not self.unchecked:
            self.conclusions.append(
                f"Every gold output is right for {language.name}, and no string is in two splits."
            )
        self._check_counting_baseline(readable)

    def _check_gold(self, name: str, rows: list[Row]) -> list[Row]:
        """Report a split's wrong and unreadable rows, and return the rows that could be read."""
        wrong = []
        unreadable = {}  # for the index of a row, its symbols that the alphabet lacks
        for index, row in enumerate(rows):
            respelled = self._respelled(row)
            foreign = set(respelled.source) - self.alphabet
            if foreign:
                unreadable[index] = foreign
            elif not has_right_gold(self.language, self.setup, respelled):
                foreign = self._foreign_symbols_in(respelled.target)
                if foreign:
                    unreadable[index] = foreign
                else:
                    wrong.append(index)

        right = len(rows) - len(wrong) - len(unreadable)
        self.splits[name] |= {
            "unparsed": len(unreadable),
            "transformed": len(rows),
            "held_out": len(rows) if is_gen(name) else 0,
            "undecidable": 0,
            "agrees": {self.language.name: right},
            "agrees_probe": {self.language.name: right},
        }
        self._report_faults(name, wrong, unreadable)
        return [row for index, row in enumerate(rows) if index not in unreadable]

    def _respelled(self, row: Row) -> Row:
        """Return the row in the language's alphabet. A label of 0 or 1 is no symbol, and stays."""
        target = row.target if self.setup == CLASSIFY else self.respell(row.target)
        return Row(self.respell(row.source), target)

    def _foreign_symbols_in(self, target: Tokens) -> set[str]:
        """Return what the target has that no target in this setup can have."""
        if self.setup == CLASSIFY:
            return set() if target in (MEMBER, NON_MEMBER) else {" ".join(target)}
        symbols = {symbol for token in target for symbol in token.split("/")}
        return symbols - self.alphabet - {END}

    def _report_faults(self, name: str, wrong: list[int], unreadable: dict[int, set[str]]) -> None:
        if unreadable:
            first = min(unreadable)
            self.unchecked.append(
                f"{name}: {len(unreadable):,} rows have symbols outside the alphabet "
                f'({" ".join(self.language.alphabet)}), such as "{min(unreadable[first])}", '
                f"first on {self._locate(name, first)}"
            )
        if wrong:
            self.errors.append(
                f"{name}: the gold output is wrong on {len(wrong):,} rows, "
                f"first on {self._locate(name, wrong[0])}"
            )

    def _locate(self, name: str, index: int) -> str:
        """Say which row of a split this is, with its file and line if it has them."""
        if name in self.places:
            return f"row {index + 1} ({self.places[name](index)})"
        return f"row {index + 1}"

    def _check_counting_baseline(self, splits: Splits) -> None:
        """Score a classifier that ignores the order of symbols, and warn if it does well."""
        accuracies = []
        for name, rows in splits.items():
            accuracy = counting_baseline(self.language, self.setup, rows, self.respell)
            if accuracy is None:
                continue
            accuracies.append(accuracy)
            self.splits[name]["positives"] = sum(row.target == MEMBER for row in rows)
            self.splits[name]["counting_baseline"] = accuracy
        if not accuracies:
            return
        best = max(accuracies)
        self.conclusions.append(
            f"Counting symbols, with no regard to order, scores up to {best:.1%}."
        )
        if best > SHORTCUT_SHARE:
            self.warnings.append(
                f"counting symbols scores up to {best:.1%}; where order matters to the "
                "language, --negatives near takes that shortcut away"
            )
