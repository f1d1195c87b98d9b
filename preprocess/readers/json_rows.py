"""Read the records of JSON Lines, of a JSON array, or of a table that pandas wrote as JSON."""

import io
import json
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from hiergen.errors import InputError
from hiergen.preprocess.readers.cells import is_blank
from hiergen.records import Json

OPENING = re.compile(r'\s*(\[\s*)?\{\s*"')  # without the quote, it could be a string of brackets
LONE_SURROGATE = re.compile(r"[\ud800-\udfff]")
NOT_A_SEPARATOR = re.compile(r"[^\s,]|\Z")


def is_json(lines: list[str]) -> bool:
    """Whether the lines open as a JSON object does, or an array of objects."""
    first_lines = islice(filter(str.strip, lines), 3)
    return bool(OPENING.match("".join(first_lines)))


def text_of(value: object) -> str:
    """Return a JSON value as the text of a cell. Null is an empty cell.

    A response that was cut off within an emoji holds half of a character, which no file can store.
    That becomes the replacement character.
    """
    if value is None:
        return ""
    return LONE_SURROGATE.sub("\N{REPLACEMENT CHARACTER}", str(value))


def parse_json(text: str) -> object:
    """Return the value of a text that is one JSON value, and None for any other text."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def json_rows(lines: list[str], file: Path) -> Iterator[tuple[int, Json]]:
    """Yield each record with the number of the line on which it starts."""
    for line, record in _values(lines, file):
        if not isinstance(record, dict):
            raise InputError("is not a JSON object", file, line)
        yield line, record


def _values(lines: list[str], file: Path) -> Iterable[tuple[int, object]]:
    text = "\n".join(lines).rstrip()
    if text.lstrip().startswith("["):
        return _array_items(text, file)
    orient = _pandas_orient(parse_json(text))
    if orient:
        return [(1, record) for record in _pandas_records(text, orient, file)]
    return _json_lines(lines, file)


def _pandas_orient(value: object) -> str | None:
    """Return the `orient` with which pandas' `to_json` wrote the value, or None if it did not."""
    if not isinstance(value, dict):
        return None
    if {"schema", "data"} <= value.keys():
        return "table"
    if {"columns", "data"} <= value.keys():
        return "split"
    if _is_keyed_by_row(value):
        return "index"
    if all(_is_keyed_by_row(column) for column in value.values()):
        return "columns"
    return None


def _is_keyed_by_row(value: object) -> bool:
    return isinstance(value, dict) and all(key.isdecimal() for key in value)


def _pandas_records(text: str, orient: str, file: Path) -> list[Json]:
    """Read a table with pandas. Text stays text, and a missing value becomes None."""
    import pandas as pd

    try:
        frame = pd.read_json(io.StringIO(text), orient=orient, dtype=False, convert_axes=False)
        frame = frame.reset_index().rename(columns=str).astype(object)
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise InputError(f"is not a table that pandas can read ({error})", file, 1) from None
    return frame.where(frame.notna(), None).to_dict("records")


def _json_lines(lines: list[str], file: Path) -> Iterator[tuple[int, object]]:
    for number, line in enumerate(lines, 1):
        if is_blank(line):
            continue
        try:
            yield number, json.loads(line)
        except (ValueError, RecursionError) as error:
            raise InputError(f"is not one JSON object ({error})", file, number) from None


def _array_items(text: str, file: Path) -> Iterator[tuple[int, object]]:
    """Decode an array one item at a time, since `json.loads` would not say on which line each is."""
    decoder = json.JSONDecoder()
    line = 1
    previous_start = 0
    start = _next_item(text, text.index("[") + 1)
    while text[start : start + 2] != "]":  # the closing bracket, with nothing after it
        line += text.count("\n", previous_start, start)
        try:
            item, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            raise InputError(f"is not one JSON array ({error})", file, line) from None
        yield line, item
        previous_start = start
        start = _next_item(text, end)


def _next_item(text: str, position: int) -> int:
    """Return the first position from this one on that holds neither a space nor a comma."""
    return next(NOT_A_SEPARATOR.finditer(text, position)).start()
