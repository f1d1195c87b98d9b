"""Asking Hugging Face models. The oracles are plain loops over transformers, a sentence at a time."""

import json
import shutil
import sys
from dataclasses import fields
from functools import cache

import numpy as np
import pytest
import torch

import hiergen
from hiergen import InputError
from hiergen.options.evaluation import EvaluationOptions
from hiergen.options.fields import Effect
from hiergen.results.folder import ResultFolder

from fixtures.files import TINY, command, lines, pairs, rows, write

transformers = pytest.importorskip("transformers")
from hiergen.models.hugging_face import HuggingFaceModel  # noqa: E402

from fixtures.tiny_models import plain, saved  # noqa: E402

ASKED = "Q: Turn the sentence into a yes/no question. {}\nA:"
KINDS = ["gpt2", "llama", "mistral", "mamba", "recurrent_gemma", "llama4_text", "opt", "t5"]


def written(words):
    text = (words if isinstance(words, str) else " ".join(words)).removesuffix(" QUEST")
    return text[0].upper() + text[1:-2] + text[-1]


@pytest.fixture(scope="module")
def folder(data):
    return data("question", size=TINY, dose=3)


@pytest.fixture(scope="module")
def tiny(folder, tmp_path_factory):
    texts = [ASKED.format(written(line)) for line in lines(folder / "train.tgt")]
    return cache(lambda kind: saved(kind, tmp_path_factory.mktemp("hf") / kind, texts))


def plain_figure(name, prompt, text):
    model, tokenizer = plain(name)
    if model.config.is_encoder_decoder:
        labels = torch.tensor([tokenizer.encode(f" {text}", add_special_tokens=False)])
        loss = model(**tokenizer(prompt, return_tensors="pt"), labels=labels).loss
        return -loss.item() * labels.numel()
    if prompt is None:
        given = [tokenizer.bos_token_id or tokenizer.eos_token_id]
        ids = given + tokenizer.encode(text, add_special_tokens=False)
    elif tokenizer.chat_template:  # white space at the end of a prompt is the answer's
        shown = f"<s><user>{prompt}\n<assistant>"
        given, ids = (
            tokenizer.encode(t, add_special_tokens=False) for t in (shown, f"{shown}\n{text}")
        )
    else:
        given, ids = tokenizer.encode(prompt), tokenizer.encode(f"{prompt} {text}")
    every = model(torch.tensor([ids])).logits[0].log_softmax(1)
    return sum(every[at - 1, ids[at]].item() for at in range(len(given), len(ids)))


def exported(folder, tmp_path, format="prompts", **options):
    hiergen.export(folder, format, tmp_path / "rows.jsonl", overwrite=True, **options)
    return [json.loads(line) for line in lines(tmp_path / "rows.jsonl")]


@pytest.mark.parametrize("kind", KINDS)
def test_each_figure_is_that_of_a_plain_loop_at_any_batch_size(kind, tiny, folder, tmp_path):
    name, own = tiny(kind), {"split": "gen", "limit": 4}
    prompts = [
        row["prompt"].replace(" Write only the result.", "")
        for row in exported(folder, tmp_path, shots=1, **own)
    ]
    for by in ["choice"] + ["acceptability"] * (kind != "t5"):
        wanted, shots = None, {"shots": 1} if by == "choice" else {}
        for size in (None, 1, 3):
            out = tmp_path / f"{by}-{size}"
            result = hiergen.evaluate(name, folder, out, by=by, batch_size=size, **own, **shots)
            table = rows(out / "log-probabilities/gen.csv")
            wanted = wanted or [
                plain_figure(
                    name,
                    prompts[int(r["line"]) - 1] if shots else None,
                    written(r["candidate"]),
                )
                for r in table
            ]
            assert [float(r["log_probability"]) for r in table] == pytest.approx(wanted, abs=1e-3)
        odds, score = np.subtract(wanted[::2], wanted[1::2]), result["splits"]["gen"]
        assert [r["rule"] for r in table] == ["move-main", "move-first"] * 4
        assert score["log_odds"] == pytest.approx(odds.mean(), abs=1e-3)
        assert score["exact_match"] == score["categories"]["move-main"] == (odds > 0).mean()


