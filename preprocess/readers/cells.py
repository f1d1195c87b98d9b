"""Split the lines of a delimited file into rows of cells, which may be quoted."""

import csv
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from hiergen.errors import InputError
from hiergen.limits import MAX_FILE_BYTES

QUOTED = re.compile(r'"((?:[^"]|"")*)"')


class CellRow(NamedTuple):
    """The cells of a row, and the line on which it starts."""

    line: int
    cells: list[str]


def is_blank(line: str) -> bool:
    """Whether the line holds nothing, or only the delimiters and quotes of an empty row."""
    return not line.strip(' \t,;"')


def unquoted(cell: str) -> str:
    """Return the cell without the space around it, and without quotes that enclose all of it."""
    cell = cell.strip()
    if not cell.startswith('"'):
        return cell
    quoted = QUOTED.fullmatch(cell)
    if not quoted:
        return cell
    return quoted[1].replace('""', '"').strip()


def split_rows(lines: Sequence[str], start: int, delimiter: str, file: Path) -> list[CellRow]:
    """Return the rows from `lines[start]` to the end, but for blank ones."""
    rows = []
    index = start
    while index < len(lines):
        if is_blank(lines[index]):
            index += 1
            continue
        cells, line_count = split_row(lines, index, delimiter, file)
        rows.append(CellRow(index + 1, cells))
        index += line_count
    return rows


def split_row(
    lines: Sequence[str], index: int, delimiter: str, file: Path
) -> tuple[list[str], int]:
    """Return the cells of the row that starts at `lines[index]`, and how many lines it takes."""
    line = lines[index]
    if '"' not in line:
        return [cell.strip() for cell in line.split(delimiter)], 1
    try:
        cells, line_count = _read_quoted_row(lines, index, delimiter)
    except csv.Error as error:
        if delimiter != "\t":
            raise InputError(f"has a stray quote ({error})", file, index + 1) from None
    else:
        if delimiter != "\t" or line_count > 1:
            return cells, line_count
    # Most programs that write tabs quote nothing, so there a stray quote is part of the text.
    return [unquoted(cell) for cell in line.split(delimiter)], 1


def _read_quoted_row(lines: Sequence[str], index: int, delimiter: str) -> tuple[list[str], int]:
    """Read one row with `csv`, and raise its error if the row's quotes do not pair up."""
    csv.field_size_limit(MAX_FILE_BYTES - 1)  # a response can be longer than the default limit
    remaining = (lines[later].rstrip(" ") + "\n" for later in range(index, len(lines)))
    reader = csv.reader(remaining, delimiter=delimiter, skipinitialspace=True, strict=True)
    cells = next(reader)
    spanned = lines[index : index + reader.line_num]
    if len(spanned) > 1 and _are_separate_rows(spanned, cells, delimiter):
        raise csv.Error(f"it would take in the rows up to line {index + len(spanned)}")
    return [cell.strip() for cell in cells], len(spanned)


def _are_separate_rows(lines: Sequence[str], cells: list[str], delimiter: str) -> bool:
    """Whether lines that `csv` read as one row are several rows between two stray quotes.

    They are if each has a delimiter, and the cells that span them hold a whole row's delimiters.
    """
    separator = re.escape(delimiter)
    if delimiter != "\t" and re.search(f"{separator}(?! )", "\n".join(lines)):
        # This file puts no space after its delimiters, so a comma with a space is only prose.
        separator += "(?! )"
    if not all(re.search(separator, line) for line in lines if not is_blank(line)):
        return False
    spanning_text = "".join(cell for cell in cells if "\n" in cell)
    return len(re.findall(separator, spanning_text)) >= len(cells) - 1
