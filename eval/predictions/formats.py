"""Find the predictions in a file: fairseq's output, a table, a JSON list, or one on each line."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from hiergen.errors import InputError
from hiergen.eval.predictions.matching import UNKNOWN, check_cell, check_count, check_order
from hiergen.preprocess.corpus import Corpus
from hiergen.preprocess.escapes import unescaped
from hiergen.preprocess.readers.cells import split_rows, unquoted
from hiergen.preprocess.readers.columns import read_columns
from hiergen.preprocess.readers.headers import HEADER_WITHIN, find_header, role_of, roles_of
from hiergen.preprocess.readers.json_rows import is_json, parse_json, text_of
from hiergen.shares import counted

# fairseq-generate prints a row's Source, Target, Hypothesis and Detokenised hypothesis.
FAIRSEQ_LINE = re.compile(r"(?P<kind>[STHD])-(?P<index>\d{1,12})(?:\t(?P<text>.*))?$")
ROLE_OF_FAIRSEQ_LINE = {"S": "source", "T": "target"}
NUMBERED_LINE = re.compile(r'\s*"?(?P<number>\d{1,12})"?(?: ?[\t,;|]|[.:)] )(?P<text>.*)')


@dataclass(frozen=True)
class PredictionFile:
    """The predictions as a file has them, in the order of the corpus's rows."""

    texts: list[str]
    matched: bool = False  # whether the file has their sources, which were found to be the corpus's
    bare: bool = False  # whether they are a decoder's own tokens
    warnings: list[str] = field(default_factory=list)


def read_prediction_file(lines: list[str], file: Path, corpus: Corpus) -> PredictionFile:
    """Read the lines in whichever format they have, and check what they say of the corpus's rows."""
    if any("\t" in line and FAIRSEQ_LINE.match(line) for line in lines):
        return _read_fairseq_output(lines, file, corpus)
    if is_json(lines) or _has_prediction_column(lines, file):
        return _read_table(lines, file, corpus)
    texts = _json_list(lines)
    if texts is None:
        texts = _read_plain_lines(lines, file, corpus)
    return PredictionFile([unquoted(text) for text in texts])


def _read_fairseq_output(lines: list[str], file: Path, corpus: Corpus) -> PredictionFile:
    texts = _fairseq_texts(lines, file, corpus)
    hypotheses = texts["D"] or texts["H"]
    indices = range(len(corpus.rows))
    counts = f"has {len(hypotheses)} predictions, but {corpus.file} has {len(indices)} rows"
    for index in indices:
        if index not in hypotheses:
            raise InputError(f"{counts}: id {index} is missing", file)
    if len(hypotheses) > len(indices):
        raise InputError(f"{counts}: id {max(hypotheses)} is past the end", file)

    sources = texts["S"].values()
    unknown = sum(UNKNOWN in source.split() for source in sources)
    warnings = []
    if unknown:
        subject = counted(unknown, "source", "sources")
        warnings.append(f"{subject} had words that the model's dictionary lacks ({UNKNOWN})")
    in_order = [hypotheses[index] for index in indices]
    return PredictionFile(in_order, matched=bool(sources), bare=True, warnings=warnings)


def _fairseq_texts(lines: list[str], file: Path, corpus: Corpus) -> dict[str, dict[int, str]]:
    """Return the text of each kind of line, by row. Sources and targets must be the corpus's."""
    texts: dict[str, dict[int, str]] = {kind: {} for kind in "STHD"}
    for number, line in enumerate(lines, 1):
        match = FAIRSEQ_LINE.match(line.rstrip())
        if not match:
            continue
        kind = match["kind"]
        index = int(match["index"])
        if index in texts[kind]:
            cause = f"repeats {kind}-{index}: is this two outputs in one file, or --nbest above 1?"
            raise InputError(cause, file, number)
        text = match["text"] or ""
        if kind in "HD":
            _score, _, text = text.partition("\t")
        text = " ".join(unescaped(word) for word in text.split())
        texts[kind][index] = text
        if kind in ROLE_OF_FAIRSEQ_LINE and index < len(corpus.rows):
            check_cell(ROLE_OF_FAIRSEQ_LINE[kind], text, index, corpus, file, number)
    return texts


