"""What a result depends on, and so when it is reused, scored again, or refused."""

import itertools
import json
import shutil

import pytest

import hiergen
from hiergen import InputError
from hiergen.results.folder import ResultFolder
from hiergen.results.listing import read_listing

from fixtures.files import ROOT, TINY, lines, rows, write

QUICK = {"width": 8, "max_updates": 2, "precision": "fp32"}
SWEEP = 'archs = ["hg_gru"]\nseeds = [1]\nwidth = 8\nmax_updates = 2\n'


@pytest.fixture
def folder(data):
    return data("question", size=TINY)


def with_gen(folder, out, gen):
    """The folder's train, valid and test, beside these rows of GEN."""
    kept = {split: folder / f"{split}.src" for split in ("train", "valid", "test")}
    file = write(out.with_suffix(".tsv"), gen)
    return hiergen.import_data("question", out, **kept, gen=file).folder


SWIM = "the yak that does swim doesn't eat . QUEST\tdoesn't the yak that does swim eat ?"
READ = "my newt who doesn't read does wait . QUEST\tdoes my newt who doesn't read wait ?"
HAVE = "the yak that has swum hasn't eaten . QUEST\thasn't the yak that has swum eaten ?"


@pytest.mark.parametrize("gen", [[SWIM, READ], [HAVE]], ids=["more rows", "words of its own"])
def test_a_run_whose_gen_has_changed_is_asked_again_and_not_trained_again(gen, folder, tmp_path):
    out = tmp_path / "run"
    first = hiergen.run(with_gen(folder, tmp_path / "a", [SWIM]), "hg_gru", out, **QUICK)
    log = (out / "train.log").read_bytes()
    second = hiergen.run(with_gen(folder, tmp_path / "b", gen), "hg_gru", out, **QUICK)
    assert (second["checkpoint_hash"], (out / "train.log").read_bytes()) == (
        first["checkpoint_hash"],
        log,
    )
    assert second["splits"]["gen"]["n"] == len(lines(out / "predictions/gen.txt")) == len(gen)
    assert second["signature"] != first["signature"]


def test_without_its_weights_such_a_run_keeps_its_scores_and_their_signature(folder, tmp_path):
    out = tmp_path / "run"
    first = hiergen.run(with_gen(folder, tmp_path / "a", [SWIM]), "hg_gru", out, **QUICK)
    (out / "checkpoint.pt").unlink()
    assert hiergen.run(with_gen(folder, tmp_path / "b", [READ]), "hg_gru", out, **QUICK) == first


def test_a_curve_leaves_out_a_split_that_has_changed_since_training(folder, tmp_path):
    out, options = tmp_path / "run", QUICK | {"curve_every": 1}
    hiergen.run(with_gen(folder, tmp_path / "a", [SWIM]), "hg_gru", out, **options)
    result = hiergen.run(with_gen(folder, tmp_path / "b", [READ]), "hg_gru", out, **options)
    assert {row["split"] for row in rows(out / "curve.csv")} == {"test"}
    assert any("the curve leaves it out" in warning for warning in result["warnings"])


@pytest.mark.parametrize(("removed", "gen_rows"), [(None, 2), ("checkpoint.pt", 1), ("*", 1)])
def test_a_sweep_whose_gen_has_changed_trains_nothing(removed, gen_rows, folder, sweep, tmp_path):
    with_gen(folder, tmp_path / "a", [SWIM])
    with_gen(folder, tmp_path / "b", [SWIM, READ])
    before = sweep(f'tasks = ["a"]\n{SWEEP}')
    if removed == "*":
        shutil.rmtree(tmp_path / "out/runs")
    elif removed:
        next(tmp_path.glob(f"out/runs/*/{removed}")).unlink()
    after = sweep(f'tasks = ["b"]\n{SWEEP}')
    (run,) = read_listing(tmp_path / "out")
    assert (sweep.trained, run.status, run.scores["gen", "n"]) == (1, "done", gen_rows)
    assert (after.signature[0] == before.signature[0]) == bool(removed)


def test_one_model_on_two_sets_of_gen_rows_is_two_runs_of_a_sweep(folder, sweep, tmp_path):
    with_gen(folder, tmp_path / "a", [SWIM])
    with_gen(folder, tmp_path / "b", [SWIM, READ])
    for tasks in ('"a"', '"b"', '"a", "b"'):  # the second takes over the folder of the first
        sweep(f"tasks = [{tasks}]\n{SWEEP}")
    assert [run.scores["gen", "n"] for run in read_listing(tmp_path / "out")] == [1, 2]