def test_a_real_model_by_name(folder, tmp_path):
    name = "hf:distilbert/distilgpt2"
    hiergen.evaluate(name, folder, tmp_path, by="choice", split="gen", limit=2)
    for row in rows(tmp_path / "log-probabilities/gen.csv"):
        wanted = plain_figure(name, ASKED.format(written(row["source"])), written(row["candidate"]))
        assert float(row["log_probability"]) == pytest.approx(wanted, abs=1e-3)


@pytest.mark.parametrize("kind", KINDS)
def test_decoding_is_plainly_greedy(kind, tiny, folder, tmp_path):
    own, (model, tokenizer) = {"split": "test", "limit": 4, "shots": 1}, plain(tiny(kind))
    hiergen.evaluate(tiny(kind), folder, tmp_path / "out", max_new_tokens=5, **own)
    responses = [
        json.loads(line)["response"] for line in lines(tmp_path / "out/responses/test.jsonl")
    ]
    for row, response in zip(exported(folder, tmp_path, **own), responses, strict=True):
        chat = f"<s><user>{row['prompt']}\n<assistant>\n" if kind == "llama" else None
        ids = tokenizer(chat or row["prompt"], add_special_tokens=not chat, return_tensors="pt")
        output = model.generate(**ids, max_new_tokens=5, no_repeat_ngram_size=0)[0].tolist()
        text = tokenizer.decode(output[1 if kind == "t5" else ids["input_ids"].size(1) :])
        text = text.removesuffix(tokenizer.eos_token).lstrip()
        assert response == (text if kind in ("t5", "llama") else text.split("\n")[0])


def test_a_shared_prompt_is_computed_once(tiny, folder, tmp_path, monkeypatch):
    def counted(self, input_ids, forward=transformers.GPT2Model.forward, **rest):
        read.append(input_ids.numel())
        return forward(self, input_ids, **rest)

    monkeypatch.setattr(transformers.GPT2Model, "forward", counted)
    totals, lengths = [], []
    for shots in (0, 3):
        read, own = [], {"split": "gen", "shots": shots}
        result = hiergen.evaluate(
            tiny("gpt2"), folder, tmp_path / str(shots), by="choice", batch_size=3, **own
        )
        totals.append(sum(read))
        lengths.append(len(plain(tiny("gpt2"))[1].encode(result["prompt"])))
    assert totals[1] - totals[0] == lengths[1] - lengths[0]


def test_exemplars_are_ambiguous_rows_of_train_chosen_by_the_seed(folder, tmp_path):
    def shown(**options):
        prompt = exported(folder, tmp_path, limit=1, **options)[0]["prompt"]
        return [part.partition("\nA: ")[2] for part in prompt.split("\n\n")[:-1]]

    dose = {
        written(r["target"]) for r in json.loads((folder / "dataset.json").read_text())["dose_rows"]
    }
    train = {written(t) for s, t in pairs(folder, "train") if s[-1] == "QUEST"}
    assert len(set(shown(shots=60)) & (train - dose)) == 60
    assert shown(shots=3) == shown(shots=5)[:3] != shown(shots=3, seed=2)
    assert [len(own := set(shown(shots=5, disambiguating=2))), len(own & dose)] == [5, 2]
    with pytest.raises(InputError, match="--dose of at least that many rows, and this has 3"):
        shown(shots=5, disambiguating=4)


