"""What a pre-trained model is shown: a template, an instruction, exemplars and a source."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from random import Random
from typing import Any

from hiergen import files
from hiergen.errors import InputError
from hiergen.eval.prompting.prose import prose
from hiergen.grammars.language import CLASSIFY, END, NEXT_SYMBOL, SENTENCES
from hiergen.grammars.reading import Reading
from hiergen.grammars.syntax.sampler import Sampler
from hiergen.grammars.trees import Tokens, without_punctuation
from hiergen.options.asking import AskOptions
from hiergen.preprocess.configured import ConfiguredTask
from hiergen.preprocess.corpus import Corpus
from hiergen.preprocess.rows import Row
from hiergen.preprocess.sentences.corpus import SentenceCorpus

DEFAULT = "{exemplars}Q: {instruction} {source}\nA:"
SLOT = re.compile(r"\{(source|instruction)\}")
EXEMPLARS = re.compile(r"\{exemplars\}(\s*)")
OF_LANGUAGES = {
    CLASSIFY: "Answer 1 if the string is in the language, and 0 if it is not.",
    NEXT_SYMBOL: f"For each symbol, list those that may follow it; {END} is the end.",
}
DRAWS = 200  # from a grammar, for each exemplar


def instruction_of(task: ConfiguredTask[Any], setup: str, transformed: bool) -> str:
    if setup == SENTENCES:
        return task.task.instruction_for(transformed)
    return OF_LANGUAGES.get(setup, "Complete the string.")


def template_of(options: AskOptions) -> str:
    if not (file := options.prompt):
        return DEFAULT
    text = files.read_text(file).removesuffix("\n")
    *head, tail = EXEMPLARS.split(text)
    if "{source}" not in tail or len(head) > 2:
        raise InputError("needs a {source}, and before it at most one {exemplars}", file)
    if options.shots and not head:
        raise InputError("has no {exemplars}, so there is no place for the --shots", file)
    return text


def wording(task: ConfiguredTask[Any], setup: str, options: AskOptions) -> str:
    """A hash of all in a prompt that is not a row of the data."""
    instructions = [instruction_of(task, setup, transformed) for transformed in (True, False)]
    return files.fingerprint([template_of(options), *instructions])


def _distinct(rows: Iterator[Row], apart_from: Sequence[Row]) -> Iterator[Row]:
    seen = {row.source for row in apart_from}
    for row in rows:
        if row.source not in seen:
            seen.add(row.source)
            yield row


@dataclass(frozen=True)
class Prompts:
    """`corpora` hold the rows that are asked about. Exemplars come from their dataset, if any."""

    task: ConfiguredTask[Any]
    setup: str
    options: AskOptions
    corpora: Sequence[Corpus] = ()
    _chosen: dict[bool, list[Row]] = field(default_factory=dict)

    @cached_property
    def template(self) -> str:
        return template_of(self.options)

    @property
    def gap(self) -> str:
        """Between a prompt and its answer."""
        return self.template[len(self.template.rstrip()) :] or " "

    @property
    def stop(self) -> str:
        """Where a model that merely continues text has left its answer behind."""
        if self.template == DEFAULT:
            return "\n"
        line = EXEMPLARS.split(self.template)[-1].rpartition("{source}")[0].rpartition("\n")[2]
        return "\n" + ("".join(SLOT.split(line)[0].partition(":")[:2]).strip() or "\n")

    def covers(self, row: Row) -> bool:
        """Only the instruction can tell a model that a row is to be copied."""
        return row.transformed or "{instruction}" in self.template

    def text(self, words: Tokens) -> str:
        return prose(words, self.setup)

    def of(self, row: Row) -> str:
        """Each exemplar is written as what follows {exemplars} is, with its answer after it."""
        *head, tail = EXEMPLARS.split(self.template.rstrip())
        opening, between = head or ("", "")
        shown = (
            self._filled(tail, other) + self.gap + self.text(other.target) + (between or "\n\n")
            for other in self.exemplars(row.transformed)
        )
        return self._filled(opening, row) + "".join(shown) + self._filled(tail, row)

    def _filled(self, text: str, row: Row) -> str:
        instruction = instruction_of(self.task, self.setup, row.transformed)
        slots = {"source": self.text(row.source), "instruction": instruction}
        return SLOT.sub(lambda slot: slots[slot[1]], text)

    def exemplars(self, transformed: bool) -> list[Row]:
        """Of the row's own kind. Those of fewer shots are among those of more."""
        if transformed not in self._chosen:
            self._chosen[transformed] = self._choose(transformed) if self.options.shots else []
        return self._chosen[transformed]

    def _choose(self, transformed: bool) -> list[Row]:
        options, dataset = self.options, self.corpora[0].dataset if self.corpora else None
        rng, wanted = Random(options.seed), options.disambiguating * transformed
        dose, pool = list[Row](), self._drawn(transformed, rng)
        if dataset and "train" in dataset.splits:
            rows = dataset.rows("train")
            dose = [rows[entry["line"] - 1] for entry in dataset.manifest.dose_rows]
            own = [row for row in rows if row.transformed == transformed]
            pool = filter(self._is_ambiguous, rng.sample(own, len(own)))
        if len(dose) < wanted:
            cause = f"needs data with a --dose of at least that many rows, and this has {len(dose)}"
            raise InputError(f"--disambiguating {wanted} {cause}")
        chosen = list(islice(_distinct(pool, dose), options.shots - wanted))
        if len(chosen) < options.shots - wanted:
            kind = "ambiguous" if transformed else "identity"
            raise InputError(f"--shots {options.shots}: there are only {len(chosen)} {kind} rows")
        for row in rng.sample(dose, wanted):
            chosen.insert(rng.randint(0, len(chosen)), row)
        return chosen

    def _is_ambiguous(self, row: Row) -> bool:
        """An imported training set may hold any row."""
        if not (isinstance(corpus := self.corpora[0], SentenceCorpus) and row.transformed):
            return True
        readings = corpus.parser.readings(row)
        return bool(readings) and not any(r.held_out or r.dissenter for r in readings)

    def _drawn(self, transformed: bool, rng: Random) -> Iterator[Row]:
        """For a mere file: rows that training would hold, and that the file does not."""
        if self.setup != SENTENCES:
            raise InputError("--shots needs a dataset folder with a train split")
        task, asked = self.task.task, [row for corpus in self.corpora for row in corpus.rows]
        grammar = self.corpora[0].grammar if self.corpora else self.task.grammar
        sources = {without_punctuation(row.source) for row in asked}
        bare = asked and all(row.target == without_punctuation(row.target) for row in asked)
        sampler, fitted = Sampler(grammar, task.max_depth), without_punctuation if bare else tuple
        for _ in range(DRAWS * self.options.shots):
            reading = Reading(task, sampler.sample(rng))
            source = reading.tree.words
            decides = transformed and (reading.held_out or reading.dissenter)
            if not decides and without_punctuation(source) not in sources:
                target = reading.gold if transformed else source
                yield Row(fitted(source), fitted(target), transformed)
