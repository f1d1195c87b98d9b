"""Read a file of sentences that belong to no task: one on each line, or minimal pairs."""

from pathlib import Path
from typing import NamedTuple

from hiergen.errors import InputError
from hiergen.files import read_lines
from hiergen.preprocess.readers.cells import is_blank, unquoted
from hiergen.preprocess.readers.columns import SAMPLE, check_row_limit
from hiergen.preprocess.readers.json_rows import is_json
from hiergen.preprocess.readers.pair_files import has_cells, names_its_pairs, read_pair_file

HEADINGS = ("sentence", "sentences", "text")


class Sentence(NamedTuple):
    """A sentence as it is written, and where a message should say that it stands."""

    text: str
    place: str


def read_sentence_file(file: Path) -> list[Sentence]:
    """Return the file's sentences. Of a pair, the good one comes first, or else the left one."""
    lines = read_lines(file)
    numbered = [(number, text) for number, text in enumerate(lines, 1) if not is_blank(text)]
    check_row_limit(len(numbered), file)
    is_named = names_its_pairs(lines, file)
    if is_named or is_json(lines) or has_cells([text for _, text in numbered[:SAMPLE]], file):
        pairs = read_pair_file(file, good=None if is_named else "first")
        return [
            Sentence(text, f"{file}:{pair.line}")
            for pair in pairs
            for text in (pair.good, pair.bad)
        ]
    sentences = [Sentence(unquoted(text), f"{file}:{number}") for number, text in numbered]
    if sentences and sentences[0].text.casefold() in HEADINGS:
        del sentences[0]
    if not sentences:
        raise InputError("holds no sentences", file)
    return sentences
