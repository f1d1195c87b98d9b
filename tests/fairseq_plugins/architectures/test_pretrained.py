"""Fine-tuning a Hugging Face model, on tiny ones that are built here."""

import sys

import pytest
import torch
from fairseq import tasks

import hiergen
from hiergen import InputError
from hiergen.fairseq_plugins.objectives.subwords import Subwords
from hiergen.fairseq_plugins.training import trainer

from fixtures.fairseq_commands import generate, hypotheses
from fixtures.files import TINY, lines

transformers, tokenizers = pytest.importorskip("transformers"), pytest.importorskip("tokenizers")
SPECIAL = {"bos_token": "<s>", "pad_token": "<pad>", "eos_token": "</s>", "unk_token": "<unk>"}
START, PAD, END, UNKNOWN = range(4)
OWN_SETTINGS = {
    "no_repeat_ngram_size": 1,
    "encoder_no_repeat_ngram_size": 1,
    "repetition_penalty": 9.0,
    "min_length": 25,
    "num_beams": 3,
    "num_return_sequences": 2,
    "forced_bos_token_id": 30,
    "suppress_tokens": list(range(4, 20)),
    "bad_words_ids": [[21]],
    "eos_token_id": [END, 22],
    "return_dict_in_generate": True,
}


def tokenizer_of(words, template="<s> $A </s>", **parts):
    vocabulary = {word: n for n, word in enumerate([*SPECIAL.values(), *sorted(set(words))])}
    inner = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, "<unk>"))
    inner.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    inner.post_processor = tokenizers.processors.TemplateProcessing(
        template, special_tokens=[("<s>", START), ("</s>", END)]
    )
    for name, part in parts.items():
        setattr(inner, name, part)
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=inner, padding_side="left", **SPECIAL
    )


def words_of(folder):
    return [line.split()[0] for line in lines(folder / "bin/dict.src.txt")]


def save_bart(place, tokenizer, positions=64):
    sizes = {"layers": 1, "attention_heads": 2, "ffn_dim": 32}
    both = {f"{side}_{name}": n for side in ("encoder", "decoder") for name, n in sizes.items()}
    torch.manual_seed(0)
    model = transformers.BartForConditionalGeneration(
        transformers.BartConfig(
            vocab_size=len(tokenizer),
            d_model=32,
            dropout=0.0,
            init_std=0.1,
            max_position_embeddings=positions,
            **both,
        )
    )
    model.generation_config.update(**OWN_SETTINGS)
    model.save_pretrained(place)
    tokenizer.save_pretrained(place)
    return str(place)


def test_a_fine_tuned_model_gives_the_rows_it_learned_whatever_its_own_settings(data, tmp_path):
    folder, out = data("question", size=TINY), tmp_path / "run"
    result = hiergen.run(
        folder,
        "hg_pretrained",
        out,
        pretrained=save_bart(tmp_path / "bart", tokenizer_of(words_of(folder))),
        lr=0.01,
        max_updates=80,
        fairseq_args="--train-subset test --valid-subset test --ignore-unused-valid-subsets",
    )
    gold = lines(folder / "test.tgt")
    assert any(len(set(row.split())) < len(row.split()) for row in gold)  # a word comes twice
    assert lines(out / "predictions/test.txt") == gold
    assert result["splits"]["test"]["exact_match"] == 1
    assert hiergen.predict(out, lines(folder / "test.src")[:1]) == gold[:1]
    written = hypotheses(generate(folder, out / "checkpoint.pt", "--task hg_pretrained --beam 1"))
    assert [written[str(row)] for row in range(len(gold))] == gold


def set_up(folder, model):
    flags = ["--task", "hg_pretrained", "--arch", "hg_pretrained", "--pretrained", model]
    config = trainer.parse([str(folder / "bin"), *flags])
    task = tasks.setup_task(config.task)
    return task, task.build_model(config.model)


