"""Language models that are trained on sentences alone, by `run` and by plain fairseq-train."""

import math

import pytest
import torch
from fairseq import checkpoint_utils

import hiergen
from hiergen import InputError
from hiergen.fairseq_plugins.training import trainer

from fixtures.files import TINY, lines, rows, write

SENTENCE = "does the yak swim ?"


@pytest.fixture(scope="module")
def folder(data):
    return data("question", setup="sentences", size=TINY, controlled=False)


@pytest.fixture(scope="module")
def run(folder, tmp_path_factory):
    out = tmp_path_factory.mktemp("run")
    hiergen.run(folder, "hg_transformer_lm", out, width=16, max_updates=4, keep_every=2)
    return out


def plain_bits(checkpoint, sentence):
    """fairseq alone loads the model, which is then fed each prefix in turn. The last is of </s>."""
    (model,), _, task = checkpoint_utils.load_model_ensemble_and_task([str(checkpoint)])
    dictionary = task.target_dictionary
    ids = [dictionary.eos(), *dictionary.encode_line(sentence, add_if_not_exist=False).tolist()]
    bits = []
    for length in range(1, len(ids)):
        prefix = torch.tensor([ids[:length]])
        source = (prefix[:, :1], torch.tensor([1])) if hasattr(model, "encoder") else ()
        logits = model.eval()(*source, prefix)[0]
        bits.append(-logits[0, -1].log_softmax(0)[ids[length]].item() / math.log(2))
    return bits


def test_a_run_is_asked_by_acceptability_with_a_foil_on_test(run, folder):
    result = hiergen.run(folder, "hg_transformer_lm", run, width=16, max_updates=4, keep_every=2)
    test = result["splits"]["test"]
    assert (result["by"], result["verdict"]["kind"]) == ("acceptability", "undecided")
    assert test["n"] == sum(line.endswith("?") for line in lines(folder / "test.tgt"))
    assert "foil" in test["chosen"]
    assert any("has not learned the task" in text for text in result["warnings"]) == (
        test["exact_match"] < 0.95
    )
    first = rows(run / "log-probabilities/gen.csv")[0]
    expected = -sum(plain_bits(run / "checkpoint.pt", first["candidate"])) * math.log(2)
    assert float(first["log_probability"]) == pytest.approx(expected, abs=1e-3)


def test_our_language_models_give_surprisals_and_judge_pairs(run, tmp_path):
    bits = plain_bits(run / "checkpoint.pt", SENTENCE)
    frame = hiergen.surprisal(run, [SENTENCE, "Does the yak swim?", "the yak does swim ."])
    assert list(frame.surprisal[:9]) == pytest.approx(
        [*bits[:5], *bits[:3], sum(bits[3:5])], abs=1e-3
    )
    file = write(tmp_path / "p.tsv", "Does the yak swim?\tDo the yak swim?")
    score = hiergen.evaluate(run, file, tmp_path / "out", good="first")["splits"]["pairs"]
    of_bad = sum(plain_bits(run / "checkpoint.pt", "do the yak swim ?"))
    assert score["log_odds"] == pytest.approx((of_bad - sum(bits)) * math.log(2), abs=1e-3)
    with pytest.raises(InputError, match='sentence 1: its dictionary lacks the word "cat"'):
        hiergen.surprisal(run, "does the cat swim ?")


@pytest.mark.parametrize(
    "flags",
    [
        "--task hg_translation --arch hg_lstm_lm --width 16 --criterion hg_cross_entropy",
        "--task language_modeling --sample-break-mode eos --arch transformer_lm --decoder-layers 1 "
        "--decoder-embed-dim 16 --decoder-ffn-embed-dim 16 --decoder-attention-heads 2 --num-workers 0",
    ],
)
def test_plain_fairseq_trains_on_the_binaries(flags, folder, tmp_path):
    flags += f" --optimizer adam --batch-size 8 --max-update 2 --cpu --save-dir {tmp_path}"
    trainer.train(
        trainer.parse([str(folder / "bin"), *flags.split()]), tmp_path / "log", lambda *_: None
    )
    checkpoint = tmp_path / "checkpoint_last.pt"
    result = hiergen.evaluate(checkpoint, folder, tmp_path / "out")
    assert (result["by"], result["splits"]["gen"]["n"]) == ("acceptability", 10)
    frame = hiergen.surprisal(checkpoint, [SENTENCE, "the yak near the newt does swim ."])
    assert list(frame.surprisal[:5]) == pytest.approx(
        plain_bits(checkpoint, SENTENCE)[:5], abs=1e-3
    )
    ((words, layers),) = hiergen.load(checkpoint).states(SENTENCE)
    assert [layer.shape for layer in layers] == [(len(words), 16)] * 2


def test_a_sweep_over_kept_checkpoints_gives_a_curve(run, folder, tmp_path, sweep):
    runs = sweep(f'tasks = ["{folder}"]\nmodels = ["{run}/kept/*.pt"]')
    assert runs[["updates", "status"]].to_numpy().tolist() == [[2, "done"], [4, "done"]]
    figure = hiergen.figures(tmp_path / "out")["question-fast-checkpoints"]
    scores = rows(tmp_path / "out/results.csv")
    on_test = [
        100 * float(row["value"])
        for row in scores
        if (row["split"], row["metric"]) == ("test", "exact_match")
    ]
    drawn = [line.get_xydata().tolist() for line in figure.axes[0].lines]
    assert [[2, on_test[0]], [4, on_test[1]]] in drawn


def test_what_needs_a_source_is_refused(run, folder, data, tmp_path):
    out = tmp_path / "out"
    with pytest.raises(InputError, match=r"hg_gru is no language model; .* try .*hg_lstm_lm"):
        hiergen.run(folder, "hg_gru", out)
    with pytest.raises(InputError, match="--curve-every decodes from a source"):
        hiergen.run(folder, "hg_gru_lm", out, curve_every=5)
    with pytest.raises(InputError, match="sentences alone go by acceptability"):
        hiergen.evaluate(run, folder, out, by="choice")
    with pytest.raises(InputError, match="trained on sentences alone"):
        hiergen.evaluate(run, data("question", size=TINY), out)
    with pytest.raises(InputError, match="trained on sentences alone"):
        hiergen.predict(run, SENTENCE)
    with pytest.raises(InputError, match="no model or data of sentences alone"):
        hiergen.inspect(run, folder, out, by="patching")
    assert not out.exists()
