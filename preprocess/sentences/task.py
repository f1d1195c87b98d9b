"""A sentence task under its data options."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from random import Random
from typing import Any

from hiergen.errors import InputError, require_choice
from hiergen.grammars.language import SENTENCES
from hiergen.grammars.reading import Reading
from hiergen.grammars.syntax.grammar import Grammar
from hiergen.grammars.syntax.sampler import Sampler
from hiergen.grammars.task import Task, name_of
from hiergen.grammars.trees import FINAL_PUNCTUATION, Tokens, without_punctuation
from hiergen.options.data import DataOptions
from hiergen.preprocess.audit import Audit, Evidence
from hiergen.preprocess.configured import Call, ConfiguredTask
from hiergen.preprocess.readers.layouts import RawRows
from hiergen.preprocess.rows import Row, Splits, laid_out, unpunctuated
from hiergen.preprocess.sentences.audit import SentenceAudit
from hiergen.preprocess.sentences.corpus import SentenceCorpus, sentence_rows
from hiergen.preprocess.sentences.mixing import MixingSampler
from hiergen.preprocess.sentences.needs import UnmetNeeds, unmet_needs
from hiergen.preprocess.sentences.parsing import RowParser
from hiergen.preprocess.sentences.quotas import Share
from hiergen.preprocess.sentences.rule_counts import RuleCounts
from hiergen.preprocess.sentences.shapes import shapes_of
from hiergen.preprocess.sentences.splits import SplitSampler
from hiergen.records import Json

DRAWS, EXAMPLES, TRIALS = 3_000, 2, 60


class SentenceTask(ConfiguredTask[Task]):
    kind, setup, is_drawn = "sentences", SENTENCES, True

    @cached_property
    def task(self) -> Task:
        if (variant := self.options.variant) is None:
            return self.named
        require_choice(f"variant of {self.name}", variant, self.named.variants)
        return replace(self.named, **self.named.variants[variant])

    @property
    def markers(self) -> Tokens:
        return self.task.markers

    @property
    def has_controls(self) -> bool:
        return bool(self.task.diagnostics or self.task.controlled or self.grammar.recursive)

    @cached_property
    def grammars(self) -> list[Grammar]:
        task = self.task
        variants = [changes.get("grammar") for changes in task.variants.values()]
        others = [task.controlled_grammar, *task.other_grammars, *variants] * (
            not self.options.grammar
        )
        return [self.grammar, *map(task.load_grammar, filter(None, dict.fromkeys(others)))]

    @cached_property
    def unmet_needs(self) -> UnmetNeeds:
        """What the rules find in the grammar of the module that defines them, and not in this."""
        task = self.task
        home = getattr(task.target, "__globals__", {}).get("TASK")
        if isinstance(home, Task) and home.grammar != task.grammar:
            task = replace(task, grammar=home.grammar, origin=home.origin)
        elif not self.options.grammar:
            return UnmetNeeds()
        own = SentenceTask(task, DataOptions())
        try:
            return unmet_needs(self.grammar, own.grammar, list(own._readings(TRIALS)))
        except InputError:  # a user's task need not have a grammar of its own that works
            return UnmetNeeds()

    @contextmanager
    def _naming_unmet_needs(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            if not self.unmet_needs:
                raise
            raise InputError(f"{error}\n  {self.unmet_needs}") from error

    def check_options(self) -> None:
        super().check_options()
        for name, value in self.options.mix.items():
            Share.named(self.task, name, value)

    def sample(self) -> tuple[Splits, Audit, Json]:
        dealing = MixingSampler if self.options.mix else SplitSampler
        sampler, dose = dealing(self.task, self.grammar, self.options), []
        with self._naming_unmet_needs():
            grown = sampler.sample()
        splits = {name: split.rows for name, split in grown.items()}
        splits = splits if self.options.punctuation else unpunctuated(splits)
        for line in sampler.dose_lines:
            source, target = laid_out(splits["train"][line - 1], self.markers, self.options.marker)
            dose.append({"line": line, "source": " ".join(source), "target": " ".join(target)})
        counts = {name: split.counts for name, split in grown.items()}
        audit = SentenceAudit(self.task, splits, counts, self.unmet_needs, bool(self.options.mix))
        return splits, audit, {"dose_rows": dose}

    def _readings(self, count: int) -> Iterator[Reading]:
        sampler, rng = Sampler(self.grammar, self.task.max_depth), Random(1)
        return (Reading(self.task, sampler.sample(rng)) for _ in range(count))

    def show(self) -> Json:
        task, found = self.task, dict[str, Json](agree={}, differ={})
        for reading in self._readings(DRAWS):
            if not reading.held_out or (reading.decisive and reading.meets(task.narrow)):
                examples = found["differ" if reading.held_out else "agree"]
                if len(examples) < EXAMPLES:
                    outputs = {name_of(rule): " ".join(reading.output(rule)) for rule in task.rules}
                    examples[reading.tree.text] = {"source": reading.tree.text, "outputs": outputs}
        return {
            "markers": self.markers,
            "target": name_of(task.target),
            "rivals": [name_of(rule) for rule in task.rivals],
            "diagnostics": [name_of(d.rule) for d in task.probed_diagnostics],
            "holdout": name_of(task.holdout) if task.holdout else "some rival disagrees",
            "probe": name_of(task.probe),
            "variants": list(task.variants),
            "examples": {kind: list(examples.values()) for kind, examples in found.items()},
        }

    def trial_calls(self) -> Iterator[Call]:
        task = self.task
        probes = [task.probe, *(d.probe for d in task.probed_diagnostics)]
        for reading in self._readings(TRIALS):
            conditions = task.holdout, task.narrow, task.controlled, *task.subsets
            functions = *task.rules, *task.further_rules, *conditions
            yield from ((f, reading.tree) for f in functions if f)
            outputs = [without_punctuation(reading.output(rule)) for rule in task.rules]
            outputs += [outputs[0][1:], outputs[0][:-2], outputs[0][::-1]]
            for probe in (*dict.fromkeys(probes), *(table.cell for table in task.tables.values())):
                yield from ((probe, reading.tree, output) for output in outputs)

    def corpus(self, rows: list[Row], **place: Any) -> SentenceCorpus:
        parser = place.pop("parser", None) or RowParser.covering(self.task, self.grammars, rows)
        return SentenceCorpus(task=self, grammar=parser.grammar, rows=rows, parser=parser, **place)

    def read(self, raw: RawRows, **place: Any) -> SentenceCorpus:
        with self._naming_unmet_needs():
            parser, rows, normalised = sentence_rows(raw, self.task, self.grammars)
        return self.corpus(rows, parser=parser, setup=SENTENCES, normalised=normalised, **place)

    def audit(self, corpora: Mapping[str, SentenceCorpus]) -> Audit:
        counts = {name: RuleCounts(self.task, name, constructions=True) for name in corpora}
        for name, corpus in corpora.items():
            listed = corpus.dataset.manifest.dose_rows if corpus.dataset and name == "train" else []
            dose = {entry["line"] for entry in listed}
            with self._naming_unmet_needs():
                for line, parsed in zip(corpus.lines, corpus.parser.each(corpus.rows), strict=True):
                    counts[name].add(*parsed, f"{corpus.file.name}:{line}: ", line in dose)
        splits = {name: corpus.rows for name, corpus in corpora.items()}
        audit = SentenceAudit(self.task, splits, counts, self.unmet_needs, bool(self.options.mix))
        for name, corpus in corpora.items():
            audit.splits[name]["grammar"] = corpus.grammar.name
        return audit

    def evidence_from(self, rows: list[Row]) -> Evidence:
        words, tally = set[str](FINAL_PUNCTUATION), RuleCounts(self.task, "train", diagnose=False)
        words.update(*(grammar.words for grammar in self.grammars))
        rows = [row for row in rows if words.issuperset(row.source)]
        for row, reading in RowParser.covering(self.task, self.grammars, rows).each(rows):
            if reading:
                tally.add(row, reading)
        wrong = tally.examples.get("wrong_gold") or tally.examples.get("unreadable_gold")
        return Evidence(wrong, tally.counts["rival_wrong"] + tally.counts["rival_wrong_held_out"])

    def with_shapes(self, rows: list[Row]) -> tuple[list[Row], list[str]]:
        whole, shapes = [], []
        for row, reading in RowParser.covering(self.task, self.grammars, rows).each(rows):
            gold = row.target or (reading.gold if reading and row.transformed else row.source)
            whole.append(
                row._replace(target=gold if self.options.punctuation else without_punctuation(gold))
            )
            shapes.append(shapes_of(whole[-1], reading, self.options.marker))
        return whole, shapes
