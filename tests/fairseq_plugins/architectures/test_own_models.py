"""Users' architectures: the scaffold, and plugin folders of plain fairseq's."""

import os
import re

import pytest
import torch

import hiergen
from hiergen import InputError
from hiergen.fairseq_plugins.architectures.user_dir import import_user_dir

from fixtures.fairseq_commands import QUICK
from fixtures.files import TINY, command, lines, rows, write
from fixtures.models import batch, build

SMALL = {"width": 8, "max_updates": 2}
PLAIN_FAIRSEQ = """
from fairseq.models import register_model_architecture
from fairseq.models.lstm import base_architecture

@register_model_architecture("lstm", "small_lstm")
def small(args):
    args.encoder_embed_dim = args.decoder_embed_dim = args.decoder_out_embed_dim = 8
    base_architecture(args)
"""
RECOGNISER = """
from torch import nn
from hiergen.fairseq_plugins import architecture

@architecture("counter")
class Counter(nn.Module):
    def __init__(self, words, outputs, width=16, biased=True):
        super().__init__()
        self.embedding, self.output = nn.Embedding(words, width), nn.Linear(width, outputs, biased)
        self.lstm = nn.LSTM(width, width, batch_first=True)

    def encode(self, source, padding):
        return self.output(self.lstm(self.embedding(source))[0])
"""


@pytest.fixture
def plugins(cli, tmp_path):
    assert "--user-dir" in cli("new-model", "mine", "--out", tmp_path / "my-models").out
    return tmp_path / "my-models"


def test_the_scaffold_is_short_plain_torch_and_overwrites_nothing(plugins, cli):
    text = "".join(file.read_text() for file in plugins.rglob("*.py"))
    assert text.count("\n") < 80 and not re.search(r"(import|from) fairseq", text)
    for name, out, message in [
        ("mine", plugins, "already exists"),
        ("lstm", plugins, 'an architecture "lstm" already'),
        ("a b", plugins, "letters, digits"),
        ("other", plugins.with_name("json"), "cannot be imported under its name"),
    ]:
        assert message in cli("new-model", name, "--out", out, code=2).err


def test_the_scaffold_learns_and_predicts_only_where_its_folder_is_named(plugins, swap, tmp_path):
    options = {"user_dir": plugins, "task": swap / "swap.py", "width": 32, "lr": 0.01}
    result = hiergen.run(swap / "data", "mine", tmp_path / "run", max_updates=500, **options)
    assert result["splits"]["test"]["exact_match"] >= 0.9
    words, gru = 11, 3 * 32 * (2 * 32 + 2)  # seven, and fairseq's four; a layer in one direction
    assert result["parameters"] == 2 * words * 32 + 3 * gru + (64 + 1) * 32 + (32 + 1) * words
    assert "--user-dir" in command("hiergen", "predict", tmp_path / "run", "NA", code=2).err
    sources = lines(swap / "data/test.src")
    written = lines(tmp_path / "run/predictions/test.txt")
    assert hiergen.predict(tmp_path / "run", sources, user_dir=plugins) == written
    with pytest.raises(InputError, match="weights hiergen cannot read"):
        hiergen.attention(tmp_path / "run", sources[0], user_dir=plugins)


def test_the_scaffold_does_not_depend_on_padding_or_batch_mates(plugins, data):
    import_user_dir(plugins)
    task, model = build(data("question"), "mine")
    together = model(**batch(task)["net_input"])[0]
    for row in range(5):
        alone = model(**batch(task, [row])["net_input"])[0][0]
        torch.testing.assert_close(together[row, : len(alone)], alone, atol=1e-5, rtol=1e-4)


def test_the_scaffold_trains_and_searches_a_beam_under_plain_fairseq(plugins, data, tmp_path):
    folder, own = data("question", size=TINY), ("--user-dir", plugins)
    flags = f"--arch mine --width 8 {QUICK}".split()
    command("fairseq-train", folder / "bin", *own, *flags, "--save-dir", tmp_path)
    model = "--path", tmp_path / "checkpoint_last.pt"
    output = command("fairseq-generate", folder / "bin", *own, *model, "--max-len-b", 6).out
    assert (
        hiergen.score("question", folder, write(tmp_path / "p", output), split="test").summary["n"]
        == 10
    )


