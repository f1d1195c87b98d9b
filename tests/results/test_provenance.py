"""Signatures, reuse, the pooling of seeds and the comparison with a paper go by what made a thing."""

import json
import shutil
import sys
from dataclasses import replace
from unittest.mock import patch

import pytest

import hiergen
from hiergen import InputError
from hiergen.grammars import whole_output
from hiergen.papers.petty_frank_2021 import PAPER
from hiergen.report.published import beside
from hiergen.report.results import Results

from fixtures.files import ROOT, TINY, lines, rows, write

HELPER = """\
from hiergen.grammars import find_all, path, substitute
WORD = "indeed"
def emphasise(tree, aux): return substitute(tree, (aux, [aux, WORD]))
def stress_main(tree): return emphasise(tree, path(tree, "S", "VP", "Aux"))
def stress_first(tree): return emphasise(tree, find_all(tree, "Aux")[0])
def stressed(source, output): return output[output.index(WORD, 1) - 1] if WORD in output[1:] else None
def is_long(tree): return len(tree.words) > 9
"""
MODULE = """\
from rules import *
from hiergen.grammars import Task
TASK = Task("mine.cfg", target=stress_main, rivals=[stress_first], probe=stressed, subsets=[is_long])
"""
SIZE = "train=60,valid=4,test=8,gen=8"
QUICK = 'archs = ["hg_gru"]\nwidth = 8\nmax_updates = 2\n'
MINE = f'tasks = ["task/mine.py"]\nseeds = [1]\nsize = "{SIZE}"\n{QUICK}'
ANBN = 'tasks = ["anbn"]\narchs = ["hg_encoder_lstm"]\nmax_updates = 2\nseeds = [1, 2]\n'


def own_task(folder, helper=HELPER):
    folder.mkdir()
    shutil.copy(ROOT / "tests/stored/format-1/mine.cfg", folder)
    write(folder / "rules.py", helper)
    return write(folder / "mine.py", MODULE)


def edit(file, old, new):
    assert old in file.read_text()
    write(file, file.read_text().replace(old, new))


def scores(out):
    return {(row["split"], row["metric"]): float(row["value"]) for row in rows(out / "results.csv")}


@pytest.mark.parametrize(
    ("file", "old", "new", "gold"),
    [
        ("rules.py", '"indeed"', '"really"', "really"),  # as long as it was, within the same second
        ("mine.py", "probe=", 'marker="NOW", probe=', "NOW"),
        ("mine.cfg", "'baker'", "'tailor'", "tailor"),
    ],
)
def test_a_sweep_trains_anew_when_a_change_to_the_task_changes_the_data(
    file, old, new, gold, sweep, tmp_path
):
    own_task(tmp_path / "task")
    before = sweep(MINE)
    edit(tmp_path / "task" / file, old, new)
    after = sweep(MINE)
    assert (sweep.trained, after.status[0]) == (2, "done")
    assert after.signature[0] != before.signature[0]
    assert gold in (tmp_path / "out/runs" / after.run[0] / "vocabulary/dict.tgt.txt").read_text()
    edit(tmp_path / "task" / file, new, old)
    assert (sweep(MINE).run[0], sweep.trained) == (before.run[0], 2)


def test_a_change_that_leaves_the_data_alone_is_scored_again_without_training(sweep, tmp_path):
    own_task(tmp_path / "task")
    before = sweep(MINE)
    edit(tmp_path / "task/rules.py", "> 9", "> 0")
    assert sweep(MINE).signature[0] != before.signature[0]
    assert (sweep.trained, scores(tmp_path / "out")["test/is-long", "n"]) == (1, 8)
    shutil.rmtree(tmp_path / "out/runs")
    edit(tmp_path / "task/rules.py", "> 0", "> 1")
    with pytest.raises(
        InputError, match="only record of runs that were scored before mine changed"
    ):
        sweep(MINE)