def test_sameness_is_transitive_over_all_that_was_ever_stored():
    sweeps = [file.parent for file in (ROOT / "tests/stored").rglob("runs.csv")]
    made = [run.provenance for folder in sweeps for run in read_listing(folder)]
    made += [
        ResultFolder(file.parent).provenance() for file in (ROOT / "tests/stored").rglob("run.json")
    ]
    assert len(made) > 40
    for first, second in itertools.product(made, repeat=2):  # equality of keys is transitive
        assert (not first.differences(second)) == (first.work_key == second.work_key)


@pytest.mark.parametrize("place", ["finetuned/checkpoint.pt", "kept/checkpoint_2.pt", "best.pt"])
def test_another_models_checkpoint_in_a_runs_folder_is_not_the_runs(place, folder, tmp_path):
    hiergen.run(folder, "hg_lstm", tmp_path / "run", label="my LSTM", **QUICK)
    hiergen.run(folder, "hg_transformer", tmp_path / "other", **QUICK)
    copy = tmp_path / "run" / place
    copy.parent.mkdir(exist_ok=True)
    shutil.copy(tmp_path / "other/checkpoint.pt", copy)
    result = hiergen.evaluate(copy, folder, tmp_path / "out", limit=1)
    assert (result["arch"], result["recipe"], result["label"]) == ("hg_transformer", "plain", "")


def test_a_run_does_not_take_other_weights_for_its_own(folder, tmp_path):
    for name, rate in (("run", 0.1), ("other", 0.2)):
        hiergen.run(folder, "hg_gru", tmp_path / name, lr=rate, **QUICK)
    shutil.copy(tmp_path / "other/checkpoint.pt", tmp_path / "run")
    with pytest.raises(InputError, match="is not the checkpoint that this run trained"):
        hiergen.run(folder, "hg_gru", tmp_path / "run", lr=0.1, **QUICK)
    assert hiergen.evaluate(tmp_path / "run", folder, tmp_path / "out")["recipe"] == "plain"


def test_a_sweep_asks_again_when_its_models_weights_are_replaced(folder, sweep, tmp_path):
    def log_odds():
        sweep(f'tasks = ["{folder}"]\nmodels = ["run"]\nby = "choice"\nsplit = "gen"')
        return read_listing(tmp_path / "out")[0].scores["gen", "log_odds"]

    hiergen.run(folder, "hg_gru", tmp_path / "run", **QUICK)
    before = log_odds()
    # The same run on another machine has the same provenance, and other weights.
    hiergen.run(folder, "hg_gru", tmp_path / "other", lr=0.5, **QUICK)
    shutil.copy(tmp_path / "other/checkpoint.pt", tmp_path / "run")
    result = json.loads((tmp_path / "run/result.json").read_text())
    result["checkpoint_hash"] = ResultFolder(tmp_path / "other").result().checkpoint_hash
    write(tmp_path / "run/result.json", json.dumps(result))
    alone = hiergen.evaluate(
        tmp_path / "other", folder, tmp_path / "alone", by="choice", split="gen"
    )
    assert log_odds() == pytest.approx(alone["splits"]["gen"]["log_odds"], abs=1e-5) != before


def test_an_evaluation_is_not_reused_after_its_models_code_has_changed(folder, tmp_path):
    module = hiergen.new_model("edited_gru", plugins := tmp_path / "edited_plugins")
    hiergen.run(folder, "edited_gru", tmp_path / "run", user_dir=plugins, **QUICK)
    options = {"user_dir": plugins, "by": "choice", "split": "gen"}
    before = hiergen.evaluate(tmp_path / "run", folder, tmp_path / "out", **options)
    write(module, module.read_text().replace("nn.Tanh()", "nn.Sigmoid()"))
    with pytest.raises(InputError, match=r"other settings \(code\)"):
        hiergen.evaluate(tmp_path / "run", folder, tmp_path / "out", **options)
    after = hiergen.evaluate(tmp_path / "run", folder, tmp_path / "out", overwrite=True, **options)
    assert after["splits"]["gen"]["log_odds"] != before["splits"]["gen"]["log_odds"]


def test_runs_under_an_unpatched_fairseq_are_no_seeds_of_ours(folder, tmp_path, monkeypatch):
    hiergen.run(folder, "hg_gru", tmp_path / "runs/ours", **QUICK)
    monkeypatch.setattr("hiergen.fairseq_plugins.training.job.fairseq_is_patched", lambda: False)
    hiergen.run(folder, "hg_gru", tmp_path / "runs/theirs", seed=2, **QUICK)
    assert hiergen.results(tmp_path / "runs").condition.nunique() == 2


