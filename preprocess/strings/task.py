"""A formal language under its data options."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from itertools import chain
from random import Random
from typing import Any

from hiergen.errors import InputError, require_choice
from hiergen.grammars.language import CLASSIFY, NEXT_SYMBOL, SETUPS, TRANSDUCE, Language, Range
from hiergen.grammars.reading import call, words_from
from hiergen.grammars.syntax.derivations import Derivations
from hiergen.grammars.trees import Tokens
from hiergen.preprocess.audit import Audit, JoinedRowsCheck
from hiergen.preprocess.configured import ConfiguredTask
from hiergen.preprocess.outline import Outline, first_paragraph
from hiergen.preprocess.readers.layouts import RawRows
from hiergen.preprocess.readers.symbols import SymbolSpeller
from hiergen.preprocess.rows import Row, Splits, quoted
from hiergen.preprocess.rules_hash import Call
from hiergen.preprocess.strings.audit import StringAudit, has_right_gold
from hiergen.preprocess.strings.corpus import StringCorpus, language_facts
from hiergen.preprocess.strings.flare import respelling_for
from hiergen.preprocess.strings.raw_rows import detect_setup, read_rows, rows_with_gold
from hiergen.preprocess.strings.splits import row_for, string_splits
from hiergen.records import Json

SMALL_SIZES = 8  # how many sizes `_small_members` tries
DEMANDS = {
    CLASSIFY: "A model sees a string, and must say whether it is in the language (1) or not (0).",
    NEXT_SYMBOL: "After each symbol of a string, a model must name all the symbols that may come "
    "next, where # is the end.",
    TRANSDUCE: "A model sees the first part of a string, and must write the rest.",
}
WHY_NO_SETUP = {
    NEXT_SYMBOL: "it defines no next_symbols. Where any symbol can follow any prefix, as in the "
    "copying languages, the sets teach nothing",
    TRANSDUCE: "no first part of its strings fixes the rest (it defines no cut)",
}


class StringTask(ConfiguredTask[Language]):
    """A formal language, whose strings a model is to classify, continue or complete."""

    kind = "language"
    may_be_empty = True
    is_natural_language = False
    has_controls = False

    @cached_property
    def task(self) -> Language:
        """The language with its own options, such as `--kinds`, applied."""
        named = self.named
        given = self.options.language_options
        for option in given:
            require_choice(f"option of {self.name}", option, named.options)
        if not given or not named.configure:
            return named
        values = {**named.options, **given}
        language = named.configure(**values)
        return replace(
            language, name=named.name, description=named.description, origin=named.origin
        )

    @property
    def setups(self) -> list[str]:
        """The setups for which the language can give targets."""
        setups = [CLASSIFY]
        if self.task.next_symbols:
            setups.append(NEXT_SYMBOL)
        if self.task.cut:
            setups.append(TRANSDUCE)
        return setups

    @property
    def setup(self) -> str:
        """The setup that `--setup` names, or else the language's default."""
        setup = self.options.setup or self.task.setup
        self._require_setup(setup)
        return setup

    def _require_setup(self, setup: str) -> None:
        require_choice("setup", setup, SETUPS)
        if setup not in self.setups:
            raise InputError(f"{self.name} has no {setup} setup: {WHY_NO_SETUP[setup]}")

    @property
    def is_drawn(self) -> bool:
        """Whether members are sampled, or non-members are needed. Otherwise all rows are listed."""
        return bool(self.task.per_size) or self.setup == CLASSIFY

    @staticmethod
    def speller(words: Iterable[str]) -> SymbolSpeller:
        """Return what brings somebody's strings to these symbols."""
        return SymbolSpeller(words)

    def sample(self) -> tuple[Splits, Audit, Json]:
        """Return new splits, their audit, and what a formal language adds to dataset.json."""
        splits = string_splits(self.task, self.grammar, self.setup, self.options)
        audit = StringAudit(self.task, self.setup, splits)
        return splits, audit, language_facts(self.task, self.setup)

    def _small_members(self, least_size: int) -> Iterator[Tokens]:
        """Yield a member of each of a few small sizes, and then of the least size in training.

        They are the same whatever the seed.
        """
        language = self.task
        derivations = Derivations(self.grammar, language.counted)
        rng = Random(1)
        for first in [*range(least_size, least_size + SMALL_SIZES), language.sizes[0]]:
            # The numbers of a size differ, so that an example shows which blocks belong together.
            size = tuple(range(first, first + len(language.counted)))
            count = derivations.count(size)
            if not count:
                continue
            string = words_from(language.spell, derivations.tree(size, count // 3))
            if language.vary:
                string = tuple(call(language.vary, string, rng))
            yield string

    def show(self) -> Json:
        """Return the language's alphabet and sizes, with an example row in each of its setups."""
        return {
            "alphabet": list(self.task.alphabet),
            "setup": self.setup,
            "range": _range_text(self.task.sizes),
            "gen_ranges": [_range_text(sizes) for sizes in self.task.gen_sizes],
            "examples": self._examples(),
        }

    def _examples(self) -> Json:
        """Return the row of one small member in each setup."""
        member = next(self._small_members(3), None)
        if not member:
            return {}
        examples = {}
        for setup in self.setups:
            row = row_for(self.task, setup, member)
            outputs = {"target": " ".join(row.target)}
            examples[setup] = [{"source": " ".join(row.source), "outputs": outputs}]
        return examples

    def outline(self) -> Outline:
        """Return the language in words, with the row of one small member."""
        examples = self._examples().get(self.setup)
        return Outline(
            description=first_paragraph(self.task.description),
            setup=self.setup,
            demand=DEMANDS[self.setup],
            source=examples[0]["source"] if examples else "",
            output=examples[0]["outputs"]["target"] if examples else "",
            sizes=self.options.range or self.task.sizes,
        )

    def trial_calls(self) -> Iterator[Call]:
        """Yield calls of the language's functions on small members, and on strings near them."""
        language = self.task
        counts_fit = language.counts_fit or bool
        for member in self._small_members(1):
            yield tuple, member  # which puts the member itself into the hash
            for function in (language.next_symbols, language.cut, language.measure):
                if function:
                    yield function, member
            rotated = member[1:] + member[:1]
            for string in (member, member[1:], member[::-1], rotated, member + member):
                yield language.member, string
                yield counts_fit, Counter(string)

    def corpus(self, rows: list[Row], **fields: Any) -> StringCorpus:
        """Return a corpus of rows that are already split into symbols."""
        return StringCorpus(task=self, grammar=self.grammar, rows=rows, **fields)

    def read(self, raw: RawRows, **fields: Any) -> StringCorpus:
        """Return a corpus of a file's rows, in the setup of `--setup` or the one its targets show."""
        setup = self.options.setup or detect_setup(raw, self.task)
        self._require_setup(setup)
        rows, normalised = read_rows(raw, self.task, setup)
        return self.corpus(rows, setup=setup, normalised=normalised, **fields)

    def with_gold(self, raw: RawRows) -> StringCorpus:
        """Return a corpus of a file's strings, with their labels or next symbols as targets."""
        rows = rows_with_gold(raw, self.task, self.setup)
        return self.corpus(rows, setup=self.setup, file=raw.file, lines=raw.lines)

    def audit(self, corpora: Mapping[str, StringCorpus]) -> Audit:
        """Check every row of the corpora against the language. They must be in one setup."""
        setups = sorted({corpus.setup for corpus in corpora.values()})
        if len(setups) > 1:
            raise InputError(f"the files are in different setups: {', '.join(setups)}")
        splits = {name: corpus.rows for name, corpus in corpora.items()}
        respell = respelling_for(self.task, chain.from_iterable(splits.values()))
        places = {name: corpus.place for name, corpus in corpora.items()}
        return StringAudit(self.task, setups[0], splits, respell, places)

    def check_joined_rows(self, rows: list[Row]) -> JoinedRowsCheck:
        """Look for a row of another dataset that is in this alphabet, and has another target."""
        alphabet = set(self.task.alphabet)
        for row in rows:
            if alphabet.issuperset(row.source) and not has_right_gold(self.task, self.setup, row):
                return JoinedRowsCheck(contradiction=quoted(row))
        return JoinedRowsCheck(contradiction=None)


def _range_text(sizes: Range) -> str:
    low, high = sizes
    return f"{low}-{high}"
