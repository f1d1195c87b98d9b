"""The audit of a formal language: are the gold outputs right, and does counting suffice?"""

from collections import Counter
from collections.abc import Callable, Mapping

from hiergen.grammars.language import CLASSIFY, END, NEXT_SYMBOL, Language
from hiergen.grammars.reading import call
from hiergen.grammars.trees import Tokens
from hiergen.preprocess.audit import SHORTCUT_SHARE, Audit
from hiergen.preprocess.rows import Row, Splits, is_gen
from hiergen.preprocess.strings.splits import row_for


def is_right(language: Language, setup: str, row: Row) -> bool:
    if setup == CLASSIFY:
        return row.target == ("1" if call(language.member, row.source) else "0",)
    string = row.source if setup == NEXT_SYMBOL else row.source + row.target
    return call(language.member, string) and row_for(language, setup, string) == row


class StringAudit(Audit):
    def __init__(
        self,
        language: Language,
        setup: str,
        splits: Splits,
        own: Callable[[Tokens], Tokens] = tuple,
        places: Mapping[str, Callable[[int], str]] | None = None,
    ) -> None:
        """`own` respells a file's symbols, such as FLaRe's 0 and 1, as the language's.

        `places` has, for each split that was read from a file, where a row stands in it.
        """
        super().__init__(splits)
        self.language, self.setup, self.own = language, setup, own
        self.alphabet, self.places = set(language.alphabet), places or {}
        readable = {name: self._check_gold(name, rows) for name, rows in splits.items()}
        for name in filter(is_gen, splits):
            answers = Counter(row.target for row in splits[name])
            self.judge_constant_answers(name, answers, len(splits[name]))
        if not (self.errors or self.unchecked):
            self.verdict.append(
                f"Every gold output is right for {language.name}, and no string is in two splits."
            )
        if setup == CLASSIFY and any(readable.values()):
            self._count_symbols({name: rows for name, rows in readable.items() if rows})

    def _is_right(self, row: Row) -> bool:
        target = row.target if self.setup == CLASSIFY else self.own(row.target)
        return is_right(self.language, self.setup, Row(self.own(row.source), target))

    def _stray_in_gold(self, row: Row) -> set[str]:
        if self.setup == CLASSIFY:
            return set() if row.target in (("0",), ("1",)) else {" ".join(row.target)}
        symbols = {symbol for word in self.own(row.target) for symbol in word.split("/")}
        return symbols - self.alphabet - {END}

    def _check_gold(self, name: str, rows: list[Row]) -> list[Row]:
        """Returns the rows that could be read."""
        wrong, unread = [], dict[int, set[str]]()
        for index, row in enumerate(rows):
            stray = set(self.own(row.source)) - self.alphabet
            if not stray and self._is_right(row):
                continue
            if stray := stray or self._stray_in_gold(row):
                unread[index] = stray
            else:
                wrong.append(index)
        right = len(rows) - len(wrong) - len(unread)
        self.splits[name] |= {
            "unparsed": len(unread),
            "transformed": len(rows),
            "held_out": len(rows) * is_gen(name),
            "undecidable": 0,
            "agrees": {self.language.name: right},
            "agrees_probe": {self.language.name: right},
        }

        def first(index: int) -> str:
            place = f" ({self.places[name](index)})" if name in self.places else ""
            return f"first on row {index + 1}{place}"

        if unread:
            self.unchecked.append(
                f"{name}: {len(unread):,} rows have symbols outside the alphabet "
                f'({" ".join(self.language.alphabet)}), such as "{min(unread[min(unread)])}", '
                f"{first(min(unread))}"
            )
        if wrong:
            self.errors.append(
                f"{name}: the gold output is wrong on {len(wrong):,} rows, {first(wrong[0])}"
            )
        return [row for index, row in enumerate(rows) if index not in unread]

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
