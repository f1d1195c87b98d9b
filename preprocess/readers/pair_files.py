"""Find the good and the bad sentence of each minimal pair in somebody's file.

A file either names its columns, as BLiMP's do, or has two bare columns or alternating lines. Nothing
in a bare file says which sentence is the good one, so the user must.
"""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from hiergen.errors import InputError
from hiergen.files import read_lines
from hiergen.limits import MAX_WORDS
from hiergen.preprocess.readers.cells import QUOTED, is_blank, unquoted
from hiergen.preprocess.readers.columns import (
    SAMPLE,
    Columns,
    are_row_numbers,
    check_row_limit,
    read_columns,
)
from hiergen.preprocess.readers.headers import find_header
from hiergen.preprocess.readers.json_rows import is_json, json_rows

# Each heading may also have "sentence" before or after it. Of several, the first listed counts.
HEADINGS_OF_ROLE = {
    "good": ("good", "grammatical", "gram", "acceptable", "wellformed", "correct", "sen"),
    "bad": ("bad", "ungrammatical", "ungram", "unacceptable", "illformed", "incorrect", "wrongsen"),
    "paradigm": ("uid", "paradigm", "condition", "phenomenon", "construction", "category"),
    # These are the keys that `export --format pairs` adds to BLiMP's.
    "rule": ("rule",),
    "row": ("hiergenrow",),
    "per_word": ("hiergenperword",),
}
# A comma or a semicolon within a sentence follows a word, and has a space after it.
BETWEEN_CELLS = re.compile(r'\t|[,;|](?!\s|\d{3})|[.?!"][,;|]| \| ')
HEADING = re.compile(r"[\w-]+( \w| sentence)?", re.IGNORECASE)  # as "sent_more" or "Sentence 1"
# A no-break space cannot be seen, but would give one sentence of a pair rarer tokens.
PLAIN_SPACES = str.maketrans("\u00a0\u202f", "  ")
WHICH_IS_GOOD = (
    "does not say which sentence of a pair is the good one; pass --good first or --good second, "
    'or head its columns "good" and "bad". If it holds the rows of a task, pass --task'
)


class MinimalPair(NamedTuple):
    """Two sentences as they are written, of which a model should prefer the first."""

    good: str
    bad: str
    file: Path
    line: int
    paradigm: str = ""
    # Only a pair that `export` wrote has these.
    rule: str = ""  # the rule that gives the bad sentence
    row: str = ""  # the row of the split; a row has a pair for each wrong candidate
    per_word: bool = False  # whether its task compares candidates per word


def roles_in_pairs(headings: Sequence[str]) -> list[str | None]:
    """Return the role of each heading in a file of pairs."""
    names = [re.sub(r"sentences?|[\W_]+", "", heading.casefold()) for heading in headings]
    roles: list[str | None] = [None] * len(names)
    for role, known in HEADINGS_OF_ROLE.items():
        best = next((name for name in known if name in names), None)
        for column, name in enumerate(names):
            if name == best:
                roles[column] = role
    return roles


def names_its_pairs(lines: list[str], file: Path) -> bool:
    """Whether the file has a heading, or a key, for the good sentence and for the bad one."""
    if is_json(lines):
        _, first_record = next(json_rows(lines, file), (1, {}))
        return {"good", "bad"} <= set(roles_in_pairs(list(first_record)))
    filled = [(number, text) for number, text in enumerate(lines, 1) if not is_blank(text)]
    header = find_header(filled, file, "good", roles_in_pairs)
    return header is not None and {"good", "bad"} <= header.roles.keys()


def read_pair_file(file: Path, good: str | None) -> list[MinimalPair]:
    """Read a file's pairs. `good` is "first" or "second", if the user has said which is good."""
    lines = read_lines(file)
    if all(map(is_blank, lines)):
        raise InputError("holds no pairs", file)
    if names_its_pairs(lines, file):
        pairs = _named_pairs(read_columns(lines, file, "good", roles_in_pairs), file, good)
    elif is_json(lines):
        raise InputError(
            'lacks the keys "sentence_good" and "sentence_bad" of minimal pairs. '
            "If it holds the rows of a task, pass --task",
            file,
        )
    elif good is None:
        raise InputError(WHICH_IS_GOOD, file)
    else:
        pairs = _bare_pairs(lines, file)
        if good == "second":
            pairs = [pair._replace(good=pair.bad, bad=pair.good) for pair in pairs]
    for pair in pairs:
        _check(pair)
    return [
        pair._replace(good=pair.good.translate(PLAIN_SPACES), bad=pair.bad.translate(PLAIN_SPACES))
        for pair in pairs
    ]


