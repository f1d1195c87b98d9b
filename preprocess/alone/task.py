"""A sentence task whose outputs stand alone, and a task that is for minimal pairs only.

Their rows are those of any sentence task. A model is never shown a row's source, which is kept as
its base, so that the rules can be applied to it.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from itertools import combinations

from hiergen.errors import InputError
from hiergen.grammars.language import ALONE
from hiergen.grammars.task import Task
from hiergen.grammars.trees import without_punctuation
from hiergen.options.data import DataOptions
from hiergen.preprocess.alone.bases import BaseFinder
from hiergen.preprocess.alone.splits import AloneMixingSampler, AloneSampler, PairSampler
from hiergen.preprocess.audit import Audit
from hiergen.preprocess.readers.layouts import RawRows
from hiergen.preprocess.rows import IN_DISTRIBUTION, Splits
from hiergen.preprocess.rules_hash import Call
from hiergen.preprocess.sentences.corpus import SentenceCorpus
from hiergen.preprocess.sentences.rule_counts import RuleCounts
from hiergen.preprocess.sentences.splits import SplitSampler
from hiergen.preprocess.sentences.task import TRIALS, SentenceTask
from hiergen.records import Json

DRAWS_FOR_WORDS = 500  # sentences that show which words the target rule writes


class AloneTask(SentenceTask):
    """A task under `--setup sentences`."""

    setup = ALONE
    is_alone = True

    @property
    def _sampler_class(self) -> type[SplitSampler]:
        return AloneMixingSampler if self.options.mix else AloneSampler

    def sample(self) -> tuple[Splits, Audit, Json]:
        """Return new splits, their audit, and for dataset.json the setup and the dose's rows."""
        splits, audit, facts = super().sample()
        return splits, audit, facts | {"setup": self.setup}

    def _audit_of(self, splits: Splits, counts: Mapping[str, RuleCounts]) -> Audit:
        """Two bases may give one sentence, so the splits may overlap although their bases do not."""
        audit = super()._audit_of(splits, counts)
        for first, second in combinations(splits, 2):
            sentences = {without_punctuation(row.target) for row in splits[first]}
            shared = [row for row in splits[second] if without_punctuation(row.target) in sentences]
            if shared and not audit.overlap[f"{first}/{second}"]:
                audit.overlap[f"{first}/{second}"] = len(shared)
                audit.errors.append(
                    f"{len(shared):,} sentences of {second} are also in {first}, from another "
                    f'base, such as "{" ".join(shared[0].target)}"'
                )
        return audit

    def trial_calls(self) -> Iterator[Call]:
        """Yield the calls of any sentence task, and those of the foil, which only this setup uses."""
        yield from super().trial_calls()
        yield str, self.setup
        if self.task.foil:
            for reading in self._draw_readings(TRIALS):
                yield self.task.foil, reading.tree

    def with_gold(self, raw: RawRows) -> SentenceCorpus:
        """Return a corpus of a file's sentences, each with its base. Those with a marker are bases."""
        if raw.transformed is not None:
            return super().with_gold(raw)
        finder = BaseFinder(self.task, self.grammars, self._draw_readings(DRAWS_FOR_WORDS))
        sentences, changes = self.speller(finder.output_words).read(raw.sources)
        row_of = {sentence: finder.row_of(sentence) for sentence in dict.fromkeys(sentences)}
        return self.corpus(
            [row_of[sentence] for sentence in sentences],
            setup=self.setup,
            file=raw.file,
            lines=raw.lines,
            normalised={"targets": changes},
        )


class PairsOnlyTask(AloneTask):
    """A task with no training rows. Each of its rivals spoils a sentence of the grammar."""

    has_training = False

    def __init__(self, named: Task, options: DataOptions) -> None:
        size = {split: rows for split, rows in options.size.items() if split not in IN_DISTRIBUTION}
        for split in IN_DISTRIBUTION:
            if options.size.get(split):
                raise InputError(f"{named.name} is for minimal pairs only, and has no {split}")
        super().__init__(named, replace(options, size=size, setup=None, binaries=False))

    @property
    def _sampler_class(self) -> type[SplitSampler]:
        return PairSampler

    @cached_property
    def task(self) -> Task:
        """The task with its `--variant` applied. It need not have said that it is for pairs only."""
        return replace(super().task, pairs_only=True)

    def _examples(self) -> Json:
        return {"pairs": super()._examples()["differ"]}
