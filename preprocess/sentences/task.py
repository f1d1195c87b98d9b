"""A sentence task under its data options."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from random import Random
from typing import Any

from hiergen.errors import InputError, require_choice
from hiergen.grammars.catalog import built_in_tasks
from hiergen.grammars.language import SENTENCES
from hiergen.grammars.reading import Reading
from hiergen.grammars.shortcuts.decisions import decision_of
from hiergen.grammars.shortcuts.search import TrainingSample
from hiergen.grammars.syntax.grammar import Grammar
from hiergen.grammars.syntax.sampler import Sampler
from hiergen.grammars.task import Task, name_of
from hiergen.grammars.trees import FINAL_PUNCTUATION, Tokens, without_punctuation
from hiergen.limits import MAX_DEPTH
from hiergen.options.data import DataOptions
from hiergen.preprocess.audit import Audit, JoinedRowsCheck
from hiergen.preprocess.configured import ConfiguredTask
from hiergen.preprocess.outline import Outline
from hiergen.preprocess.readers.layouts import RawRows
from hiergen.preprocess.readers.spelling import Speller
from hiergen.preprocess.rows import Row, Splits, laid_out, unpunctuated
from hiergen.preprocess.rules_hash import Call
from hiergen.preprocess.sentences.audit import SentenceAudit
from hiergen.preprocess.sentences.corpus import SentenceCorpus
from hiergen.preprocess.sentences.missing_labels import MissingLabels, find_missing_labels
from hiergen.preprocess.sentences.mixing import MixingSampler
from hiergen.preprocess.sentences.outline import outline_of
from hiergen.preprocess.sentences.parsing import RowParser
from hiergen.preprocess.sentences.quotas import Share
from hiergen.preprocess.sentences.raw_rows import read_rows, rows_with_gold, words_of
from hiergen.preprocess.sentences.rule_counts import Fault, RuleCounts
from hiergen.preprocess.sentences.shapes import shapes_of
from hiergen.preprocess.sentences.shortcuts import find_shortcuts
from hiergen.preprocess.sentences.splits import SplitSampler
from hiergen.records import Json

EXAMPLES = 2  # that `show` gives where the rules agree, and again where they differ
DRAWS_FOR_EXAMPLES = 3_000
DRAWS_IN_PLACE_OF_GEN = 500
TRIALS = 60  # sentences on which the rules are tried, to hash them or to find what they look for


class SentenceTask(ConfiguredTask[Task]):
    """A task whose sources are sentences of a grammar, and whose rules work on their trees."""

    kind = "sentences"
    setup = SENTENCES
    may_be_empty = False
    is_natural_language = True
    is_drawn = True

    def __init__(self, named: Task, options: DataOptions) -> None:
        if options.variant and named.variants.get(options.variant) == {}:
            options = replace(options, variant=None)  # it is only a name for the default
        super().__init__(named, options)

    @cached_property
    def task(self) -> Task:
        """The task with its `--variant` applied."""
        variant = self.options.variant
        if variant is None:
            return _without_foreign_controls(self.named)
        require_choice(f"variant of {self.name}", variant, self.named.variants)
        return replace(self.named, **self.named.variants[variant])

    @property
    def markers(self) -> Tokens:
        """The task's marker and then its identity marker, as far as it has them."""
        return self.task.markers

    @property
    def has_controls(self) -> bool:
        """Whether the task can have the split gen-controlled or gen-deep."""
        return bool(self.task.has_gen_controlled or self.grammar.recursive)

    @property
    def has_punctuation(self) -> bool:
        """Whether its sentences or their outputs end in a . or a ? that could be dropped."""
        for reading in self._draw_readings(TRIALS):
            if any(words != without_punctuation(words) for words in (reading.words, reading.gold)):
                return True
        return False

    @cached_property
    def grammars(self) -> list[Grammar]:
        """The grammar of `--grammar` alone, or else every grammar that the task names."""
        grammars = [self.grammar]
        if self.options.grammar:
            return grammars
        task = self.task
        of_variants = [changes.get("grammar") for changes in task.variants.values()]
        for files in dict.fromkeys([task.controlled_grammar, *task.other_grammars, *of_variants]):
            if files:
                grammars.append(task.load_grammar(files))
        return grammars

    @cached_property
    def training_sample(self) -> TrainingSample | None:
        """What the grammar's training sentences demand of a surface rule, if the task has a choice."""
        if self.task.choice is None:
            return None
        max_depth = (
            self.task.max_depth if self.options.max_depth is None else self.options.max_depth
        )
        try:
            sampler = Sampler(self.grammar, max_depth)
        except InputError:  # a grammar may serve only to parse a file, and then rules nothing out
            return TrainingSample(self.task.choice)
        with self._naming_missing_labels():
            return TrainingSample.drawn(self.task, sampler)

    @staticmethod
    def speller(words: Iterable[str]) -> Speller:
        """Return what brings somebody's sentences to these words."""
        return Speller(words)

    @cached_property
    def missing_labels(self) -> MissingLabels:
        """The nodes and tags that the rules look for, and that the grammar in use lacks."""
        original = self._with_original_grammar()
        if original is None:
            return MissingLabels()
        try:
            trials = list(original._draw_readings(TRIALS))
            return find_missing_labels(self.grammar, original.grammar, trials)
        except InputError:  # a user's task need not have a grammar of its own that works
            return MissingLabels()

    def _with_original_grammar(self) -> "SentenceTask | None":
        """Return the task with the grammar that its rules were written for, unless that is in use.

        A task may borrow its rules from another module, whose TASK then names that grammar.
        """
        task = self.task
        lender = getattr(task.target, "__globals__", {}).get("TASK")
        if isinstance(lender, Task) and lender.grammar != task.grammar:
            original = replace(task, grammar=lender.grammar, origin=lender.origin)
            return SentenceTask(original, DataOptions())
        if self.options.grammar:
            return SentenceTask(task, DataOptions())
        return None

    @contextmanager
    def _naming_missing_labels(self) -> Iterator[None]:
        """Add the missing labels, if any, to an error in the block, which they may well explain."""
        try:
            yield
        except InputError as error:
            if not self.missing_labels:
                raise
            raise InputError(f"{error}\n  {self.missing_labels}") from error

    def check_options(self) -> None:
        """Refuse what can be refused without a row, such as a name that `--mix` does not know."""
        super().check_options()
        for name, value in self.options.mix.items():
            Share.parse(self.task, name, value)

    @property
    def _sampler_class(self) -> type[SplitSampler]:
        return MixingSampler if self.options.mix else SplitSampler

    @property
    def is_for_pairs_only(self) -> bool:
        """Whether the task says so, or else its target changes no sentence and all are held out."""
        task = self.task
        if task.pairs_only:
            return True
        if task.markers or not task.rivals:
            return False
        try:
            readings = self._draw_readings(DRAWS_IN_PLACE_OF_GEN)
            return all(each.held_out and each.gold == each.words for each in readings)
        except InputError:  # a fault in the task is reported where its rows are made
            return False

    def sample(self) -> tuple[Splits, Audit, Json]:
        """Return new splits, their audit, and the list of the dose's rows for dataset.json."""
        sampler = self._sampler_class(self.task, self.grammar, self.options, self.training_sample)
        with self._naming_missing_labels():
            filled = sampler.sample()
        splits = {name: split.rows for name, split in filled.items()}
        if not self.options.punctuation:
            splits = unpunctuated(splits)
        counts = {name: split.counts for name, split in filled.items()}
        dose_rows = [self._dose_entry(splits["train"], line) for line in sampler.dose_lines]
        return splits, self._audit_of(splits, counts), {"dose_rows": dose_rows}

    def _dose_entry(self, train: list[Row], line: int) -> Json:
        """Return the row on this line of train as dataset.json lists it."""
        source, target = laid_out(train[line - 1], self.markers, self.options.marker)
        return {"line": line, "source": " ".join(source), "target": " ".join(target)}

    def _audit_of(self, splits: Splits, counts: Mapping[str, RuleCounts]) -> Audit:
        has_mix = bool(self.options.mix)
        choices = {name: split.choices for name, split in counts.items()}
        has_training = any(split.training_answers for split in choices.values())
        has_scored = any(split.answers for split in choices.values())
        # Without training rows of its own, a file is taken to go with the grammar's.
        of_grammar = self.training_sample if has_scored and not has_training else None
        # Without held-out rows, all shortcuts would seem to be one.
        lacks_gen = has_training and not any(split.held_out for split in counts.values())
        drawn = self._draw_readings(DRAWS_IN_PLACE_OF_GEN, deeper=True) if lacks_gen else ()
        found = find_shortcuts(self.task, choices, of_grammar, drawn)
        return SentenceAudit(self.task, splits, counts, self.missing_labels, has_mix, found)

    def _draw_readings(self, count: int, deeper: bool = False) -> Iterator[Reading]:
        """Yield so many sentences of the grammar, which are the same whatever the seed.

        With `deeper`, they may nest one level deeper than those of training.
        """
        depth = min(self.task.max_depth + 1, MAX_DEPTH) if deeper else self.task.max_depth
        sampler = Sampler(self.grammar, depth)
        rng = Random(1)
        for _ in range(count):
            yield Reading(self.task, sampler.sample(rng))

    def show(self) -> Json:
        """Return the names of the task's rules, with examples on which they agree and differ."""
        task = self.task
        return {
            "markers": self.markers,
            "target": name_of(task.target),
            "rivals": [name_of(rule) for rule in task.rivals],
            "diagnostics": [name_of(diagnostic.rule) for diagnostic in task.probed_diagnostics],
            "holdout": name_of(task.holdout) if task.holdout else "some rival disagrees",
            "probe": name_of(task.probe),
            "choice": task.choice.description if task.choice else None,
            "variants": list(task.variants),
            "examples": self._examples(),
        }

    def _examples(self) -> Json:
        """Return a few sentences such as train has, and such as gen has, with each rule's output."""
        agree: dict[str, Json] = {}
        differ: dict[str, Json] = {}
        for reading in self._draw_readings(DRAWS_FOR_EXAMPLES):
            if not reading.held_out:
                examples = agree
            elif reading.decisive and reading.meets(self.task.narrow):
                examples = differ
            else:
                continue
            if len(examples) < EXAMPLES:
                examples[reading.tree.text] = _example_of(reading)
        return {"agree": list(agree.values()), "differ": list(differ.values())}

    def outline(self) -> Outline:
        """Return the task in words, with each rule's output for a short held-out sentence."""
        return outline_of(self.task, self.setup, self._draw_readings(DRAWS_FOR_EXAMPLES))

    def trial_calls(self) -> Iterator[Call]:
        """Yield calls of each rule and condition on some trees, and of each probe on outputs."""
        task = self.task
        conditions = [task.holdout, task.narrow, task.controlled, *task.subsets]
        tree_functions = [*task.rules, *task.further_rules, *filter(None, conditions)]
        probes = [task.probe, *(diagnostic.probe for diagnostic in task.probed_diagnostics)]
        table_cells = [table.cell for table in task.tables.values()]
        output_functions = [*dict.fromkeys(probes), *table_cells]
        for reading in self._draw_readings(TRIALS):
            for tree_function in tree_functions:
                yield tree_function, reading.tree
            if task.choice:
                yield _outputs_of_choice, reading
            outputs = _trial_outputs(reading)
            for output_function in output_functions:
                for output in outputs:
                    yield output_function, reading.tree, output

    def _parser_for(self, rows: list[Row]) -> RowParser:
        return RowParser.covering(self.task, self.grammars, rows)

    def corpus(self, rows: list[Row], **fields: Any) -> SentenceCorpus:
        """Return a corpus of the rows, under the one of the task's grammars that covers them."""
        parser = self._parser_for(rows)
        return SentenceCorpus(task=self, grammar=parser.grammar, parser=parser, rows=rows, **fields)

    def read(self, raw: RawRows, **fields: Any) -> SentenceCorpus:
        """Return a corpus of a file's sources and targets, respelled in the task's words."""
        with self._naming_missing_labels():
            parser, rows, normalised = read_rows(raw, self.task, self.grammars)
        return SentenceCorpus(
            task=self,
            grammar=parser.grammar,
            parser=parser,
            rows=rows,
            setup=self.setup,
            normalised=normalised,
            **fields,
        )

    def with_gold(self, raw: RawRows) -> SentenceCorpus:
        """Return a corpus of a file's sentences, with the target rule's outputs as their targets."""
        rows = rows_with_gold(raw, self.task, self.grammars)
        return self.corpus(rows, setup=self.setup, file=raw.file, lines=raw.lines)

    def audit(self, corpora: Mapping[str, SentenceCorpus]) -> Audit:
        """Parse every row of the corpora again, and audit them by what the rules make of it."""
        with self._naming_missing_labels():
            counts = {name: self._count(name, corpus) for name, corpus in corpora.items()}
        splits = {name: corpus.rows for name, corpus in corpora.items()}
        audit = self._audit_of(splits, counts)
        for name, corpus in corpora.items():
            audit.splits[name]["grammar"] = corpus.grammar.name
        return audit

    def _count(self, split: str, corpus: SentenceCorpus) -> RuleCounts:
        """Count how the rules fare on each row of a split, and the phrasal rules that it uses."""
        dose_lines = set()
        if corpus.dataset and split == "train":
            dose_lines = {entry["line"] for entry in corpus.dataset.manifest.dose_rows}
        counts = RuleCounts(self.task, split)
        for line, row in zip(corpus.lines, corpus.rows, strict=True):
            reading = corpus.parser.first_reading(row)
            counts.add(row, reading, f"{corpus.file.name}:{line}: ", dose=line in dose_lines)
            if reading:
                counts.phrasal_rules.add(reading)
        return counts

    def check_joined_rows(self, rows: list[Row]) -> JoinedRowsCheck:
        """Apply the rules to those of another dataset's rows that the task's grammars can parse."""
        known_words = words_of(self.grammars).union(FINAL_PUNCTUATION)
        readable = [row for row in rows if known_words.issuperset(row.source)]
        parser = self._parser_for(readable)
        counts = RuleCounts(self.task, "train", diagnose=False)
        for row in readable:
            reading = parser.first_reading(row)
            if reading:
                counts.add(row, reading)
        contradiction = counts.examples.get(Fault.WRONG_GOLD)
        if contradiction is None:
            contradiction = counts.examples.get(Fault.UNREADABLE_GOLD)
        return JoinedRowsCheck(contradiction, counts.refuting_rows)

    def with_shapes(self, rows: list[Row]) -> tuple[list[Row], list[str]]:
        """Return the rows, with a gold output where they had none, and their trees' shapes."""
        parser = self._parser_for(rows)
        completed_rows = []
        shapes = []
        for row in rows:
            reading = parser.first_reading(row)
            completed = row._replace(target=self._target_of(row, reading))
            completed_rows.append(completed)
            shapes.append(shapes_of(completed, reading, self.options.marker))
        return completed_rows, shapes

    def _target_of(self, row: Row, reading: Reading | None) -> Tokens:
        """Return the row's target, or else the one that the task gives it, punctuated as asked."""
        if row.target:
            target = row.target
        elif reading and row.transformed:
            target = reading.gold
        else:
            target = row.source
        return target if self.options.punctuation else without_punctuation(target)


def _without_foreign_controls(task: Task) -> Task:
    """A task that takes one of ours and replaces its grammar must not keep our `controlled_grammar`."""
    for ours in built_in_tasks():
        if not isinstance(ours, Task) or ours.controlled_grammar is None:
            continue
        if task.controlled_grammar == ours.controlled_grammar and task.grammar != ours.grammar:
            return replace(task, controlled_grammar=None)
    return task


def _example_of(reading: Reading) -> Json:
    """Return a sentence and each rule's output, as `hiergen show --json` has them."""
    outputs = {name_of(rule): " ".join(reading.output(rule)) for rule in reading.task.rules}
    return {"source": reading.tree.text, "outputs": outputs}


def _outputs_of_choice(reading: Reading) -> tuple[object, ...]:
    """Return the anchor's position, and the output that each candidate gives."""
    decision = decision_of(reading)
    return decision.pattern.anchor, *decision.outputs


def _trial_outputs(reading: Reading) -> list[Tokens]:
    """Return outputs on which to try a probe: each rule's, and three damaged ones."""
    outputs = [without_punctuation(reading.output(rule)) for rule in reading.task.rules]
    gold = outputs[0]
    return [*outputs, gold[1:], gold[:-2], gold[::-1]]
