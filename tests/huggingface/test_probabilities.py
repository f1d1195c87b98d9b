"""The figures of Hugging Face models are those of the whole texts that the models would see."""

from functools import cache
from random import Random
from statistics import fmean

import numpy as np
import pytest
import torch

import hiergen
from hiergen import InputError
from hiergen.models.loading import find_model
from hiergen.options.evaluation import EvaluationOptions

from fixtures.files import write

transformers = pytest.importorskip("transformers")

from fixtures.tiny_models import (  # noqa: E402
    plain,
    saved,
    saved_by_character,
    saved_with_random_merges,
)
from fixtures.two_sources import (  # noqa: E402
    ASKED,
    FAULTS,
    QUESTIONS,
    SOURCE,
    TWO_SOURCES,
    chat_template,
    choose,
    whole_text_odds,
)


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    texts = [ASKED.format(source) + " ".join(outputs) for source, outputs in QUESTIONS.items()]
    return cache(lambda kind: saved(kind, tmp_path_factory.mktemp("hf") / kind, texts))


@pytest.fixture(scope="module")
def joining(tmp_path_factory):
    pattern = r":\n|: Does(?= )|[\s\S]"
    return saved_by_character(tmp_path_factory.mktemp("join"), [":\n", ": Does"], pattern)


def test_a_word_that_merges_with_the_prompt_is_scored(joining, tmp_path):
    score = choose(joining, tmp_path)
    assert score["log_odds"] == whole_text_odds(joining, ASKED + " ")
    assert (round(score["log_odds"], 3), score["categories"]["move-main"]) == (9.041, 0.5)


def test_a_newline_that_merges_with_the_prompt_is_kept(joining, tmp_path):
    score = choose(joining, tmp_path, prompt=FAULTS / "prompt-newline.txt")
    assert score["log_odds"] == whole_text_odds(joining, "Sentence: {}\nQuestion:\n")
    assert round(score["log_odds"], 3) == -4.249


@pytest.mark.parametrize("seed", range(24))
def test_log_odds_are_the_difference_between_the_whole_texts(seed, tmp_path):
    rng = Random(seed)
    gap = rng.choice([" ", "\n", "\n\n", "  "])
    template = None
    before_answer = "{}\nA:" + gap
    if seed % 2:
        template = chat_template("A:" + rng.choice(["", gap]), "A:" + gap)
        before_answer = "[U]{}\nA:[/U]A:" + gap
    joins = [f"\nA:{gap}{output[:9]}" for outputs in QUESTIONS.values() for output in outputs]
    name = saved_with_random_merges(tmp_path / "model", joins, rng, template)
    prompt = write(tmp_path / "prompt.txt", "{source}\nA:" + gap + "\n")

    score = choose(name, tmp_path / "out", prompt=prompt, batch_size=rng.choice([None, 1]))
    assert score["log_odds"] == whole_text_odds(name, before_answer)
    model = hiergen.load(name, task="question", prompt=prompt)
    odds = [np.subtract(*model.log_probabilities(*question)) for question in QUESTIONS.items()]
    assert fmean(odds) == whole_text_odds(name, before_answer)


def test_bart_is_scored_on_its_own_labels(tmp_path):
    try:
        score = choose("hf:facebook/bart-base", tmp_path, FAULTS / "bart-source.txt")
    except InputError as error:
        if "Hugging Face hub" not in str(error):
            raise
        pytest.skip(str(error))
    assert score["log_odds"] == pytest.approx(6.34, abs=0.005)


@pytest.mark.parametrize("kind", ["bart", "mbart"])
def test_a_decoder_reads_what_it_reads_in_training(kind, tiny):
    model, tokenizer = plain(tiny(kind))
    source = tokenizer(SOURCE, return_tensors="pt")
    output = QUESTIONS[SOURCE][0]
    labels = tokenizer(text_target=output, return_tensors="pt")["input_ids"]
    every = model(**source, labels=labels).logits[0].log_softmax(1)
    before_end = labels[0].tolist().index(tokenizer.eos_token_id)
    wanted = sum(every[place, labels[0, place]].item() for place in range(before_end))
    ours = hiergen.load(tiny(kind), max_new_tokens=3)
    assert ours.log_probabilities(SOURCE, output) == pytest.approx([wanted], abs=1e-3)

    prefix = {"bart": [2, 1], "mbart": [1]}[kind]
    written = []
    for _ in range(3):
        logits = model(**source, decoder_input_ids=torch.tensor([prefix + written])).logits
        written.append(logits[0, -1].argmax().item())
    assert ours.predict(SOURCE) == [tokenizer.decode(written).strip()]
    queries = ours.attention_maps(ours.read_source(SOURCE))[-1].queries
    assert list(queries[:-3]) == tokenizer.convert_ids_to_tokens(prefix)


