"""The records of JSON Lines, or of one JSON array, each with the line on which it starts."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from hiergen.errors import InputError
from hiergen.records import Json

OPENING = re.compile(r'\s*(\[\s*)?\{\s*"')  # without the quote, it could be a string of brackets
BETWEEN = re.compile(r"[\s,]*")


def is_json(lines: list[str]) -> bool:
    return bool(OPENING.match("".join(islice(filter(str.strip, lines), 3))))


def json_rows(lines: list[str], file: Path) -> Iterator[tuple[int, Json]]:
    is_array = next(filter(str.strip, lines)).lstrip().startswith("[")
    records = _array(lines, file) if is_array else _frame(lines) or _one_a_line(lines, file)
    for line, record in records:
        if not isinstance(record, dict):
            raise InputError("is not a JSON object", file, line)
        yield line, record


def _frame(lines: list[str]) -> list[tuple[int, object]]:
    """The rows of one object as pandas' `to_json` writes it, by default or in another orient."""
    with suppress(ValueError, RecursionError, TypeError, KeyError, AttributeError):
        match json.loads("\n".join(lines)):
            case {"schema": dict(), "data": list(rows)}:
                pass
            case {"columns": list(names), "data": list(cells)}:
                rows = [dict(zip(names, row, strict=True)) for row in cells]
            case by_row if all(map(str.isdecimal, by_row)):
                rows = [{"index": at} | row for at, row in by_row.items()]
            case columns:
                (index,) = {tuple(column.keys()) for column in columns.values()}
                rows = [{"index": int(at)} | {n: columns[n][at] for n in columns} for at in index]
        return [(1, row) for row in rows]
    return []


def _one_a_line(lines: list[str], file: Path) -> Iterator[tuple[int, object]]:
    for number, line in enumerate(lines, 1):
        try:
            if line.strip(' \t,;"'):
                yield number, json.loads(line)
        except (ValueError, RecursionError) as error:
            raise InputError(f"is not one JSON object ({error})", file, number) from None


def _array(lines: list[str], file: Path) -> Iterator[tuple[int, object]]:
    text, decoder = "\n".join(lines).rstrip(), json.JSONDecoder()
    line, counted, end = 1, 0, text.index("[") + 1
    while between := BETWEEN.match(text, end):
        if (start := between.end()) == len(text) - 1 and text[start] == "]":
            return
        line, counted = line + text.count("\n", counted, start), start
        try:
            record, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            raise InputError(f"is not one JSON array ({error})", file, line) from None
        yield line, record