def test_a_word_that_the_tokeniser_lacks_is_refused_before_training(data, tmp_path):
    folder = data("question", size=TINY)
    model = save_bart(tmp_path, tokenizer_of(set(words_of(folder)) - {"doesn't"}))
    with pytest.raises(InputError, match='''reads "doesn't" as "<unk>"'''):
        set_up(folder, model)


def test_a_folder_with_missing_weights_is_refused(data, tmp_path):
    folder = data("question", size=TINY)
    model = save_bart(tmp_path, tokenizer_of(words_of(folder)))
    config = transformers.AutoConfig.from_pretrained(model)
    config.decoder_layers = 2  # the folder has the weights of one
    config.save_pretrained(model)
    with pytest.raises(InputError, match=r"left random, such as model\.decoder\.layers\.1\."):
        set_up(folder, model)


def test_a_folder_without_a_model_is_refused(data, tmp_path):
    with pytest.raises(InputError, match=r"has no config\.json"):
        set_up(data("question", size=TINY), str(tmp_path))


def test_a_causal_model_is_refused(data, tmp_path):
    transformers.GPT2Config().save_pretrained(tmp_path)
    with pytest.raises(InputError, match="--pretrained needs an encoder-decoder"):
        set_up(data("question", size=TINY), str(tmp_path))


def test_without_transformers_the_extra_is_named(data, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(InputError, match="need the extra"):
        set_up(data("question", size=TINY), str(tmp_path))


def test_rows_beyond_the_models_positions_are_refused(data, tmp_path):
    folder = data("question", size=TINY)
    task, model = set_up(folder, save_bart(tmp_path, tokenizer_of(words_of(folder)), positions=8))
    with pytest.raises(InputError, match="stop at 8"):
        task.predict_split(model, "test")


@pytest.mark.parametrize(
    ("parts", "row", "written", "readable"),
    [
        ({}, "el gato", "el <unk>", False),
        ({}, "el </s> nino", "el", False),
        ({"normalizer": tokenizers.normalizers.Replace("~", "")}, "el ~", "el", False),
        ({"normalizer": tokenizers.normalizers.Lowercase()}, "El nino", "el nino", True),
        ({"normalizer": tokenizers.normalizers.Lowercase()}, "El el", "el el", False),
        ({"normalizer": tokenizers.normalizers.BertNormalizer()}, "niño", "nino", True),
        ({"normalizer": tokenizers.normalizers.NFKC()}, "ﬁn", "fin", True),
        ({"pre_tokenizer": tokenizers.pre_tokenizers.Whitespace()}, "el.", "el .", True),
        ({"decoder": tokenizers.decoders.WordPiece()}, "el .", "el.", True),
    ],
)
def test_every_loss_of_a_word_is_refused(parts, row, written, readable):
    subwords = Subwords(tokenizer_of(["el", "nino", "fin", "."], **parts), "tiny")
    with pytest.raises(InputError, match=f'writes "{row}" as "{written}"'):
        subwords.check_writable([tuple(row.split())], "train")
    if readable:
        subwords.check_readable(row.split(), "train")
    else:
        with pytest.raises(InputError, match=r"reads|cannot tell"):
            subwords.check_readable(row.split(), "train")


def test_stray_tokens_in_an_output_are_kept_and_every_target_ends():
    subwords = Subwords(tokenizer_of(["a", "b"], template="$A"), "tiny")
    assert subwords.of_targets([("a", "b")]) == [[4, 5, END]]
    assert subwords.words([4, UNKNOWN, 5, 99, END, 4, PAD]) == ("a", "<unk>", "b", "<99>")


def test_t5_writes_our_english_and_is_refused_a_letter_that_it_lacks(data):
    try:
        subwords = Subwords(transformers.AutoTokenizer.from_pretrained("google-t5/t5-small"), "t5")
    except OSError:
        pytest.skip("google-t5/t5-small cannot be downloaded")
    folder = data("question", size=TINY)
    subwords.check_readable(words_of(folder), "train")
    subwords.check_writable([tuple(row.split()) for row in lines(folder / "train.tgt")], "train")
    with pytest.raises(InputError, match='reads "niño" as "ni<unk>o"'):
        subwords.check_readable(["niño"], "train")
