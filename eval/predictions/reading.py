"""Read a model's predictions from a file or from texts, as outputs in the task's words."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from hiergen.eval.predictions.chat_answers import AnswerFinder, NoAnswer
from hiergen.eval.predictions.formats import PredictionFile, read_prediction_file
from hiergen.eval.predictions.matching import check_count
from hiergen.eval.predictions.reasoning import without_reasoning
from hiergen.eval.predictions.slips import Cap, refuse_cut_outputs, refuse_guessed_markers
from hiergen.files import read_lines
from hiergen.grammars.trees import Tokens, without_punctuation
from hiergen.preprocess.corpus import Corpus
from hiergen.preprocess.readers.markers import FIRST, marker_meaning, split_edge
from hiergen.preprocess.readers.spelling import Changes, folded
from hiergen.preprocess.rows import Row, marker_of
from hiergen.shares import counted


@dataclass(frozen=True)
class Predictions:
    """One output for each row of a corpus, and what it took to read them."""

    outputs: list[Tokens]
    matched: bool  # whether the file showed that they belong to these sources
    warnings: list[str] = field(default_factory=list)
    normalised: Changes = field(default_factory=dict)
    responses: list[str] | None = None  # as they were given, if any answer had to be looked for
    extracted: int = 0  # answers that were found within a longer response
    unclear: int = 0  # responses with two answers or a doubted one, whose outputs are empty
    unanswered: int = 0  # responses with no answer in them, whose outputs are empty too
    offered: list[list[Tokens]] | None = None  # each row's outputs, if the model chose among them


def read_predictions(file: Path, corpus: Corpus) -> Predictions:
    """Read a file that has a prediction for each row of the corpus, in any format that we know."""
    lines = read_lines(file)
    written = read_prediction_file(lines, file, corpus)
    check_count(len(written.texts), file, corpus)
    if written.bare:
        refuse_guessed_markers(written.texts, corpus, file)
    return _predictions_of_file(written, corpus, Cap.logged_in(lines), file)


def predictions_in_column(texts: list[str], corpus: Corpus) -> Predictions:
    """Read the predictions that stand beside the corpus's rows in their own file."""
    return _predictions_of_file(PredictionFile(texts, matched=True), corpus, Cap(), corpus.file)


def _predictions_of_file(
    written: PredictionFile, corpus: Corpus, cap: Cap, file: Path
) -> Predictions:
    """Somebody's model may have been trained on another layout of the rows than the corpus has."""
    if _open_with_markers(written.texts, corpus):
        corpus = replace(corpus, marker_in_target=True)
    predictions = predictions_from(written.texts, corpus, written.matched, written.bare)
    predictions.warnings.extend(written.warnings)
    refuse_cut_outputs(predictions.outputs, corpus, cap, file)
    return _punctuated_like_gold(predictions, corpus)


def _open_with_markers(texts: list[str], corpus: Corpus) -> bool:
    """Whether most of the texts open with their row's marker, as under `--marker decoder`."""
    markers = corpus.task.markers
    if not markers or corpus.output_words.intersection(markers):
        return False
    pairs = zip(texts, corpus.rows, strict=True)
    marked = sum(
        tuple(text.split()[:1]) == marker_of(markers, row.transformed) for text, row in pairs
    )
    return 2 * marked > len(texts)


def _punctuated_like_gold(predictions: Predictions, corpus: Corpus) -> Predictions:
    """If only the outputs or only the gold outputs ever end in punctuation, it does not count."""
    outputs = predictions.outputs
    targets = [row.target for row in corpus.rows]
    if _any_is_punctuated(outputs) == _any_is_punctuated(targets):
        return predictions
    endings = [target[len(without_punctuation(target)) :] for target in targets]
    ended = [
        without_punctuation(output) + ending if output else output
        for output, ending in zip(outputs, endings, strict=True)
    ]
    if not any(output == target for output, target in zip(ended, targets, strict=True)):
        return predictions  # they are wrong for other reasons, and stay as the model wrote them
    counts = {"final punctuation": sum(new != old for new, old in zip(ended, outputs, strict=True))}
    return replace(predictions, outputs=ended, normalised=predictions.normalised | counts)


