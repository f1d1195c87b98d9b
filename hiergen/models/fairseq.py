"""A fairseq model, asked in the words and the layout of its training."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, Literal

from hiergen import devices
from hiergen.activations import AttentionMap, States
from hiergen.errors import InputError, did_you_mean
from hiergen.fairseq_plugins.inference.trained import Pair, Trained
from hiergen.grammars.language import ALONE, SENTENCES
from hiergen.grammars.trees import Tokens, without_punctuation
from hiergen.limits import MAX_WORDS
from hiergen.models.internals_fairseq import FairseqInternals
from hiergen.models.model import Model, Response, WordFigures, takes_no_source
from hiergen.options.evaluation import EvaluationOptions
from hiergen.preprocess.configured import ConfiguredTask
from hiergen.preprocess.kinds import speller_for
from hiergen.preprocess.manifest import Joined
from hiergen.preprocess.readers.markers import marker_meaning
from hiergen.preprocess.rows import Row, laid_out
from hiergen.records import Json


@dataclass(frozen=True)
class Layout:
    """How the rows of a model's training were written down. New rows are given to it alike."""

    setup: str = SENTENCES
    markers: Tokens = ()
    placement: Literal["end", "start", "decoder"] = "end"  # of the marker
    punctuation: bool = True
    ending: str = ""  # the punctuation that ended every source
    joined: Sequence[Joined] = ()  # the other tasks in its train
    reads_unknown_words: bool = False  # whether a word that its dictionary lacks is read as <unk>


