"""Read a file of examples as columns, however it is delimited, quoted and headed."""

import csv
import re
from collections import Counter
from collections.abc import Container, Sequence
from dataclasses import dataclass
from pathlib import Path

from hiergen.errors import InputError
from hiergen.limits import MAX_ROWS
from hiergen.preprocess.readers.cells import CellRow, is_blank, split_row, split_rows, unquoted
from hiergen.preprocess.readers.headers import (
    Header,
    Naming,
    NumberedLine,
    find_header,
    names_row_numbers,
    role_of,
    roles_of,
    without_empty_end,
)
from hiergen.preprocess.readers.json_rows import is_json, json_rows, text_of
from hiergen.records import Json
from hiergen.spreadsheets import DELIMITERS, delimiter_of

SAMPLE = 200  # rows that tell a file's layout
DECLARED_DELIMITER = re.compile(r'"?sep=(.)"?[\s,;]*', re.IGNORECASE)  # Excel's first line
SPACED_CELLS = re.compile(r'"[^"]*"( ("[^"]*"|NA|TRUE|FALSE|[\d.]+))+')  # of R's write.table


@dataclass(frozen=True)
class Columns:
    """A file's cells, column by column."""

    lines: list[int]  # the line on which each row starts
    columns: list[list[str]]
    roles: dict[str, int]  # the column of each role, if the file names them
    row_numbers: list[str] | None = None  # a column that is headed as the rows' numbers


def check_row_limit(rows: int, file: Path) -> None:
    """Refuse a file with more rows than hiergen takes."""
    if rows > MAX_ROWS:
        raise InputError(f"is past the limit of {MAX_ROWS:,} rows", file)


def are_row_numbers(cells: list[str]) -> bool:
    """Whether the cells are numbers that all differ, and are not strings over 0 and 1."""
    if not all(cell.isdecimal() for cell in cells) or len(set(cells)) < len(cells):
        return False
    if cells in (["0"], ["1"], ["0", "1"]):
        return True
    return not set("".join(cells)) <= {"0", "1"}


def read_columns(
    lines: list[str], file: Path, sufficient_role: str = "prediction", naming: Naming = roles_of
) -> Columns:
    """Read JSON or delimited text. A header must name two roles, or the `sufficient_role`."""
    filled = _filled_lines(lines)
    declared = DECLARED_DELIMITER.fullmatch(filled[0][1]) if filled else None
    if declared:
        del filled[0]
    if not filled:
        raise InputError("holds no rows", file)
    if is_json(lines):
        return _read_json(lines, file, naming)
    check_row_limit(len(filled), file)
    if all(SPACED_CELLS.fullmatch(text) for _, text in filled):
        lines = [_spaces_to_tabs(line) for line in lines]
        filled = [(number, lines[number - 1]) for number, _ in filled]

    header = find_header(filled, file, sufficient_role, naming)
    if header:
        delimiter = declared[1] if declared else delimiter_of(header.text)
        return _read_below_header(lines, header, delimiter, file)
    first_line, first_text = filled[0]
    delimiter = declared[1] if declared else delimiter_of(first_text)
    return _read_without_header(lines, first_line - 1, delimiter, file)


def read_sources_or_columns(lines: list[str], file: Path, words: Container[str]) -> Columns:
    """Read a file that may have columns, or may have one source on each line and nothing else.

    A comma or other delimiter that is among the task's `words` is no sign of columns.
    """
    filled = [(number, text) for number, text in enumerate(lines, 1) if text.strip()]
    check_row_limit(len(filled), file)
    delimiters = {delimiter for delimiter in DELIMITERS if delimiter not in words}
    sample = [text.strip() for _, text in filled[:SAMPLE]]
    delimited = sum(not delimiters.isdisjoint(text) for text in sample)
    if 2 * delimited > len(sample) or is_json(lines) or find_header(filled[:1], file, "source"):
        return read_columns(lines, file, sufficient_role="source")

    if filled and role_of(filled[0][1]) == "source":
        del filled[0]
    if not filled:
        raise InputError("holds no rows", file)
    sources = [unquoted(text) for _, text in filled]
    return Columns([number for number, _ in filled], [sources], {"source": 0})


def _filled_lines(lines: list[str]) -> list[NumberedLine]:
    return [(number, text) for number, text in enumerate(lines, 1) if not is_blank(text)]


def _spaces_to_tabs(line: str) -> str:
    """Rewrite a line of quoted cells with spaces between them as cells with tabs between them."""
    return "\t".join(next(csv.reader([line], delimiter=" ")))


