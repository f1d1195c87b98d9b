"""CSV files in which text stays text: no cell is a formula, and `NA` is a word."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from hiergen import files
from hiergen.errors import InputError

FORMULA = re.compile(r"'*[=+\-@\t\r]")
NUMBER = re.compile(r"[-+]?\d+\.?\d*(e[-+]?\d+)?")


def cell(value: object) -> str:
    """Text that a spreadsheet would run gets the apostrophe that marks it as text."""
    text = "" if value is None else str(value)
    return f"'{text}" if FORMULA.match(text) and not NUMBER.fullmatch(text) else text


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    files.write_text(path, csv_text(columns, rows, "\t" if path.suffix == ".tsv" else ","))


def csv_text(columns: Sequence[str], rows: Iterable[Iterable[object]], delimiter: str = ",") -> str:
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator="\n")
    writer.writerow(map(cell, columns))
    writer.writerows(map(cell, row) for row in rows)
    return text.getvalue()


def delimiter_of(line: str) -> str:
    sniffer = csv.Sniffer()
    sniffer.preferred = ["\t", ";", ",", "|"]
    with suppress(csv.Error):
        return sniffer.sniff(line[:2_000], "".join(sniffer.preferred)).delimiter
    return "\t"


def read_csv(path: Path, required: Sequence[str]) -> list[dict[str, str]]:
    text = files.read_text(path)
    reader = csv.reader(io.StringIO(text), delimiter=delimiter_of(text.partition("\n")[0]))
    try:
        header, rows = [name.strip().lower() for name in next(reader, [])], []
        if missing := [name for name in required if name not in header]:
            raise InputError(f'has no column "{missing[0]}"', path, 1)
        for cells in filter(any, reader):
            if len(cells) != len(header):
                raise InputError(
                    f"has {len(cells)} columns, not {len(header)}", path, reader.line_num
                )
            plain = [c[1:] if c.startswith("'") and FORMULA.match(c) else c for c in cells]
            rows.append(dict(zip(header, plain, strict=True)))
    except csv.Error as error:
        raise InputError(str(error), path, reader.line_num) from None
    return rows
