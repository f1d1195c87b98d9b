"""Find the sources, markers, targets and predictions in somebody's file."""

import logging
import re
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import ClassVar, Protocol

from hiergen.errors import InputError
from hiergen.files import read_lines
from hiergen.grammars.syntax.grammar import Grammar
from hiergen.limits import MAX_WORDS
from hiergen.preprocess.readers.columns import (
    are_row_numbers,
    check_row_limit,
    read_columns,
    unquoted,
)
from hiergen.preprocess.readers.json_rows import is_json
from hiergen.preprocess.readers.spelling import SPECIAL, between_special_symbols

log = logging.getLogger(__name__)
SAMPLE = 200  # rows that tell where a file's markers stand
ATTACHED = re.compile(r"(?<=[.?:])(?=\w)")  # as in "swim.QUEST" and "quest:the"
WRAPPED = re.compile(r"(?:.*(?:\s|\\n))?Q:(.*?)(?:\s|\\n)+A:\s*", re.S)
INSTRUCTION = re.compile(
    r".*(?:[:\n]|[.?!]\s)(?=.*\w.*\s.*\w)", re.S
)  # all before the last sentence
Meaning = Callable[[str], bool | None]  # `marker_meaning`, for one task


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

    @property
    def target_file(self) -> Path:
        return (_parallel_files(self.file) or [self.file])[-1]


class Marked(Protocol):
    """What the reader needs to know of a task."""

    name: str
    may_be_empty: ClassVar[bool]  # whether a source may

    @property
    def markers(self) -> Sequence[str]: ...

    @property
    def grammars(self) -> Sequence[Grammar]: ...


def marker_meaning(token: str, markers: Sequence[str], words: Container[str] = ()) -> bool | None:
    """True for a spelling of the first marker, False for the second, the identity marker, else None.

    `quest`, `QUEST:`, `<quest>` and `question` are all QUEST; `passiv` is PASSIVE. But one of the
    task's `words` that merely starts like a marker, as `declared` does, is none.
    """
    word, known = token.strip(":<>[] ").casefold(), [marker.casefold() for marker in markers]
    fitting = [m for m in known if m in (word, token.casefold())]
    is_word = token in words or token[:1].lower() + token[1:] in words
    if not fitting and not is_word and not any(mark in word for mark in ' ,;|"'):
        long_enough = [m for m in known if min(len(m), len(word)) >= 3]
        fitting = [m for m in long_enough if m.startswith(word) or word.startswith(m)]
    return fitting[0] == known[0] if len(fitting) == 1 else None


def unwrapped(source: str) -> str:
    """The sentence in "Q: instruction sentence A:", after any exemplars; or the source as it is."""
    if not (source.rstrip().endswith("A:") and (wrapped := WRAPPED.fullmatch(source))):
        return source
    return INSTRUCTION.sub("", wrapped[1], count=1).strip(' "“”')


def _meaning(task: Marked) -> Meaning:
    words = {word for grammar in task.grammars for word in grammar.words}
    return cache(partial(marker_meaning, markers=task.markers, words=words))


def with_markers_off(raw: RawRows, task: Marked, column: list[str] | None) -> RawRows:
    """For rows without targets. Those with no marker at all are to be transformed."""
    if not task.markers:
        return raw
    meaning = _meaning(task)
    if column is not None:
        raw = replace(raw, transformed=_markers(column, task, meaning, raw.file, raw.lines))
    marked = any(_mostly_markers(_edges(raw.sources, end, task), meaning) for end in (-1, 0))
    return _take_markers_off(raw, task, meaning) if marked else raw


def read_raw(file: Path, task: Marked) -> RawRows:
    meaning = _meaning(task)
    if pair := _parallel_files(file):
        raw = _read_parallel(*pair)
    else:
        lines = read_lines(file)
        raw = _read_run_on(lines, file, meaning) or _read_delimited(lines, file, task, meaning)
    for line, source, target in zip(raw.lines, raw.sources, raw.targets, strict=True):
        if not target.strip() or not (source.strip() or task.may_be_empty):
            raise InputError(f"has no {'source' if target.strip() else 'target'}", file, line)
        if (
            len(source) + len(target)
            > MAX_WORDS
            < max(len(source.split()), len(target.split())) - 1
        ):
            raise InputError(f"is past the limit of {MAX_WORDS:,} words a sentence", file, line)
    raw = replace(raw, sources=list(map(unwrapped, raw.sources)))
    return _take_markers_off(raw, task, meaning) if task.markers else raw


def _parallel_files(file: Path) -> tuple[Path, Path] | None:
    """X.src with X.tgt, or FLaRe's main.tok with labels.txt."""
    if file.suffix in (".src", ".tgt"):
        return file.with_suffix(".src"), file.with_suffix(".tgt")
    return (file, file.with_name("labels.txt")) if file.suffix == ".tok" else None


def _read_parallel(first: Path, second: Path) -> RawRows:
    for path in filter(Path.is_file, (first, second)):
        with path.open("rb") as stream:  # to decode and split that many lines would take minutes
            lines = 0
            while block := stream.read(1 << 20):
                check_row_limit(lines := lines + block.count(b"\n"), path)
    sources, targets = ([unquoted(line) for line in read_lines(path)] for path in (first, second))
    while targets and not targets[-1]:
        targets.pop()
    while len(sources) > len(targets) and not sources[-1]:  # an empty line can be the empty string
        sources.pop()
    if len(sources) != len(targets) or not sources:
        raise InputError(
            f"has {len(sources):,} lines, and {second.name} has {len(targets):,}", first
        )
    check_row_limit(len(sources), first)
    return RawRows(first, list(range(1, len(sources) + 1)), sources, targets)


