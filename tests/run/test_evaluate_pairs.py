"""Minimal pairs, masked models and revisions. The oracles are plain loops, a sentence at a time."""

import shutil

import numpy as np
import pytest
import torch

import hiergen
from hiergen import InputError

from fixtures.files import PAIRS, TINY, rows, write

pytest.importorskip("transformers")
from hiergen.huggingface.loading import Release

from fixtures.tiny_models import plain

SENTENCES = [text for pair in PAIRS for text in pair]


@pytest.fixture
def file(tmp_path):
    table = [f"{good}\t{bad}\t{'ab'[number % 2]}" for number, (good, bad) in enumerate(PAIRS)]
    return write(tmp_path / "pairs.tsv", ["good\tbad\tcondition", *table])


def plain_causal(name, text):
    model, tokenizer = plain(name)
    start = tokenizer.eos_token_id if tokenizer.bos_token_id is None else tokenizer.bos_token_id
    ids = torch.tensor([[start, *tokenizer.encode(text, add_special_tokens=False)]])
    return -model(ids, labels=ids).loss.item() * (ids.size(1) - 1)


def plain_masked(name, text, within_word=True):
    """A word's later pieces are found by their spelling, and not by the tokeniser's word numbers."""
    model, tokenizer = plain(name)
    ids = tokenizer.encode(text)
    pieces = tokenizer.convert_ids_to_tokens(ids)

    def continues_word(place):
        if model.config.model_type == "bert":
            return pieces[place].startswith("##")
        is_letters = pieces[place].isascii() and pieces[place].isalpha()
        return is_letters and (pieces[place - 1][-1].isalpha() or pieces[place - 1] == "'")

    total = 0
    for place in range(1, len(ids) - 1):
        end = place + 1
        while within_word and continues_word(end):
            end += 1
        masked = [*ids[:place], *[tokenizer.mask_token_id] * (end - place), *ids[end:]]
        total += model(torch.tensor([masked])).logits[0, place].log_softmax(0)[ids[place]].item()
    return total


def figures_in(out):
    return [float(row["log_probability"]) for row in rows(out / "log-probabilities/pairs.csv")]


@pytest.mark.parametrize("kind", ["gpt2", "llama", "bert", "roberta"])
def test_figures_equal_a_plain_loop_at_any_batch_size(kind, judge, file, tmp_path):
    oracle = plain_masked if kind in ("bert", "roberta") else plain_causal
    expected = np.array([oracle(judge(kind), text) for text in SENTENCES])
    for size in (None, 1, 3):
        result = hiergen.evaluate(judge(kind), file, tmp_path / str(size), batch_size=size)
        assert figures_in(tmp_path / str(size)) == pytest.approx(expected, abs=1e-3)
    odds = expected[::2] - expected[1::2]
    score = result["splits"]["pairs"]
    assert (score["n"], score["accuracy"]) == (5, (odds > 0).mean())
    assert score["log_odds"] == pytest.approx(odds.mean(), abs=1e-3)
    assert score["subsets"]["b"]["log_odds"] == pytest.approx(odds[1::2].mean(), abs=1e-3)
    low, high = score["subsets"]["a"]["intervals"]["accuracy"]
    assert low <= (odds[::2] > 0).mean() <= high


def test_masking_one_token_alone_is_another_method(judge, file, tmp_path):
    name = judge("bert")
    result = hiergen.evaluate(name, file, tmp_path / "out", masking="token")
    expected = [plain_masked(name, text, within_word=False) for text in SENTENCES]
    assert figures_in(tmp_path / "out") == pytest.approx(expected, abs=1e-3)
    assert expected != pytest.approx([plain_masked(name, text) for text in SENTENCES], abs=1e-3)
    assert "|masking:token" in result["splits"]["pairs"]["signature"]
    with pytest.raises(InputError, match=r"other settings \(masking\)"):
        hiergen.evaluate(name, file, tmp_path / "out")


def test_a_tie_is_not_right(judge, tmp_path):
    file = write(
        tmp_path / "p.tsv", "Birds sing.\tbirds sing."
    )  # which an uncased model reads alike
    result = hiergen.evaluate(judge("bert"), file, tmp_path / "out", good="first")
    assert result["splits"]["pairs"]["accuracy"] == 0
    assert "1 pair is a tie" in result["warnings"][0]


@pytest.mark.parametrize(
    ("model", "accuracy", "log_odds"),
    [("distilgpt2", 1, 3.573), ("distilbert-base-uncased", 0.97, 6.353)],
)
def test_the_blimp_sample_gives_its_recorded_values(model, accuracy, log_odds, public, tmp_path):
    score = hiergen.evaluate(f"hf:distilbert/{model}", public / "blimp", tmp_path)["splits"][
        "pairs"
    ]
    assert score["subsets"].keys() == {"anaphor_number_agreement"}
    assert (score["accuracy"], round(score["log_odds"], 3)) == (accuracy, log_odds)


@pytest.mark.parametrize(("kind", "candidates"), [("roberta", None), ("gpt2", "six-way")])
def test_exported_pairs_read_back_with_the_same_figure(kind, candidates, judge, data, tmp_path):
    folder, asking = data("question", size=TINY), {"candidates": candidates, "limit": 6}
    hiergen.export(folder, "pairs", tmp_path / "p.jsonl", **asking)
    pairs = hiergen.evaluate(judge(kind), tmp_path / "p.jsonl", tmp_path / "a")["splits"]["pairs"]
    result = hiergen.evaluate(
        judge(kind), folder, tmp_path / "b", by="acceptability", split="gen", **asking
    )
    gen = result["splits"]["gen"]
    assert pairs["exact_match"] == gen["exact_match"]
    against_rival = pairs["subsets"].get("hiergen_question_gen:move-first", pairs)
    assert against_rival["log_odds"] == pytest.approx(gen["log_odds"], abs=1e-3)


