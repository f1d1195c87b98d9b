"""Asking runs and plain checkpoints. The oracle feeds a model one sentence, a word at a time."""

import json
import shutil
from functools import cache

import numpy as np
import pytest
import torch

import hiergen
from hiergen import InputError
from hiergen.fairseq_plugins.training import trainer
from hiergen.results.folder import ResultFolder

from fixtures.files import ROOT, TINY, lines, rows, write

STORED = ROOT / "tests/stored/5c83510"
SMALL = {"width": 8, "max_updates": 2, "precision": "fp32"}
STOCK = (
    "--arch lstm --encoder-embed-dim 8 --decoder-embed-dim 8 --decoder-out-embed-dim 8 "
    "--encoder-layers 2 --decoder-layers 2 "
    "--optimizer adam --lr 0.01 --max-update 2 --batch-size 8 --cpu --no-epoch-checkpoints"
)
MODELS = {
    "transformer": ("hg_transformer", "end", {"layers": 2}),
    "lm": ("hg_transformer_lm", "start", {"layers": 2}),
    "gru": ("hg_gru_additive", "decoder", {"layers": 2}),
    "marker first": ("hg_lstm", "decoder", {"fairseq_args": "--marker-first"}),
    "gru lm": ("hg_gru_lm", "end", {"layers": 2}),
    "mamba": ("hg_mamba_lm", "end", {}),
    "tree": ("hg_tree_gru", "end", {}),
}


@pytest.fixture(scope="module")
def folder(data):
    return data("question", size=TINY)


@pytest.fixture(scope="module")
def trained(data, folder, tmp_path_factory):
    @cache
    def train(name, seed=1):
        out = tmp_path_factory.mktemp("model")
        if name == "stock":
            words = [str(folder / "bin"), *STOCK.split(), "--save-dir", str(out)]
            trainer.train(trainer.parse(words), out / "log", lambda *_: None)
            return out / "checkpoint_last.pt"
        arch, marker, more = MODELS[name]
        own = folder if marker == "end" else data("question", size=TINY, marker=marker)
        hiergen.run(own, arch, out, seed=seed, **SMALL, **more)
        return out

    return train


@torch.no_grad()
def plain_figure(trained, source, given, output):
    """As fairseq's generators drive a model: the decoder sees only the words so far."""
    words, model = trained.task.tgt_dict, trained.model
    tokens = trained.task.src_dict.encode_line(source, add_if_not_exist=False).long()[None]
    read = model.encoder(tokens, src_lengths=torch.tensor([tokens.size(1)]))
    fed, total = [words.eos(), *map(words.index, given)], 0
    for word in [*map(words.index, output.split()), words.eos()]:
        logits = model.decoder(torch.tensor([fed]), encoder_out=read)[0][0, -1]
        total += logits.log_softmax(0)[word].item()
        fed.append(word)
    return total


@pytest.mark.parametrize("name", [*sorted({*MODELS} - {"tree"}), "stock"])
def test_each_figure_is_that_of_a_plain_loop_at_any_batch_size(name, trained, folder, tmp_path):
    """The data has its marker at the end, wherever the model had it."""
    model, place = hiergen.load(trained(name)).trained, MODELS.get(name, ("", "end"))[1]
    layout = {"end": "{} QUEST", "start": "QUEST {}", "decoder": "{}"}[place]
    for by in ["choice"] + ["acceptability"] * (name in ("lm", "gru lm", "mamba")):
        wanted = None
        for size in (None, 3):
            own = {"by": by, "split": "gen", "limit": 3, "batch_size": size, "overwrite": True}
            hiergen.evaluate(trained(name), folder, tmp_path, **own)
            table = rows(tmp_path / "log-probabilities/gen.csv")
            wanted = wanted or [
                plain_figure(
                    model,
                    layout.format(r["source"]) * (by == "choice"),
                    ["QUEST"] * (place == "decoder"),
                    r["candidate"],
                )
                for r in table
            ]
            assert [float(r["log_probability"]) for r in table] == pytest.approx(wanted, abs=1e-3)


