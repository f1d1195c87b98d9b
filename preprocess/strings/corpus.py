"""Strings as rows, in one of the three setups."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

from hiergen.errors import InputError
from hiergen.grammars.language import CLASSIFY, END, NEXT_SYMBOL, TRANSDUCE, Language, symbol_set
from hiergen.grammars.reading import call, words_from
from hiergen.grammars.syntax.derivations import Derivations
from hiergen.grammars.trees import Tokens
from hiergen.preprocess.corpus import Corpus
from hiergen.preprocess.readers.layouts import RawRows
from hiergen.preprocess.readers.spelling import Changes, Spelling
from hiergen.preprocess.readers.symbols import LABELS, LabelSpeller, SymbolSpeller
from hiergen.preprocess.rows import Row
from hiergen.records import Json

SAMPLE = 1_000  # rows that tell a file's setup


@dataclass(frozen=True, kw_only=True)
class StringCorpus(Corpus):
    @cached_property
    def source_spelling(self) -> Spelling:
        return SymbolSpeller({symbol for row in self.rows for symbol in row.source})

    @cached_property
    def output_spelling(self) -> Spelling:
        symbols = {symbol for word in self.output_words for symbol in word.split("/")}
        return _output_spelling(self.task.task, self.setup, symbols)

    @cached_property
    def output_words(self) -> set[str]:
        words = {word for row in self.rows for word in row.target}
        if self.setup == TRANSDUCE:
            words.update(*(row.source for row in self.rows))
        return words | {"0", "1"} if self.setup == CLASSIFY else words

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

    @cached_property
    def _own(self) -> Callable[[Tokens], Tokens]:
        return in_own_alphabet(self.task.task, self.rows)

    @property
    def unparsed(self) -> list[int]:
        """The rows whose source has a symbol that the language lacks."""
        symbols, alphabet = (
            set[str]().union(*(r.source for r in self.rows)),
            self.task.task.alphabet,
        )
        stray = {symbol for symbol in symbols if self._own((symbol,))[0] not in [*alphabet]}
        return [at for at, row in enumerate(self.rows) if not stray.isdisjoint(row.source)]

    def held_out_as(self, index: int) -> str | None:
        row = self.rows[index]
        string = row.source + row.target if self.setup == TRANSDUCE else row.source
        beyond = string and call(self.task.task.measure or len, self._own(string)) > self._largest
        return "gen" if beyond else None


def language_facts(language: Language, setup: str) -> Json:
    """What the recipes need to know of a language, so that they never have to load its module."""
    training = {key: getattr(language, key) for key in ("positions", "patience", "min_delta")}
    return {"setup": setup, "training": training}


def _output_spelling(language: Language, setup: str, symbols: Iterable[str]) -> Spelling:
    if setup == CLASSIFY:
        return LabelSpeller()
    return SymbolSpeller({*language.alphabet, *symbols, END}, sets=setup == NEXT_SYMBOL)


def _any_symbols(language: Language) -> set[str]:
    return {*language.alphabet, "0", "1", *_flare_names(language)}


def setup_of(raw: RawRows, language: Language) -> str:
    """Targets that are neither labels nor strings, such as NaN, are taken for faulty labels."""
    symbols, targets = {*_any_symbols(language), END}, raw.targets[:SAMPLE]
    symbols.update(*map(SymbolSpeller(symbols).words, raw.sources[:SAMPLE]))
    label, string = LabelSpeller().words, SymbolSpeller(symbols).words
    others = [target for target in targets if label(target) not in LABELS]
    strings = [t for t in others if symbols.intersection(string(t.partition("/")[0]))]
    if len(targets) - len(others) > len(strings) or not strings:
        return CLASSIFY
    return NEXT_SYMBOL if any(END in target for target in strings) else TRANSDUCE


def string_rows(
    raw: RawRows, language: Language, setup: str
) -> tuple[list[Row], dict[str, Changes]]:
    symbols = _any_symbols(language)
    sources, in_sources = SymbolSpeller(symbols).read(raw.sources)
    targets, in_targets = _output_spelling(language, setup, symbols).read(raw.targets)
    for line, written, target in zip(raw.lines, raw.targets, targets, strict=True):
        if not target or (setup == CLASSIFY and target not in LABELS):
            wanted = "the label 1 or 0" if setup == CLASSIFY else "a target"
            raise InputError(f'has "{written}" where {wanted} belongs', raw.target_file, line)
    return list(map(Row, sources, targets)), {"sources": in_sources, "targets": in_targets}


def _flare_names(language: Language) -> dict[str, str]:
    """FLaRe numbers its brackets, as "(0" and ")0", and writes any other two symbols as 0 and 1."""
    alphabet, kinds = list(language.alphabet), len(language.alphabet) // 2
    names: dict[str, str] = {}
    if len(alphabet) == 2 and not {"0", "1"}.intersection(alphabet):
        names |= dict(zip("01", alphabet, strict=True))
    if alphabet[:: kinds or 1] == ["(", ")"]:  # the opening brackets, then their partners
        numbered = [f"{side}{kind}" for side in "()" for kind in range(kinds)]
        names |= dict(zip(numbered, alphabet, strict=True))
    return names


def in_own_alphabet(language: Language, rows: Iterable[Row]) -> Callable[[Tokens], Tokens]:
    """Respells FLaRe's symbols as the language's, if the rows are written in them."""
    symbols, names = {symbol for row in rows for symbol in row.source}, _flare_names(language)
    shared = symbols.intersection(language.alphabet)  # such as "(5", which both sides use
    if shared == symbols or not shared.issubset(names):
        return tuple
    return lambda words: tuple(symbol_set(names.get(s, s) for s in w.split("/")) for w in words)
