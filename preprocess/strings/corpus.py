"""Rows of a formal language, in one of the three setups."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from hiergen.grammars.language import CLASSIFY, END, NEXT_SYMBOL, TRANSDUCE, Language
from hiergen.grammars.reading import call, words_from
from hiergen.grammars.syntax.derivations import Derivations
from hiergen.preprocess.corpus import Corpus
from hiergen.preprocess.readers.spelling import Spelling
from hiergen.preprocess.readers.symbols import LabelSpeller, SymbolSpeller
from hiergen.preprocess.strings.counting import counting_baseline
from hiergen.preprocess.strings.flare import Respelling, respelling_for
from hiergen.records import Json


@dataclass(frozen=True, kw_only=True)
class StringCorpus(Corpus):
    """A corpus of strings. They keep the symbols of their file, which may be FLaRe's."""

    @property
    def language(self) -> Language:
        """The language that the rows are read as."""
        return self.task.task

    @cached_property
    def source_spelling(self) -> Spelling:
        """What brings somebody's copy of a source to the symbols of these rows."""
        return SymbolSpeller(self._source_symbols)

    @cached_property
    def output_spelling(self) -> Spelling:
        """What brings a model's prediction to the labels, symbols or sets of these rows."""
        symbols = {symbol for token in self.output_words for symbol in token.split("/")}
        return target_speller(self.language, self.setup, symbols)

    @cached_property
    def output_words(self) -> set[str]:
        """The tokens that a prediction can be expected to hold."""
        tokens = {token for row in self.rows for token in row.target}
        if self.setup == TRANSDUCE:
            return tokens | self._source_symbols
        if self.setup == CLASSIFY:
            return tokens | {"0", "1"}
        return tokens

    @property
    def facts(self) -> Json:
        """What a formal language adds to dataset.json."""
        return language_facts(self.language, self.setup)

    @property
    def unparsed(self) -> list[int]:
        """The indices of the rows whose source has a symbol that the language lacks."""
        alphabet = set(self.language.alphabet)
        foreign = set()
        for symbol in self._source_symbols:
            if not alphabet.issuperset(self._respell((symbol,))):
                foreign.add(symbol)
        return [index for index, row in enumerate(self.rows) if not foreign.isdisjoint(row.source)]

    def counting_baseline(self) -> float | None:
        """Return the accuracy of a classifier that only counts symbols, if the language has one."""
        unparsed = set(self.unparsed)
        readable = [row for index, row in enumerate(self.rows) if index not in unparsed]
        return counting_baseline(self.language, self.setup, readable, self._respell)

    def held_out_as(self, index: int) -> str | None:
        """Return "gen" if the row's string is larger than any in training, and otherwise None."""
        row = self.rows[index]
        string = row.source + row.target if self.setup == TRANSDUCE else row.source
        if not string:
            return None
        measure = self.language.measure or len
        if call(measure, self._respell(string)) > self._largest_in_training:
            return "gen"
        return None

    @cached_property
    def _source_symbols(self) -> set[str]:
        return {symbol for row in self.rows for symbol in row.source}

    @cached_property
    def _respell(self) -> Respelling:
        return respelling_for(self.language, self.rows)

    @cached_property
    def _largest_in_training(self) -> int:
        """The greatest measure of a training string, or its greatest length if there is no measure."""
        language = self.language
        _, largest = self.task.options.range or language.sizes
        if language.measure:
            return largest
        size = (largest,) * len(language.counted)
        tree = Derivations(self.grammar, language.counted).tree(size, 0)
        return len(words_from(language.spell, tree))


def language_facts(language: Language, setup: str) -> Json:
    """Return what the recipes need to know of a language, so that they need not load its module."""
    training = {
        "positions": language.positions,
        "patience": language.patience,
        "min_delta": language.min_delta,
    }
    return {"setup": setup, "training": training}


def target_speller(language: Language, setup: str, symbols: Iterable[str]) -> Spelling:
    """Return a speller for the targets of a setup, which may hold `symbols` beside the alphabet."""
    if setup == CLASSIFY:
        return LabelSpeller()
    return SymbolSpeller({*language.alphabet, *symbols, END}, sets=setup == NEXT_SYMBOL)