class FairseqModel(Model):
    """A model that fairseq has trained. A tree model also needs the task, to parse its rows."""

    writes_free_text = False
    rows_per_save = 10_000

    def __init__(
        self,
        name: str,
        trained: Trained,
        layout: Layout,
        options: EvaluationOptions,
        parser: ConfiguredTask[Any] | None = None,
    ) -> None:
        self.name = name
        self.trained = trained
        self.layout = layout
        self.options = options
        self.parser = parser
        self.reads_no_source = layout.setup == ALONE or trained.reads_no_source
        self.is_language_model = trained.is_language_model or self.reads_no_source
        self.has_punctuation = layout.punctuation
        self.seen_words = trained.seen_words
        self.device = devices.device_for(options.device)
        self._source_spelling = speller_for(layout.setup, trained.seen_words)
        self._output_spelling = speller_for(layout.setup, trained.output_words)
        trained.model.to(self.device)

    def read_source(self, sentence: str) -> Row:
        """The marker may stand at either end or be left out, and so may the final punctuation."""
        text, transformed = self._without_marker(sentence.split())
        words = self._source_spelling.words(text)
        self._refuse_other_tasks_marker(words)
        if words and self.layout.ending:
            words = (*without_punctuation(words), self.layout.ending)
        elif words and words[-1] not in self.trained.seen_words:
            words = without_punctuation(words)
        if not 0 < len(words) <= MAX_WORDS:
            raise InputError(f"a sentence needs from 1 to {MAX_WORDS:,} words")
        _require_words(words, self.trained.seen_words, "the model has never seen")
        return Row(words, (), transformed)

    def _without_marker(self, typed: list[str]) -> tuple[str, bool]:
        """Take a marker off either end, and say whether the sentence is to be transformed."""
        markers = self.layout.markers
        ordinary_words = self.trained.seen_words.difference(markers)
        if typed:
            for edge, rest in ((typed[-1], typed[:-1]), (typed[0], typed[1:])):
                transformed = marker_meaning(edge, markers)
                is_word = ordinary_words.issuperset(self._source_spelling.words(edge))
                if transformed is not None and not is_word:
                    return " ".join(rest), transformed
        return " ".join(typed), True

    def _refuse_other_tasks_marker(self, words: Tokens) -> None:
        edges = {*words[:1], *words[-1:]}.difference(self.layout.markers)
        for other in self.layout.joined:
            if edges.intersection(other.markers):
                raise InputError(
                    f"the sentence has a marker of {other.task}, and not of the run's own task; "
                    f"ask with `hiergen evaluate --task {other.task}`"
                )

    def read_output(self, text: str) -> Tokens:
        words = self._output_spelling.words(text)
        if not self.layout.punctuation:
            words = without_punctuation(words)
        _require_words(words, self.trained.output_words, "its dictionary lacks")
        return words

    def check(self, row: Row, candidates: Sequence[Tokens] = (), alone: bool = False) -> None:
        lacks = f"the dictionary of {self.name} lacks"
        source, prefix = self._pair(row._replace(target=()))
        if not alone:
            self._require_source()
            if not self.layout.reads_unknown_words:
                _require_words(source, self.trained.source_words, lacks)
            ending = self.layout.ending
            if ending and row.source[-1:] != (ending,):
                raise InputError(f'{self.name} was trained on sources that end in "{ending}"')
        for output in (prefix, *candidates):
            _require_words(output, self.trained.output_words, lacks)

        longest_output = len(prefix) + max(map(len, candidates), default=len(row.target))
        lengths = 0 if alone else len(source), longest_output
        for length, limit in zip(lengths, self.trained.length_limits, strict=True):
            if length > limit:
                cause = f"has {length:,} tokens, and the positions of {self.name} stop at {limit:,}"
                raise InputError(cause)

    def decode(self, rows: Sequence[Row]) -> list[Response]:
        self._require_source()
        rows, shapes = self._with_shapes(rows)
        if not shapes:
            rows = [row._replace(target=()) for row in rows]
        pairs = [self._pair(row) for row in rows]
        size = self.options.batch_size or max(len(pairs), 1)
        outputs: list[Tokens] = []
        with devices.using_threads(self.options.threads):
            for start in range(0, len(pairs), size):
                batch = slice(start, start + size)
                outputs += self.trained.predict(pairs[batch], shapes[batch])
        return [Response(" ".join(words)) for words in outputs]

    def score(
        self, rows: Sequence[Row], candidates: Sequence[Sequence[Tokens]], alone: bool
    ) -> list[list[float]]:
        """A tree decoder cannot write another length than its shape has, so that gets no probability."""
        if not alone:
            self._require_source()
        rows, shapes = self._with_shapes(rows)
        figures = [[-math.inf] * len(outputs) for outputs in candidates]
        places, pairs = [], []
        for index, (row, outputs) in enumerate(zip(rows, candidates, strict=True)):
            for number, output in enumerate(outputs):
                if self.trained.fills_a_shape and len(output) != len(row.target):
                    continue
                source, target = self._pair(row._replace(target=output))
                places.append((index, number))
                pairs.append((() if alone else source, target))
        if not pairs:
            return figures

        if shapes:
            shapes = [shapes[index] for index, _ in places]
        with devices.using_threads(self.options.threads):
            found = self.trained.log_probabilities(pairs, shapes, self.options.batch_size)
        for (index, number), figure in zip(places, found, strict=True):
            figures[index][number] = figure
        return figures

    def word_log_probabilities(self, sentences: Sequence[str]) -> list[WordFigures]:
        """Its tokens are whole words, so nothing needs correcting. The final </s> is no word."""
        targets = [self._pair(Row((), self.read_output(sentence)))[1] for sentence in sentences]
        with devices.using_threads(self.options.threads):
            found = self.trained.token_log_probabilities(
                [((), target) for target in targets], self.options.batch_size
            )
        return [
            self._as_typed(sentence, figures[:-1])
            for sentence, figures in zip(sentences, found, strict=True)
        ]

    def _as_typed(self, sentence: str, figures: list[float]) -> WordFigures:
        """Give each typed word the figures of its tokens, as "swim?" has two.

        If the typed words are not read one by one, as "does not" may be "doesn't", the tokens stay.
        """
        tokens = self.read_output(sentence)
        typed = sentence.split()
        pieces = [self._output_spelling.words(word) for word in typed]
        if not all(pieces) or tuple(chain.from_iterable(pieces)) != tokens:
            return list(zip(tokens, figures, strict=True))
        rest = iter(figures)
        return [
            (word, sum(islice(rest, len(each)))) for word, each in zip(typed, pieces, strict=True)
        ]

    def row_states(self, rows: Sequence[Row]) -> list[States]:
        rows, shapes = self._with_shapes(rows)
        with devices.using_threads(self.options.threads):
            return [
                self.trained.states(self._pair(row), shapes[index : index + 1])
                for index, row in enumerate(rows)
            ]

    def attention_maps(self, row: Row) -> list[AttentionMap]:
        return self.trained.attention(self._pair(row))

    def internals(self) -> FairseqInternals:
        return FairseqInternals(self.name, self.trained, self._pair, self.options.batch_size)

    def facts(self) -> Json:
        return {
            "device": devices.device_name(self.device),
            "precision": "fp32",
            "parameters": sum(weight.numel() for weight in self.trained.model.parameters()),
        }

    def _require_source(self) -> None:
        if self.reads_no_source:
            raise takes_no_source(self.name)

    def _pair(self, row: Row) -> Pair:
        if self.reads_no_source:
            return row.source, row.target  # it has never seen a marker
        return laid_out(row, self.layout.markers, self.layout.placement)

    def _with_shapes(self, rows: Sequence[Row]) -> tuple[Sequence[Row], list[str]]:
        """Give a tree model's rows their gold outputs and their trees. Other models get no trees."""
        if self.parser is None:
            return rows, []
        return self.parser.with_shapes(list(rows))


def _require_words(words: Iterable[str], known: set[str], lacks: str) -> None:
    for word in words:
        if word not in known:
            raise InputError(f'{lacks} the word "{word}"{did_you_mean(word, known)}')
