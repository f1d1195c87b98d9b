"""Read a file of examples as named columns, however it is delimited, quoted and headed."""

import csv
import json
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from hiergen.errors import InputError
from hiergen.limits import MAX_ROWS
from hiergen.spreadsheets import delimiter_of

COLUMN_NAMES = {
    "source": ("source", "src", "input", "sentence", "string"),
    "marker": ("marker", "transformation", "transform", "prefix", "annotation"),
    "target": ("target", "tgt", "gold", "reference", "label", "output"),
    "prediction": ("prediction", "predicted", "pred", "hypothesis", "hyp"),
}
HEADER_WITHIN = 20  # lines; what stands above the header is a title


@dataclass(frozen=True)
class Columns:
    """`roles` says which column is which, if the file does."""

    lines: list[int]
    columns: list[list[str]]
    roles: dict[str, int]


def role_of(heading: str) -> str | None:
    name = re.sub(r"[\W_]+", "", heading.casefold()).removesuffix("s")
    return next((role for role, names in COLUMN_NAMES.items() if name in names), None)


def unquoted(cell: str) -> str:
    cell = cell.strip()
    quoted = re.fullmatch(r'"((?:[^"]|"")*)"', cell) if cell.startswith('"') else None
    return quoted[1].replace('""', '"').strip() if quoted else cell


def read_columns(lines: list[str], file: Path) -> Columns:
    numbered = [(number, line) for number, line in enumerate(lines, 1) if line.strip(' \t,;"')]
    if not numbered:
        raise InputError("holds no rows", file)
    if len(numbered) > MAX_ROWS:
        raise InputError(f"is past the limit of {MAX_ROWS:,} rows", file)
    if re.match(r'\s*\{\s*"', numbered[0][1]):
        return _read_json_lines(numbered, file)
    start, roles = find_header(numbered, file)
    delimiter = delimiter_of(numbered[max(0, start - 1)][1])
    rows = [(number, _cells(line, delimiter, file, number)) for number, line in numbered[start:]]
    if not rows:
        raise InputError("has a header and no rows", file)
    if roles:
        width = len(_cells(numbered[start - 1][1], delimiter, file, numbered[start - 1][0]))
        needed = 1 + max(
            at for role, at in roles.items() if role != "prediction" or len(roles) == 1
        )
    else:
        width = Counter(len(cells) for _, cells in rows).most_common(1)[0][0]
        filled = Counter(len(_trimmed(cells)) for _, cells in rows)
        width = max(n for n in filled if n <= width) if min(filled) <= width else width
        needed = min(width, 2)
    for number, cells in rows:
        if len(cells) < needed or len(_trimmed(cells)) > width:
            hint = f'; a "{delimiter}" inside a cell needs quotes' if delimiter != "\t" else ""
            cause = f"has {len(cells)} columns where the other rows have {width}{hint}"
            raise InputError(cause, file, number)
    columns = [[cells[at] if at < len(cells) else "" for _, cells in rows] for at in range(width)]
    if not roles:
        columns = [column for column in columns if any(column)]
    return Columns([number for number, _ in rows], columns, roles)


def _trimmed(cells: list[str]) -> list[str]:
    while cells and not cells[-1]:
        cells = cells[:-1]
    return cells


def _cells(line: str, delimiter: str, file: Path, number: int) -> list[str]:
    """A row never goes on past its line, so a stray quote cannot swallow the next."""
    if delimiter == "\t" or '"' not in line:
        return [unquoted(cell) for cell in line.split(delimiter)]
    try:
        cells = next(
            csv.reader([line.strip()], delimiter=delimiter, skipinitialspace=True, strict=True)
        )
    except csv.Error as error:
        raise InputError(f"has a stray quote ({error})", file, number) from None
    return [cell.strip() for cell in cells]


def find_header(numbered: list[tuple[int, str]], file: Path) -> tuple[int, dict[str, int]]:
    """How many lines stand above the rows, and the column of each role that a header names."""
    for at, (number, line) in enumerate(numbered[:HEADER_WITHIN]):
        found = list(map(role_of, headings := _trimmed(line.split(delimiter_of(line)))))
        roles = {role: column for column, role in enumerate(found) if role}
        if len(roles) > 1 or ("prediction" in roles and len(headings) > 1):
            for role in roles:
                if found.count(role) > 1:
                    cause = f"has two columns that could be the {role}; rename one"
                    raise InputError(cause, file, number)
            return at + 1, roles
    return 0, {}


def _read_json_lines(numbered: list[tuple[int, str]], file: Path) -> Columns:
    records = []
    for number, line in numbered:
        try:
            record = json.loads(line)
        except (ValueError, RecursionError) as error:
            raise InputError(f"is not one JSON object ({error})", file, number) from None
        if isinstance(record, dict) and isinstance(record.get("translation"), dict):
            record = record | record["translation"]
        if not isinstance(record, dict):
            raise InputError("is not a JSON object", file, number)
        known = [(role, value) for key, value in record.items() if (role := role_of(key))]
        records.append(dict(known))
        if len(known) != len(records[-1]) or records[-1].keys() != records[0].keys():
            raise InputError(
                "has other keys than the first line, or two for one thing", file, number
            )
        if not all(value is None or type(value) in (str, int) for _, value in known):
            raise InputError("has a value that is not text", file, number)
    columns = [["" if r[role] is None else str(r[role]) for r in records] for role in records[0]]
    if not columns:
        raise InputError('has none of the keys "src", "tgt" and "prediction"', file, numbered[0][0])
    return Columns(
        [n for n, _ in numbered], columns, {role: at for at, role in enumerate(records[0])}
    )
