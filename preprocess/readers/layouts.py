"""Find the sources, markers, targets and predictions in somebody's file.

There are three layouts: a pair of parallel files, lines of `source MARKER target`, and a table.
"""

import logging
from dataclasses import dataclass, replace
from pathlib import Path

from hiergen.errors import InputError
from hiergen.files import read_lines
from hiergen.limits import MAX_WORDS
from hiergen.preprocess.readers.cells import unquoted
from hiergen.preprocess.readers.columns import (
    SAMPLE,
    Columns,
    are_row_numbers,
    check_row_limit,
    read_columns,
    read_sources_or_columns,
)
from hiergen.preprocess.readers.json_rows import is_json
from hiergen.preprocess.readers.markers import FIRST, LAST, MarkedTask, MarkerReader, split_edge
from hiergen.preprocess.readers.spelling import Speller
from hiergen.preprocess.readers.tokenisers import SPECIAL_SYMBOL
from hiergen.preprocess.readers.wrappers import unwrapped

log = logging.getLogger(__name__)
CELL_EDGES = ',;|"'
BLOCK_BYTES = 1 << 20


@dataclass(frozen=True)
class RawRows:
    """A file's text, column by column, with the markers taken off."""

    file: Path
    lines: list[int]
    sources: list[str]
    targets: list[str]  # empty for a file of sources alone
    predictions: list[str] | None = None
    transformed: list[bool] | None = None  # what each row's marker says, if the file has markers
    marker_in_target: bool = False
    headed: bool = False  # whether the file names its columns
    keep_case: bool = False  # whether its words are to keep their letter case

    @property
    def has_targets(self) -> bool:
        """Whether the file gives gold outputs, and not sources alone."""
        return bool(self.targets)

    @property
    def target_file(self) -> Path:
        """The file that holds the targets, which is another one if the files are parallel."""
        pair = _parallel_files(self.file)
        return pair[1] if pair else self.file


def read_raw(file: Path, task: MarkedTask, needs_targets: bool = True) -> RawRows:
    """Read a file of examples in any layout. Unless it `needs_targets`, it may be sources alone."""
    markers = MarkerReader(task)
    raw = _read_layout(file, markers, needs_targets)
    _check_rows(raw, task, file)
    raw = replace(raw, sources=[unwrapped(source) for source in raw.sources])
    if not task.markers:
        return raw
    return _take_markers_off(raw, markers)


def for_import(raw: RawRows, task: MarkedTask) -> RawRows:
    """Have the rows keep their letter case if most of their sources have words that the task lacks.

    The grammar's spelling would reach only some of such a file's words: "The", but not "A".
    """
    speller = Speller(word for grammar in task.grammars for word in grammar.words)
    sample = raw.sources[:SAMPLE]
    with_unknown_words = 0
    for source in sample:
        words = [word.casefold() for word in speller.words(source) if word.isalpha()]
        with_unknown_words += not speller.task_words.issuperset(words)
    return replace(raw, keep_case=2 * with_unknown_words > len(sample))


def _read_layout(file: Path, markers: MarkerReader, needs_targets: bool) -> RawRows:
    pair = _parallel_files(file)
    if pair and (needs_targets or pair[1].exists()):
        return _read_parallel(*pair)
    lines = read_lines(file)
    if _is_run_on(lines, markers):
        return _read_run_on(lines, file, markers)
    if needs_targets:
        table = read_columns(lines, file)
    else:
        table = read_sources_or_columns(lines, file, markers.words)
    return _read_table(table, file, markers, needs_targets)


def _check_rows(raw: RawRows, task: MarkedTask, file: Path) -> None:
    """Refuse a row whose source or target is missing, or is too long."""
    for index, line in enumerate(raw.lines):
        source = raw.sources[index]
        target = raw.targets[index] if raw.has_targets else ""
        if raw.has_targets and not target.strip():
            raise InputError("has no target", file, line)
        if not source.strip() and not task.may_be_empty:
            raise InputError("has no source", file, line)
        if _is_too_long(source) or _is_too_long(target):
            raise InputError(f"is past the limit of {MAX_WORDS:,} words a sentence", file, line)


