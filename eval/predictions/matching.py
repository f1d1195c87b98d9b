"""Refuse a file of predictions that is for other rows than the data's, or is in another order."""

from collections.abc import Sequence
from pathlib import Path

from hiergen.errors import InputError
from hiergen.grammars.trees import Tokens, without_punctuation
from hiergen.preprocess.corpus import Corpus
from hiergen.preprocess.readers.markers import FIRST, LAST, marker_meaning, split_edge
from hiergen.preprocess.readers.wrappers import unwrapped
from hiergen.preprocess.rows import Row, marker_of

UNKNOWN = "<unk>"
UNKNOWN_IN_TARGET = "<<unk>>"  # as fairseq-generate prints it


def check_count(found: int, file: Path, corpus: Corpus) -> None:
    """Refuse a file that does not have exactly one prediction for each row."""
    if found != len(corpus.rows):
        cause = f"has {found} predictions, but {corpus.file} has {len(corpus.rows)} rows"
        raise InputError(cause, file)


def check_order(row_numbers: Sequence[str], lines: Sequence[int], file: Path) -> None:
    """Refuse row numbers that do not rise."""
    for index in range(1, len(row_numbers)):
        previous = row_numbers[index - 1]
        number = row_numbers[index]
        if int(number) <= int(previous):
            raise InputError(
                f"has row number {number} after {previous}; sort the predictions into the data's "
                'order, or give them a column "source" to check it by',
                file,
                lines[index],
            )


def check_cell(role: str, text: str, index: int, corpus: Corpus, file: Path, line: int) -> None:
    """Refuse a source, marker or target beside a prediction, unless the data's row has it too."""
    row = corpus.rows[index]
    if role == "marker":
        expected = marker_of(corpus.task.markers, row.transformed)
        agrees = marker_meaning(text, corpus.task.markers) in (None, row.transformed)
    elif role == "target":
        expected = row.target
        agrees = not text or _is_target_of(text, row, corpus)
    else:
        expected = row.source
        agrees = _is_source_of(text, row, corpus)
    if not agrees:
        raise InputError(
            f'has the {role} "{text}", but {corpus.place(index)} has "{" ".join(expected)}": '
            "these predictions are for other data, or in another order",
            file,
            line,
        )


def _is_source_of(text: str, row: Row, corpus: Corpus) -> bool:
    forms = _with_and_without_marker(unwrapped(text), row, corpus)
    return any(_are_same(corpus.source_spelling.words(form), row.source) for form in forms)


def _is_target_of(text: str, row: Row, corpus: Corpus) -> bool:
    forms = _with_and_without_marker(text, row, corpus)
    spelling = corpus.output_spelling
    return any(_are_same(spelling.words(form, row.source), row.target) for form in forms)


def _with_and_without_marker(text: str, row: Row, corpus: Corpus) -> list[str]:
    """Return the text without the row's marker, at whichever end it has it, and as it is."""
    markers = corpus.task.markers
    if not markers:
        return [text]
    forms = []
    for end in (LAST, FIRST):
        edge, rest = split_edge(text, end, markers, corpus.grammar.words)
        if marker_meaning(edge, markers) == row.transformed:
            forms.append(rest)
    return [*forms, text]


def _are_same(words: Tokens, expected: Tokens) -> bool:
    """Whether the words are as expected, with or without their final punctuation."""
    if _match_word_by_word(words, expected):
        return True
    return _match_word_by_word(without_punctuation(words), without_punctuation(expected))


def _match_word_by_word(words: Tokens, expected: Tokens) -> bool:
    """Whether each word is the expected one, or is one that the model's dictionary lacks."""
    if len(words) != len(expected):
        return False
    pairs = zip(words, expected, strict=True)
    return all(word in (wanted, UNKNOWN, UNKNOWN_IN_TARGET) for word, wanted in pairs)