def _read_below_header(lines: list[str], header: Header, delimiter: str, file: Path) -> Columns:
    headings, _ = split_row(lines, header.line - 1, delimiter, file)
    rows = split_rows(lines, header.line, delimiter, file)
    if not rows:
        raise InputError("has a header and no rows", file)
    roles = header.roles
    if _has_row_names(rows, headings):
        headings = ["", *headings]
        roles = {role: column + 1 for role, column in roles.items()}

    # A row may stop before its prediction, which is then empty, unless that is the only role.
    required = [column for role, column in roles.items() if role != "prediction"]
    last_required = max(required or roles.values())
    _check_widths(rows, last_required + 1, len(headings), delimiter, file)
    columns = _transposed(rows, len(headings))
    return Columns([row.line for row in rows], columns, roles, _row_numbers(headings, columns))


def _read_without_header(lines: list[str], start: int, delimiter: str, file: Path) -> Columns:
    rows = split_rows(lines, start, delimiter, file)
    width = _usual_width(rows)
    _check_widths(rows, min(width, 2), width, delimiter, file)
    columns = [column for column in _transposed(rows, width) if any(column)]
    return Columns([row.line for row in rows], columns, roles={})


def _usual_width(rows: list[CellRow]) -> int:
    """Return how many cells most rows have, not counting empty columns at the end."""
    [(commonest, _)] = Counter(len(row.cells) for row in rows).most_common(1)
    filled_widths = {len(without_empty_end(row.cells)) for row in rows}
    return max((width for width in filled_widths if width <= commonest), default=commonest)


def _check_widths(rows: list[CellRow], least: int, width: int, delimiter: str, file: Path) -> None:
    """Refuse a row that has fewer than `least` cells, or has text beyond the table's `width`."""
    for line, cells in rows:
        if len(cells) >= least and not any(cells[width:]):
            continue
        cause = f"has {len(cells)} columns where the other rows have {width}"
        if delimiter == "\t":
            raise InputError(cause, file, line)
        raise InputError(f'{cause}; a "{delimiter}" inside a cell needs quotes', file, line)


def _transposed(rows: list[CellRow], width: int) -> list[list[str]]:
    """Return `width` columns. A row that is too short gives empty cells."""
    columns = []
    for column in range(width):
        columns.append([cells[column] if column < len(cells) else "" for _, cells in rows])
    return columns


def _has_row_names(rows: list[CellRow], headings: list[str]) -> bool:
    """Whether each row opens with a number that has no heading, as R's write.table writes it."""
    if any(len(row.cells) != len(headings) + 1 for row in rows):
        return False
    headed_width = len(without_empty_end(headings))
    if not any(any(row.cells[headed_width:]) for row in rows):
        return False
    return are_row_numbers([row.cells[0] for row in rows])


def _row_numbers(headings: Sequence[str], columns: Sequence[list[str]]) -> list[str] | None:
    """Return the first column that is headed as row numbers and holds only numbers."""
    for heading, column in zip(headings, columns, strict=True):
        if names_row_numbers(heading) and all(cell.isdecimal() for cell in column):
            return column
    return None


def _read_json(lines: list[str], file: Path, naming: Naming) -> Columns:
    starts = []
    rows: list[dict[str, str]] = []
    row_numbers = []
    for line, record in json_rows(lines, file):
        if isinstance(record.get("translation"), dict):  # as in Hugging Face's translation data
            record = record | record["translation"]
        cells = _cells_with_roles(record, naming, file, line)
        row = dict(cells)
        rows.append(row)
        if len(row) < len(cells) or row.keys() != rows[0].keys():
            cause = (
                f"has other keys in record {len(rows):,} than in the first, or two for one thing"
            )
            raise InputError(cause, file, line)
        check_row_limit(len(rows), file)
        starts.append(line)
        row_numbers.append(_row_number_in(record))
    if not rows:
        raise InputError("holds no rows", file)
    if not rows[0]:
        raise InputError('has none of the keys "src", "tgt" and "prediction"', file, starts[0])
    roles = {role: column for column, role in enumerate(rows[0])}
    columns = [[row[role] for row in rows] for role in roles]
    return Columns(starts, columns, roles, _row_numbers(["id"], [row_numbers]))


def _cells_with_roles(record: Json, naming: Naming, file: Path, line: int) -> list[tuple[str, str]]:
    """Return the role and the text of each value whose key names a role."""
    cells = []
    for role, value in zip(naming(list(record)), record.values(), strict=True):
        if role is None:
            continue
        if isinstance(value, list | dict):
            raise InputError("has a value that is not text", file, line)
        cells.append((role, text_of(value)))
    return cells


def _row_number_in(record: Json) -> str:
    for key, value in record.items():
        if names_row_numbers(key):
            return str(value)
    return ""