def _any_is_punctuated(sentences: list[Tokens]) -> bool:
    return any(words != without_punctuation(words) for words in sentences)


def predictions_from(
    texts: list[str],
    corpus: Corpus,
    matched: bool,
    bare: bool = False,
    starts_are_marked: bool = False,
) -> Predictions:
    """Turn one text for each row into the task's words. Every prediction is read here.

    `matched` says that the texts are known to belong to these rows. `bare` texts are a decoder's
    own tokens, and are taken whole: no answer is looked for within them.
    `without_reasoning` explains `starts_are_marked`.
    """
    sources = [row.source for row in corpus.rows]
    if bare:
        outputs, normalised = corpus.output_spelling.read(_without_markers(texts, corpus), sources)
        return Predictions(outputs, matched, normalised=normalised)

    answers = _find_answers(texts, corpus, starts_are_marked)
    found = [answer if isinstance(answer, str) else "" for answer in answers]
    outputs, normalised = corpus.output_spelling.read(found, sources)
    pairs = zip(found, _without_markers(texts, corpus), strict=True)
    extracted = sum(answer not in ("", text) for answer, text in pairs)
    unclear = answers.count(NoAnswer.UNCLEAR)
    unanswered = answers.count(NoAnswer.ABSENT)
    return Predictions(
        outputs,
        matched,
        warnings=_warnings_of_missing_answers(unclear, unanswered),
        normalised=normalised,
        responses=texts if extracted or unclear or unanswered else None,
        extracted=extracted,
        unclear=unclear,
        unanswered=unanswered,
    )


def _find_answers(
    responses: list[str], corpus: Corpus, starts_are_marked: bool
) -> list[str | NoAnswer]:
    """Return the answer in each response, or the reason why it has none."""
    finder = AnswerFinder(corpus)
    replies = _without_markers(without_reasoning(responses, starts_are_marked), corpus)
    answers: list[str | NoAnswer] = []
    for response, reply, row in zip(responses, replies, corpus.rows, strict=True):
        is_only_reasoning = bool(response.strip()) and not reply.strip()
        answers.append(NoAnswer.ABSENT if is_only_reasoning else finder.find(reply, row))
    return answers


def _warnings_of_missing_answers(unclear: int, unanswered: int) -> list[str]:
    warnings = []
    if unclear:
        subject = counted(unclear, "response holds", "responses hold")
        warnings.append(
            f"{subject} two different answers, or an answer and a doubt, "
            "with no end that settles it. That counts as wrong"
        )
    if unanswered:
        subject = counted(unanswered, "response holds", "responses hold")
        warnings.append(
            f"{subject} no answer in the words of the source, "
            "outside of any reasoning. That counts as wrong"
        )
    return warnings


def _without_markers(texts: list[str], corpus: Corpus) -> list[str]:
    """Take the markers off the predictions, if the corpus's targets open with one."""
    if not corpus.marker_in_target:
        return texts
    return [
        _without_marker(text, row, corpus) for text, row in zip(texts, corpus.rows, strict=True)
    ]


def _without_marker(text: str, row: Row, corpus: Corpus) -> str:
    """Take the marker off the start of a prediction, if it has one.

    A word of the task's is no marker, even if it starts like one, as "declared" does.
    """
    markers = corpus.task.markers
    first, rest = split_edge(text, FIRST, markers, corpus.grammar.words)
    if marker_meaning(first, markers) is None:
        return text
    if first in markers:
        # A marker may be a word as well. If the gold output opens with it, it must come twice.
        second, _ = split_edge(rest, FIRST, markers)
        is_word = row.target[:1] == (first,) and second != first
    else:
        is_word = folded(first) in corpus.output_spelling.task_words or first in corpus.output_words
    return text if is_word else rest
