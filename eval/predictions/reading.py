"""Read a model's predictions from a file or from texts, as outputs in the task's words."""

from dataclasses import dataclass, field
from pathlib import Path

from hiergen.eval.predictions.chat_answers import AnswerFinder
from hiergen.eval.predictions.formats import read_prediction_file
from hiergen.eval.predictions.matching import check_count
from hiergen.files import read_lines
from hiergen.grammars.language import SENTENCES
from hiergen.grammars.trees import Tokens
from hiergen.preprocess.corpus import Corpus
from hiergen.preprocess.readers.markers import FIRST, marker_meaning, split_edge
from hiergen.preprocess.readers.spelling import Changes, folded
from hiergen.preprocess.rows import Row


@dataclass(frozen=True)
class Predictions:
    """One output for each row of a corpus, and what it took to read them."""

    outputs: list[Tokens]
    matched: bool  # whether the file showed that they belong to these sources
    warnings: list[str] = field(default_factory=list)
    normalised: Changes = field(default_factory=dict)
    responses: list[str] | None = None  # as they were given, if any answer had to be looked for
    extracted: int = 0  # answers that were found within a longer response
    undecided: int = 0  # responses with two answers, whose outputs are empty


def read_predictions(file: Path, corpus: Corpus) -> Predictions:
    """Read a file that has a prediction for each row of the corpus, in any format that we know."""
    written = read_prediction_file(read_lines(file), file, corpus)
    check_count(len(written.texts), file, corpus)
    predictions = predictions_from(written.texts, corpus, written.matched, written.bare)
    predictions.warnings.extend(written.warnings)
    return predictions


def predictions_from(
    texts: list[str], corpus: Corpus, matched: bool, bare: bool = False
) -> Predictions:
    """Turn one text for each row into the task's words. Every prediction is read here.

    `matched` says that the texts are known to belong to these rows. `bare` texts are a decoder's
    own tokens, and are taken whole: no answer is looked for within them.
    """
    responses = texts
    if corpus.marker_in_target:
        pairs = zip(texts, corpus.rows, strict=True)
        texts = [_without_marker(text, row, corpus) for text, row in pairs]
    if bare:
        outputs, normalised = corpus.output_spelling.read(texts)
        return Predictions(outputs, matched, normalised=normalised)

    within = {word for row in corpus.rows for word in row.target[:-1]}
    finder = AnswerFinder(
        corpus.output_spelling, corpus.output_words, corpus.setup == SENTENCES, within
    )
    pairs = zip(texts, corpus.rows, strict=True)
    answers = [finder.find(text, row.source, not row.transformed) for text, row in pairs]
    outputs, normalised = corpus.output_spelling.read(answer or "" for answer in answers)
    undecided = answers.count(None)
    extracted = sum(answer not in (None, text) for answer, text in zip(answers, texts, strict=True))
    warnings = []
    if undecided:
        warnings.append(
            f"{undecided:,} responses hold two different answers and mark neither, and count as wrong"
        )
    kept = responses if extracted or undecided else None
    return Predictions(outputs, matched, warnings, normalised, kept, extracted, undecided)


def _without_marker(text: str, row: Row, corpus: Corpus) -> str:
    """Take the marker off the start of a prediction, if it has one.

    A word of the task's is no marker, even if it starts like one, as "declared" does.
    """
    markers = corpus.task.markers
    first, rest = split_edge(text, FIRST, markers)
    if marker_meaning(first, markers) is None:
        return text
    if first in markers:
        # A marker may be a word as well. If the gold output opens with it, it must come twice.
        second, _ = split_edge(rest, FIRST, markers)
        is_word = row.target[:1] == (first,) and second != first
    else:
        is_word = folded(first) in corpus.output_spelling.task_words or first in corpus.output_words
    return text if is_word else rest