def test_a_users_template(tiny, folder, tmp_path, caplog):
    template = write(tmp_path / "p.txt", "Use {{braces}}.\n{exemplars}\nIn: {source}\nOut:\n")
    (row,) = exported(folder, tmp_path, limit=1, shots=1, prompt=template)
    top, source, answer, *rest = row["prompt"].split("\n")
    assert (top, rest) == ("Use {braces}.", [f"In: {written(pairs(folder, 'gen')[0][0])}", "Out:"])
    assert (source, answer) in [
        (f"In: {written(s)}", f"Out: {written(t)}") for s, t in pairs(folder, "train")
    ]
    result = hiergen.evaluate(
        tiny("gpt2"), folder, tmp_path / "out", prompt=template, split="test", max_new_tokens=1
    )
    copied = sum(source[-1] == "DECL" for source, _ in pairs(folder, "test"))
    assert (result["splits"]["test"]["n"], result["splits"]["test"]["unasked"]) == (
        10 - copied,
        copied,
    )


def test_a_row_with_one_candidate_is_never_right(tiny, folder, tmp_path, cli):
    words = ["evaluate", tiny("gpt2"), "--data", folder, "--by", "choice", "--split", "test"]
    assert "no row to ask" in cli(*words, "--out", tmp_path / "a", code=2).err
    assert (
        "10 of 10 rows are left out" in cli(*words, "--split", "gen", "--out", tmp_path / "b").err
    )
    score = ResultFolder(tmp_path / "b").result().splits["test"]
    assert (score.n, score.exact_match, lines(tmp_path / "b/predictions/test.txt")) == (
        0,
        None,
        [""] * 10,
    )


@pytest.mark.parametrize("per_word", [None, True])
def test_six_way_choice_is_per_word(per_word, tiny, folder, tmp_path):
    own = {"by": "acceptability", "candidates": "six-way", "per_word": per_word, "split": "gen"}
    score = hiergen.evaluate(tiny("gpt2"), folder, tmp_path, **own)["splits"]["gen"]
    table = rows(tmp_path / "log-probabilities/gen.csv")
    best = [
        max(
            table[at : at + 6],
            key=lambda r: float(r["log_probability"]) / len(r["candidate"].split()),
        )
        for at in range(0, 60, 6)
    ]
    assert lines(tmp_path / "predictions/gen.txt") == [r["candidate"] for r in best]
    assert score["chosen"] == {
        r["rule"]: sum(b["rule"] == r["rule"] for b in best) / 10 for r in table[:6]
    }


def test_any_candidates_of_unlike_length_are_compared_per_word(tiny, folder, data, tmp_path):
    own = {"by": "acceptability", "split": "gen"}
    passives = data("passive", size=TINY)
    score = hiergen.evaluate(tiny("gpt2"), passives, tmp_path / "passive", **own)["splits"]["gen"]
    table = rows(tmp_path / "passive/log-probabilities/gen.csv")
    per_word = [float(r["log_probability"]) / len(r["candidate"].split()) for r in table]
    wins = [target > rival for target, rival in zip(per_word[::2], per_word[1::2], strict=True)]
    assert score["chosen"]["move-object"] == pytest.approx(np.mean(wins)) and any(wins)
    assert "|per_word:True" in score["signature"]
    questions = hiergen.evaluate(tiny("gpt2"), folder, tmp_path / "question", **own)
    assert "per_word" not in questions["splits"]["gen"]["signature"]


def test_six_way_choice_of_a_real_model(tmp_path):
    size = "train=200,valid=5,test=5,gen=40"
    folder = hiergen.generate("question", tmp_path / "data", size=size, binaries=False).folder
    own = {"by": "acceptability", "candidates": "six-way", "split": "gen"}
    result = hiergen.evaluate("hf:distilbert/distilgpt2", folder, tmp_path / "out", **own)
    assert result["splits"]["gen"]["exact_match"] == 0.15  # summed, it would be 0.475