def _is_too_long(text: str) -> bool:
    most_tokens = MAX_WORDS + 1  # one may be the marker
    # Characters are counted first, so that the usual short text need not be split.
    return len(text) > most_tokens and len(text.split()) > most_tokens


def _parallel_files(file: Path) -> tuple[Path, Path] | None:
    """Return the sources' file and the targets': X.src and X.tgt, or FLaRe's X.tok and labels.txt."""
    if file.suffix in (".src", ".tgt"):
        return file.with_suffix(".src"), file.with_suffix(".tgt")
    if file.suffix == ".tok":
        return file, file.with_name("labels.txt")
    return None


def _read_parallel(source_file: Path, target_file: Path) -> RawRows:
    _check_line_count(source_file)
    _check_line_count(target_file)
    sources = [unquoted(line) for line in read_lines(source_file)]
    targets = [unquoted(line) for line in read_lines(target_file)]
    while targets and not targets[-1]:
        targets.pop()
    # An empty source that has a target is the empty string, and stays.
    while len(sources) > len(targets) and not sources[-1]:
        sources.pop()
    if len(sources) != len(targets) or not sources:
        cause = f"has {len(sources):,} lines, and {target_file.name} has {len(targets):,}"
        raise InputError(cause, source_file)
    check_row_limit(len(sources), source_file)
    return RawRows(source_file, list(range(1, len(sources) + 1)), sources, targets)


def _check_line_count(file: Path) -> None:
    """Refuse a file with too many lines before it is decoded, which would take minutes."""
    if not file.is_file():
        return
    line_count = 0
    with file.open("rb") as stream:
        for block in iter(lambda: stream.read(BLOCK_BYTES), b""):
            line_count += block.count(b"\n")
            check_row_limit(line_count, file)


def _is_run_on(lines: list[str], markers: MarkerReader) -> bool:
    """Whether most lines are `source MARKER target`, with only the marker between the two."""
    if is_json(lines):
        return False
    sample = [SPECIAL_SYMBOL.sub(" ", line) for line in lines[:SAMPLE] if line.strip()]
    without_tabs = [line for line in sample if "\t" not in line]
    run_on = sum(len(_inner_markers(line.split(), markers)) == 1 for line in without_tabs)
    return 2 * run_on > len(sample)


def _inner_markers(tokens: list[str], markers: MarkerReader) -> list[int]:
    """Return the positions of the markers that have a word on each side, and no cell's edge."""
    positions = []
    for position in range(1, len(tokens) - 1):
        if markers.meaning(tokens[position]) is None:
            continue
        character_before = tokens[position - 1][-1]
        character_after = tokens[position + 1][0]
        if character_before not in CELL_EDGES and character_after not in CELL_EDGES:
            positions.append(position)
    return positions


def _read_run_on(lines: list[str], file: Path, markers: MarkerReader) -> RawRows:
    """Cut each line after its marker, which so ends the source."""
    numbers = [number for number, line in enumerate(lines, 1) if line.strip()]
    check_row_limit(len(numbers), file)
    sources = []
    targets = []
    for number in numbers:
        tokens = unquoted(lines[number - 1]).split()
        positions = _inner_markers(tokens, markers)
        if len(positions) != 1:
            cause = f"has {len(positions)} markers, where the other rows have one before the target"
            raise InputError(cause, file, number)
        target_start = positions[0] + 1
        sources.append(" ".join(tokens[:target_start]))
        targets.append(" ".join(tokens[target_start:]))
    return RawRows(file, numbers, sources, targets)


