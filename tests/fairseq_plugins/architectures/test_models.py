"""What must hold of every architecture, and what each option means."""

import math

import pytest
import torch
from fairseq.criterions import CRITERION_REGISTRY
from torch import nn

from hiergen.architectures import POSITIONS
from hiergen.fairseq_plugins.architectures.positions import Positions, alibi_slopes
from hiergen.fairseq_plugins.kernels.attention import dropout

from fixtures.models import (
    ENCODERS,
    LATER,
    RECURRENT,
    SEVEN,
    VARIANTS,
    assert_padding_changes_nothing,
    assert_steps_equal_the_full_pass,
    batch,
    build,
    outputs_and_gradients,
    set_plain,
)


@pytest.mark.parametrize("arch", SEVEN + VARIANTS + LATER)
def test_step_by_step_decoding_equals_the_full_pass_also_when_reordered(arch, data):
    assert_steps_equal_the_full_pass(arch, data)


@pytest.mark.parametrize("arch", SEVEN + VARIANTS + LATER)
def test_padding_on_either_side_and_batch_mates_change_nothing(arch, data):
    assert_padding_changes_nothing(arch, data)


@pytest.mark.parametrize(
    ("dataset", "task_name", "arch"),
    [("question", "hg_translation", arch) for arch in SEVEN + VARIANTS]
    + [("anbncn", "hg_next_symbol", arch) for arch in ENCODERS],
)
def test_tuned_path_equals_its_plain_twin_in_outputs_and_gradients(dataset, task_name, arch, data):
    task, model = build(data(dataset), arch, task_name)
    batches = [batch(task, rows)["net_input"] for rows in (range(5), [1] * 25)]  # padded, and not
    tuned = [outputs_and_gradients(model, inputs) for inputs in batches]
    set_plain(model)
    plain = [outputs_and_gradients(model, inputs) for inputs in batches]
    torch.testing.assert_close(tuned, plain, atol=2e-3, rtol=1e-3)


@pytest.mark.parametrize("flags", ["", "--start-token", "--positions relative"])
def test_a_language_model_has_its_twins_gradients_also_from_its_padding(flags, data):
    task, model = build(data("question"), f"hg_transformer_lm --dropout 0 {flags}")
    inputs = batch(task)["net_input"]
    assert (inputs["src_tokens"][:, 1] == task.pad).any()
    tuned = outputs_and_gradients(model.train(), inputs)
    set_plain(model)
    torch.testing.assert_close(tuned, outputs_and_gradients(model, inputs), atol=2e-3, rtol=1e-3)