def test_a_summed_choice_is_asked_for_and_is_another_result(tiny, folder, tmp_path, cli):
    words = ["evaluate", tiny("gpt2"), "--data", folder, "--by", "choice", "--split", "gen"]
    words += ["--candidates", "six-way", "--json", "--out"]
    summed = cli(*words, tmp_path / "sum", "--no-per-word").json["splits"]["gen"]
    table = rows(tmp_path / "sum/log-probabilities/gen.csv")
    best = [
        max(table[at : at + 6], key=lambda r: float(r["log_probability"])) for at in range(0, 60, 6)
    ]
    assert lines(tmp_path / "sum/predictions/gen.txt") == [r["candidate"] for r in best]
    assert "other settings (per_word)" in cli(*words, tmp_path / "sum", code=2).err
    default = cli(*words, tmp_path / "word").json
    assert default["splits"]["gen"]["signature"] == summed["signature"].replace(
        "six-way", "six-way|per_word:True"
    )
    assert cli(*words, tmp_path / "word", "--per-word").json == default


def test_minimal_pairs_are_the_strings_that_acceptability_scores(tiny, folder, tmp_path):
    found = exported(folder, tmp_path, "pairs")
    assert [(p["sentence_good"], p["pairID"], p["UID"], p["rule"]) for p in found] == [
        (written(target), str(n), "hiergen_question_gen", "move-first")
        for n, target in enumerate(lines(folder / "gen.tgt"))
    ]
    hiergen.evaluate(tiny("gpt2"), folder, tmp_path / "out", by="acceptability", split="gen")
    sentences = [pair[key] for pair in found for key in ("sentence_good", "sentence_bad")]
    figures = [
        float(r["log_probability"]) for r in rows(tmp_path / "out/log-probabilities/gen.csv")
    ]
    assert hiergen.load(tiny("gpt2")).log_probabilities(None, sentences) == pytest.approx(
        figures, abs=1e-3
    )
    write(tmp_path / "rows.jsonl", "mine")
    with pytest.raises(InputError, match="already exists"):
        hiergen.export(folder, "pairs", tmp_path / "rows.jsonl")


@pytest.mark.parametrize("kind", ["gpt2", "t5"])
def test_predict_states_and_attention(kind, tiny, cli, tmp_path):
    name, (model, tokenizer), text = tiny(kind), plain(tiny(kind)), "The tyrannosaurus does eat."
    prompted = hiergen.load(name, task="question").log_probabilities(
        "the yak does eat .", ["eat ?"]
    )
    assert prompted == pytest.approx(
        [plain_figure(name, ASKED.format("The yak does eat."), "Eat?")], abs=1e-3
    )
    assert (
        cli("predict", name, text, "--json").json["predictions"][0]["prediction"]
        == hiergen.predict(name, [text])[0]
    )
    ((words, layers),), ids = hiergen.load(name).states(text), tokenizer(text, return_tensors="pt")
    wanted = (model.encoder if kind == "t5" else model)(
        **ids, output_hidden_states=True
    ).hidden_states
    last = [ids.char_to_token(text.index(word) + len(word) - 1) for word in words]
    assert words == ("The", "tyrannosaurus", "does", "eat", ".")
    assert np.allclose(layers, [states[0, last] for states in wanted], atol=1e-5)
    sums = (
        hiergen.attention(name, text)
        .groupby(["kind", "layer", "head", "query_position"])
        .weight.sum()
    )
    assert np.allclose(sums, 1, atol=1e-4) and len(sums.index.levels[0]) == (
        3 if kind == "t5" else 1
    )


def test_an_interrupted_evaluation_goes_on(tiny, folder, tmp_path, monkeypatch):
    def counted(self, some, outputs, alone, score=HuggingFaceModel.score):
        if len(asked) == stop:
            raise KeyboardInterrupt
        asked.extend(some)
        return score(self, some, outputs, alone)

    def evaluate(out="broken", **more):
        return hiergen.evaluate(
            tiny("gpt2"), folder, tmp_path / out, by="choice", split="gen", **more
        )

    monkeypatch.setattr(HuggingFaceModel, "rows_per_save", 4)
    whole, asked, stop = evaluate("whole"), [], 8
    monkeypatch.setattr(HuggingFaceModel, "score", counted)
    with pytest.raises(KeyboardInterrupt):
        evaluate()
    with pytest.raises(InputError, match="other settings"):
        evaluate(shots=1)
    stop = None
    assert (evaluate()["splits"], evaluate(label="mine")["label"], len(asked)) == (
        whole["splits"],
        "mine",
        10,
    )
    assert evaluate(shots=1, overwrite=True)["splits"] != whole["splits"]