def test_a_run_is_scored_again_or_refused_when_its_task_changes(tmp_path):
    module, options = own_task(tmp_path / "task"), {"size": SIZE, "width": 8, "max_updates": 2}
    first = hiergen.run(module, "hg_gru", tmp_path / "run", **options)
    edit(tmp_path / "task/rules.py", "> 9", "> 0")
    second = hiergen.run(module, "hg_gru", tmp_path / "run", **options)
    assert first["splits"]["test"]["subsets"]["is-long"]["n"] < 8
    assert second["splits"]["test"]["subsets"]["is-long"]["n"] == 8
    assert second["checkpoint_hash"] == first["checkpoint_hash"]
    edit(tmp_path / "task/rules.py", '"indeed"', '"really"')
    with pytest.raises(InputError, match=r"other settings \(data\)"):
        hiergen.run(module, "hg_gru", tmp_path / "run", **options)


def test_a_changed_probe_changes_every_signature_and_a_moved_task_none(tmp_path):
    module, folder = own_task(tmp_path / "task"), tmp_path / "data"

    def signatures(task):
        made = hiergen.generate(task, folder, size=SIZE, binaries=False).signature
        copy = shutil.copytree(folder, tmp_path / "files", dirs_exist_ok=True)
        (copy / "dataset.json").unlink()
        scored = (hiergen.score(task, d, folder / "gen.tgt") for d in (folder, copy / "gen.src"))
        return {made, *(score.summary["signature"] for score in scored)}

    before = signatures(module)
    assert signatures(own_task(tmp_path / "elsewhere")) == before
    edit(tmp_path / "task/rules.py", "else None", "else 'none'")
    assert not signatures(module) & before


def test_a_task_changed_in_python_is_not_taken_for_the_built_in_one(data, tmp_path):
    question, gold = hiergen.load_task("question"), data("question") / "gen.tgt"
    changed = replace(question, probe=whole_output)
    signatures = [
        hiergen.score(t, gold.parent, gold).summary["signature"] for t in (question, changed)
    ]
    assert signatures[0] != signatures[1]
    hiergen.generate(changed, tmp_path / "d", size=TINY, binaries=False)
    with pytest.raises(InputError, match="--task"):
        hiergen.audit(tmp_path / "d")


def test_two_tasks_whose_helpers_share_a_name_each_get_their_own(tmp_path, monkeypatch):
    users_own = type(sys)("rules")  # what the calling script has imported under that name
    users_own.__file__ = str(write(tmp_path / "rules.py", ""))
    monkeypatch.setitem(sys.modules, "rules", users_own)
    words = ("indeed", "really")
    modules = [own_task(tmp_path / word, HELPER.replace("indeed", word)) for word in words]
    for task, word in zip([hiergen.load_task(module) for module in modules], words, strict=True):
        assert word in hiergen.show(task)["examples"]["agree"][0]["outputs"]["stress-main"]
    assert sys.modules["rules"] is users_own


def test_a_seed_in_fairseq_args_is_the_seed_that_is_recorded(sweep, data, tmp_path):
    def run(name, **options):
        return hiergen.run(
            data("anbn"), "hg_encoder_lstm", tmp_path / name, max_updates=2, **options
        )

    through, direct = run("a", fairseq_args="--seed 7 --lr=0.5"), run("b", seed=7, lr=0.5)
    assert (through["seed"], through["options"]["seed"], through["options"]["lr"]) == (7, 7, 0.5)
    assert through["valid_loss"] == direct["valid_loss"]
    assert run("b", fairseq_args="--seed 7 --lr=0.5") == direct  # the very same run
    assert list(sweep(f'{ANBN}fairseq_args = "--seed 7"').status) == ["done", "failed"]
    with pytest.raises(InputError, match="--seed is 2, but --fairseq-args makes it 7"):
        run("c", seed=2, fairseq_args="--seed 7")
    with pytest.raises(InputError, match="cannot set save_dir"):
        run("c", fairseq_args="--save-dir elsewhere")


