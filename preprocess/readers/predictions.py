"""Read predictions, one a line or as `fairseq-generate` prints them, and match them to rows."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from hiergen.errors import InputError
from hiergen.files import read_lines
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
from hiergen.preprocess.readers.layouts import marker_meaning
from hiergen.preprocess.rows import Row

FAIRSEQ_LINE = re.compile(r"([STHD])-(\d{1,12})(?:\t(.*))?$")
UNKNOWN = "<unk>"


@dataclass(frozen=True)
class Predictions:
    outputs: list[Tokens]
    matched: bool  # whether the file showed that they belong to these sources
    warnings: list[str] = field(default_factory=list)


def predictions_from(texts: list[str], corpus: Corpus, matched: bool) -> Predictions:
    outputs = [corpus.spell_output(text) for text in texts]
    if corpus.marker_in_target:
        outputs = [
            o[1:] if o and marker_meaning(o[0], corpus.task.markers) is not None else o
            for o in outputs
        ]
    return Predictions(outputs, matched)


def read_predictions(file: Path, corpus: Corpus) -> Predictions:
    lines = read_lines(file)
    if any("\t" in line and FAIRSEQ_LINE.match(line) for line in lines):
        return _read_fairseq(lines, file, corpus)
    expected, filled = len(corpus.rows), [line.strip() for line in lines if line.strip()]
    headed = "prediction" in find_header(list(enumerate(lines, 1)), file)[1]
    if headed or (filled and all(line.startswith('{"') for line in filled)):
        return _read_column(lines, file, corpus)
    if filled and all("\t" in line for line in filled):
        raise InputError('has several columns; head the one to score "prediction"', file, 1)
    while len(lines) > expected and not lines[-1].strip():
        lines.pop()
    titles = [at for at, line in enumerate(lines[:HEADER_WITHIN]) if role_of(line) == "prediction"]
    if titles:  # with a header, blank lines at the end may be the last predictions after all
        lines = read_lines(file)[titles[0] + 1 :]
        while len(lines) > expected and not lines[-1].strip():
            lines.pop()
    check_count(len(lines), file, corpus)
    return predictions_from([unquoted(line) for line in lines], corpus, matched=False)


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
    if matched := "source" in table.roles:
        for index, source in enumerate(table.columns[table.roles["source"]]):
            _check_source(source, index, corpus, file, table.lines[index])
    return predictions_from(table.columns[table.roles["prediction"]], corpus, matched)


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
        if kind == "S" and index < len(corpus.rows):
            _check_source(text, index, corpus, file, number)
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
        [outputs[index] for index in sorted(wanted)], corpus, bool(found["S"])
    )
    if unknown := sum(UNKNOWN in source.split() for source in found["S"].values()):
        predictions.warnings.append(
            f"{unknown:,} sources had words that the model's dictionary lacks ({UNKNOWN})"
        )
    return predictions


def _check_source(text: str, index: int, corpus: Corpus, file: Path, line: int) -> None:
    if not _is_source(corpus.spell_source(text), corpus.rows[index], corpus):
        raise InputError(
            f'has the source "{text}", but {corpus.place(index)} has '
            f'"{" ".join(corpus.rows[index].source)}": these predictions are for other data',
            file,
            line,
        )


def _is_source(words: Tokens, row: Row, corpus: Corpus) -> bool:
    candidates = [words]
    if words and marker_meaning(words[-1], corpus.task.markers) == row.transformed:
        candidates.append(words[:-1])
    if words and marker_meaning(words[0], corpus.task.markers) == row.transformed:
        candidates.append(words[1:])
    source = without_punctuation(row.source)
    return any(
        len(bare) == len(source)
        and all(word in (own, UNKNOWN) for word, own in zip(bare, source, strict=True))
        for bare in map(without_punctuation, candidates)
    )
