"""`hiergen inspect` as a user runs it: its folder, its refusals, and its place in a report."""

import json
import shutil

import pytest

import hiergen
from hiergen import InputError
from hiergen.fairseq_plugins.architectures.user_dir import import_user_dir
from hiergen.inside.patching import patching

from fixtures import inspected
from fixtures.files import ROOT, TINY, rows, write
from fixtures.models import TREES

COLUMNS = {
    "patching": {"changed", "stack", "layer", "site", "effect", "n"},
    "heads": {"stack", "kind", "layer", "head", "log_odds", "test_loss"},
    "probe": {"label", "stack", "layer", "split", "accuracy", "untrained", "position_only"},
}
ONE_AUXILIARY = """
S -> NP Aux V '.'
NP -> N | N RC
RC -> 'that' Aux_other V
Aux -> 'can'
Aux_other -> 'will'
N -> 'ants' | 'bees' | 'cats' | 'dogs' | 'eels' | 'foxes'
V -> 'eat' | 'fly' | 'run' | 'sing' | 'swim' | 'wait'
"""
FRONTING = """
from hiergen.grammars import Choice, Task, find_all, first_word, front
def ask(tree, auxiliary): return front(tree, at=auxiliary)
def main(tree): return ask(tree, find_all(tree, "Aux")[-1])
def first(tree): return ask(tree, find_all(tree, "Aux")[0])
TASK = Task("one.cfg", target=main, rivals=[first], probe=first_word, choice=Choice("Aux", ask))
"""


@pytest.fixture(scope="module")
def run(data, tmp_path_factory):
    """Its data has the marker first and no punctuation, which the rules' outputs do have."""
    folder = tmp_path_factory.mktemp("inspected") / "run"
    dataset = data("question", size=TINY, marker="start", punctuation=False)
    hiergen.run(dataset, "hg_transformer", folder, width=8, layers=1, heads=2, max_updates=1)
    return folder, dataset


@pytest.fixture(scope="module")
def folders(run, tmp_path_factory):
    """A folder of the three analyses' folders. Tests must not change those."""
    parent = tmp_path_factory.mktemp("analyses")
    for by in COLUMNS:
        hiergen.inspect(*run, parent / by, by=by, limit=2, label="<b>mine</b>")
    return parent


@pytest.mark.parametrize("by", COLUMNS)
def test_each_analysis_has_a_table_a_figure_and_a_provenance_and_is_reused(by, run, folders, cli):
    result = json.loads((folders / by / "result.json").read_text())
    assert result["provenance"]["asking"]["by"] == by
    table = rows(folders / by / f"{by}.csv")
    assert COLUMNS[by] <= set(table[0]) and len(table) == len(result["inspection"]["table"])
    assert (folders / by / f"{by}.png").read_bytes().startswith(b"\x89PNG")

    words = ["inspect", run[0], "--data", run[1], "--by", by, "--limit", 2, "--out", folders / by]
    assert cli(*words, "--json").json == result  # with the very seconds that it took
    assert result["inspection"]["findings"][0][:30] in cli(*words).out


def test_the_whole_models_log_odds_are_those_of_evaluate(run, folders, tmp_path):
    """The evaluation takes the place of a copy of the inspection, and leaves nothing of it."""
    whole, *others = rows(folders / "heads/heads.csv")
    out = shutil.copytree(folders / "heads", tmp_path / "out")
    asked = hiergen.evaluate(*run, out, by="choice", split="gen", limit=2, overwrite=True)
    assert float(whole["log_odds"]) == pytest.approx(asked["splits"]["gen"]["log_odds"], abs=1e-4)
    assert (whole["head"], len(others), list(out.glob("heads.*"))) == ("", 3 * 2, [])


def test_the_report_shows_each_analysis_once(folders, cli, tmp_path):
    report = cli("report", folders, folders / "probe", "--out", tmp_path, "--json").json
    assert len(report["findings"]) == 3 and not report["warnings"]
    page = (tmp_path / "index.html").read_text()
    assert page.count("<figure") == 3 and "<b>mine" not in page and "&lt;b&gt;mine" in page
    assert len(list(tmp_path.glob("figures/*.pdf"))) == 3


