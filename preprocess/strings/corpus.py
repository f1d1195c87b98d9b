"""Strings as rows, in one of the three setups."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

from hiergen.grammars.language import CLASSIFY, END, NEXT_SYMBOL, TRANSDUCE, Language, symbol_set
from hiergen.grammars.reading import call, words_from
from hiergen.grammars.syntax.derivations import Derivations
from hiergen.grammars.trees import Tokens
from hiergen.preprocess.corpus import Corpus, Spell
from hiergen.preprocess.readers.spelling import symbol_speller
from hiergen.preprocess.rows import Row
from hiergen.records import Json


@dataclass(frozen=True, kw_only=True)
class StringCorpus(Corpus):
    @cached_property
    def spell_source(self) -> Spell:
        return symbol_speller({symbol for row in self.rows for symbol in row.source}, sets=False)

    @cached_property
    def spell_output(self) -> Spell:
        words = {word for row in self.rows for word in row.target}
        return symbol_speller({s for w in words for s in w.split("/")}, self.setup == NEXT_SYMBOL)

    @property
    def facts(self) -> Json:
        return language_facts(self.task.task, self.setup)

    @cached_property
    def _largest(self) -> int:
        """The greatest measure in training; for want of one, the greatest length."""
        language = self.task.task
        largest = (self.task.options.range or language.sizes)[1]
        if language.measure:
            return largest
        tree = Derivations(self.grammar, language.counted).tree(
            (largest,) * len(language.counted), 0
        )
        return len(words_from(language.spell, tree))

    def held_out_as(self, index: int) -> str | None:
        row = self.rows[index]
        string = row.source + row.target if self.setup == TRANSDUCE else row.source
        beyond = string and call(self.task.task.measure or len, string) > self._largest
        return "gen" if beyond else None


def language_facts(language: Language, setup: str) -> Json:
    """What the recipes need to know of a language, so that they never have to load its module."""
    training = {key: getattr(language, key) for key in ("positions", "patience", "min_delta")}
    return {"setup": setup, "training": training}


def setup_of(targets: list[str]) -> str:
    if 2 * sum(target.strip() in ("0", "1") for target in targets) > len(targets):
        return CLASSIFY
    return NEXT_SYMBOL if any(END in target for target in targets) else TRANSDUCE


def in_own_alphabet(language: Language, rows: Iterable[Row]) -> Callable[[Tokens], Tokens]:
    """Respells FLaRe's 0 and 1 as the symbols of a language that has two others."""
    symbols = {symbol for row in rows for symbol in row.source}
    if len(language.alphabet) != 2 or not symbols <= {"0", "1"} - set(language.alphabet):
        return tuple
    own = dict(zip("01", language.alphabet, strict=True))
    return lambda words: tuple(symbol_set(own.get(s, s) for s in word.split("/")) for word in words)