def test_every_option_that_decides_is_in_the_provenance(tiny, folder, tmp_path):
    template = write(tmp_path / "p.txt", "{exemplars}{source}")
    usual = {"by": "choice", "shots": 1, "split": "gen", "limit": 1}
    others = {
        **{
            "split": "gen-deep",
            "limit": 2,
            "by": "acceptability",
            "candidates": "six-way",
            "shots": 2,
        },
        **{"disambiguating": 1, "seed": 2, "prompt": template, "per_word": True, "chat": False},
        **{
            "max_new_tokens": 2,
            "precision": "bf16",
            "device": "cpu",
            "batch_size": 2,
            "threads": 1,
        },
        **{"user_dir": tmp_path, "dictionaries": tmp_path, "label": "mine"},
        **{"good": "first", "masking": "token"},
    }
    assert {*others} == {field.name for field in fields(EvaluationOptions)}

    def made(name, **options):
        hiergen.evaluate(tiny("llama"), folder, tmp_path / name, **usual | options)
        return ResultFolder(tmp_path / name).provenance()

    first, decoded = made("usual"), made("decoded", by="decoding", max_new_tokens=1)
    for name, value in others.items():
        decodes = name == "max_new_tokens"
        if name in ("user_dir", "dictionaries", "good", "masking"):
            with pytest.raises(InputError, match=r"is for (fairseq's|minimal pairs|masked)"):
                made(name, **{name: value})
            continue
        needed = {"max_new_tokens": {"by": "decoding"}, "by": {"shots": 0}}.get(name, {})
        other = made(name, **{name: value}, **needed)
        differing = other.differences(decoded if decodes else first)
        assert (
            name in differing
            if EvaluationOptions.declared()[name].effect is not Effect.NONE
            else not differing
        )
        assert (other.run_name == first.run_name) == (not differing)
    write(template, "{exemplars}Now: {source}")
    with pytest.raises(InputError, match=r"other settings \(prompt\)"):
        made("prompt", prompt=template)


def test_bad_input_gets_one_message_before_any_work(tiny, folder, tmp_path, cli, monkeypatch):
    def refusal(model, *more):
        done = cli("evaluate", model, "--data", folder, "--out", tmp_path / "out", *more, code=2)
        assert not (tmp_path / "out").exists()
        return done.err.splitlines()[-1]

    gpt2 = tiny("gpt2")
    assert "masked language model" in refusal(tiny("bert"))
    assert "is no language model" in refusal(tiny("t5"), "--by", "acceptability")
    assert "holds 400; use fewer --shots" in refusal(gpt2, "--shots", 30)
    assert "has no config.json" in refusal(f"hf:{tmp_path}")
    assert "is named hf:gpt2" in refusal("gpt2")
    assert 'did you mean "gen"' in refusal(gpt2, "--split", "gem")
    assert "needs a {source}" in refusal(gpt2, "--prompt", write(tmp_path / "p", "{sentence}"))
    assert "Known: six-way" in refusal(gpt2, "--by", "choice", "--candidates", "all")
    shutil.copytree(gpt2[3:], tmp_path / "bare", ignore=shutil.ignore_patterns("tokenizer*"))
    assert "hf:" in refusal(f"hf:{tmp_path / 'bare'}")
    assert "no model that the Hugging Face hub" in refusal("hf:not/a/name")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    assert "cannot be reached" in refusal("hf:nobody/nothing")
    monkeypatch.setitem(sys.modules, "transformers", None)
    assert "need the extra" in refusal(gpt2)


