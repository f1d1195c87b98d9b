"""Minimal pairs as people have them."""

import json

import pytest

from hiergen import InputError
from hiergen.preprocess.pairs import PairSet

from fixtures.files import PAIRS, ROOT, write

BLIMP = [json.dumps({"sentence_good": g, "sentence_bad": b, "UID": "x"}) for g, b in PAIRS]
LAYOUTS = {
    "blimp.jsonl": (BLIMP, None),
    "named.tsv": (["ungrammatical\tgrammatical", *(f"{b}\t{g}" for g, b in PAIRS)], None),
    "excel.csv": (["\ufeffMy pairs;", "Good;Bad\r", *(f"{g};{b}\r" for g, b in PAIRS), ";"], None),
    "quoted.csv": ([f'"{g}","{b}"' for g, b in PAIRS], "first"),
    "scamp.tsv": ([f"{g}\t{b}" for g, b in PAIRS], "first"),
    "lettered.tsv": (["A\tB", *(f"{b}\t{g}" for g, b in PAIRS)], "second"),
    "pasted.tsv": (
        [
            "First sentence\tSecond sentence",
            *(g.replace(" ", "\u00a0") + f"\t{b}" for g, b in PAIRS),
        ],
        "first",
    ),
    "posh.txt": ([text for g, b in PAIRS for text in (b, g)], "second"),
    "spaced.txt": ([text for g, b in PAIRS for text in (g, b, "")], "first"),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_each_layout_gives_the_same_pairs(name, tmp_path):
    lines, good = LAYOUTS[name]
    pairs = PairSet.read(write(tmp_path / name, lines), good).pairs
    assert [(pair.good, pair.bad) for pair in pairs] == PAIRS


def test_in_a_folder_a_file_without_paradigms_is_one(tmp_path):
    write(tmp_path / "a.jsonl", BLIMP)
    write(tmp_path / "islands.tsv", LAYOUTS["named.tsv"][0])
    write(tmp_path / "README.md", "These are my pairs.")
    pairs = PairSet.read(tmp_path, None).head(2).pairs
    assert [pair.paradigm for pair in pairs] == ["x", "x", "islands", "islands"]


@pytest.mark.parametrize(
    ("lines", "good", "message"),
    [
        (["a b\ta c"], None, "p.txt: does not say which sentence"),
        (["a b", "a c", "a d"], "first", "p.txt:3: has an odd number of lines"),
        (["a b", "", "a c", "a d", "a e"], "first", "p.txt:2: is empty"),
        (["good\tbad", "a b\ta c", "a b\t "], None, "p.txt:3: has a pair with an empty sentence"),
        (["a b\ta c", "a b\ta  b"], "first", "p.txt:2: has a pair of two identical"),
        (["good\tbad", "a b\ta c"], "second", "names its first sentence as good"),
        ([""], "first", "holds no pairs"),
    ],
)
def test_bad_pairs_are_refused_with_their_line(lines, good, message, tmp_path):
    with pytest.raises(InputError, match=message):
        PairSet.read(write(tmp_path / "p.txt", lines), good)


def test_the_files_that_could_not_be_read():
    assert PairSet.read(ROOT / "tests/faults/pairs.jsonl", None).pairs[0][:2] == PAIRS[1]
    assert PairSet.read(ROOT / "tests/faults/pairs.tsv", "first").pairs[0][:2] == PAIRS[0]
