"""Find the sources, markers, targets and predictions in somebody's file."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar, Protocol

from hiergen.errors import InputError
from hiergen.files import read_lines
from hiergen.limits import MAX_WORDS
from hiergen.preprocess.readers.columns import read_columns, unquoted

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RawRows:
    """A file's text, column by column, with the markers taken off."""

    file: Path
    lines: list[int]
    sources: list[str]
    targets: list[str]
    predictions: list[str] | None = None
    transformed: list[bool] | None = None
    marker_in_target: bool = False
    headed: bool = False


class Marked(Protocol):
    """What the reader needs to know of a task."""

    name: str
    may_be_empty: ClassVar[bool]  # whether a source may

    @property
    def markers(self) -> Sequence[str]: ...


def marker_meaning(token: str, markers: Sequence[str]) -> bool | None:
    """True for a spelling of the first marker, False for the second, the identity marker, else None.

    `quest`, `QUEST:`, `<quest>` and `question` are all QUEST; `passiv` is PASSIVE.
    """
    word, known = token.strip(":<>[] ").casefold(), [marker.casefold() for marker in markers]
    fitting = [m for m in known if m in (word, token.casefold())] or [
        m
        for m in known
        if min(len(m), len(word)) >= 3 and (m.startswith(word) or word.startswith(m))
    ]
    return fitting[0] == known[0] if len(fitting) == 1 and " " not in word else None


def read_raw(file: Path, task: Marked) -> RawRows:
    raw = _read_parallel(file) or _read_delimited(file, task)
    for line, source, target in zip(raw.lines, raw.sources, raw.targets, strict=True):
        if not target.strip() or not (source.strip() or task.may_be_empty):
            raise InputError(f"has no {'source' if target.strip() else 'target'}", file, line)
        if (
            len(source) + len(target)
            > MAX_WORDS
            < max(len(source.split()), len(target.split())) - 1
        ):
            raise InputError(f"is past the limit of {MAX_WORDS:,} words a sentence", file, line)
    if task.markers and raw.transformed is None:
        return _take_markers_off(raw, task)
    return raw


def _read_parallel(file: Path) -> RawRows | None:
    """X.src with X.tgt, or FLaRe's main.tok with labels.txt."""
    if file.suffix not in (".src", ".tgt", ".tok"):
        return None
    first, second = file.with_suffix(".src"), file.with_suffix(".tgt")
    if file.suffix == ".tok":
        first, second = file, file.with_name("labels.txt")
    sources, targets = ([unquoted(line) for line in read_lines(path)] for path in (first, second))
    while targets and not targets[-1]:
        targets.pop()
    while len(sources) > len(targets) and not sources[-1]:  # an empty line can be the empty string
        sources.pop()
    if len(sources) != len(targets) or not sources:
        raise InputError(
            f"has {len(sources):,} lines, and {second.name} has {len(targets):,}", first
        )
    return RawRows(first, list(range(1, len(sources) + 1)), sources, targets)


def _read_delimited(file: Path, task: Marked) -> RawRows:
    table = read_columns(read_lines(file), file)
    roles = table.roles or _guess_roles(table.columns, task, file, table.lines[0])
    for role in ("source", "target"):
        if role not in roles:
            raise InputError(f"has no column headed {role}", file, table.lines[0] - 1)
    column = {role: table.columns[at] for role, at in roles.items()}
    transformed = None
    if "marker" in column and task.markers:
        transformed = _markers(column["marker"], task, file, table.lines)
    texts = column["source"], column["target"], column.get("prediction")
    return RawRows(file, table.lines, *texts, transformed, headed=bool(table.roles))


def _guess_roles(columns: list[list[str]], task: Marked, file: Path, line: int) -> dict[str, int]:
    def holds_markers(column: list[str]) -> bool:
        if not task.markers:  # a constant such as "sem", which no string or label can be
            return len(set(column)) == 1 and " " not in column[0] and not task.may_be_empty
        return _mostly_markers(column, task)

    def holds_row_numbers(column: list[str]) -> bool:
        return (
            len(column) > 2
            and all(c.isdecimal() for c in column)
            and len(set(column)) == len(column)
        )

    rest = [
        at for at, column in enumerate(columns) if len(columns) < 3 or not holds_row_numbers(column)
    ]
    marker = next((at for at in rest if len(rest) > 2 and holds_markers(columns[at])), None)
    rest = [at for at in rest if at != marker]
    if not 2 <= len(rest) <= 3:
        raise InputError(
            f"has {len(rest)} columns of text, where source<TAB>target is expected, with or without "
            "a prediction. If there are more, name them in a header",
            file,
            line,
        )
    if marker is None:  # a column whose cells end in markers is the source, wherever it stands
        rest.sort(key=lambda at: not _mostly_markers([_edge(c, -1) for c in columns[at]], task))
    roles = dict(zip(("source", "target", "prediction"), rest, strict=False))
    return roles if marker is None else roles | {"marker": marker}


def _edge(text: str, end: int) -> str:
    return (text.split() or [""])[end]


def _mostly_markers(tokens: list[str], task: Marked) -> bool:
    sample = tokens[:200]
    return 2 * sum(marker_meaning(token, task.markers) is not None for token in sample) > len(
        sample
    )


def _markers(tokens: list[str], task: Marked, file: Path, lines: list[int]) -> list[bool]:
    meanings = {token: marker_meaning(token, task.markers) for token in set(tokens)}
    for token, line in zip(tokens, lines, strict=True):
        if meanings[token] is None:
            known = " or ".join(task.markers)
            raise InputError(
                f'has "{token}" where the marker {known} of {task.name} belongs', file, line
            )
    return [bool(meanings[token]) for token in tokens]


def _take_markers_off(raw: RawRows, task: Marked) -> RawRows:
    for side, end in (("sources", -1), ("sources", 0), ("targets", 0)):
        texts = getattr(raw, side)
        if _mostly_markers(edges := [_edge(text, end) for text in texts], task):
            bare = [" ".join(text.split()[:-1] if end else text.split()[1:]) for text in texts]
            transformed = _markers(edges, task, raw.file, raw.lines)
            if side == "targets":
                return replace(raw, targets=bare, transformed=transformed, marker_in_target=True)
            return replace(raw, sources=bare, transformed=transformed)
    if len(task.markers) > 1:
        log.warning(
            "%s has no marker %s or %s; rows whose target is their source are taken as %s",
            *(raw.file, *task.markers, task.markers[1]),
        )
    return raw