def _has_prediction_column(lines: list[str], file: Path) -> bool:
    header = find_header(list(enumerate(lines[:HEADER_WITHIN], 1)), file, "prediction")
    return header is not None and "prediction" in header.roles


def _read_table(lines: list[str], file: Path, corpus: Corpus) -> PredictionFile:
    table = read_columns(lines, file)
    if "prediction" not in table.roles:
        raise InputError('has no column or key named "prediction"', file, table.lines[0])
    check_count(len(table.lines), file, corpus)
    columns = {role: table.columns[index] for role, index in table.roles.items()}
    for role in ("source", "marker", "target"):
        for index, text in enumerate(columns.get(role, [])):
            check_cell(role, text, index, corpus, file, table.lines[index])
    has_sources = "source" in columns
    if not has_sources and table.row_numbers and _count_the_rows(table.row_numbers):
        check_order(table.row_numbers, table.lines, file)
    return PredictionFile(columns["prediction"], matched=has_sources)


def _count_the_rows(numbers: list[str]) -> bool:
    """Whether these are all of the numbers from 0 on, or from 1 on, in any order."""
    ordered = sorted(map(int, numbers))
    return ordered in (list(range(len(ordered))), list(range(1, len(ordered) + 1)))


def _json_list(lines: list[str]) -> list[str] | None:
    """Return the items, if the lines are one JSON array of plain values."""
    values = parse_json("\n".join(lines))
    if not isinstance(values, list) or not values:
        return None
    if any(isinstance(value, list | dict) for value in values):
        return None
    return [text_of(value) for value in values]


def _read_plain_lines(lines: list[str], file: Path, corpus: Corpus) -> list[str]:
    """Return one prediction for each line below any heading, without its row number."""
    start = _lines_of_heading(lines)
    texts = _without_row_numbers(lines, start, file, corpus) or lines[start:]
    filled = [text.strip() for text in texts if text.strip()]
    if filled and all("\t" in text for text in filled):
        raise InputError('has several columns; head the one to score "prediction"', file, 1)
    while len(texts) > len(corpus.rows) and not texts[-1].strip():
        texts.pop()
    if len(texts) > len(corpus.rows):
        # A table of one column has no delimiters, but its quoted cells may span lines.
        rows = split_rows(lines, start, "\t", file)
        spans_lines = any("\n" in row.cells[0] for row in rows)
        if spans_lines and len(rows) == len(corpus.rows):
            return [row.cells[0] for row in rows]
    return texts


def _lines_of_heading(lines: list[str]) -> int:
    """Return how many lines there are up to a heading such as "prediction", or 0 if there is none."""
    if roles_of(lines[:1]) == ["prediction"]:
        return 1
    for number, line in enumerate(lines[:HEADER_WITHIN], 1):
        if role_of(line) == "prediction":
            return number
    return 0


def _without_row_numbers(
    lines: list[str], start: int, file: Path, corpus: Corpus
) -> list[str] | None:
    """Return the predictions if each stands after its row's number, under any header or none."""
    filled = [
        (number, line) for number, line in enumerate(lines[start:], start + 1) if line.strip()
    ]
    if len(filled) == len(corpus.rows) + 1 and not NUMBERED_LINE.match(filled[0][1]):
        del filled[0]
    row_numbers = []
    texts = []
    for _, line in filled:
        match = NUMBERED_LINE.match(line)
        if not match:
            return None
        row_numbers.append(match["number"])
        texts.append(match["text"])

    outputs_open_with_numbers = any(row.target[0].isdecimal() for row in corpus.rows if row.target)
    if outputs_open_with_numbers and not _count_the_rows(row_numbers):
        return None
    check_order(row_numbers, [number for number, _ in filled], file)
    while texts and all(text.endswith(("\t", ",", ";")) for text in texts):  # empty columns
        texts = [text[:-1] for text in texts]
    return texts
