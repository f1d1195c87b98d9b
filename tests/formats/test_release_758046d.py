"""What was stored with release 758046d keeps opening, with the same predictions and scores.

stored/758046d was made with that commit, and is never made again. commands.txt made its folders, and
seen.csv is what `hiergen.results` gave for them. The report's pictures are left out.
"""

import json
import re
import shlex
import shutil

import pandas as pd
import pytest

import hiergen
from hiergen.preprocess.dataset import Dataset
from hiergen.results.listing import read_listing
from hiergen.spreadsheets import read_csv

from fixtures.files import ROOT, lines, write
from fixtures.stored import assert_kept, training_in

pytest.importorskip("transformers")
STORED = ROOT / "tests/stored/758046d"
COMMANDS = [shlex.split(line) for line in lines(STORED / "commands.txt")]

OUTDATED = "results/prompted"  # the default prompt and the search for its answers have changed
OF_THE_OCCASION = ("seconds", "cpu_seconds", "device", "versions")
OLD_PROMPT = "{exemplars}Q: {instruction} {source}\nA:"


def commands(*names):
    chosen = [words for words in COMMANDS if words[0] in names and words[-1] != OUTDATED]
    return pytest.mark.parametrize("words", chosen, ids=lambda words: words[-1])


@pytest.fixture
def stored(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "moved"))
    return tmp_path / "moved"


@commands("run", "evaluate")
def test_a_finished_result_keeps_its_model_and_scores_and_gains_a_verdict(
    words, stored, cli, caplog
):
    folder = stored / words[-1]
    before = training_in(folder)
    printed = cli(*words, "--json").json
    then = json.loads((STORED / words[-1] / "result.json").read_text())
    if words[0] == "evaluate":  # the model is asked again, for the verdict
        then = {key: value for key, value in then.items() if key not in OF_THE_OCCASION}
    if words[:2] == ["run", "anaphora"]:  # its data is made again, with today's gen-controlled
        del then["splits"]["gen-controlled"], then["examples"]["gen-controlled"]
        hashes = [re.search(r"\|data:\w+", each["signature"])[0] for each in (then, printed)]
        then = json.loads(json.dumps(then).replace(*hashes))
    assert_kept(then, printed)
    assert printed["verdict"]["text"]
    assert training_in(folder) == before
    assert "has changed since" not in caplog.text


def test_an_outdated_evaluation_is_not_reused_but_its_prompt_gets_the_same_responses(stored, cli):
    (words,) = [words for words in COMMANDS if words[0] == "evaluate" and words[-1] == OUTDATED]
    words = [*words, "--prompt", write(stored / "old.txt", OLD_PROMPT)]
    assert "way of asking was corrected" in cli(*words, code=2).err
    assert (
        cli(*words, "--overwrite", "--json")
        .json["splits"]["gen"]["signature"]
        .endswith("|method:2")
    )
    for split in ("valid", "test", "gen"):
        file = f"{OUTDATED}/responses/{split}.jsonl"
        assert lines(stored / file) == lines(STORED / file)


@commands("evaluate")
def test_a_model_asked_afresh_answers_as_it_did(words, stored, cli):
    then = json.loads((STORED / words[-1] / "result.json").read_text())
    assert_kept(then["splits"], cli(*words[:-1], "fresh", "--json").json["splits"])
    for file in (STORED / words[-1]).glob("predictions/*"):
        assert lines(stored / "fresh/predictions" / file.name) == lines(file)


@commands("generate")
def test_a_dataset_is_kept_and_passes_its_audit(words, stored, cli):
    before = {file: file.read_bytes() for file in (stored / words[-1]).glob("*.src")}
    cli(*words, *(["--variant", "bare-subjects"] if words[1] == "reinflection" else []))
    assert {file: file.read_bytes() for file in before} == before
    assert hiergen.audit(words[-1])["ok"]


def test_the_former_default_of_reinflection_opens_as_its_variant(stored, cli):
    assert Dataset.open(stored / "data/tense").options.variant == "bare-subjects"
    assert "holds a different dataset" in cli(*COMMANDS[0], code=2).err
    score = hiergen.score("reinflection", "data/tense", "data/tense/gen.tgt")
    assert score.summary["categories"]["agree-subject"] == 1


def test_stored_runs_on_the_former_default_of_reinflection_are_not_pooled_with_mccoys():
    results = ROOT / "experiments/results"
    variants = [
        {run.provenance.data.options.get("variant") for run in runs if run.task == "reinflection"}
        for runs in map(
            read_listing, [results / "petty-frank-2021", results / "reinflection-mccoy"]
        )
    ]
    assert variants == [{"bare-subjects"}, {None}]


def test_outside_scores_take_a_further_split_and_keep_their_own(stored):
    then = json.loads((STORED / "results/outside/result.json").read_text())["splits"]
    options = {"split": "valid", "out": "results/outside", "label": "theirs", "seed": 2}
    hiergen.score("question", "data/dosed", "data/dosed/valid.tgt", **options)
    now = json.loads((stored / "results/outside/result.json").read_text())["splits"]
    assert set(now) == {"gen", "test", "valid"}
    assert_kept(then, now)


def values_in(sweep):
    """Each row's value, by its other cells. Log odds vary in their last digit with the processor."""
    rows = read_csv(sweep / "results.csv", ["value"])
    return {
        ",".join(cell for column, cell in row.items() if column != "value"): float(row["value"])
        for row in rows
    }


@pytest.mark.parametrize("removed", [(), ("runs",)], ids=["whole", "CSV files alone"])
def test_a_finished_sweep_is_not_done_again(removed, stored):
    for name in removed:
        shutil.rmtree(stored / "sweep" / name)
    before = training_in(stored / "sweep")
    assert list(hiergen.sweep("experiment.toml", "sweep", jobs=1)["status"]) == ["done"] * 3
    assert training_in(stored / "sweep") == before
    assert_kept(values_in(STORED / "sweep"), values_in(stored / "sweep"))


def test_all_its_results_read_as_they_did(stored):
    hiergen.results("sweep", "results", "runs").drop(columns="name").to_csv("now.csv", index=False)
    now, then = pd.read_csv("now.csv"), pd.read_csv("seen.csv")
    for frame in (now, then):  # conditions may be named otherwise, but must pool the same runs
        frame["condition"] = frame["condition"].factorize()[0]
    pd.testing.assert_frame_equal(now, then)


def test_a_report_is_written_over_the_old_one(stored, cli):
    cli(*COMMANDS[-1])
    assert json.loads((stored / "report/report.json").read_text())["format"] == 1
    assert (stored / "report/figures/question-fast.pdf").exists()