def experiment(data):
    return (
        f'tasks = ["{data("question", size=TINY)}"]\narchs = ["mine", "hg_gru"]\nseeds = [1]\n'
        'user_dir = "my-models"\nwidth = 8\nmax_updates = 2\n'
    )


def test_an_edit_to_a_model_makes_new_runs_of_it_alone(plugins, sweep, data, caplog, tmp_path):
    before = sweep(experiment(data))
    module = plugins / "models/mine.py"
    write(module, module.read_text().replace("nn.Tanh()", "nn.ReLU()"))
    after = sweep(experiment(data))
    assert (list(after.run == before.run), sweep.trained) == ([False, True], 3)
    assert after.valid_loss[0] != before.valid_loss[0]
    hiergen.predict(tmp_path / "out/runs" / before.run[0], ["my yak does swim"], user_dir=plugins)
    assert "the code of mine has changed" in caplog.text
    asked = (tmp_path / "out/runs" / before.run[0], data("question", size=TINY), tmp_path / "asked")
    warnings = hiergen.evaluate(*asked, user_dir=plugins)["warnings"]
    assert any("the code of mine has changed" in warning for warning in warnings)


@pytest.mark.parametrize("flags", [[], pytest.param(["--slurm"], marks=pytest.mark.slurm)])
def test_a_users_model_is_swept_beside_ours_in_other_processes(flags, plugins, data, tmp_path):
    assert os.environ.get("HIERGEN_TEST_SLURM") or not flags, "run this through `make test-slurm`"
    file = write(
        tmp_path / "e.toml", experiment(data) + '[slurm]\npartition = "test"\nmemory = "1G"'
    )
    command("hiergen", "sweep", file, "--out", tmp_path / "out", "--jobs", 1, *flags, timeout=600)
    found = [(run["arch"], run["status"]) for run in rows(tmp_path / "out/runs.csv")]
    assert found == [("mine", "done"), ("hg_gru", "done")]


def test_a_plugin_written_for_plain_fairseq_is_taken_as_it_is(data, tmp_path):
    (folder := tmp_path / "theirs").mkdir()
    write(folder / "__init__.py", PLAIN_FAIRSEQ)
    options = {"user_dir": folder, "dropout": 0.3, "max_updates": 2}
    result = hiergen.run(data("question", size=TINY), "small_lstm", tmp_path / "run", **options)
    assert (result["status"], "--dropout 0.3" in result["command"]) == ("done", True)
    assert result["provenance"]["model"]["settings"]["code"]


@pytest.mark.parametrize("setup", ["classify", "next-symbol"])
def test_a_module_without_decode_recognises_a_formal_language(setup, data, tmp_path):
    (folder := tmp_path / "counters").mkdir()
    write(folder / "__init__.py", RECOGNISER)
    options = {"user_dir": folder, "max_updates": 120, "fairseq_args": "--no-biased"}
    strings = data("anbn", setup=setup, range="2-16", gen_ranges="17")
    result = hiergen.run(strings, "counter", tmp_path / "run", lr=0.02, **options)
    assert result["valid_loss"] < 0.5  # guessing gives ln 2 for each output
    with pytest.raises(InputError, match="counter is encoder-only"):
        hiergen.run("question", "counter", tmp_path / "other", **options)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("import torch\n", "import torhc\n", r"mine.py:3: ModuleNotFoundError"),
        ("class Network", "class (", r"mine.py:11: SyntaxError"),
        ("nn.Dropout(dropout)", "nn.Dropout(rate)", r"mine.py:21: NameError"),
    ],
)
def test_a_fault_in_a_model_is_shown_with_its_line(old, new, message, plugins, data, tmp_path):
    module = plugins / "models/mine.py"
    write(module, module.read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        hiergen.run(
            data("question", size=TINY), "mine", tmp_path / "run", user_dir=plugins, **SMALL
        )
    assert not (tmp_path / "run").exists()
