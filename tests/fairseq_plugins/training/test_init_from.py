"""--init-from: which weights arrive, and which starts are refused."""

import json
import shutil

import pytest
import torch
from fairseq import tasks

import hiergen
from hiergen import InputError
from hiergen.fairseq_plugins.training.job import TrainingJob
from hiergen.options.training import TrainOptions
from hiergen.preprocess.dataset import Dataset

from fixtures.fairseq_commands import STOCK_LSTM, generate, hypotheses, train
from fixtures.files import TINY, lines, write
from fixtures.models import configured, load_trained, read_checkpoint

SMALL = {"width": 16, "layers": 1, "max_updates": 2}
FLAGS = "--width 16 --layers 1"
SPECIALS = ["<s>", "<pad>", "</s>", "<unk>"]


@pytest.fixture(scope="module")
def first(data, tmp_path_factory):
    out = tmp_path_factory.mktemp("first") / "run (1)"
    hiergen.run(data("negation", size=TINY), "hg_transformer", out, keep_every=1, **SMALL)
    return out


@pytest.fixture
def question(data):
    return data("question", size=TINY)


def started(folder, arch, start=None):
    """The model as training would find it."""
    config = configured(folder, f"--task hg_translation --arch {arch}")
    config.task.init_from_path = str(start or "")
    torch.manual_seed(5)
    return tasks.setup_task(config.task).build_model(config.model).state_dict()


def words(folder):
    return SPECIALS + [line.split()[0] for line in lines(folder / "bin/dict.src.txt")]


def assert_carried(old, new, fresh, old_words, new_words, by_word):
    shared = set(old_words) & set(new_words)
    assert shared < set(new_words)
    for name, weight in old.items():
        if name.endswith(by_word):
            rows = (
                weight[old_words.index(word)] if word in shared else fresh[name][at]
                for at, word in enumerate(new_words)
            )
            assert torch.equal(new[name], torch.stack(list(rows))), name
        elif name != "stamp":
            assert torch.equal(new[name], weight), name


@pytest.mark.parametrize("arch", [f"hg_transformer {FLAGS}", "hg_mamba_lm --width 8", STOCK_LSTM])
def test_shared_words_keep_their_vectors_and_new_ones_start_fresh(arch, data, question, tmp_path):
    before = data("negation", size=TINY)
    checkpoint = train(before, tmp_path, f"--arch {arch}")  # under the stock task
    assert any(
        words(before).index(w) != at for at, w in enumerate(words(question)) if w in words(before)
    )
    by_word = "embedding.weight", "output.weight", "output.bias", "embed_tokens.weight"
    assert_carried(
        read_checkpoint(checkpoint)["model"],
        started(question, arch, checkpoint),
        started(question, arch),
        words(before),
        words(question),
        (*by_word, "fc_out.weight", "fc_out.bias"),
    )


def test_a_dictionary_in_another_order_as_long_as_the_width_changes_no_output(data, tmp_path):
    one, other = (data("question", size=TINY, seed=seed) for seed in (1, 2))
    assert words(one) != words(other) and set(words(one)) == set(words(other))
    options = {"width": len(words(one)), "max_updates": 1}
    hiergen.run(one, "hg_gru", tmp_path / "one", **options)
    hiergen.run(other, "hg_gru", tmp_path / "two", init_from=tmp_path / "one", lr=1e-30, **options)
    pairs = zip(lines(one / "test.src"), lines(one / "test.tgt"), strict=True)
    rows = [(source.split(), target.split()) for source, target in pairs]
    old, new = (
        load_trained(run / "checkpoint.pt", run / "vocabulary").log_probabilities(rows)
        for run in (tmp_path / "one", tmp_path / "two")
    )
    assert new == pytest.approx(old, abs=1e-3)


def test_the_layers_of_a_dyck_model_begin_a_language_model_or_an_encoder(
    data, question, tmp_path, caplog
):
    dyck = data("dyck", range="1-2", gen_ranges="3", size="train=50")
    arch = "hg_encoder_transformer --heads 4 --positions sinusoidal"
    checkpoint = train(dyck, tmp_path, f"--task hg_next_symbol --arch {arch} {FLAGS}")
    weights = read_checkpoint(checkpoint)["model"]
    old = {f"encoder.{name}": w for name, w in weights.items() if name.startswith("stack.")}
    for arch, warns in (("hg_transformer_lm", False), ("hg_transformer", True)):
        new, fresh = (started(question, f"{arch} {FLAGS}", start) for start in (checkpoint, None))
        assert_carried(old, new, fresh, words(dyck), words(question), "embedding.weight")
        assert torch.equal(new["decoder.output.weight"], fresh["decoder.output.weight"])
        assert ("the decoder starts fresh" in caplog.text) == warns


