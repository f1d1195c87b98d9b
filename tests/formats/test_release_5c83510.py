"""What was written and stored with release 5c83510 keeps working.

stored/5c83510 was made with that commit, and is never made again: commands.txt made data/ and
runs/ (`interrupted` was stopped at update 505), experiment.toml made sweep/, `fairseq-train` made
plain/, and script.py printed seen.json.
"""

import json
import re
import shlex
import shutil
import sys

import pytest

import hiergen
from hiergen.files import digest

from fixtures.fairseq_commands import generate, hypotheses
from fixtures.files import ROOT, command, lines, rows, write
from fixtures.stored import assert_kept, training_in

STORED = ROOT / "tests/stored/5c83510"
RUNS = [shlex.split(line) for line in lines(STORED / "commands.txt") if line.startswith("run")]
DOSE_ROW = {
    "src": "the queen behind the woman hears herself",
    "tgt": "hear ( queen , queen ) & behind ( queen , woman )",
}


@pytest.fixture
def stored(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "moved"))
    return tmp_path / "moved"


def test_a_users_script_sees_what_it_saw(stored):
    seen = command(sys.executable, "script.py").json
    then = json.loads((stored / "seen.json").read_text())
    # What follows allows for the changes that CHANGELOG.md lists, and for no others.
    for files in then["rows"].values():
        files.pop("gen-controlled.src", None)
        files.pop("gen-controlled.tgt", None)
    options = {"size": "train=300,valid=10,test=10,gen=10", "seed": 2, "dose": 3, "binaries": False}
    former = hiergen.generate("reinflection", "former", variant="bare-subjects", **options)
    seen["rows"]["reinflection"] = former.manifest.files
    # One row of anaphora's dose is another, since a dose avoids the rows of gen-controlled.
    for side, old in DOSE_ROW.items():
        file = stored / f"new/anaphora/train.{side}"
        train = lines(file)
        seen["rows"]["anaphora"][file.name] = digest(write(file, [*train[:75], old, *train[76:]]))
    seen["audit of files"] = hiergen.audit("anaphora", mixed="new/anaphora/train.src")
    assert_kept(then, seen)


def test_every_command_keeps_every_flag(cli):
    for name, flags in json.loads((STORED / "flags.json").read_text()).items():
        removed = {"--task"} if name == "score" else set()
        assert set(flags.split()) - removed <= set(cli(name, "--help").out.split()), name


@pytest.mark.parametrize("words", RUNS, ids=lambda words: words[-1])
def test_a_run_predicts_and_scores_as_it_did(words, stored):
    run, module = stored / words[-1], words[1] if words[1].endswith(".py") else None
    data = run / "data" if (run / "data").exists() else stored / words[1]
    result = json.loads((run / "result.json").read_text())
    for split, then in result["splits"].items():
        sources, predicted = lines(data / f"{split}.src"), run / f"predictions/{split}.txt"
        if data.name == "dosed":  # the marker stands before the target
            markers = (target.split()[0] for target in lines(data / f"{split}.tgt"))
            sources = list(map(" ".join, zip(sources, markers, strict=True)))
        task = module if result["arch"] == "hg_tree_gru" else None
        assert hiergen.predict(run, sources, task=task) == lines(predicted)
        now = hiergen.score(module or result["task"], data, predicted, split=split).summary
        assert_kept(then, now)


@pytest.mark.parametrize("words", RUNS, ids=lambda words: words[-1])
def test_a_finished_run_is_not_trained_again(words, stored, cli):
    folder = stored / words[-1]
    before = training_in(folder)
    if words[1] == "stress.py":  # it has no split for this option to leave out, which is refused
        words = [word for word in words if word != "--no-controlled"]
    if words[1] == "data/dosed" and "paper" in words:
        assert "before its recipe" in cli(*words, code=2).err
    else:
        then = json.loads((folder / "result.json").read_text())
        now = cli(*words, "--json").json
        for split, examples in then.pop("examples", {}).items():  # more may be picked
            by_line = {example["line"]: example for example in now["examples"][split]}
            assert_kept(examples, [by_line[example["line"]] for example in examples])
        assert_kept(then, now)
    assert training_in(folder) == before


def test_an_interrupted_run_goes_on(stored):
    options = {"width": 8, "max_updates": 510, "precision": "fp32"}
    assert hiergen.run("data/dosed", "hg_gru", "runs/interrupted", **options)["updates"] == 510
    assert (
        "@ 500 updates"
        in (stored / "runs/interrupted/train.log")
        .read_text()
        .rpartition("Loaded checkpoint")[2]
        .partition("\n")[0]
    )


def test_a_checkpoint_of_plain_fairseq_decodes_as_it_did(stored):
    checkpoint = stored / "plain/checkpoint_last.pt"
    output = generate(stored / "data/dosed", checkpoint, "--beam 1 --max-len-b 20")
    assert hypotheses(output) == hypotheses(stored / "plain/test.out")


def test_datasets_open_and_are_kept(stored, cli):
    before = {file: file.read_bytes() for file in stored.glob("data/*/dataset.json")}
    for line in lines(stored / "commands.txt")[:2]:
        cli(*shlex.split(line))
    assert {file: file.read_bytes() for file in before} == before
    assert hiergen.audit("data/dosed")["splits"]["train"]["dose"] == 10
    assert hiergen.audit("data/imported")["splits"]["train"]["n"] == 100


@pytest.mark.parametrize("removed", [(), ("runs", "data")], ids=["whole", "CSV files alone"])
def test_a_finished_sweep_is_not_done_again(removed, stored):
    for name in removed:
        shutil.rmtree(stored / "sweep" / name)
    before = training_in(stored / "sweep")
    assert list(hiergen.sweep("experiment.toml", "sweep", jobs=1)["status"]) == ["done"] * 5
    assert training_in(stored / "sweep") == before
    for name in ("results.csv", "curves.csv"):
        added = re.compile(",(agreement/|rows/decidable)")
        now = [line for line in lines(stored / "sweep" / name) if not added.search(line)]
        assert now == lines(STORED / "sweep" / name)


def test_a_report_is_written_over_the_old_one_with_the_same_numbers(stored):
    hiergen.report("sweep")
    scores = hiergen.results("sweep")
    for task in ("anbn", "question", "stress"):
        table = f"sweep/report/tables/{task}-fast.csv"
        (old,), (new,) = rows(STORED / table), rows(stored / table)
        assert old.pop("model") in set(scores.query("task == @task").condition)
        assert old.pop("seeds").split()[0] == new["seeds that learned"].split()[-1]
        for heading, figure in old.items():
            if (spelt := heading.replace("gen-", "GEN-")) in new:
                if new[spelt].endswith("†"):  # no seed learned, so only the range is given
                    ends = re.findall(r"[\d.]+", figure)[-2:]
                    figure = "–".join(dict.fromkeys(ends)) + "†"
                assert new[spelt] == figure
            else:  # a subset, or a category at zero, for which the table has no column
                place, metric = heading.lower().split(" ", 1)
                split, _, subset = place.partition("/")
                keys = (task, split, subset, metric.replace(" ", "_"))
                value = scores.groupby(["task", "split", "subset", "metric"]).value.median()[keys]
                assert f"{100 * value:.1f}" == figure
    grid = "sweep/report/tables/grid.csv"
    assert [row["selected"] for row in rows(stored / grid)] == [
        row["selected"] for row in rows(STORED / grid)
    ]
