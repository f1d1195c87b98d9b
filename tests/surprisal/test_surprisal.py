"""Each word's surprisal. The oracle is Pimentel and Meister's formula, with a pass for each token."""

import math

import pytest
import torch

import hiergen
from hiergen import InputError
from hiergen.surprisal.plots import aligned

from fixtures.files import PAIRS, rows, write

pytest.importorskip("transformers")
from fixtures.tiny_models import plain, saved_by_character

SENTENCES = [text for pair in PAIRS[1:4] for text in pair]


def plain_bits(name, sentence):
    model, tokenizer = plain(name)
    spellings = tokenizer.convert_ids_to_tokens(list(range(len(tokenizer))))
    spaced = [n for n, spelling in enumerate(spellings) if spelling.startswith("Ġ")]
    unspaced = [n for n in range(len(spellings)) if n not in spaced]  # end-of-text is among them
    read = [tokenizer.eos_token_id if tokenizer.bos_token_id is None else tokenizer.bos_token_id]

    def probability_of(tokens):
        return model(torch.tensor([read])).logits[0, -1].double().softmax(0)[tokens].sum().item()

    bits = []
    for number, word in enumerate(sentence.split()):
        probability = 1 / probability_of([*spaced, tokenizer.eos_token_id] if number else unspaced)
        for token in tokenizer.encode(f" {word}" if number else word, add_special_tokens=False):
            probability *= probability_of([token])
            read.append(token)
        bits.append(-math.log2(probability * probability_of([*spaced, tokenizer.eos_token_id])))
    return bits


@pytest.mark.parametrize("kind", ["gpt2", "llama"])
def test_each_word_equals_a_plain_loop_at_any_batch_size(kind, judge):
    expected = [bits for text in SENTENCES for bits in plain_bits(judge(kind), text)]
    for size in (None, 1, 4):
        frame = hiergen.surprisal(judge(kind), SENTENCES, batch_size=size)
        assert list(frame.surprisal) == pytest.approx(expected, abs=1e-3)
    assert list(frame.word) == " ".join(SENTENCES).split()
    assert list(frame.position[:8]) == [1, 2, 3, 4, 5, 6, 7, 1]


def test_a_masked_models_words_add_up_to_its_figure_for_the_sentence(judge, caplog):
    frame = hiergen.surprisal(judge("bert"), SENTENCES[0])
    (whole,) = hiergen.load(judge("bert")).log_probabilities(None, SENTENCES[0])
    assert frame.surprisal.sum() == pytest.approx(-whole / math.log(2), abs=1e-3)
    assert list(frame.word) == SENTENCES[0].split()
    assert "given the words after it too" in caplog.text


def test_the_command_takes_sentences_or_a_file_and_gives_a_table_or_a_picture(judge, cli, tmp_path):
    name = judge("gpt2")
    words = cli("surprisal", name, *PAIRS[3], "--json").json["words"]
    assert words[0].keys() == {"sentence", "position", "word", "surprisal"}
    for text in (list(PAIRS[3]), ["bad\tgood", "\t".join(PAIRS[3][::-1])]):
        file = write(tmp_path / "sentences.txt", text)
        cli("surprisal", name, "--file", file, "--out", tmp_path / "s.csv", "--overwrite")
        assert [(row["word"], float(row["surprisal"])) for row in rows(tmp_path / "s.csv")] == [
            (word["word"], word["surprisal"]) for word in words
        ]
    cli("surprisal", name, "It is $5 or $6.", "It are $5.", "Alone.", "--out", tmp_path / "s.svg")
    assert "<!-- $6. -->" in (tmp_path / "s.svg").read_text()
    assert "already exists" in cli("surprisal", name, "A.", "--out", tmp_path / "s.svg", code=2).err


def test_shared_words_line_up():
    first, second = "the keys are lost".split(), "the old keys is lost".split()
    assert aligned(first, second) == ([0, 2, 3, 4], [0, 1, 2, 3, 4])


def test_bad_input_is_refused(judge, tmp_path):
    across_words = saved_by_character(tmp_path, joined=["a b"], pattern=r"a b|[\s\S]")
    for model, sentences, message in [
        (judge("gpt2"), [], "at least one sentence"),
        (judge("gpt2"), ["Birds sing.", " "], "sentence 2: is empty"),
        (judge("gpt2"), ["a " * 500], "sentence 1: .* holds 400"),
        (judge("t5"), ["Birds sing."], "is no language model"),
        (across_words, ["a b"], 'gives "a" no tokens of its own'),
    ]:
        with pytest.raises(InputError, match=message):
            hiergen.surprisal(model, sentences)