@pytest.mark.parametrize(
    ("arch", "message"),
    [
        ("hg_transformer --width 32 --layers 1", "--width 16, not 32"),
        ("hg_transformer --width 16 --layers 2", "--layers 1, not 2"),
        (f"hg_transformer {FLAGS} --heads 2", "--heads 4, not 2"),  # whose weights would fit
        (f"hg_transformer {FLAGS} --positions rotary", "--positions sinusoidal, not rotary"),
        (f"hg_transformer_lm {FLAGS}", "--objective seq2seq, not lm"),
        (f"hg_gru {FLAGS}", "hg_transformer, not hg_gru"),
    ],
)
def test_a_model_of_another_shape_is_refused_by_name(arch, message, first, question):
    with pytest.raises(InputError, match=f"another shape: {message}$"):
        started(question, arch, first)


def test_a_refused_start_writes_nothing_and_loses_nothing(first, question, cli, tmp_path):
    run = "run", question, "--arch", "hg_transformer", "--init-from"
    for start, message in ((first, "--width 16, not 128"), (tmp_path, "is no checkpoint")):
        assert message in cli(*run, start, "--out", tmp_path / "out", code=2).err
    assert not list(tmp_path.iterdir())
    done = cli(*run, first, *FLAGS.split(), "--out", first, "--overwrite", code=2)
    assert "holds the weights of --init-from" in done.err
    assert (first / "checkpoint.pt").exists()


def test_provenance_has_the_weights_wherever_they_lie(first, question, tmp_path):
    def name(start):
        options, dataset = TrainOptions(init_from=start, **SMALL), Dataset.open(question)
        return TrainingJob.of(
            "hg_transformer", options, dataset, dataset.task()
        ).provenance.run_name

    assert name(first) == name(shutil.copytree(first, tmp_path / "moved"))
    assert len({name(None), name(first), name(first / "kept/checkpoint_1.pt")}) == 3


def test_plain_fairseq_takes_the_flag_and_stores_any_path(first, question, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(first, "run(1)")  # which reads as a call, and a checkpoint may hold no code
    flags = f"--task hg_translation --arch hg_transformer {FLAGS} --lr 1e-30 --init-from run(1)"
    old, new = (
        read_checkpoint(file)["model"]["encoder.stack.layers.0.qkv.weight"]
        for file in (first / "checkpoint.pt", train(question, tmp_path, flags))
    )
    torch.testing.assert_close(new, old)


def test_a_model_needs_its_start_no_longer_once_it_is_trained(first, question, tmp_path):
    start = shutil.copytree(first, tmp_path / "start (2)")
    hiergen.run(question, "hg_transformer", out := tmp_path / "run", init_from=start, **SMALL)
    assert str(start) in lines(out / "train.sh")[1]
    shutil.rmtree(start)
    assert hiergen.predict(out, lines(question / "test.src")) == lines(out / "predictions/test.txt")
    assert len(hypotheses(generate(question, out / "checkpoint.pt", "--max-len-b 3"))) == 10


def test_gen_rows_are_refused_also_two_runs_back_and_without_the_data(data, question, tmp_path):
    for side in ("src", "tgt"):
        rows = [*lines(question / f"train.{side}"), lines(question / f"gen.{side}")[3]]
        write(tmp_path / f"leaky.{side}", rows)
    hiergen.import_data(
        "question", tmp_path / "leaky", train=tmp_path / "leaky.src", valid=question / "valid.src"
    )
    options = {"width": 8, "max_updates": 1}
    hiergen.run(tmp_path / "leaky", "hg_gru", tmp_path / "one", **options)
    other = data("negation", size=TINY)
    hiergen.run(other, "hg_gru", tmp_path / "two", init_from=tmp_path / "one", **options)
    for start in ("one", "two"):
        with pytest.raises(InputError, match=r"train\.src:301: would let GEN into training"):
            started(question, "hg_gru --width 8", tmp_path / start)
    shutil.rmtree(tmp_path / "leaky")
    with pytest.raises(InputError, match="may have been trained on GEN rows"):
        started(question, "hg_gru --width 8", tmp_path / "one")


def test_a_sweep_starts_from_the_one_run_of_another(sweep, data, question, tmp_path):
    text = 'archs = ["hg_gru"]\nseeds = [1]\nwidth = 8\nmax_updates = 1\n'
    sweep(f'{text}tasks = ["{data("negation", size=TINY)}"]', "before")
    text += f'tasks = ["{question}"]\n[[group]]\n[[group]]\ninit_from = "before"'
    frame = sweep(text)
    assert list(frame.status) == ["done"] * 2 and len(set(frame.valid_loss)) == 2
    assert str(tmp_path) not in json.dumps(list(frame.provenance))
    sweep(text)
    assert sweep.trained == 3
