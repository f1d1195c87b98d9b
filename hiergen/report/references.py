"""The works that the methods can cite, which are in references.bib."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from pybtex.database import Entry, parse_file

from hiergen.architectures import BUILT_IN
from hiergen.report.names import listed


@dataclass(frozen=True)
class Reference:
    """One entry of references.bib."""

    key: str
    in_text: str  # such as "Petty and Frank, 2021"
    tasks: frozenset[str]  # the built-in tasks that come from this work
    bibtex: str


@cache
def references() -> dict[str, Reference]:
    """Return all the works by their keys."""
    bibliography = parse_file(Path(__file__).with_name("references.bib"), encoding="utf-8")
    works = {}
    for key, entry in bibliography.entries.items():
        tasks = entry.fields.pop("tasks", "").split()
        works[key] = Reference(key, _in_text(entry), frozenset(tasks), entry.to_string("bibtex"))
    return works


def _in_text(entry: Entry) -> str:
    """Return the authors and year, as a citation in a text gives them."""
    surnames = [" ".join(author.last_names).strip("{}") for author in entry.persons["author"]]
    authors = f"{surnames[0]} et al." if len(surnames) > 2 else listed(surnames)
    if "year" in entry.fields:
        return f"{authors}, {entry.fields['year']}"
    return authors


def with_keys(*keys: str) -> list[Reference]:
    """Return the works that have these keys."""
    return [references()[key] for key in keys]


def of_task(task: str) -> list[Reference]:
    """Return the works that a built-in task comes from."""
    return [work for work in references().values() if task in work.tasks]


def of_architecture(arch: str) -> list[Reference]:
    """Return the works that an architecture comes from. A user's own has none."""
    if arch not in BUILT_IN:
        return []
    return with_keys(*BUILT_IN[arch].citations)


def bibtex(works: Iterable[Reference]) -> str:
    """Return the text of a .bib file that has each of the works once."""
    return "\n".join(dict.fromkeys(work.bibtex for work in works))
