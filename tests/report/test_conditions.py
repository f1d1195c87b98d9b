"""Which runs are seeds of one condition, and what each condition is called."""

import pytest

import hiergen
from hiergen.report import summary, tables
from hiergen.report.names import model_name, without_paths
from hiergen.report.results import Results

from fixtures.files import lines, write
from fixtures.reports import (
    COMMITTED,
    KEYS,
    LABEL,
    RUN_COLUMNS,
    scores_of,
    study_of,
    summary_of,
    write_csv,
)


@pytest.mark.parametrize(
    ("arch", "name"),
    [
        ("hg_gru_multiplicative", "GRU, multiplicative attention"),
        ("hg_gru_location", "GRU, location attention"),
        ("hg_on_lstm", "ON-LSTM"),
        ("hg_mamba_lm", "Mamba language model"),
        ("hg_encoder_transformer_2x4", "Transformer encoder, 2 layers, 4 heads"),
        ("hg_tree_right_branching", "Tree GRU, right-branching"),
        ("hf:openai-community/gpt2", "GPT-2"),
        ("my_lstm", "my_lstm"),
    ],
)
def test_names_are_readable(arch, name):
    assert model_name(arch) == name


def test_a_user_can_rename_a_model_an_option_or_a_condition(half, outside, cli):
    names = {"hg_transformer": "Ours", "dose=50": "shown 50", "hg_tree_gru": "Tree", LABEL: "Lab"}
    found = hiergen.results(half, outside, names=names).query("task == 'question'")
    assert list(found.name.unique()) == ["Ours", "Ours, shown 50", "Tree", "Lab"]
    whole = hiergen.results(half, names={"hg_transformer, dose=50": "Dosed"})
    assert "Dosed" in set(whole.name)
    assert (
        'did you mean "hg_transformer"'
        in cli("report", half, "--name", "hg_transfomer=T", code=2).err
    )
    assert "should look like" in cli("report", half, "--name", "T", code=2).err


def test_seeds_are_pooled_by_provenance_and_a_label_only_keeps_apart(data, tmp_path):
    one, other = data("anbn", binaries=False), data("anbn", range="2-40", binaries=False)
    for at, (dataset, label, seed) in enumerate(
        [(one, "A", 1), (one, "A", 2), (other, "A", 3), (one, "B", 4)]
    ):
        kept = {"out": tmp_path / f"r{at}", "label": label, "seed": seed}
        hiergen.score("anbn", dataset, dataset / "test.tgt", split="test", **kept)
    (study,) = Results.of([tmp_path, tmp_path / "r0"]).studies
    found = [(c.model, [run.seed for run in c.runs]) for c in study.conditions]
    assert found == [(["A"], [1, 2]), (["A"], [3]), (["B"], [4])]
    assert len({condition.name for condition in study.conditions}) == 3


@pytest.mark.parametrize("given", [None, 1])
def test_folders_with_one_label_are_separate_runs_and_none_is_dropped(given, data, tmp_path):
    dataset = data("question", binaries=False)
    gold, sources = lines(dataset / "gen.tgt"), lines(dataset / "gen.src")
    right = [0, 10, 20] if given else [0, 10, 10]  # without a seed, equal scores are two runs too
    for number, count in enumerate(right):
        file = write(
            tmp_path / f"{number}.txt", gold[:count] + [s.split()[0] for s in sources[count:]]
        )
        hiergen.score(
            "question", dataset, file, out=tmp_path / f"runs/{number}", label="X", seed=given
        )
    found = hiergen.results(tmp_path / "runs", tmp_path / "runs/1")
    scores = found.query("split == 'gen' and subset == '' and metric == 'exact_match'")
    assert list(scores.seed) == [1, 2, 3]
    assert list(scores.value) == pytest.approx([count / len(gold) for count in right], abs=1e-6)


