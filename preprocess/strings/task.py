"""A formal language under its data options."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from random import Random
from typing import Any

from hiergen.errors import InputError, require_choice
from hiergen.grammars.language import CLASSIFY, NEXT_SYMBOL, SETUPS, TRANSDUCE, Language
from hiergen.grammars.reading import call, words_from
from hiergen.grammars.syntax.derivations import Derivations
from hiergen.grammars.trees import Tokens
from hiergen.preprocess.audit import Audit, Evidence
from hiergen.preprocess.configured import Call, ConfiguredTask
from hiergen.preprocess.readers.layouts import RawRows
from hiergen.preprocess.rows import Row, Splits, quoted
from hiergen.preprocess.strings.audit import StringAudit, is_right
from hiergen.preprocess.strings.corpus import (
    StringCorpus,
    in_own_alphabet,
    language_facts,
    setup_of,
    string_rows,
)
from hiergen.preprocess.strings.splits import row_for, string_splits
from hiergen.records import Json

LACKING = {
    NEXT_SYMBOL: "it defines no next_symbols. Where any symbol can follow any prefix, as in the "
    "copying languages, the sets teach nothing",
    TRANSDUCE: "no first part of its strings fixes the rest (it defines no cut)",
}


class StringTask(ConfiguredTask[Language]):
    kind, may_be_empty, has_controls = "language", True, False

    @cached_property
    def task(self) -> Language:
        named, given = self.named, self.options.language_options
        for option in given:
            require_choice(f"option of {self.name}", option, named.options)
        if not given or not named.configure:
            return named
        built = named.configure(**{**named.options, **given})
        return replace(built, name=named.name, description=named.description, origin=named.origin)

    @property
    def setups(self) -> list[str]:
        return (
            [CLASSIFY]
            + [NEXT_SYMBOL] * bool(self.task.next_symbols)
            + [TRANSDUCE] * bool(self.task.cut)
        )

    @property
    def setup(self) -> str:
        return self._checked(self.options.setup or self.task.setup)

    def _checked(self, setup: str) -> str:
        require_choice("setup", setup, SETUPS)
        if setup not in self.setups:
            raise InputError(f"{self.name} has no {setup} setup: {LACKING[setup]}")
        return setup

    @property
    def is_drawn(self) -> bool:
        return bool(self.task.per_size) or self.setup == CLASSIFY

    def sample(self) -> tuple[Splits, Audit, Json]:
        language, setup = self.task, self.setup
        splits = string_splits(language, self.grammar, setup, self.options)
        return splits, StringAudit(language, setup, splits), language_facts(language, setup)

    def _members(self, least: int) -> Iterator[Tokens]:
        """One of each size, from small ones on."""
        language, rng = self.task, Random(1)
        derivations, steps = (
            Derivations(self.grammar, language.counted),
            range(len(language.counted)),
        )
        for n in (*range(least, least + 8), language.sizes[0]):
            if count := derivations.count(size := tuple(n + step for step in steps)):
                string = words_from(language.spell, derivations.tree(size, count // 3))
                yield tuple(call(language.vary, string, rng)) if language.vary else string

    def show(self) -> Json:
        examples, string = {}, next(self._members(3), None)
        for setup in self.setups if string else []:
            source, target, _ = row_for(self.task, setup, string or ())
            examples[setup] = [
                {"source": " ".join(source), "outputs": {"target": " ".join(target)}}
            ]
        return {
            "alphabet": list(self.task.alphabet),
            "setup": self.setup,
            "range": "{}-{}".format(*self.task.sizes),
            "gen_ranges": [f"{low}-{high}" for low, high in self.task.gen_sizes],
            "examples": examples,
        }

    def trial_calls(self) -> Iterator[Call]:
        task = self.task
        for member in self._members(1):
            yield from (
                (f, member) for f in (tuple, task.next_symbols, task.cut, task.measure) if f
            )
            for string in (member, member[1:], member[::-1], member[1:] + member[:1], member * 2):
                yield task.member, string
                yield task.counts_fit or bool, Counter(string)

    def corpus(self, rows: list[Row], **place: Any) -> StringCorpus:
        return StringCorpus(task=self, grammar=self.grammar, rows=rows, **place)

    def read(self, raw: RawRows, **place: Any) -> StringCorpus:
        setup = self._checked(self.options.setup or setup_of(raw, self.task))
        rows, normalised = string_rows(raw, self.task, setup)
        return self.corpus(rows, setup=setup, normalised=normalised, **place)

    def evidence_from(self, rows: list[Row]) -> Evidence:
        alphabet = set(self.task.alphabet)
        readable = (row for row in rows if alphabet.issuperset(row.source))
        wrong = (row for row in readable if not is_right(self.task, self.setup, row))
        return Evidence(next(map(quoted, wrong), None))

    def audit(self, corpora: Mapping[str, StringCorpus]) -> Audit:
        splits = {name: corpus.rows for name, corpus in corpora.items()}
        if len(setups := {corpus.setup for corpus in corpora.values()}) > 1:
            raise InputError(f"the files are in different setups: {', '.join(sorted(setups))}")
        own = in_own_alphabet(self.task, (row for rows in splits.values() for row in rows))
        places = {name: corpus.place for name, corpus in corpora.items()}
        return StringAudit(self.task, setups.pop(), splits, own, places)
