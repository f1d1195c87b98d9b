"""The audit of a formal language: are the gold outputs right, and does counting suffice?"""

from collections import Counter
from collections.abc import Callable

from hiergen.grammars.language import CLASSIFY, NEXT_SYMBOL, Language
from hiergen.grammars.reading import call
from hiergen.grammars.trees import Tokens
from hiergen.preprocess.findings import SHORTCUT_SHARE, Findings
from hiergen.preprocess.rows import Row, Splits, is_gen
from hiergen.preprocess.strings.splits import row_for


class StringFindings(Findings):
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