def test_a_folder_is_mended_but_not_replaced_unasked(run, folders, tmp_path):
    out = shutil.copytree(folders / "heads", tmp_path / "out")
    for options, cause in [({"by": "probe", "limit": 2}, "by"), ({"by": "heads"}, "limit")]:
        with pytest.raises(InputError, match=rf"other settings \({cause}\)"):
            hiergen.inspect(*run, out, **options)
    with pytest.raises(InputError, match="holds a trained run"):
        hiergen.inspect(*run, run[0], overwrite=True)

    (out / "heads.png").unlink()
    with pytest.raises(InputError, match=r"heads\.png: is missing"):
        hiergen.report(out)
    hiergen.inspect(*run, out, by="heads", limit=2)
    assert (out / "heads.png").read_bytes() == (folders / "heads/heads.png").read_bytes()


def test_a_stored_inspection_opens_in_a_report_under_a_new_name(cli, tmp_path):
    stored = shutil.copytree(ROOT / "tests/stored/inspection-3", tmp_path / "stored")
    findings = cli("report", stored, "--name", "linear=Ours", "--json").json["findings"]
    assert "goes with move-first's word" in findings["Inside Ours: patching, on GEN of question"][1]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--by", "neurons"], "'patching', 'heads' or 'probe'"),
        (["--split", "gne"], 'did you mean "gen"'),
        (["--by", "probe", "--split", "train"], "is fitted on train"),
        (["--by", "heads", "--split", "test"], "no row on which the rules part"),
        (["--shots", "2"], "is for Hugging Face models"),
    ],
)
def test_what_does_not_fit_is_refused_and_nothing_is_written(words, message, run, cli, tmp_path):
    model, dataset = run
    done = cli("inspect", model, "--data", dataset, "--out", tmp_path / "out", *words, code=2)
    assert message in done.err and not (tmp_path / "out").exists()


def test_a_task_without_a_choice_is_refused(run, swap, tmp_path):
    with pytest.raises(InputError, match="swap has no `choice`"):
        hiergen.inspect(run[0], swap / "data", tmp_path, task=swap / "swap.py")


def test_a_grammar_without_a_word_to_swap_is_refused(tmp_path):
    write(tmp_path / "one.cfg", ONE_AUXILIARY)
    task = write(tmp_path / "one.py", FRONTING)
    size = "train=100,valid=2,test=2,gen=4"
    hiergen.run(task, "hg_gru", tmp_path / "run", size=size, width=8, max_updates=1)
    with pytest.raises(InputError, match=r"one\.cfg has no word to swap"):
        hiergen.inspect(tmp_path / "run", tmp_path / "run/data", tmp_path / "out", task=task)


def test_the_scaffold_names_its_layers_and_faults_in_that_line_are_explained(data, tmp_path):
    folder = data("question", size=TINY)
    module = hiergen.new_model("looked_into", tmp_path / "looked_into_models")
    import_user_dir(module.parents[1])
    model = inspected.random_model(folder, "looked_into")
    table = patching(inspected.subject(model, folder, 3)).record.table
    embedded = [row for row in table if (row["stack"], row["layer"]) == ("encoder", 0)]
    of_main, of_first = (row for row in embedded if row["site"] == f"{row['changed']}'s word")
    for row in (of_main, of_first):
        assert row["effect"] == pytest.approx(row["whole_effect"], abs=1e-6) != 0

    for layers, message in [
        ({}, "names no layers"),
        ({"encoder": "encoder"}, "must list the names of modules for both stacks"),
        ({"encoder": ["encodr"], "decoder": ["decoder"]}, 'did you mean "encoder"'),
        ({"encoder": ["decoder"], "decoder": ["decoder"]}, "encoder embeddings must run once"),
    ]:
        model.trained.model.encoder.network.inspected_layers = layers
        with pytest.raises(InputError, match=message):
            model.internals().check(model.read_source("the yak does swim ."))


def test_tree_models_and_encoder_decoders_of_hugging_face_are_refused(data, tmp_path):
    folder = data("question", size=TINY)
    with pytest.raises(InputError, match="is no causal language model"):
        inspected.tiny_hugging_face("t5", tmp_path, folder).internals()
    arch = f"hg_tree_encoder --task {TREES['hg_tree_encoder']}"
    with pytest.raises(InputError, match="is a tree model"):
        inspected.random_model(data("question", size=TINY, trees=True), arch).internals()
