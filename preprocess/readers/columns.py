"""Read a file of examples as named columns, however it is delimited, quoted and headed."""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from hiergen.errors import InputError
from hiergen.limits import MAX_ROWS
from hiergen.preprocess.readers.json_rows import is_json, json_rows
from hiergen.spreadsheets import delimiter_of

COLUMN_NAMES = {
    "source": ("source", "src", "input", "sentence", "string"),
    "marker": ("marker", "transformation", "transform", "prefix", "annotation"),
    "target": ("target", "tgt", "gold", "reference", "label", "output"),
    "prediction": ("prediction", "predicted", "pred", "hypothesis", "hyp"),
}
RESPONSE_NAMES = ("response", "completion")  # the prediction, where no other column is
NUMBER_NAMES = ("", "id", "idx", "index", "row", "unnamed0")
DECLARED_DELIMITER = re.compile(r'"?sep=(.)"?[\s,;]*', re.I)  # Excel's first line
SPACED_CELLS = re.compile(r'"[^"]*"( ("[^"]*"|NA|TRUE|FALSE|[\d.]+))+')  # of R's write.table
HEADER_WITHIN = 20  # lines; what stands above the header is a title


@dataclass(frozen=True)
class Columns:
    """`roles` says which column is which, if the file does."""

    lines: list[int]
    columns: list[list[str]]
    roles: dict[str, int]
    numbers: list[str] | None = None  # a column that is headed as the rows' numbers


def _name(heading: str) -> str:
    return re.sub(r"[\W_]+", "", heading.casefold()).removesuffix("s")


def role_of(heading: str) -> str | None:
    return next((role for role, names in COLUMN_NAMES.items() if _name(heading) in names), None)


def _roles_of(headings: list[str]) -> list[str | None]:
    roles = list(map(role_of, headings))
    if "prediction" in roles:
        return roles
    return [
        "prediction" if _name(heading) in RESPONSE_NAMES else role
        for heading, role in zip(headings, roles, strict=True)
    ]


def are_row_numbers(cells: list[str]) -> bool:
    """Whether they are different numbers, and not rather strings over 0 and 1."""
    if not all(cell.isdecimal() for cell in cells) or len(set(cells)) < len(cells):
        return False
    return not set("".join(cells)) <= {"0", "1"} or cells in (["0"], ["1"], ["0", "1"])


def check_row_limit(rows: int, file: Path) -> None:
    if rows > MAX_ROWS:
        raise InputError(f"is past the limit of {MAX_ROWS:,} rows", file)


def unquoted(cell: str) -> str:
    cell = cell.strip()
    quoted = re.fullmatch(r'"((?:[^"]|"")*)"', cell) if cell.startswith('"') else None
    return quoted[1].replace('""', '"').strip() if quoted else cell


def read_columns(lines: list[str], file: Path, enough: str = "prediction") -> Columns:
    """A header names two roles, or among other columns the one that is `enough`."""
    numbered = [(number, line) for number, line in enumerate(lines, 1) if line.strip(' \t,;"')]
    declared = DECLARED_DELIMITER.fullmatch(numbered[0][1]) if numbered else None
    if not (numbered := numbered[bool(declared) :]):
        raise InputError("holds no rows", file)
    if is_json(lines):
        return _read_json(lines, file)
    check_row_limit(len(numbered), file)
    if all(SPACED_CELLS.fullmatch(line) for _, line in numbered):
        numbered = [(n, "\t".join(next(csv.reader([line], delimiter=" ")))) for n, line in numbered]
    start, roles = find_header(numbered, file, enough)
    delimiter = declared[1] if declared else delimiter_of(numbered[max(0, start - 1)][1])
    rows = [(number, _cells(line, delimiter, file, number)) for number, line in numbered[start:]]
    if not rows:
        raise InputError("has a header and no rows", file)
    headings = []
    if roles:
        headings = _cells(numbered[start - 1][1], delimiter, file, numbered[start - 1][0])
        if _has_row_names([cells for _, cells in rows], headings):
            headings, roles = ["", *headings], {role: at + 1 for role, at in roles.items()}
        width = len(headings)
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
    return Columns([number for number, _ in rows], columns, roles, _numbers(headings, columns))


def _has_row_names(rows: list[list[str]], headings: list[str]) -> bool:
    """R's write.table gives them no heading."""
    return (
        all(len(cells) == len(headings) + 1 for cells in rows)
        and any(len(_trimmed(cells)) > len(_trimmed(headings)) for cells in rows)
        and are_row_numbers([cells[0] for cells in rows])
    )


def _numbers(headings: list[str], columns: list[list[str]]) -> list[str] | None:
    named = (columns[at] for at, heading in enumerate(headings) if _name(heading) in NUMBER_NAMES)
    return next((column for column in named if all(map(str.isdecimal, column))), None)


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


def find_header(
    numbered: list[tuple[int, str]], file: Path, enough: str = "prediction"
) -> tuple[int, dict[str, int]]:
    """How many lines stand above the rows, and the column of each role that a header names."""
    for at, (number, line) in enumerate(numbered[:HEADER_WITHIN]):
        found = _roles_of(headings := _trimmed(line.split(delimiter_of(line))))
        roles = {role: column for column, role in enumerate(found) if role}
        if len(roles) > 1 or (enough in roles and len(headings) > 1):
            for role in roles:
                if found.count(role) > 1:
                    cause = f"has two columns that could be the {role}; rename one"
                    raise InputError(cause, file, number)
            return at + 1, roles
    return 0, {}


def _read_json(lines: list[str], file: Path) -> Columns:
    starts, rows, numbers = [], list[dict[str, str]](), []
    for line, record in json_rows(lines, file):
        if isinstance(record.get("translation"), dict):
            record = record | record["translation"]
        named = zip(_roles_of(list(record)), record.values(), strict=True)
        known = [(role, value) for role, value in named if role]
        if any(isinstance(value, list | dict) for _, value in known):
            raise InputError("has a value that is not text", file, line)
        rows.append({role: "" if value is None else str(value) for role, value in known})
        if len(known) != len(rows[-1]) or rows[-1].keys() != rows[0].keys():
            cause = (
                f"has other keys in record {len(rows):,} than in the first, or two for one thing"
            )
            raise InputError(cause, file, line)
        check_row_limit(len(rows), file)
        starts.append(line)
        numbers.append(next((str(v) for k, v in record.items() if _name(k) in NUMBER_NAMES), ""))
    if not rows[0]:
        raise InputError('has none of the keys "src", "tgt" and "prediction"', file, starts[0])
    columns = [[row[role] for row in rows] for role in rows[0]]
    roles = {role: at for at, role in enumerate(rows[0])}
    return Columns(starts, columns, roles, _numbers(["id"], [numbers]))