@pytest.mark.parametrize("arch", ENCODERS[1:])
@pytest.mark.parametrize("setup", ["classify", "next-symbol"])
def test_long_strings_taken_in_groups_give_the_loss_and_gradients_of_one_batch(arch, setup, data):
    task, model = build(data("anbncn", setup=setup), arch, f"hg_{setup.replace('-', '_')}")
    task.load_dataset("train")
    sample = task.dataset("train").collater([*range(39)][::-1])
    criterion, passes, found = CRITERION_REGISTRY[task.criterion_name](task), [], []
    model.stack.register_forward_hook(lambda *_: passes.append(model.config.plain))
    for _ in range(2):
        loss, terms, _ = criterion(model, sample)
        found.append((loss / terms, torch.autograd.grad(loss / terms, model.parameters())))
        set_plain(model)
    assert passes.count(False) > passes.count(True) == 1
    torch.testing.assert_close(*found, atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("arch", SEVEN + LATER)
def test_bf16_training_is_close_to_fp32(arch, data):
    drops = arch in ("hg_transformer", "hg_gru_location", "hg_stack_attention_lm")
    task, model = build(data("question"), arch + " --dropout 0" * drops)
    inputs = batch(task)["net_input"]
    exact, exact_gradients = outputs_and_gradients(model.train(), inputs)
    object.__setattr__(model.config, "mixed_bf16", True)
    rough, gradients = outputs_and_gradients(model, inputs)
    assert 0 < (rough - exact).abs().max() < 0.1
    flat = [
        torch.cat([g.flatten() for g in found.values()]) for found in (gradients, exact_gradients)
    ]
    assert flat[0].dtype == torch.float32
    assert torch.cosine_similarity(*flat, dim=0) > 0.98


@pytest.mark.parametrize("arch", RECURRENT)
def test_recurrent_model_is_the_papers_written_with_torchs_cells(arch, data):
    task, model = build(data("question"), arch)
    inputs, attention = batch(task, [0])["net_input"], model.encoder.attention

    def step(ours, x, state):
        weights = ours.input if ours.context is None else torch.cat([ours.input, ours.context], 1)
        cell = (nn.LSTMCell if "lstm" in arch else nn.GRUCell)(weights.size(1), 16)
        recurrent_bias = torch.zeros_like(ours.bias)
        if "gru" in arch:
            recurrent_bias[32:] = ours.candidate_bias
        cell.load_state_dict(
            {
                "weight_ih": weights,
                "weight_hh": ours.recurrent,
                "bias_ih": ours.bias,
                "bias_hh": recurrent_bias,
            }
        )
        state = cell(x, state)
        return state, state[0] if "lstm" in arch else state

    state, states, logits = None, [], []
    for word in inputs["src_tokens"][0]:
        state, s = step(model.encoder.cell, model.encoder.cell.embedding(word), state)
        states.append(s)
    h = torch.stack(states)
    for word in inputs["prev_output_tokens"][0]:
        x = model.decoder.cell.embedding(word).relu()
        if attention:
            keys, query = attention.key(h), attention.query(s)
            scores = (
                attention.vector(torch.tanh(keys + query))[:, 0]
                if "additive" in arch
                else keys @ query
            )
            x = torch.cat([x, scores.softmax(0) @ h])
        state, s = step(model.decoder.cell, x, state)
        logits.append(model.decoder.output(s))
    torch.testing.assert_close(model(**inputs)[0][0], torch.stack(logits), atol=1e-5, rtol=1e-4)


def test_transformer_is_torchs(data):
    task, model = build(data("question"), "hg_transformer")
    inputs = batch(task, [0])["net_input"]
    for weight in model.parameters():  # at the start every bias is 0, and every norm the same
        weight.data += 0.3 * torch.randn_like(weight)

    def embedded(stack, tokens):
        waves = [
            [(math.sin, math.cos)[i % 2](p / 10000 ** (i // 2 * 2 / 16)) for i in range(16)]
            for p in range(len(tokens))
        ]
        return 4 * stack.embedding(tokens) + torch.tensor(waves)

    def torchs(layer, keys_and_values=None):
        kind = nn.TransformerDecoderLayer if keys_and_values else nn.TransformerEncoderLayer
        theirs = kind(16, 4, 64, dropout=0)
        theirs.self_attn.in_proj_weight, theirs.self_attn.in_proj_bias = (
            layer.qkv.weight,
            layer.qkv.bias,
        )
        theirs.self_attn.out_proj, theirs.linear1, theirs.linear2 = (
            layer.self_out,
            layer.expand,
            layer.contract,
        )
        for number, norm in enumerate(layer.norms, 1):
            setattr(theirs, f"norm{number}", norm)
        if keys_and_values:
            for part in ("weight", "bias"):
                ours = [getattr(linear, part) for linear in (layer.cross_query, keys_and_values)]
                getattr(theirs.multihead_attn, f"in_proj_{part}").data = torch.cat(ours)
            theirs.multihead_attn.out_proj = layer.cross_out
        return theirs

    memory = embedded(model.encoder.stack, inputs["src_tokens"][0])
    for layer in model.encoder.stack.layers:
        memory = torchs(layer)(memory)
    x = embedded(model.decoder.stack, inputs["prev_output_tokens"][0])
    for layer, cross in zip(model.decoder.stack.layers, model.encoder.keys_and_values, strict=True):
        x = torchs(layer, cross)(
            x, memory, tgt_mask=nn.Transformer.generate_square_subsequent_mask(len(x))
        )
    torch.testing.assert_close(model(**inputs)[0][0], model.decoder.output(x), atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("arch", ["hg_gru_additive", "hg_transformer --dropout 0"])
def test_without_teacher_forcing_the_model_reads_its_own_output_after_the_marker(arch, data):
    task, model = build(
        data("question", marker="decoder"), f"{arch} --teacher-forcing 0 --forced-prefix 1"
    )
    sample = batch(task, [0])
    free = model.train()(**sample["net_input"])[0]
    free[..., task.pad] = -math.inf
    own = sample["net_input"]["prev_output_tokens"].clone()
    own[:, 2:] = free.argmax(2)[:, 1:-1]
    forced = model.eval()(**sample["net_input"] | {"prev_output_tokens": own})[0]
    torch.testing.assert_close(free[..., 2:], forced[..., 2:])
    assert not torch.equal(own, sample["net_input"]["prev_output_tokens"])


def test_prefix_lm_sees_the_whole_source_and_lm_only_the_past(data):
    for arch, looks_ahead in (("hg_transformer_lm", False), ("hg_transformer_prefix_lm", True)):
        task, model = build(data("question"), arch)
        inputs = batch(task, [0])["net_input"]
        length = inputs["src_tokens"].size(1)
        for kind, weights in model.attention_maps(
            inputs["src_tokens"], inputs["prev_output_tokens"]
        ):
            assert bool(weights.triu(1 if kind == "source" else 1 + length).any()) == (
                looks_ahead and kind == "source"
            )
            assert weights[..., 0].all()


def test_only_the_lm_is_trained_on_the_source_too(data):
    for arch, skipped in (("hg_transformer_lm", 1), ("hg_transformer_prefix_lm", 99)):
        task, model = build(data("question"), arch)
        sample = batch(task)
        output = model.train()(**sample["net_input"])
        targets = model.get_targets(sample, output)
        assert output[0].shape[:2] == targets.shape
        for row, source, target in zip(
            targets, sample["net_input"]["src_tokens"], sample["target"], strict=True
        ):
            assert (
                row[row != task.pad].tolist()
                == source[source != task.pad].tolist()[skipped:]
                + target[target != task.pad].tolist()
            )


@pytest.mark.parametrize("arch", ENCODERS)
@pytest.mark.parametrize("length", [10, 60])
def test_causal_mask_leaks_nothing(arch, length, data):
    _, model = build(data("anbncn"), arch, "hg_next_symbol")
    tokens = torch.full((2, length), 4)
    tokens[1, 6:] = 5
    logits = model(tokens)
    torch.testing.assert_close(logits[0, :6], logits[1, :6])
    assert not torch.allclose(logits[0, 6], logits[1, 6])


@pytest.mark.parametrize("arch", ENCODERS)
def test_pooling_ignores_padding(arch, data):
    task, model = build(data("anbn", setup="classify"), arch, "hg_classify")
    string, pads = [4, 5, 5, 4, 4], [task.pad] * 60
    padded = model(torch.tensor([string + pads, pads + string]))
    torch.testing.assert_close(padded, model(torch.tensor([string] * 2)), atol=1e-5, rtol=1e-4)


def test_alibi_is_its_formula():
    assert alibi_slopes(8) == [2.0**-n for n in range(1, 9)]
    assert alibi_slopes(6) == [1 / 4, 1 / 16, 1 / 64, 1 / 256, 1 / 2, 1 / 8]
    at = torch.arange(5)[None]
    expected = [
        [[-(4.0**-h) * abs(i - j) for j in range(5)] for i in range(5)] for h in (1, 2, 3, 4)
    ]
    torch.testing.assert_close(Positions("alibi", 16, 4).bias(at, at)[0], torch.tensor(expected))


def test_rotary_is_its_formula():
    x, position = torch.randn(1, 1, 1, 8), 7
    blocks = []
    for pair in range(4):
        angle = position * 10000 ** (-2 * pair / 8)
        blocks.append(
            torch.tensor([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
        )
    turned = Positions("rotary", 8, 1).rotate(x, torch.tensor([[position]]))
    torch.testing.assert_close(turned.flatten(), torch.block_diag(*blocks) @ x.flatten())


def test_relative_bias_depends_on_distance_alone():
    at, positions = torch.arange(5)[None], Positions("relative", 16, 4)
    bias = positions.bias(at, at)
    assert torch.equal(bias, positions.bias(at + 100, at + 100))
    assert not torch.equal(bias, bias.mT)


@pytest.mark.parametrize("encoding", POSITIONS)
def test_only_a_transformer_without_positions_is_blind_to_order(encoding, data):
    _, model = build(
        data("anbn", setup="classify"),
        f"hg_encoder_transformer --positions {encoding}",
        "hg_classify",
    )
    first, second = model(torch.tensor([[4, 4, 5, 5, 5], [5, 4, 5, 4, 5]]))
    assert torch.allclose(first, second, atol=2e-7, rtol=0) == (encoding == "none")


def test_dropout_drops_its_rate_and_keeps_the_mean():
    torch.manual_seed(0)
    dropped = dropout(torch.ones(401, 499), 0.1)
    assert (dropped == 0).float().mean().item() == pytest.approx(0.1, abs=0.003)
    assert dropped.mean().item() == pytest.approx(1, abs=0.004)
