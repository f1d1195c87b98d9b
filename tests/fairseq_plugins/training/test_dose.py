"""Training sees every row of a dose, however soon it would otherwise end."""

import json

import pytest

import hiergen
from hiergen import InputError
from hiergen.fairseq_plugins.objectives.supervised import Supervised
from hiergen.fairseq_plugins.training import trainer
from hiergen.fairseq_plugins.training.checkpoints import Checkpoint

from fixtures.files import TINY, lines

DOSE = 40  # of 300 rows, which make ten batches of 32
EAGER = {"width": 8, "validate_every": 32, "fairseq_args": "--stop-patience 1 --stop-delta 1000"}


@pytest.fixture
def dosed(data):
    return data("question", size=TINY, dose=DOSE)


@pytest.fixture
def seen(monkeypatch):
    """The lines of train in each batch that the model is trained on."""
    batches = []
    train_step = Supervised.train_step

    def recording(self, sample, *arguments, **keywords):
        batches.append({row + 1 for row in sample["id"].tolist()})
        return train_step(self, sample, *arguments, **keywords)

    monkeypatch.setattr(Supervised, "train_step", recording)
    return batches


def dose_lines(folder):
    listed = json.loads((folder / "dataset.json").read_text())["dose_rows"]
    assert len(listed) == DOSE
    return {entry["line"] for entry in listed}


@pytest.mark.parametrize(
    "options",
    [
        {"max_updates": 2},
        {"max_updates": 9, "early_stopping": False},
        {"max_updates": 12, "recipe": "paper"},
        {"max_updates": 7, "recipe": "grokking"},
        {"max_updates": 1, "fairseq_args": "--update-freq 2"},
        {"max_updates": 8, "fairseq_args": "--max-tokens 200"},
        {"fairseq_args": "--max-epoch 1 --skip-remainder-batch"},
    ],
    ids=str,
)
def test_a_budget_of_less_than_an_epoch_holds_the_whole_dose(options, dosed, seen, tmp_path):
    result = hiergen.run(dosed, "hg_gru", tmp_path, width=8, **options)
    assert result["updates"] == options.get("max_updates", 9)
    assert dose_lines(dosed) <= set.union(*seen)
    assert sum(map(len, seen)) == len(set.union(*seen))  # and no row twice


def test_the_dose_of_a_second_task_is_seen_whole_too(data, seen, tmp_path):
    tense = data("reinflection", size=TINY, dose=DOSE)
    hiergen.run("question", "hg_gru", tmp_path, size=TINY, with_=tense, width=8, max_updates=2)
    sources = lines(tmp_path / "data/train.src")
    dose = {lines(tense / "train.src")[line - 1] for line in dose_lines(tense)}
    assert dose <= {sources[line - 1] for line in set.union(*seen)}


def test_a_budget_too_small_for_the_dose_is_refused_before_anything_is_written(dosed, tmp_path):
    with pytest.raises(InputError, match="dose has 40 rows, and training would end after 32 rows"):
        hiergen.run(dosed, "hg_gru", tmp_path / "run", max_updates=1)
    assert not (tmp_path / "run").exists()


def test_early_stopping_waits_for_the_dose_and_only_for_a_dose(dosed, data, seen, tmp_path):
    # The first validation that counts is the best, and patience runs out at the next.
    assert hiergen.run(dosed, "hg_gru", tmp_path / "dosed", **EAGER)["updates"] == 11
    assert dose_lines(dosed) <= set.union(*seen[:10])
    plain = data("question", size=TINY)
    assert hiergen.run(plain, "hg_gru", tmp_path / "plain", **EAGER)["updates"] == 2


def test_plain_fairseq_neither_stops_nor_keeps_a_best_checkpoint_before_the_dose(dosed, tmp_path):
    flags = (
        "--task hg_translation --arch hg_gru --width 8 --criterion hg_cross_entropy --cpu "
        "--optimizer sgd --lr 1e-9 --batch-size 32 --max-update 30 --patience 1 "
        "--save-interval-updates 1 --best-checkpoint-metric accuracy"
    )
    config = trainer.parse([str(dosed / "bin"), *flags.split(), "--save-dir", str(tmp_path)])
    best_exists = []

    def watch(updates, accuracy):
        best_exists.append((tmp_path / "checkpoint_best.pt").exists())

    trainer.train(config, tmp_path / "log", watch)
    assert best_exists == [False] * 10 + [True]
    assert Checkpoint.read(tmp_path / "checkpoint_best.pt").updates >= 10


def test_a_stored_run_that_did_not_wait_for_its_dose_is_not_current(dosed, tmp_path):
    hiergen.run(dosed, "hg_gru", tmp_path, width=8, max_updates=2)
    assert "after a part of the dose" not in hiergen.report(tmp_path).read_text()
    for name in ("run.json", "result.json"):
        stored = json.loads((tmp_path / name).read_text())
        del stored["provenance"]["model"]["settings"]["dose_version"]
        (tmp_path / name).write_text(json.dumps(stored))
    with pytest.raises(InputError, match="holds a result from before its recipe"):
        hiergen.run(dosed, "hg_gru", tmp_path, width=8, max_updates=2)
    assert "after a part of the dose" in hiergen.report(tmp_path).read_text()