@pytest.mark.parametrize(
    ("pattern", "content"),
    [
        ("runs/*/checkpoint.pt", None),
        ("runs/*/result.json", '{"format": 2, "task": "an'),
        ("runs/*/result.json", '{"format": 2}'),
        ("runs/*/run.json", ""),
        ("runs/*/*.json", ""),
        ("runs/*/*.*", None),
        ("data/*/dataset.json", ""),
        ("*.csv", None),
    ],
)
def test_a_finished_sweep_survives_lost_and_damaged_files(pattern, content, sweep, tmp_path):
    sweep(ANBN)
    before = lines(tmp_path / "out/results.csv")
    for file in (tmp_path / "out").glob(pattern):
        file.unlink() if content is None else write(file, content)
    assert list(sweep(ANBN).status) == ["done", "done"]
    assert (lines(tmp_path / "out/results.csv"), sweep.trained) == (before, 2)


@pytest.mark.parametrize("damaged", ["run.json", "*.json", "data/dataset.json"])
def test_overwrite_replaces_a_run_whose_records_are_damaged(damaged, tmp_path):
    hiergen.run("anbn", "hg_encoder_lstm", tmp_path, max_updates=1)
    for file in tmp_path.glob(damaged):
        write(file, "")
    with pytest.raises(InputError, match="--overwrite"):
        hiergen.run("anbn", "hg_encoder_lstm", tmp_path, max_updates=2)
    again = hiergen.run("anbn", "hg_encoder_lstm", tmp_path, max_updates=2, overwrite=True)
    assert again["updates"] == 2


def test_a_record_of_a_later_format_is_not_taken_for_a_damaged_one(tmp_path):
    hiergen.run("anbn", "hg_encoder_lstm", tmp_path, max_updates=1)
    write(tmp_path / "result.json", '{"format": 99}')
    with pytest.raises(InputError, match="format 99; upgrade hiergen"):
        hiergen.run("anbn", "hg_encoder_lstm", tmp_path, max_updates=1)


def test_a_new_version_of_hiergen_redoes_nothing_and_one_of_a_recipe_does(sweep, monkeypatch):
    names = list(sweep(ANBN).run)
    monkeypatch.setattr("hiergen.environment.versions", lambda: {"hiergen": "9.0"})
    assert (list(sweep(ANBN + "threads = 2").run), sweep.trained) == (names, 2)
    monkeypatch.setattr("hiergen.fairseq_plugins.training.recipes.FAST_VERSION", 2)
    assert (set(sweep(ANBN).run) & set(names), sweep.trained) == (set(), 4)


def test_our_committed_results_are_found_again(sweep, tmp_path):
    committed = ROOT / "experiments/results/positions-crossing"
    shutil.copytree(committed, tmp_path / "out")
    sweep((ROOT / "experiments/positions-crossing.toml").read_text())
    assert (sweep.trained, lines(tmp_path / "out/results.csv")) == (
        0,
        lines(committed / "results.csv"),
    )


def table(folders, name, tmp_path):
    with patch("hiergen.report.figures.plots", return_value=[]):  # they take most of its time
        hiergen.report(*(tmp_path / folder for folder in folders), out=tmp_path / "report")
    file = tmp_path / f"report/tables/{name}.csv"
    return rows(file) if file.exists() else []


def conditions(folders, name, tmp_path):
    return {
        row["model"]: row["seeds that learned"].split()[-1]
        for row in table(folders, name, tmp_path)
    }


def test_runs_on_different_datasets_are_not_seeds_of_one_condition(sweep, data, tmp_path):
    plain = data("question", size=TINY)
    named = {split: plain / f"{split}.src" for split in ("train", "valid", "test")}
    hiergen.import_data("question", tmp_path / "theirs", **named, gen=plain / "gen.src")
    for seed, folder in enumerate([plain, plain, data("question", size=TINY, dose=20), "theirs"]):
        sweep(f"tasks = {json.dumps([str(folder)])}\nseeds = [{seed}]\n{QUICK}", f"s{seed}")
    found = conditions(["s0", "s1", "s2", "s3"], "question-fast", tmp_path)
    assert list(found.values()) == ["2", "1", "1"]
    assert ["dose 20" in label for label in found] == [False, True, False]


