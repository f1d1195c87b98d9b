"""No model is trained on its GEN rows, or scored on its training rows as GEN, without that being known."""

import json
import shutil

import pytest

import hiergen
from hiergen import InputError
from hiergen.run.seen_rows import SeenRows

from fixtures.files import lines, write

SIZE = "train=60,valid=5,test=5,gen=10"
QUICK = {"width": 8, "max_updates": 2}


@pytest.fixture
def folder(data):
    return data("question", size=SIZE)


def table(folder, split):
    sides = (lines(folder / f"{split}.{side}") for side in ("src", "tgt"))
    return list(map("\t".join, zip(*sides, strict=True)))


def imported(folder, out, **more_rows):
    """Import the folder's splits, with further rows at the end of some."""
    files = {}
    for split in ("train", "valid", "test", "gen"):
        rows = table(folder, split) + more_rows.get(split, [])
        files[split] = write(out.with_name(f"{split}.tsv"), rows)
    return hiergen.import_data("question", out, **files).folder


def in_capitals_without_punctuation(row):
    return row.upper().replace(" .", "").replace(" ?", "")


@pytest.mark.parametrize("spelling", [str, in_capitals_without_punctuation])
@pytest.mark.parametrize(("split", "line"), [("train", 61), ("valid", 6)])
def test_data_that_shows_its_gen_rows_is_not_trained_on(
    split, line, spelling, folder, sweep, tmp_path
):
    leaked = [spelling(row) for row in table(folder, "gen")[:3]]
    leaky = imported(folder, tmp_path / "leaky", **{split: leaked})
    assert len(lines(leaky / f"{split}.src")) == line + 2
    assert not (leaky / "bin").exists()
    found = f"{split}.src:{line}: would let GEN into training: 3 of its rows"
    with pytest.raises(InputError, match=found):
        hiergen.run(leaky, "hg_gru", tmp_path / "run", **QUICK)
    (error,) = sweep('tasks = ["leaky"]\narchs = ["hg_gru"]\nseeds = [1]').error
    assert found in error and sweep.trained == 0
    scored = hiergen.score("question", leaky, leaky / "gen.tgt", out=tmp_path / "scored")
    kept = json.loads((tmp_path / "scored/result.json").read_text())
    assert scored.summary["warnings"][0].startswith("the data fails its audit: 3 rows of gen")
    assert f"3 rows of gen are also in {split}" in kept["audit_errors"]


def test_the_audits_errors_travel_to_the_result_the_terminal_and_the_report(
    folder, cli, sweep, tmp_path
):
    faulty = imported(folder, tmp_path / "faulty", train=table(folder, "test")[:2])
    error = "2 rows of test are also in train"
    words = "--arch", "hg_gru", "--width", 8, "--max-updates", 2, "--json"
    done = cli("run", faulty, *words, "--out", tmp_path / "run")
    assert done.json["audit_errors"] == [error]
    assert f"the data fails its audit: {error}" in done.err
    elsewhere = hiergen.evaluate(tmp_path / "run", folder, tmp_path / "asked", split="gen")
    assert elsewhere["audit_errors"] == [error]

    sweep('tasks = ["faulty"]\narchs = ["hg_gru"]\nseeds = [1]\nwidth = 8\nmax_updates = 2')
    assert error in cli("sweep", tmp_path / "out.toml", "--out", tmp_path / "out").err
    shutil.rmtree(tmp_path / "out/runs")  # the CSV files alone must know
    page = hiergen.report(tmp_path / "out").read_text()
    assert f"fails its audit, so do not rely on those scores: {error}." in page


@pytest.fixture
def dosed(folder, tmp_path):
    """A run with a dose of 4, and a file of those 4 rows followed by the 10 of GEN."""
    hiergen.run("question", "hg_gru", tmp_path / "run", size=SIZE, dose=4, **QUICK)
    dose = json.loads((tmp_path / "run/data/dataset.json").read_text())["dose_rows"]
    rows = [f"{row['source']}\t{row['target']}" for row in dose] + table(folder, "gen")
    return tmp_path / "run", write(tmp_path / "mine.tsv", rows)


@pytest.mark.parametrize("by", ["decoding", "choice"])
def test_a_runs_training_rows_are_left_out_of_gen(by, dosed, tmp_path):
    run, file = dosed
    result = hiergen.evaluate(run, file, tmp_path / "out", by=by)
    gen = result["splits"]["gen"]
    assert (gen["n"], gen["trained_on"]) == (10, 4)
    assert gen["signature"].endswith("|trained-on:4")
    assert "gen: 4 of 14 rows are left out of its score" in " ".join(result["warnings"])
    assert lines(tmp_path / "out/predictions/gen.txt")[:4] == [""] * 4


def test_a_gen_of_nothing_but_training_rows_is_refused(dosed, tmp_path):
    run, file = dosed
    with pytest.raises(InputError, match=r"mine.tsv: is no GEN for this model.* all 4 rows"):
        hiergen.evaluate(run, write(file, lines(file)[:4]), tmp_path / "out")
    assert not (tmp_path / "out").exists()
    assert hiergen.evaluate(run, file, tmp_path / "out", split="train")["splits"]["train"]["n"] == 4


def test_they_are_found_two_runs_back_and_after_generated_data_is_deleted(dosed, tmp_path):
    run, file = dosed
    other = hiergen.generate("question", tmp_path / "other", size=SIZE, seed=2).folder
    hiergen.run(other, "hg_gru", tmp_path / "after", init_from=run, **QUICK)
    shutil.rmtree(run / "data")
    result = hiergen.evaluate(tmp_path / "after", file, tmp_path / "out")
    assert result["splits"]["gen"]["trained_on"] == 4


def test_a_result_says_if_the_models_imported_data_is_gone(folder, tmp_path):
    hiergen.run(imported(folder, tmp_path / "theirs"), "hg_gru", tmp_path / "run", **QUICK)
    shutil.rmtree(tmp_path / "theirs")
    result = hiergen.evaluate(
        tmp_path / "run", write(tmp_path / "g.tsv", table(folder, "gen")), tmp_path / "out"
    )
    assert "may have been trained on rows of GEN" in " ".join(result["warnings"])


def test_a_stored_evaluation_that_scored_them_is_made_again(dosed, tmp_path, monkeypatch):
    run, file = dosed
    with monkeypatch.context() as unchecked:
        unchecked.setattr(SeenRows, "among", lambda *_: SeenRows())
        assert hiergen.evaluate(run, file, tmp_path / "out")["splits"]["gen"]["n"] == 14
    assert hiergen.evaluate(run, file, tmp_path / "out")["splits"]["gen"]["n"] == 10