def _read_run_on(lines: list[str], file: Path, meaning: Meaning) -> RawRows | None:
    """`source MARKER target`, with nothing but the marker between the two."""

    def cuts(tokens: list[str]) -> list[int]:
        return [
            at
            for at in range(1, len(tokens) - 1)
            if meaning(tokens[at]) is not None
            and not {tokens[at - 1][-1], tokens[at + 1][0]} & set(',;|"')  # no cell's edge
        ]

    sample = [SPECIAL.sub(" ", line) for line in lines[:SAMPLE] if line.strip()]
    run_on = sum("\t" not in line and len(cuts(line.split())) == 1 for line in sample)
    if 2 * run_on <= len(sample) or is_json(lines):
        return None
    numbers = [number for number, line in enumerate(lines, 1) if line.strip()]
    check_row_limit(len(numbers), file)
    sources, targets = [], []
    for number in numbers:
        tokens = unquoted(lines[number - 1]).split()
        if len(found := cuts(tokens)) != 1:
            cause = f"has {len(found)} markers, where the other rows have one before the target"
            raise InputError(cause, file, number)
        sources.append(" ".join(tokens[: found[0] + 1]))
        targets.append(" ".join(tokens[found[0] + 1 :]))
    return RawRows(file, numbers, sources, targets)


def _read_delimited(lines: list[str], file: Path, task: Marked, meaning: Meaning) -> RawRows:
    table = read_columns(lines, file)
    roles = table.roles or _guess_roles(table.columns, task, meaning, file, table.lines[0])
    for role in ("source", "target"):
        if role not in roles:
            raise InputError(f"has no column headed {role}", file, table.lines[0] - 1)
    column = {role: table.columns[at] for role, at in roles.items()}
    transformed = None
    if "marker" in column and task.markers:
        transformed = _markers(column["marker"], task, meaning, file, table.lines)
    texts = column["source"], column["target"], column.get("prediction")
    return RawRows(file, table.lines, *texts, transformed, headed=bool(table.roles))


def _guess_roles(
    columns: list[list[str]], task: Marked, meaning: Meaning, file: Path, line: int
) -> dict[str, int]:
    def holds_markers(column: list[str]) -> bool:
        if not task.markers:  # a constant such as "sem", which no string or label can be
            return len(set(column)) == 1 and " " not in column[0] and not task.may_be_empty
        return _mostly_markers(column, meaning)

    def holds_row_numbers(column: list[str]) -> bool:
        return are_row_numbers(column) and (len(column) > 2 or not task.may_be_empty)  # or labels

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
        rest.sort(key=lambda at: not _mostly_markers(_edges(columns[at], -1, task), meaning))
    roles = dict(zip(("source", "target", "prediction"), rest, strict=False))
    return roles if marker is None else roles | {"marker": marker}


def split_edge(text: str, end: int, markers: Sequence[str]) -> tuple[str, str]:
    """The first (0) or last (-1) word, which may be a marker, and the rest of the text."""
    tokens, own = text.split(), [marker.casefold() for marker in markers]
    if SPECIAL.search(text):
        tokens = SPECIAL.sub(r" \1 ", text).split()
    if not (places := range(len(tokens))[between_special_symbols(tokens, own)]):
        return "", text
    edge = tokens[at := places[end]]
    pieces = [edge] if edge.casefold() in own else ATTACHED.split(edge)
    edge, tokens[at] = pieces.pop(end), "".join(pieces)
    return edge, " ".join(filter(None, tokens))


def _edges(texts: list[str], end: int, task: Marked) -> list[str]:
    return [split_edge(text, end, task.markers)[0] for text in texts[:SAMPLE]]


def _mostly_markers(tokens: list[str], meaning: Meaning) -> bool:
    sample = tokens[:SAMPLE]
    return 2 * sum(meaning(token) is not None for token in sample) > len(sample)


def _markers(
    tokens: Sequence[str], task: Marked, meaning: Meaning, file: Path, lines: list[int]
) -> list[bool]:
    for token, line in zip(tokens, lines, strict=True):
        if meaning(token) is None:
            known = " or ".join(task.markers)
            raise InputError(
                f'has "{token}" where the marker {known} of {task.name} belongs', file, line
            )
    return [bool(meaning(token)) for token in tokens]


def _take_markers_off(raw: RawRows, task: Marked, meaning: Meaning) -> RawRows:
    for side, end in (("sources", -1), ("sources", 0), ("targets", 0)):
        texts = getattr(raw, side)
        if _mostly_markers(_edges(texts, end, task), meaning):
            edges, bare = zip(*(split_edge(text, end, task.markers) for text in texts), strict=True)
            transformed = _markers(edges, task, meaning, raw.file, raw.lines)
            for at, in_column in enumerate(raw.transformed or []):
                if in_column != transformed[at]:
                    cause = f'has "{edges[at]}" in its text, and the other marker in its column'
                    raise InputError(cause, raw.file, raw.lines[at])
            raw = replace(raw, transformed=transformed)
            if side == "targets":
                return replace(raw, targets=list(bare), marker_in_target=True)
            return replace(raw, sources=list(bare))
    if len(task.markers) > 1 and raw.transformed is None:
        log.warning(
            "%s has no marker %s or %s; rows whose target is their source are taken as %s",
            *(raw.file, *task.markers, task.markers[1]),
        )
    return raw