def test_a_grids_winner_is_pooled_only_with_runs_at_its_own_rate(sweep, tmp_path):
    frame = sweep(f"{ANBN}grid = {{ lr = [1e-9, 0.01] }}", "grid")
    assert list(frame[frame.selected].lr) == ["0.01", "0.01"]
    sweep(ANBN.replace("1, 2", "3"), "same")  # 0.01 is the recipe's rate
    sweep(ANBN.replace("1, 2", "4") + "grid = { lr = [0.5] }", "other")
    assert conditions(["grid", "same", "other"], "anbn-fast", tmp_path) == {
        "LSTM encoder, learning rate 0.01": "3",
        "LSTM encoder, learning rate 0.5": "1",
    }


def test_runs_of_an_earlier_release_are_pooled_with_new_seeds(sweep, tmp_path):
    shutil.copytree(ROOT / "tests/stored/5c83510/sweep", tmp_path / "old")
    options = 'range = "2-16"\ngen_ranges = "17-20"\ncurve_every = 20\nlr = 0.01\nwidth = 8\n'
    options += 'precision = "fp32"'
    sweep(ANBN.replace("1, 2", "3").replace("= 2", "= 40") + options, "new")
    assert list(conditions(["old", "new"], "anbn-fast", tmp_path).values()) == ["3"]


def test_published_numbers_stand_only_beside_the_papers_experiment(sweep, tmp_path, monkeypatch):
    small = {"train": 100, "valid": 4, "test": 4, "gen": 4}
    monkeypatch.setattr("hiergen.preprocess.sentences.splits.DEFAULT_SIZES", small)
    hiergen.generate("question", tmp_path / "dosed", dose=5)
    hiergen.generate("question", tmp_path / "plain", marker="decoder", seed=2)
    for file in ROOT.glob("grammars/natural/question*"):
        shutil.copy(file, tmp_path)
    monkeypatch.setattr(
        "hiergen.fairseq_plugins.training.recipes.FAST",
        {"optimizer": "hg_sgd", "batch_size": 50, "max_update": 1},
    )
    for number, (task, more, expected) in enumerate(
        [
            (
                "plain",
                "curve_every = 1",
                "32.9",
            ),
            ("dosed", "", ""),
            ("question.py", "", ""),
            ("plain", "grid = { width = [16] }", ""),
            ("plain", 'fairseq_args = "--width 16"', ""),
        ]
    ):
        sweep(
            f'tasks = ["{task}"]\narchs = ["hg_gru_multiplicative"]\nseeds = [1]\n{more}',
            f"s{number}",
        )
        (study,) = Results.of([tmp_path / f"s{number}"]).studies
        rows = [row for each in beside(PAPER, [study]) for row in each.lines[1:]]
        compared = [row[-1] for row in rows if row[2:4] == ("GEN move-main", "fast ‡")]
        assert compared == ([expected] if expected else []), (task, more)


def test_a_sweep_over_precision_can_be_reported(sweep, tmp_path):
    sweep(ANBN.replace("1, 2", "1") + 'precision = ["auto", "bf16"]')
    assert [run["precision"] for run in rows(tmp_path / "out/runs.csv")] == ["fp32", "bf16"]
    assert len(conditions(["out"], "anbn-fast", tmp_path)) == 2


def test_an_edited_dataset_of_a_sweep_is_not_replaced(sweep, tmp_path):
    sweep(ANBN)
    edited = write(next(tmp_path.glob("out/data/*/test.src")), "a b")
    with pytest.raises(InputError, match=r"test\.src: has been edited"):
        sweep(ANBN)
    assert lines(edited) == ["a b"]