def _named_pairs(table: Columns, file: Path, good: str | None) -> list[MinimalPair]:
    named_place = "first" if table.roles["good"] < table.roles["bad"] else "second"
    if good not in (None, named_place):
        raise InputError(f"names its {named_place} sentence as good, unlike --good {good}", file)
    pairs = []
    for index, line in enumerate(table.lines):
        cells = {role: table.columns[column][index].strip() for role, column in table.roles.items()}
        pair = MinimalPair(cells["good"], cells["bad"], file, line, cells.get("paradigm", ""))
        if "row" in cells:
            per_word = cells.get("per_word", "").casefold() == "true"
            pair = pair._replace(rule=cells.get("rule", ""), row=cells["row"], per_word=per_word)
        pairs.append(pair)
    return pairs


def _bare_pairs(lines: list[str], file: Path) -> list[MinimalPair]:
    """Read pairs from a file that does not name them, with each first sentence as the good one."""
    numbered = [(number, text) for number, text in enumerate(lines, 1) if not is_blank(text)]
    check_row_limit(len(numbered), file)
    if not has_cells([text for _, text in numbered[:SAMPLE]], file):
        return list(_in_twos([(number, unquoted(text)) for number, text in numbered], file))

    table = read_columns(lines, file, "", lambda headings: [None] * len(headings))
    starts, columns = table.lines, table.columns
    if _opens_with_headings(columns):
        starts, columns = starts[1:], [column[1:] for column in columns]
    if len(columns) == 1:
        return list(_in_twos(list(zip(starts, columns[0], strict=True)), file))

    labels = [column for column in columns if len(columns) > 2 and not _has_sentences(column)]
    sentences = [column for column in columns if column not in labels]
    labels = [column for column in labels if not are_row_numbers(column)]
    if len(sentences) != 2 or len(labels) > 1:
        cause = f'has {len(columns)} columns; head those of the pair "good" and "bad"'
        raise InputError(cause, file, starts[0])
    paradigms = labels[0] if labels else [""] * len(starts)
    return [
        MinimalPair(first, second, file, line, paradigm)
        for first, second, line, paradigm in zip(*sentences, starts, paradigms, strict=True)
    ]


def has_cells(sample: Sequence[str], file: Path) -> bool:
    """Whether most lines have several cells, and are not one sentence each."""
    delimited = 0
    for text in sample:
        outside_quotes = QUOTED.sub('""', text)
        is_csv_row = file.suffix.lower() == ".csv" and "," in outside_quotes
        delimited += is_csv_row or bool(BETWEEN_CELLS.search(outside_quotes))
    return 2 * delimited > len(sample)


def _has_sentences(cells: Sequence[str]) -> bool:
    """Whether most cells have several words."""
    return 2 * sum(" " in cell for cell in cells) > len(cells)


def _opens_with_headings(columns: Sequence[list[str]]) -> bool:
    """Whether the first row has names, such as "A" and "B", where the others have sentences."""
    tops = [column[0] for column in columns if _has_sentences(column[1:])]
    return bool(tops) and all(HEADING.fullmatch(cell) for cell in tops)


def _in_twos(sentences: Sequence[tuple[int, str]], file: Path) -> Iterator[MinimalPair]:
    """Pair up numbered lines. An empty line may stand between two pairs, but not within one."""
    for (line, first), (next_line, second) in zip(sentences[::2], sentences[1::2], strict=False):
        if next_line != line + 1:
            raise InputError("is empty, where a pair's second sentence belongs", file, line + 1)
        yield MinimalPair(first, second, file, line)
    if len(sentences) % 2:
        cause = f"has an odd number of lines ({len(sentences):,}), so a sentence lacks its partner"
        raise InputError(cause, file, sentences[-1][0])


def _check(pair: MinimalPair) -> None:
    good, bad = pair.good.split(), pair.bad.split()
    if not good or not bad:
        raise InputError("has a pair with an empty sentence", pair.file, pair.line)
    if good == bad:
        cause = f'has a pair of two identical sentences, "{pair.good}"'
        raise InputError(cause, pair.file, pair.line)
    if max(len(good), len(bad)) > MAX_WORDS:
        cause = f"is past the limit of {MAX_WORDS:,} words a sentence"
        raise InputError(cause, pair.file, pair.line)