def test_a_run_from_before_its_recipe_was_corrected_is_not_given_as_current(
    folder, tmp_path, monkeypatch
):
    hiergen.run(folder, "hg_gru", tmp_path, **QUICK)
    monkeypatch.setattr("hiergen.fairseq_plugins.training.recipes.FAST_VERSION", 99)
    with pytest.raises(InputError, match=r"before its recipe.* was corrected.*--overwrite"):
        hiergen.run(folder, "hg_gru", tmp_path, **QUICK)


def test_a_copy_of_a_task_under_another_name_takes_the_same_rows(tmp_path):
    module = hiergen.new_task("mine", tmp_path)
    copy = shutil.copy(module, tmp_path / "copy.py")
    first = hiergen.run(module, "hg_gru", tmp_path / "run", size=TINY, **QUICK)
    data = tmp_path / "run/data"
    assert hiergen.score(copy, data, data / "gen.tgt").summary["exact_match"] == 1
    second = hiergen.run(copy, "hg_gru", tmp_path / "run", size=TINY, **QUICK)
    assert (second["task"], second["checkpoint_hash"]) == ("copy", first["checkpoint_hash"])
    with pytest.raises(InputError, match="A task is named after its file"):
        hiergen.score("negation", data, data / "gen.tgt")


def test_a_task_with_the_same_grammar_and_other_outputs_is_no_copy(data):
    strings = data("ww", range="1-4", gen_ranges="5")
    with pytest.raises(InputError, match='was made for the task "ww"'):
        hiergen.score("wwr", strings, strings / "test.tgt", split="test")


@pytest.fixture
def scored(folder, tmp_path):
    """Keeps a split's gold outputs as predictions, and returns the exact match of each kept split."""

    def score(split, pred=None, task="question", **options):
        pred = folder / f"{pred or split}.tgt"
        hiergen.score(task, folder, pred, split=split, out=tmp_path, **options)
        result = ResultFolder(tmp_path).result()
        return {name: summary.exact_match for name, summary in result.splits.items()}

    score("gen")
    score("test")
    return score


def test_overwrite_replaces_one_split_of_outside_scores_and_loses_no_other(scored, tmp_path):
    assert scored("gen", "test", overwrite=True) == {"gen": 0, "test": 1}
    with pytest.raises(InputError, match=r"also holds test, with other settings \(seed\)"):
        scored("gen", seed=2, overwrite=True)
    assert ResultFolder(tmp_path).predicted_splits() == ["gen", "test"]


def test_outside_scores_outlast_a_damaged_result_json(scored, tmp_path):
    write(tmp_path / "result.json", '{"format": 3, "ta')
    assert scored("valid") == {"gen": 1, "test": 1, "valid": 1}


def test_the_audits_warnings_travel_with_the_data_to_the_report(tmp_path, cli):
    words = "run", "question", "--arch", "hg_gru", "--width", 8, "--max-updates", 1, "--size", TINY
    cli(*words, "--out", tmp_path / "run")
    again = cli(*words, "--out", tmp_path / "run", "--json")
    (warning,) = [text for text in again.json["audit_warnings"] if text.startswith("gen is also")]
    assert warning in again.err
    assert warning in (hiergen.report(tmp_path / "run").parent / "tables/warnings.csv").read_text()


@pytest.mark.parametrize("cut", [1, 3, 200], ids=["a newline", "in a number", "many rows"])
def test_a_results_csv_that_is_cut_short_is_not_believed(cut, folder, sweep, tmp_path):
    sweep(f'tasks = ["{folder}"]\n{SWEEP}')
    file = tmp_path / "out/results.csv"
    whole = [*sorted(lines(file)[1:], key=lambda line: ",chrf," in line)]
    text = "".join(f"{line}\n" for line in [lines(file)[0], *whole])
    write(file, text[:-cut] if cut < 10 else text[: text.rindex("\n", 0, -cut) + 1])
    assert bool(read_listing(tmp_path / "out")[0].scores) == (cut == 1)


def test_a_curves_csv_that_is_cut_short_is_not_believed(folder, sweep, tmp_path):
    sweep(f'tasks = ["{folder}"]\n{SWEEP}curve_every = 1')
    assert list(read_listing(tmp_path / "out")[0].curve) == [1, 2]
    file = tmp_path / "out/curves.csv"
    write(file, lines(file)[:-1])
    (run,) = read_listing(tmp_path / "out")
    assert run.scores and not run.curve
