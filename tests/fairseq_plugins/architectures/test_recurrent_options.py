"""--layers and --dropout of the recurrent encoder-decoders."""

import pytest
import torch
from torch import nn

import hiergen
from hiergen import InputError
from hiergen.fairseq_plugins.architectures.catalog import find_architecture
from hiergen.fairseq_plugins.training.recipes import recipe_flags
from hiergen.options.training import TrainOptions
from hiergen.preprocess.dataset import Dataset

from fixtures import models
from fixtures.files import TINY
from fixtures.models import batch, build, outputs_and_gradients, set_plain

DEEP = ["hg_gru_additive --layers 2", "hg_lstm_multiplicative --layers 3"]


def torchs_own(side, kind):
    cells = [side.cell, *side.upper]
    stack = {"gru": nn.GRU, "lstm": nn.LSTM}[kind](16, 16, len(cells), batch_first=True)
    for cell, (inputs, recurrent, bias, recurrent_bias) in zip(
        cells, stack.all_weights, strict=True
    ):
        inputs.data, recurrent.data, bias.data = cell.input, cell.recurrent, cell.bias
        recurrent_bias.data.zero_()
        if kind == "gru":
            recurrent_bias.data[32:] = cell.candidate_bias
    return stack


@pytest.mark.parametrize("kind", ["gru", "lstm"])
def test_layers_are_stacked_as_in_torch(kind, data):
    task, model = build(data("question"), f"hg_{kind} --layers 3 --dropout 0.5")
    inputs, encoder, decoder = batch(task, [0])["net_input"], model.encoder, model.decoder
    _, state = torchs_own(encoder, kind)(encoder.cell.embedding(inputs["src_tokens"]))
    embedded = decoder.cell.embedding(inputs["prev_output_tokens"]).relu()
    expected = decoder.output(torchs_own(decoder, kind)(embedded, state)[0])
    torch.testing.assert_close(model(**inputs)[0], expected)


@pytest.mark.parametrize("arch", DEEP)
def test_what_holds_of_one_layer_holds_of_several(arch, data):
    models.assert_steps_equal_the_full_pass(arch, data)
    models.assert_padding_changes_nothing(arch, data)


@pytest.mark.parametrize("arch", DEEP)
def test_tuned_kernel_equals_its_twin_under_dropout(arch, data):
    task, model = build(data("question"), f"{arch} --dropout 0.3")
    found = []
    for _ in range(2):
        torch.manual_seed(1)
        found.append(outputs_and_gradients(model.train(), batch(task)["net_input"]))
        set_plain(model)
    torch.testing.assert_close(*found, atol=1e-4, rtol=1e-3)
    assert all(gradient.any() for gradient in found[0][1].values() if gradient.dim() > 1)


def test_dropout_masks_each_occurrence_of_a_word_at_its_rate(data):
    _, model = build(data("question"), "hg_gru --dropout 0.25")
    cell, same_word = model.train().encoder.cell, torch.full((40, 10), 7)
    cell.input.data, cell.bias.data = torch.eye(48, 16), torch.zeros(48)
    recurrence = cell.over_words(same_word, rectified=False)
    factors = recurrence.table[recurrence.words][:, :, :16] / cell.embedding.weight[7]
    torch.testing.assert_close(factors[factors != 0].mean().item(), 4 / 3)
    assert (factors == 0).float().mean((0, 1)).tolist() == pytest.approx([0.25] * 16, abs=0.08)


@pytest.mark.parametrize("recipe", ["fast", "paper"])
def test_recipes_leave_one_layer_and_no_dropout(recipe, data):
    manifest = Dataset.open(data("question")).manifest
    for name in models.RECURRENT:
        flags = recipe_flags(find_architecture(name), TrainOptions(recipe=recipe), manifest)
        assert not {"layers", "dropout"} & flags.keys()
    config = build(data("question"), "hg_lstm")[1].config
    assert (config.layers, config.dropout) == (1, 0)


def test_a_run_takes_both_options(data, tmp_path):
    folder = data("question", size=TINY)
    result = hiergen.run(
        folder, "hg_lstm", tmp_path, width=16, layers=2, dropout=0.2, max_updates=2
    )
    one_layer = sum(weight.numel() for weight in build(folder, "hg_lstm")[1].parameters())
    assert result["parameters"] == one_layer + 2 * (4 * 16) * (16 + 16 + 1)
    assert "--dropout 0.2" in result["command"]


@pytest.mark.parametrize("flag", ["--layers 0", "--dropout 1"])
def test_senseless_values_are_refused(flag, data):
    with pytest.raises(InputError, match="must be"):
        build(data("question"), f"hg_gru {flag}")
