"""Read predictions, one a line or as `fairseq-generate` prints them, and match them to rows."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from hiergen.errors import InputError
from hiergen.eval.predictions.chat_answers import AnswerFinder
from hiergen.files import read_lines
from hiergen.grammars.language import SENTENCES
from hiergen.grammars.trees import Tokens, without_punctuation
from hiergen.preprocess.corpus import Corpus
from hiergen.preprocess.escapes import unescaped
from hiergen.preprocess.readers.columns import (
    HEADER_WITHIN,
    find_header,
    read_columns,
    role_of,
    unquoted,
)
from hiergen.preprocess.readers.json_rows import is_json
from hiergen.preprocess.readers.layouts import marker_meaning, split_edge, unwrapped
from hiergen.preprocess.readers.spelling import Changes, folded
from hiergen.preprocess.rows import Row, marker_of

FAIRSEQ_LINE = re.compile(r"([STHD])-(\d{1,12})(?:\t(.*))?$")
NUMBERED_LINE = re.compile(r'\s*"?(\d{1,12})"?(?: ?[\t,;|]|[.:)] )(.*)')
UNKNOWN = "<unk>"
UNKNOWN_IN_TARGET = "<<unk>>"  # as fairseq-generate prints it


@dataclass(frozen=True)
class Predictions:
    outputs: list[Tokens]
    matched: bool  # whether the file showed that they belong to these sources
    warnings: list[str] = field(default_factory=list)
    normalised: Changes = field(default_factory=dict)
    responses: list[str] | None = None  # as they were given, if any answer had to be looked for
    extracted: int = 0
    undecided: int = 0  # responses with two answers, whose outputs are empty


def predictions_from(
    texts: list[str], corpus: Corpus, matched: bool, ours: bool = False, bare: bool = False
) -> Predictions:
    """Every prediction, wherever it comes from, becomes the task's words here.

    `ours` come from a run, whose decoder adds no symbols: a <s> there is the model's own mistake.
    They are `bare` outputs, as fairseq's are, and so no answer is looked for within them.
    """
    given = texts
    if corpus.marker_in_target:
        texts = [_unmarked(text, row, corpus) for text, row in zip(texts, corpus.rows, strict=True)]
    spelling = corpus.output_spelling.keeping("<s>") if ours else corpus.output_spelling
    answers = list[str | None](texts) if ours or bare else _answers(texts, corpus)
    outputs, normalised = spelling.read(answer or "" for answer in answers)
    undecided = answers.count(None)
    extracted = sum(a is not None and a != text for a, text in zip(answers, texts, strict=True))
    two = f"{undecided:,} responses hold two different answers and mark neither, and count as wrong"
    responses = given if extracted or undecided else None
    warnings = [two] * bool(undecided)
    return Predictions(outputs, matched, warnings, normalised, responses, extracted, undecided)


def _answers(texts: list[str], corpus: Corpus) -> list[str | None]:
    within = {word for row in corpus.rows for word in row.target[:-1]}
    finder = AnswerFinder(
        corpus.output_spelling, corpus.output_words, corpus.setup == SENTENCES, within
    )
    return [
        finder.find(text, row.source, not row.transformed)
        for text, row in zip(texts, corpus.rows, strict=True)
    ]


def _unmarked(text: str, row: Row, corpus: Corpus) -> str:
    """A first word of the task's own is no marker, though it start like one, as "declared" does."""
    first, rest = split_edge(text, 0, markers := corpus.task.markers)
    if first in markers:  # it may be a word as well, and then the gold output tells
        is_word = row.target[:1] == (first,) and split_edge(rest, 0, markers)[0] != first
    else:
        is_word = folded(first) in corpus.output_spelling.own or first in corpus.output_words
    return text if is_word or marker_meaning(first, markers) is None else rest


def read_predictions(file: Path, corpus: Corpus) -> Predictions:
    lines, expected = read_lines(file), len(corpus.rows)
    if any("\t" in line and FAIRSEQ_LINE.match(line) for line in lines):
        return _read_fairseq(lines, file, corpus)
    if is_json(lines) or "prediction" in find_header(list(enumerate(lines, 1)), file)[1]:
        return _read_column(lines, file, corpus)
    if (texts := _json_list(lines)) is None:
        titles = (
            at for at, line in enumerate(lines[:HEADER_WITHIN], 1) if role_of(line) == "prediction"
        )
        start = next(titles, 0)
        texts = _numbered(lines, start, file, corpus) or lines[start:]
        if any(map(str.strip, texts)) and all("\t" in t.strip() for t in texts if t.strip()):
            raise InputError('has several columns; head the one to score "prediction"', file, 1)
        while len(texts) > expected and not texts[-1].strip():
            texts.pop()
    check_count(len(texts), file, corpus)
    folder = file.resolve().parent
    ours = folder.name == "predictions" and (folder.parent / "run.json").is_file()
    return predictions_from(list(map(unquoted, texts)), corpus, matched=False, ours=ours)


def _json_list(lines: list[str]) -> list[str] | None:
    with suppress(ValueError, RecursionError):
        values = json.loads("\n".join(lines))
        if isinstance(values, list) and values and not {list, dict} & set(map(type, values)):
            return ["" if value is None else str(value) for value in values]
    return None


