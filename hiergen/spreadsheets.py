"""Write and read CSV files in which text stays text: no cell is a formula, and `NA` is a word."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from hiergen import files
from hiergen.errors import InputError

DELIMITERS = "\t;,|"  # in order of preference
FORMULA = re.compile(r"'*[=+\-@\t\r]")
NUMBER = re.compile(r"[-+]?\d+\.?\d*(e[-+]?\d+)?")


def cell(value: object) -> str:
    """Return a cell's text, with an apostrophe before it if a spreadsheet would run it."""
    if value is None:
        return ""
    text = str(value)
    if FORMULA.match(text) and not NUMBER.fullmatch(text):
        return f"'{text}"
    return text


def _without_apostrophe(text: str) -> str:
    """Take off the apostrophe that `cell` puts before a formula."""
    if FORMULA.match(text):
        return text.removeprefix("'")
    return text


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Write a table with a header: with tabs if the name ends in .tsv, and else with commas."""
    delimiter = "\t" if path.suffix == ".tsv" else ","
    files.write_text(path, csv_text(columns, rows, delimiter))


def csv_text(columns: Sequence[str], rows: Iterable[Iterable[object]], delimiter: str = ",") -> str:
    """Return a table with a header as the text of a CSV file."""
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator="\n")
    writer.writerow(map(cell, columns))
    writer.writerows(map(cell, row) for row in rows)
    return text.getvalue()


def delimiter_of(line: str) -> str:
    """Return the character between the line's cells, or a tab if it has a single cell."""
    sniffer = csv.Sniffer()
    sniffer.preferred = list(DELIMITERS)
    try:
        return sniffer.sniff(line[:2_000], DELIMITERS).delimiter
    except csv.Error:
        return "\t"


def read_csv(path: Path, required: Sequence[str]) -> list[dict[str, str]]:
    """Return each row as a dict by lower-case heading. The `required` columns must be there."""
    text = files.read_text(path)
    first_line = text.partition("\n")[0]
    reader = csv.reader(io.StringIO(text), delimiter=delimiter_of(first_line))
    rows = []
    try:
        header = [name.strip().lower() for name in next(reader, [])]
        for name in required:
            if name not in header:
                raise InputError(f'has no column "{name}"', path, 1)
        for cells in reader:
            if not any(cells):
                continue
            if len(cells) != len(header):
                cause = f"has {len(cells)} columns, not {len(header)}"
                raise InputError(cause, path, reader.line_num)
            rows.append(dict(zip(header, map(_without_apostrophe, cells), strict=True)))
    except csv.Error as error:
        raise InputError(str(error), path, reader.line_num) from None
    return rows