def test_a_masked_model_gives_states_and_attention(judge):
    name, text = judge("roberta"), "Susan revealed herself."
    model, tokenizer = plain(name)
    ids = tokenizer.encode(text)
    ((words, layers),) = hiergen.load(name).states(text)
    last = model(torch.tensor([ids]), output_hidden_states=True).hidden_states[-1][0]
    assert words == ("Susan", "revealed", "herself", ".")
    np.testing.assert_allclose(layers[-1][-1], last[-2], atol=1e-4)
    weights = hiergen.attention(name, text)
    assert len(weights) == 2 * 2 * len(ids) ** 2
    assert weights.query("key_position > query_position").weight.sum() > 1  # it reads ahead


def test_bad_input_gets_one_message_before_the_weights_are_read(
    judge, file, data, tmp_path, cli, monkeypatch
):
    def refusal(model, source, *more):
        done = cli("evaluate", model, "--data", source, "--out", tmp_path / "out", *more, code=2)
        assert not (tmp_path / "out").exists()
        (line,) = done.err.splitlines()
        return line

    monkeypatch.setattr(Release, "network", lambda *_: pytest.fail("the weights were read"))
    gpt2, bert, folder = judge("gpt2"), judge("bert"), data("question", size=TINY)
    assert "--good first" in refusal(gpt2, write(tmp_path / "bare.tsv", "a b\ta c"))
    assert "ask it --by acceptability" in refusal(bert, folder)
    assert "ask it --by acceptability" in refusal(bert, folder, "--by", "choice")
    assert "go by acceptability" in refusal(gpt2, file, "--by", "decoding")
    assert "where no prompt is given" in refusal(gpt2, file, "--shots", 2)
    assert "--good is for minimal pairs" in refusal(gpt2, folder, "--good", "first")
    assert "--masking is for masked" in refusal(gpt2, file, "--masking", "token")
    assert "is no language model" in refusal(judge("t5"), file)
    assert "only a model on the hub has revisions" in refusal(f"{gpt2}@step1", file)
    long = write(tmp_path / "long.tsv", ["good\tbad", "a b\ta c", f"{'a ' * 99}\ta"])
    assert "long.tsv:3: the sentence has 101 tokens" in refusal(bert, long)
    with pytest.raises(InputError, match="masked language model"):
        hiergen.predict(bert, "Birds sing.")


@pytest.fixture
def revisions(judge, tmp_path, monkeypatch):
    """A hub's cache with three revisions of lab/tiny, whose weights differ. Returns their commits."""
    repository = tmp_path / "cache/models--lab--tiny"
    (repository / "refs").mkdir(parents=True)
    commits = {"step0": "a" * 40, "step1000": "b" * 40, "main": "c" * 40}
    for (revision, commit), kind in zip(commits.items(), ("llama", "opt", "gpt2"), strict=True):
        shutil.copytree(judge(kind)[3:], repository / "snapshots" / commit)
        (repository / "refs" / revision).write_text(commit)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    return commits


def test_a_revision_is_recorded_by_its_commit_and_can_be_asked_for_again(
    revisions, judge, file, tmp_path
):
    out = tmp_path / "out"
    result = hiergen.evaluate("hf:lab/tiny@step0", file, out)
    expected = [plain_causal(judge("llama"), text) for text in SENTENCES]
    assert figures_in(out) == pytest.approx(expected, abs=1e-3)
    commit = result["provenance"]["model"]["commit"]
    assert commit == revisions["step0"]
    again = hiergen.evaluate(f"hf:lab/tiny@{commit}", file, tmp_path / "again")
    assert again["splits"] == result["splits"]
    with pytest.raises(InputError, match="other settings"):
        hiergen.evaluate("hf:lab/tiny", file, out)
    with pytest.raises(InputError, match='has no revision "step7"'):
        hiergen.evaluate("hf:lab/tiny@step7", file, tmp_path / "none")


def test_a_sweep_over_revisions_on_pairs_gives_a_curve(revisions, judge, file, tmp_path, sweep):
    text = f"""tasks = ["{file.name}"]
        models = ["hf:lab/tiny", "{judge("bert")}"]
        revisions = ["step0", "step1000"]"""
    runs = sweep(text)
    assert runs[["arch", "revision", "status"]].to_numpy().tolist() == [
        ["hf:lab/tiny", "step0", "done"],
        ["hf:lab/tiny", "step1000", "done"],
        ["hf:bert", "", "done"],
    ]
    expected = []
    for kind in ("llama", "opt"):
        right = [plain_causal(judge(kind), g) > plain_causal(judge(kind), b) for g, b in PAIRS]
        expected.append(100 * np.mean(right))
    report = hiergen.report(tmp_path / "out").parent
    curve = rows(report / "tables/minimal-pairs-checkpoints.csv")
    assert [(row["revision"], float(row["pairs accuracy"])) for row in curve] == [
        ("0", expected[0]),
        ("1000", expected[1]),
    ]
    assert (report / "figures/minimal-pairs-checkpoints.pdf").exists()
    by_paradigm = rows(report / "tables/minimal-pairs-paradigms.csv")
    assert [row["paradigm"] for row in by_paradigm] == ["a", "b", "all"] * 3
    methods = (report / "methods.md").read_text()
    assert f"step1000 at commit {revisions['step1000']}" in methods
    assert "pseudo-log-likelihood" in methods
    assert "finds the good one likelier" in (report / "index.html").read_text()
