"""`score --out`, and what a score says by length and over rows."""

import json
from collections import Counter

import pytest
from scipy.stats import binomtest

import hiergen
from hiergen import InputError
from hiergen.eval.statistics import wilson
from hiergen.results.folder import ResultFolder

from fixtures.files import TINY, lines, pairs, write


@pytest.fixture
def folder(data):
    return data("question", size=TINY)


@pytest.mark.parametrize(("hits", "rows"), [(0, 1), (0, 40), (7, 40), (40, 40), (9_999, 10_000)])
def test_the_interval_is_wilsons(hits, rows):
    assert wilson(hits, rows) == pytest.approx(
        list(binomtest(hits, rows).proportion_ci(0.95, "wilson"))
    )


def test_categories_by_length(folder, tmp_path):
    rows = pairs(folder, "gen")
    lengths = Counter(len(source) - 2 for source, _ in rows)
    outputs = [
        target if len(source) - 2 == min(lengths) else source[:-1] for source, target in rows
    ]
    summary = hiergen.score("question", folder, write(tmp_path / "out.txt", outputs)).summary
    assert {
        int(length): (part["n"], part["categories"]["move-main"])
        for length, part in summary["by_length"].items()
    } == {length: (n, length == min(lengths)) for length, n in lengths.items()}
    assert summary["intervals"]["move-main"] == wilson(lengths[min(lengths)], 10)


def test_splits_are_added_to_one_folder_and_never_replaced_unasked(folder, tmp_path, cli):
    out = tmp_path / "theirs"

    def score(split, pred, *more, code=0):
        words = ["--data", folder, "--split", split, "--pred", pred, "--out", out, "--json"]
        return cli("score", "question", *words, "--label", "A & B", "--seed", 3, *more, code=code)

    printed = {split: score(split, folder / f"{split}.tgt").json for split in ("gen", "test")}
    result = json.loads((out / "result.json").read_text())
    assert printed["test"].pop("folder_verdict") == result["verdict"]
    assert (result["splits"], result["label"], result["seed"]) == (printed, "A & B", 3)
    assert lines(out / "predictions/gen.txt") == lines(folder / "gen.tgt")
    score("gen", folder / "gen.tgt")
    assert "holds other predictions" in score("gen", folder / "test.tgt", code=2).err
    assert "other settings (seed)" in score("gen", folder / "gen.tgt", "--seed", 4, code=2).err
    score("gen", folder / "test.tgt", "--overwrite")
    assert [part.exact_match for part in ResultFolder(out).result().splits.values()] == [0, 1]


def test_files_are_named_by_what_they_hold_and_seeds_of_a_label_pool(folder, tmp_path):
    for seed, order in ((1, ("gen", "test")), (2, ("test", "gen"))):
        for split in order:
            table = ["\t".join(map(" ".join, (s, t, t))) for s, t in pairs(folder, split)]
            file = write(tmp_path / "rows.tsv", table)
            hiergen.score("question", file, out=tmp_path / str(seed), label="mine", seed=seed)
    first, second = (ResultFolder(tmp_path / seed) for seed in "12")
    assert list(first.result().splits) == ["gen", "test"]
    assert first.provenance().differences(second.provenance()) == ["seed"]
    with pytest.raises(InputError, match="holds other files"):
        hiergen.score("question", file, out=tmp_path)
