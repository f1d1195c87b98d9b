"""Tell from a column's heading what role it has: source, marker, target or prediction."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from hiergen.errors import InputError
from hiergen.spreadsheets import delimiter_of

HEADINGS_OF_ROLE = {
    "source": ("source", "src", "input", "sentence", "string"),
    "marker": ("marker", "transformation", "transform", "prefix", "annotation"),
    "target": ("target", "tgt", "gold", "reference", "label", "output"),
    "prediction": ("prediction", "predicted", "pred", "hypothesis", "hyp"),
}
RESPONSE_HEADINGS = ("response", "completion")
ROW_NUMBER_HEADINGS = ("", "id", "idx", "index", "row", "unnamed0")
HEADER_WITHIN = 20  # lines; what stands above the header is a title

NumberedLine = tuple[int, str]
Naming = Callable[[Sequence[str]], list[str | None]]  # it gives each heading's role, if any


@dataclass(frozen=True)
class Header:
    """A header line, with its number in the file and the column of each role that it names."""

    line: int
    text: str
    roles: dict[str, int]


def _normalised(heading: str) -> str:
    """Return the heading in lower case and in the singular, with only its letters and digits."""
    return re.sub(r"[\W_]+", "", heading.casefold()).removesuffix("s")


def role_of(heading: str) -> str | None:
    """Return the role that a heading names, if it names one."""
    name = _normalised(heading)
    for role, headings in HEADINGS_OF_ROLE.items():
        if name in headings:
            return role
    return None


def roles_of(headings: Sequence[str]) -> list[str | None]:
    """Return each heading's role. A response is the prediction, unless another column is."""
    roles = [role_of(heading) for heading in headings]
    if "prediction" in roles:
        return roles
    for column, heading in enumerate(headings):
        if _normalised(heading) in RESPONSE_HEADINGS:
            roles[column] = "prediction"
    return roles


def names_row_numbers(heading: str) -> bool:
    """Whether the heading is one that tools give to a column of row numbers."""
    return _normalised(heading) in ROW_NUMBER_HEADINGS


def without_empty_end(cells: list[str]) -> list[str]:
    """Return the cells up to the last one that holds anything."""
    end = len(cells)
    while end and not cells[end - 1]:
        end -= 1
    return cells[:end]


def find_header(
    lines: Sequence[NumberedLine], file: Path, sufficient_role: str, naming: Naming = roles_of
) -> Header | None:
    """Return the first line that names two roles, or the `sufficient_role` beside other columns."""
    for number, text in lines[:HEADER_WITHIN]:
        headings = without_empty_end(text.split(delimiter_of(text)))
        named = naming(headings)
        roles = {role: column for column, role in enumerate(named) if role}
        is_header = len(roles) > 1 or (sufficient_role in roles and len(headings) > 1)
        if not is_header:
            continue
        for role in roles:
            if named.count(role) > 1:
                cause = f"has two columns that could be the {role}; rename one"
                raise InputError(cause, file, number)
        return Header(number, text, roles)
    return None