def test_the_tree_model_and_a_classifier_give_probabilities(trained, data, tmp_path):
    model, source = hiergen.load(trained("tree")), "the yak does swim ."
    words, rest = sorted(model.trained.output_words), "the yak swim ?"
    figures = model.log_probabilities(source, [*(f"{word} {rest}" for word in words), rest])
    assert figures[-1] == -np.inf  # it has not the gold output's shape
    (best,) = model.predict(source)
    assert words[np.argmax(figures)] == best.split()[0]
    strings = data("anbn", setup="classify", range="1-8", gen_ranges="9-12")
    run = hiergen.run(strings, "hg_encoder_lstm", tmp_path / "run", layers=2, **SMALL)
    chosen = hiergen.evaluate(tmp_path / "run", strings, tmp_path / "out", by="choice")
    assert [s["accuracy"] for s in chosen["splits"].values()] == [
        s["accuracy"] for s in run["splits"].values()
    ]
    model = hiergen.load(tmp_path / "run")
    assert np.exp(model.log_probabilities("a b", ["0", "1"])).sum() == pytest.approx(1)
    assert np.shape(model.states("a a b")[0].layers) == (3, 3, 8)


@pytest.mark.parametrize("name", ["transformer", "gru", "tree"])
def test_a_run_on_its_own_data_repeats_its_scores(name, trained, data, folder, tmp_path):
    own = data("question", size=TINY, marker="decoder") if name == "gru" else folder
    result = hiergen.evaluate(trained(name), own, tmp_path)
    assert result["splits"] == json.loads((trained(name) / "result.json").read_text())["splits"]
    assert lines(tmp_path / "predictions/gen.txt") == lines(trained(name) / "predictions/gen.txt")
    with pytest.raises(InputError, match="holds a trained run"):
        hiergen.evaluate(trained(name), own, trained(name), overwrite=True)


def test_evaluations_of_a_runs_seeds_are_seeds_of_one_condition(trained, folder, tmp_path):
    for out, model in (("a", trained("gru")), ("b", trained("gru", 2)), ("c", trained("lm"))):
        hiergen.evaluate(model, folder, tmp_path / out, limit=1)
    a, b, c = (ResultFolder(tmp_path / out).provenance() for out in "abc")
    assert a.condition_key == b.condition_key
    assert (a.differences(b), a.condition_key == c.condition_key) == (["seed", "weights"], False)


def test_plain_checkpoints_decode_as_under_fairseq(trained, folder, tmp_path):
    hiergen.evaluate(STORED / "plain/checkpoint_last.pt", STORED / "data/dosed", tmp_path / "old")
    # fairseq-generate was not given the marker, and guessed it on this row alone.
    assert (
        f"DECL {lines(tmp_path / 'old/predictions/test.txt')[3]}\n"
        in (STORED / "plain/test.out").read_text()
    )
    state = torch.load(trained("stock"), weights_only=False)
    state["cfg"]["task"]["data"] = "gone"
    torch.save(state, moved := tmp_path / "moved.pt")
    with pytest.raises(InputError, match="--dictionaries"):
        hiergen.evaluate(moved, folder, tmp_path / "out")
    sources = lines(folder / "gen.src")
    assert hiergen.load(moved, dictionaries=folder / "bin").predict(sources) == hiergen.predict(
        trained("stock"), sources
    )


@pytest.mark.parametrize(
    "text",
    [
        "The yak that does swim doesn't eat\nthe newt who doesn't eat does swim.\n",
        "source\nthe yak that does swim doesn't eat . QUEST\n\nthe newt who doesn't eat does swim . quest\n",
        '{"src": "The yak that does swim does not eat."}\n{"src": "the newt who doesn\'t eat does swim"}\n',
        "id,sentence\n1,the yak that does swim doesn't eat .\n2,the newt who doesn't eat does swim .\n",
        "the yak that does swim doesn't eat . quest\tdoesn't the yak that does swim eat ?\n"
        "the newt who doesn't eat does swim . quest\tdoes the newt who doesn't eat swim ?\n",
    ],
)
def test_the_rules_supply_the_gold_of_sources_alone(text, trained, tmp_path):
    hiergen.evaluate(
        trained("transformer"), write(tmp_path / "mine.txt", text), tmp_path / "out", by="choice"
    )
    assert [row["candidate"] for row in rows(tmp_path / "out/log-probabilities/gen.csv")[::2]] == [
        "doesn't the yak that does swim eat ?",
        "does the newt who doesn't eat swim ?",
    ]