def _numbered(lines: list[str], start: int, file: Path, corpus: Corpus) -> list[str] | None:
    """The predictions, if each stands after its row's number, under any header or none."""
    found = [(n, NUMBERED_LINE.match(line)) for n, line in enumerate(lines, 1) if line.strip()]
    found = [(line, match) for line, match in found if line > start]
    if len(found) == len(corpus.rows) + 1 and not found[0][1]:
        del found[0]
    matches = {line: match for line, match in found if match}
    if len(matches) < len(found):
        return None
    numbers = [match[1] for match in matches.values()]
    if any(row.target[0].isdecimal() for row in corpus.rows if row.target) and not _count_rows(
        numbers
    ):
        return None  # they are the outputs' first words
    _check_order(numbers, list(matches), file)
    texts = [match[2] for match in matches.values()]
    while texts and all(text.endswith(("\t", ",", ";")) for text in texts):  # empty columns
        texts = [text[:-1] for text in texts]
    return texts


def _count_rows(numbers: list[str]) -> bool:
    """Whether they are all the numbers from 0 or from 1, in any order."""
    ordered = sorted(map(int, numbers))
    return any(ordered == list(range(first, first + len(ordered))) for first in (0, 1))


def _check_order(numbers: list[str], lines: list[int], file: Path) -> None:
    for before, number, line in zip(numbers, numbers[1:], lines[1:], strict=False):
        if int(number) <= int(before):
            raise InputError(
                f"has row number {number} after {before}; sort the predictions into the data's "
                'order, or give them a column "source" to check it by',
                file,
                line,
            )


def check_count(found: int, file: Path, corpus: Corpus) -> None:
    if found != len(corpus.rows):
        raise InputError(
            f"has {found} predictions, but {corpus.file} has {len(corpus.rows)} rows", file
        )


def _read_column(lines: list[str], file: Path, corpus: Corpus) -> Predictions:
    table = read_columns(lines, file)
    if "prediction" not in table.roles:
        raise InputError('has no column or key named "prediction"', file, table.lines[0])
    check_count(len(table.lines), file, corpus)
    column = {role: table.columns[at] for role, at in table.roles.items()}
    for role in ("source", "marker", "target"):
        for index, text in enumerate(column.get(role, [])):
            _check(role, text, index, corpus, file, table.lines[index])
    if table.numbers and "source" not in column and _count_rows(table.numbers):
        _check_order(table.numbers, table.lines, file)
    return predictions_from(column["prediction"], corpus, matched="source" in column)


def _read_fairseq(lines: list[str], file: Path, corpus: Corpus) -> Predictions:
    found: dict[str, dict[int, str]] = {kind: {} for kind in "STHD"}
    for number, line in enumerate(lines, 1):
        if not (match := FAIRSEQ_LINE.match(line.rstrip())):
            continue
        kind, index, text = match[1], int(match[2]), match[3] or ""
        if index in found[kind]:
            cause = f"repeats {kind}-{index}: is this two outputs in one file, or --nbest above 1?"
            raise InputError(cause, file, number)
        if kind in "HD":
            text = text.partition("\t")[2]  # past the score
        found[kind][index] = text = " ".join(map(unescaped, text.split()))
        if kind in "ST" and index < len(corpus.rows):
            _check("source" if kind == "S" else "target", text, index, corpus, file, number)
    outputs = found["D"] or found["H"]
    wanted = set(range(len(corpus.rows)))
    if outputs.keys() != wanted:
        missing = wanted - outputs.keys()
        cause = f"id {min(missing)} is missing" if missing else f"id {max(outputs)} is past the end"
        raise InputError(
            f"has {len(outputs)} predictions, but {corpus.file} has {len(wanted)} rows: {cause}",
            file,
        )
    predictions = predictions_from(
        [outputs[index] for index in sorted(wanted)], corpus, bool(found["S"]), bare=True
    )
    if unknown := sum(UNKNOWN in source.split() for source in found["S"].values()):
        predictions.warnings.append(
            f"{unknown:,} sources had words that the model's dictionary lacks ({UNKNOWN})"
        )
    return predictions


def _check(role: str, text: str, index: int, corpus: Corpus, file: Path, line: int) -> None:
    """What a file of predictions says of a row must be what the data says."""
    row, markers = corpus.rows[index], corpus.task.markers
    if role == "marker":
        own = marker_of(markers, row.transformed)
        agrees = marker_meaning(text, markers) in (None, row.transformed)
    elif role == "target":
        own, spell = row.target, corpus.output_spelling.words
        agrees = not text or any(_is_same(spell(t), own) for t in _bare(text, row, corpus))
    else:
        own, spell = row.source, corpus.source_spelling.words
        agrees = any(_is_same(spell(t), own) for t in _bare(unwrapped(text), row, corpus))
    if not agrees:
        raise InputError(
            f'has the {role} "{text}", but {corpus.place(index)} has "{" ".join(own)}": '
            "these predictions are for other data, or in another order",
            file,
            line,
        )


def _bare(text: str, row: Row, corpus: Corpus) -> Iterator[str]:
    """The text without the row's marker, at whichever end it may have it, and as it is."""
    for end in (-1, 0) if corpus.task.markers else ():
        edge, rest = split_edge(text, end, corpus.task.markers)
        if marker_meaning(edge, corpus.task.markers) == row.transformed:
            yield rest
    yield text


def _is_same(words: Tokens, own: Tokens) -> bool:
    """But for final punctuation, and for words that the model's dictionary lacks."""
    return any(
        len(words) == len(whole)
        and all(w in (o, UNKNOWN, UNKNOWN_IN_TARGET) for w, o in zip(words, whole, strict=True))
        for words, whole in ((words, own), (without_punctuation(words), without_punctuation(own)))
    )