def test_a_start_token_that_is_also_the_unknown_token_is_no_fault(tiny, tmp_path):
    assert choose(tiny("opt"), tmp_path)["log_odds"] == whole_text_odds(tiny("opt"), ASKED + " ")


def test_an_unknown_word_is_refused_beside_a_literal_unknown_token(joining):
    with pytest.raises(InputError, match="cannot spell"):
        hiergen.load(joining).log_probabilities("<unk> café", "no")


def test_a_tokenisers_own_frame_starts_a_sentence_and_never_ends_a_prompt(tiny, tmp_path):
    name = saved("gpt2", tmp_path, [SOURCE])
    transformers.AutoTokenizer.from_pretrained(tiny("bart")[3:], eos_token="<pad>").save_pretrained(
        tmp_path
    )
    release = hiergen.load(name).release
    assert release.start_tokens == [1]
    assert release.encode("a", framed=True) == [1, *release.encode("a", framed=False)]


@pytest.mark.parametrize("kind", ["xlnet", "gemma3_text"])
def test_a_model_that_reads_ahead_does_not_pass_for_causal(kind, tiny, tmp_path):
    with pytest.raises(InputError, match="reads its text in both directions"):
        choose(tiny(kind), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_an_adapter_is_refused_as_one(tmp_path):
    write(tmp_path / "adapter_config.json", '{"peft_type": "LORA"}')
    with pytest.raises(InputError, match="is a PEFT adapter"):
        hiergen.load(f"hf:{tmp_path}")
    with pytest.raises(InputError, match="is a PEFT adapter"):
        hiergen.load(saved_by_character(tmp_path))


def test_a_token_with_no_embedding_is_refused(tmp_path, cli):
    name = saved_by_character(tmp_path / "model", embeds_end=False)
    words = ["--data", TWO_SOURCES, "--task", "question", "--out", tmp_path / "out"]
    done = cli("evaluate", name, *words, "--by", "acceptability", code=2)
    assert "no embedding for its tokeniser's start token" in done.err
    with pytest.raises(InputError, match="no embedding for its tokeniser's token"):
        hiergen.predict(name, "a<end>")


def test_a_row_that_does_not_parse_is_refused_for_that(joining, tmp_path):
    cause = r'unparsed-choice.tsv:2: .* lacks the word "cook"'
    with pytest.raises(InputError, match=cause):
        choose(joining, tmp_path / "out", FAULTS / "unparsed-choice.tsv")
    with pytest.raises(InputError, match=cause):
        hiergen.export(FAULTS / "unparsed-choice.tsv", "pairs", tmp_path / "out", task="question")


@pytest.mark.parametrize("kind", ["mamba", "mamba2", "falcon_mamba", "rwkv"])
def test_a_recurrent_model_has_embeddings_and_layers_but_no_attention(kind, tiny):
    model, tokenizer = plain(tiny(kind))
    ids = tokenizer(SOURCE, return_tensors="pt")["input_ids"]
    ((_, layers),) = hiergen.load(tiny(kind)).states(SOURCE)
    assert len(layers) == 3
    assert np.allclose(layers[0][-1], model.get_input_embeddings()(ids)[0, -1])
    assert np.allclose(layers[-1][-1], model.base_model(ids).last_hidden_state[0, -1], atol=1e-5)
    with pytest.raises(InputError, match="without attention"):
        hiergen.attention(tiny(kind), "The")


def test_only_a_task_has_text_written_as_prose(joining):
    typed = hiergen.load(joining)
    in_prose = hiergen.load(joining, task="question")
    figures = typed.log_probabilities(None, ["the yak does swim .", "The yak does swim."])
    assert figures[0] != pytest.approx(figures[1])
    assert in_prose.log_probabilities(None, "the yak does swim .") == pytest.approx(figures[1:])


def test_only_the_ways_of_asking_that_were_corrected_have_a_new_version(joining, tiny):
    def version(name, **given):
        options = EvaluationOptions.of(given)
        return find_model(name, options).evaluation_version(options)

    assert version(joining, by="acceptability") == version(tiny("gpt2"), by="choice") == 1
    assert version(tiny("llama"), by="choice", chat=False) == 1
    assert version(tiny("gpt2"), by="decoding") == 2
    assert version(tiny("gpt2"), by="choice", prompt=FAULTS / "prompt-newline.txt") == 2
    for name in (joining, tiny("llama"), tiny("bart")):
        assert version(name, by="choice") == 2