def test_two_splits_in_two_folders_are_one_run_only_if_they_name_their_seed(data, tmp_path):
    dataset = data("question", binaries=False)
    for given, runs in ((None, 2), (1, 1)):
        for split in ("test", "gen"):
            kept = {"out": tmp_path / f"{given}/{split}", "label": "X", "seed": given}
            hiergen.score("question", dataset, dataset / f"{split}.tgt", split=split, **kept)
        assert len(study_of(tmp_path / str(given)).runs) == runs


def test_a_verdict_on_one_folders_split_does_not_stand_for_anothers(data, tmp_path):
    dataset = data(
        "question", size="train=2000,valid=10,test=10,gen=100,gen-controlled=30", binaries=False
    )
    firsts = [
        next(w for w in line.split() if w.startswith("do"))
        for line in lines(dataset / "gen-controlled.src")
    ]
    files = {"gen": dataset / "gen.tgt", "gen-controlled": write(tmp_path / "first.txt", firsts)}
    for split, file in files.items():
        kept = {"out": tmp_path / "runs" / split, "label": "X", "seed": 1}
        alone = hiergen.score("question", dataset, file, split=split, **kept)
    assert alone.summary["verdict"]["rule"] == "move-first"
    _, behaviour, _ = summary_of(tmp_path / "runs")["X"]
    assert behaviour == "matches move-main on GEN, but has no verdict"


def test_no_two_conditions_share_a_name(data, tmp_path):
    dataset, scores = data("anbn", binaries=False), [{"test accuracy": 0.5}]
    sweep = scores_of(tmp_path / "s", dict.fromkeys(["mine", "hf:a/m", "hf:b/m"], scores), "anbn")
    kept = {"split": "test", "out": tmp_path / "o", "label": "mine"}
    hiergen.score("anbn", dataset, dataset / "test.tgt", **kept)
    frame = hiergen.results(sweep, tmp_path / "o")
    assert frame.condition.nunique() == frame.name.nunique() == 4
    assert {"a/m", "b/m"} < set(frame.name)


def test_the_names_of_all_committed_results_are_short_and_differ():
    for study in Results.of([COMMITTED]).studies:
        names = [condition.name for condition in study.conditions]
        assert len(set(names)) == len(names)
        assert max(map(len, names)) <= 72, study.title
        if study.title == "question, fast recipe":
            assert summary.table(study).lines[1][0] == "Transformer"


def test_a_sweeps_label_names_its_missing_seeds_too(tmp_path):
    run = {
        "task": "anbn",
        "arch": "a",
        "recipe": "fast",
        "options": '{"label": "Mine"}',
        "format": 1,
    }
    runs = [run | {"seed": 1, "status": "done"}, run | {"seed": 2, "status": "missing"}]
    write_csv(tmp_path / "runs.csv", (*KEYS, *RUN_COLUMNS), runs)
    (study,) = Results.of([scores_of(tmp_path, {"a": [{"test accuracy": 1}]}, "anbn")]).studies
    assert tables.overview(study).lines[1:] == [("Mine", "1 of 1; 1 not run", "100.0")]


def test_evaluations_are_named_by_how_they_were_asked_and_not_by_their_splits():
    names = {c.name for c in Results.of([COMMITTED / "pretrained-asked"]).studies[0].conditions}
    assert {"GPT-2, by decoding", "GPT-2, by choice"} < names


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("/home/jo/runs/a/pred.txt:3: is cut", "pred.txt:3: is cut"),
        ('see "/data/My Runs/x/log" (from ~/work/y)', 'see "log" (from y)'),
        ("/Jo Doe/my work/gen.src:2 is unlike ../../b/c.txt", "gen.src:2 is unlike c.txt"),
        ("/a/b.txt has rows of gen/object-gap", "b.txt has rows of gen/object-gap"),
        ("the first is data/q/gen.src:17, as a/b.", "the first is gen.src:17, as a/b."),
        ("--user-dir=/opt/plugins --lr 1", "--user-dir=plugins --lr 1"),
        ("</s> on gen/object-gap, a/b, 3 / 4", "</s> on gen/object-gap, a/b, 3 / 4"),
    ],
)
def test_a_message_loses_its_paths_and_nothing_else(text, shown):
    assert without_paths(text) == shown