def test_models_in_an_experiment_file(tiny, folder, tmp_path, sweep):
    text = f"""tasks = ["{folder}"]
        models = ["{tiny("gpt2")}"]
        archs = ["hg_gru"]
        seeds = [1, 2]
        width = 8
        max_updates = 1
        by = "choice"
        shots = [0, 1]
        split = ["gen", "gen-deep"]"""
    runs = sweep(text)
    assert runs[["arch", "seed", "shots", "status"]].to_numpy().tolist() == [
        [*keys, "done"]
        for keys in [
            ("hg_gru", 1, ""),
            ("hg_gru", 2, ""),
            ("hf:gpt2", 1, "0"),
            ("hf:gpt2", 1, "1"),
            ("hf:gpt2", 2, "1"),
        ]
    ]
    alone = hiergen.evaluate(tiny("gpt2"), folder, tmp_path / "alone", by="choice", shots=1, seed=2)
    odds = [
        r
        for r in rows(tmp_path / "out/results.csv")
        if (r["split"], r["metric"]) == ("gen", "log_odds")
    ]
    assert float(odds[-1]["value"]) == pytest.approx(alone["splits"]["gen"]["log_odds"], abs=1e-5)
    before = lines(tmp_path / "out/results.csv")
    shutil.rmtree(tmp_path / "out/runs")
    sweep(text)
    assert (lines(tmp_path / "out/results.csv"), (tmp_path / "out/runs").exists()) == (
        before,
        False,
    )
    with pytest.raises(InputError, match="masked language model"):
        sweep(text.replace(tiny("gpt2"), tiny("bert")), "other")
    assert not (tmp_path / "other").exists()


@pytest.mark.lm_eval
@pytest.mark.parametrize(
    ("kind", "by", "candidates"),
    [
        ("real", "choice", None),
        ("real", "acceptability", None),
        ("real", "acceptability", "six-way"),
        ("t5", "choice", None),
        ("llama", "choice", None),
    ],
)
def test_the_harness_agrees_on_the_exported_task(kind, by, candidates, tiny, data, tmp_path):
    folder, name = data("question"), "hf:distilbert/distilgpt2" if kind == "real" else tiny(kind)
    own = {"by": by, "split": "gen-controlled", "limit": 12, "shots": 2 * (by == "choice")}
    own["candidates"] = candidates
    task = hiergen.export(folder, "lm-eval", tmp_path / "first", **own)["name"]
    (tmp_path / "first").rename(tmp_path / "moved")
    words = [
        "--model",
        "hf",
        "--model_args",
        f"pretrained={name[3:]},dtype=float32",
        "--device",
        "cpu",
    ]
    words += ["--include_path", tmp_path / "moved", "--tasks", task, "--log_samples"]
    words += ["--output_path", tmp_path / "theirs", *["--apply_chat_template"] * (kind == "llama")]
    command(sys.executable, "-m", "lm_eval", *words)
    ours = hiergen.evaluate(name, folder, tmp_path / "ours", **own)["splits"]["gen-controlled"]
    theirs = json.loads(next(tmp_path.glob("theirs/*/results_*.json")).read_text())["results"][task]
    assert theirs["acc,none"] == pytest.approx(ours["exact_match"])
    table = rows(tmp_path / "ours/log-probabilities/gen-controlled.csv")
    samples = map(json.loads, lines(next(tmp_path.glob("theirs/*/samples_*.jsonl"))))
    assert {
        (sample["doc"]["id"] + 1, rule): float(answer[0])
        for sample in samples
        for rule, answer in zip(sample["doc"]["rules"], sample["filtered_resps"], strict=True)
    } == pytest.approx(
        {(int(r["line"]), r["rule"]): float(r["log_probability"]) for r in table}, abs=1e-3
    )