def _read_table(table: Columns, file: Path, markers: MarkerReader, needs_targets: bool) -> RawRows:
    roles = table.roles or _guess_roles(table, file, markers)
    header_line = table.lines[0] - 1
    if "source" not in roles:
        raise InputError("has no column headed source", file, header_line)
    if "target" not in roles and needs_targets:
        raise InputError("has no column headed target", file, header_line)
    columns = {role: table.columns[index] for role, index in roles.items()}
    transformed = None
    if "marker" in columns and markers.task.markers:
        transformed = markers.read(columns["marker"], file, table.lines)
    return RawRows(
        file,
        table.lines,
        sources=columns["source"],
        targets=columns.get("target", []),
        predictions=columns.get("prediction"),
        transformed=transformed,
        headed=bool(table.roles),
    )


def _guess_roles(table: Columns, file: Path, markers: MarkerReader) -> dict[str, int]:
    """Return the column of each role in a table without a header.

    Row numbers and markers are known by their cells. The rest are source, target and prediction.
    """
    columns = table.columns
    texts = list(range(len(columns)))
    if len(texts) > 2:
        texts = [index for index in texts if not _holds_row_numbers(columns[index], markers.task)]
    marker_columns = []
    if len(texts) > 2:
        marker_columns = [index for index in texts if _holds_markers(columns[index], markers)]

    roles = {}
    if marker_columns:
        roles["marker"] = marker_columns[0]
        texts.remove(marker_columns[0])
    else:
        # A column whose cells end in markers is the source, wherever it stands.
        marked = [index for index in texts if markers.are_marked_at(columns[index], LAST)]
        texts = marked + [index for index in texts if index not in marked]
    if len(texts) not in (2, 3):
        raise InputError(
            f"has {len(texts)} columns of text, where source<TAB>target is expected, with or without "
            "a prediction. If there are more, name them in a header",
            file,
            table.lines[0],
        )
    return roles | dict(zip(("source", "target", "prediction"), texts, strict=False))


def _holds_row_numbers(column: list[str], task: MarkedTask) -> bool:
    if task.may_be_empty and len(column) <= 2:
        return False  # in a formal language's file, "0" and "1" may just as well be labels
    return are_row_numbers(column)


def _holds_markers(column: list[str], markers: MarkerReader) -> bool:
    if markers.task.markers:
        return markers.are_markers(column)
    if markers.task.may_be_empty:
        return False  # in a formal language's file, a column of one word may be strings or labels
    # The file may mark its rows though the task does not, with one word such as "sem".
    return len(set(column)) == 1 and " " not in column[0]


def _take_markers_off(raw: RawRows, markers: MarkerReader) -> RawRows:
    """Look for markers at the end of the sources, at their start, and at the start of the targets."""
    for end in (LAST, FIRST):
        if markers.are_marked_at(raw.sources, end):
            sources, transformed = _split_markers(raw.sources, end, raw, markers)
            return replace(raw, sources=sources, transformed=transformed)
    if markers.are_marked_at(raw.targets, FIRST):
        targets, transformed = _split_markers(raw.targets, FIRST, raw, markers)
        return replace(raw, targets=targets, transformed=transformed, marker_in_target=True)
    if raw.has_targets and raw.transformed is None and len(markers.task.markers) > 1:
        marker, identity_marker = markers.task.markers
        log.warning(
            "%s has no marker %s or %s; rows whose target is their source are taken as %s",
            raw.file,
            marker,
            identity_marker,
            identity_marker,
        )
    return raw


def _split_markers(
    texts: list[str], end: int, raw: RawRows, markers: MarkerReader
) -> tuple[list[str], list[bool]]:
    """Return the texts without their markers, and what each marker says.

    If the file has a column of markers as well, the two must agree.
    """
    splits = [split_edge(text, end, markers.task.markers, markers.words) for text in texts]
    edges = [edge for edge, _ in splits]
    transformed = markers.read(edges, raw.file, raw.lines)
    for index, in_column in enumerate(raw.transformed or []):
        if in_column != transformed[index]:
            cause = f'has "{edges[index]}" in its text, and the other marker in its column'
            raise InputError(cause, raw.file, raw.lines[index])
    return [rest for _, rest in splits], transformed