def test_bad_input_gets_one_message_before_any_work(trained, folder, tmp_path, cli):
    def refusal(model, data, *more):
        done = cli("evaluate", model, "--data", data, "--out", tmp_path / "out", *more, code=2)
        assert not (tmp_path / "out").exists()
        return done.err

    run, file = trained("transformer"), tmp_path / "mine.txt"
    assert "is no language model" in refusal(run, folder, "--by", "acceptability")
    write(file, ["the yak does swim .", "the yak has smiled ."])
    assert "mine.txt:2: " in (err := refusal(run, file)) and "has no gold output" in err
    write(file, ["the yak has smiled ."])
    assert f'mine.txt:1: the dictionary of {run} lacks the word "has"' in refusal(run, file)
    shutil.copytree(run, tmp_path / "cut").joinpath("checkpoint.pt").write_bytes(b"PK")
    assert "not a whole checkpoint" in refusal(tmp_path / "cut", folder)


@pytest.mark.parametrize("name", [*MODELS, "stock"])
def test_states_are_each_layers_vector_for_each_word(name, trained, folder):
    model = hiergen.load(trained(name))
    first, second = model.states(["the yak does swim", "the yak doesn't swim"])
    at, count = first.words.index("does"), {"tree": 1, "marker first": 2}.get(name, 3)
    assert np.shape(first.layers) == (count, len(first.words), 8)
    same = np.isclose(first.layers, second.layers, atol=1e-6).all(2)
    assert same[0].tolist() == [n != at for n in range(len(first.words))]
    assert not same[1:, at:].any() and same[1:, :at].all() == (name != "transformer")


def test_a_kept_checkpoint_is_its_runs_model_at_that_update(folder, tmp_path):
    run = hiergen.run(folder, "hg_gru", tmp_path / "run", keep_every=1, label="mine", **SMALL)
    early, late = (
        hiergen.evaluate(tmp_path / "run" / name, folder, tmp_path / out, by="choice", split="gen")
        for out, name in (("early", "kept/checkpoint_1.pt"), ("late", "checkpoint.pt"))
    )
    assert (early["updates"], early["label"], early["arch"]) == (1, "mine", run["arch"])
    assert early["splits"]["gen"]["log_odds"] != late["splits"]["gen"]["log_odds"]
    made = [ResultFolder(tmp_path / out).provenance() for out in ("early", "late")]
    assert made[0].differences(made[1]) == ["updates", "weights"]


def test_a_fine_tuned_models_figure_is_that_of_its_subwords(folder, tmp_path):
    pytest.importorskip("transformers")
    from fixtures.tiny_models import saved

    start = saved("t5", tmp_path / "t5", lines(folder / "train.src"))[3:]
    own = {"pretrained": start, "max_updates": 1, "batch_size": 2}
    tiny = hiergen.generate("question", tmp_path / "data", size="train=20,valid=1,test=1,gen=1")
    hiergen.run(tiny.folder, "hg_pretrained", tmp_path / "run", **own)
    model, (source, *_), outputs = (
        hiergen.load(tmp_path / "run"),
        lines(tiny.folder / "train.src"),
        lines(tiny.folder / "train.tgt")[:3],
    )
    network, tokenizer = model.trained.model.network, model.trained.model.subwords.tokenizer
    batches = [tokenizer(source, text_target=text, return_tensors="pt") for text in outputs]
    wanted = [-network(**batch).loss.item() * batch["labels"].numel() for batch in batches]
    assert model.log_probabilities(source, outputs) == pytest.approx(wanted, abs=1e-3)
    assert np.shape(model.states(source)[0].layers) == (3, len(source.split()), 16)
