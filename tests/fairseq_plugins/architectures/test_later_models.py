"""The architectures of later work, each against its equations, one sentence and one step at a time."""

import math

import pytest
import torch
from torch import nn
from torch.nn.functional import silu, softplus

import hiergen
from hiergen import InputError
from hiergen.fairseq_plugins.architectures.stack_attention import StackAttentionConfig, run_stack
from hiergen.fairseq_plugins.training import trainer

from fixtures.fairseq_commands import QUICK, generate, hypotheses, train
from fixtures.files import TINY
from fixtures.models import LANGUAGE_MODELS, LATER, TREES, batch, build, configured, read_checkpoint


def shaken(data, arch):
    """With no weight at a value that would hide its use, and on a padded batch."""
    folder = data("question", trees=True) if arch in TREES else data("question")
    task, model = build(folder, arch, TREES.get(arch, "hg_translation"))
    for weight in model.parameters():
        weight.data += 0.1 * torch.randn_like(weight)
    return task, model


def assert_follows(task, model, oracle):
    """`oracle(source, previous, row)` gives one row's logits. Their gradients must agree too."""
    pairs, logits = task.dataset("valid"), model(**batch(task)["net_input"])[0]
    expected = [
        oracle(pairs.source.line(n), [task.tgt_dict.eos(), *pairs.target.line(n)[:-1]], n)
        for n in range(5)
    ]
    ours = torch.cat([row[: len(wanted)] for row, wanted in zip(logits, expected, strict=True)])
    noise, found = torch.randn(ours.shape), []
    for outputs in (ours, torch.cat(expected)):
        found.append((outputs, torch.autograd.grad(outputs, list(model.parameters()), noise)))
    torch.testing.assert_close(*found, atol=2e-4, rtol=1e-3)


def gru_step(cell, x, h):
    given, recurred = (cell.input @ x + cell.bias).chunk(3), (cell.recurrent @ h).chunk(3)
    r, z = ((given[n] + recurred[n]).sigmoid() for n in (0, 1))
    return (1 - z) * (given[2] + r * (recurred[2] + cell.candidate_bias)).tanh() + z * h


def gru_states(cell, words, h=None, rectified=False):
    states = [torch.zeros(16) if h is None else h]
    for x in cell.embedding.weight[words]:
        states.append(gru_step(cell, x.relu() if rectified else x, states[-1]))
    return torch.stack(states[1:])


def test_location_attention_is_its_equations(data):
    task, model = shaken(data, "hg_gru_location")
    decoder = model.decoder

    def oracle(source, previous, _):
        states, logits = gru_states(model.encoder.cell, source), []
        h, e = states[-1], torch.cat([states, torch.zeros(64 - len(source), 16)])
        for x in decoder.embedding.weight[previous]:
            alpha = decoder.locate(torch.cat([x, h])).softmax(0)
            h = decoder.cell(decoder.combine(torch.cat([x, alpha @ e])).relu(), h)
            logits.append(decoder.output(h))
        return torch.stack(logits)

    assert_follows(task, model, oracle)


def test_location_attention_has_the_longest_rows_positions_and_refuses_more(data, tmp_path):
    folder = data("question", size=TINY)
    result = hiergen.run(folder, "hg_gru_location", tmp_path, width=8, max_updates=1)
    longest = max(
        len(line.split()) for file in folder.glob("*.src") for line in file.read_text().split("\n")
    )
    assert f"--locations {longest + 1} " in result["command"]
    weights = (
        hiergen.attention(tmp_path, "the yak does swim").groupby("query_position").weight.sum()
    )
    assert ((weights > 0) & (weights < 1)).all()  # the rest falls on surplus positions
    with pytest.raises(InputError, match=f"attends to only {longest + 1}"):
        hiergen.predict(tmp_path, "the yak " * longest)


def test_on_lstm_is_its_equations(data):
    task, model = shaken(data, "hg_on_lstm")

    def cumax(v):
        return torch.ones(16, 16).tril() @ (v.exp() / v.exp().sum())

    def step(cell, x, h, c):
        weights = torch.cat([cell.input.weight, cell.recurrent.weight], 1)
        master_f, master_i, f, i, o, g = (weights @ torch.cat([x, h]) + cell.input.bias).chunk(6)
        master_f, master_i = cumax(master_f), 1 - cumax(master_i)
        w = master_f * master_i
        c = (f.sigmoid() * w + master_f - w) * c + (i.sigmoid() * w + master_i - w) * g.tanh()
        return o.sigmoid() * c.tanh(), c

    def oracle(source, previous, _):
        state, logits = (torch.zeros(16), torch.zeros(16)), []
        for x in model.encoder.cell.embedding.weight[source]:
            state = step(model.encoder.cell, x, *state)
        for x in model.decoder.cell.embedding.weight[previous]:
            state = step(model.decoder.cell, x.relu(), *state)
            logits.append(model.decoder.output(state[0]))
        return torch.stack(logits)

    assert_follows(task, model, oracle)


def line_of(task, source, previous):
    return [task.tgt_dict.bos(), *source[:-1], *previous[1:]]


@pytest.mark.parametrize("kind", ["gru", "lstm"])
def test_recurrent_language_model_is_torchs_network_over_one_line(kind, data):
    task, model = shaken(data, f"hg_{kind}_lm --layers 2")
    cells, weights = model.encoder.reader.cells, {}
    torchs = {"gru": nn.GRU, "lstm": nn.LSTM}[kind](16, 16, 2)

    def oracle(source, previous, _):
        for n, cell in enumerate(cells):
            second = torch.zeros(64) if kind == "lstm" else cell.candidate_bias
            own = cell.input, cell.recurrent, cell.bias
            own += (nn.functional.pad(second, (len(cell.bias) - len(second), 0)),)
            names = ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
            weights.update({f"{name}_l{n}": w for name, w in zip(names, own, strict=True)})
        line = cells[0].embedding.weight[line_of(task, source, previous)]
        states = torch.func.functional_call(torchs, weights, line)[0]
        return model.decoder.output(states[-len(previous) :])

    assert_follows(task, model, oracle)


def test_mamba_is_its_equations_with_the_recurrence_unrolled(data):
    task, model = shaken(data, "hg_mamba_lm")
    reader = model.encoder.reader

    def normed(norm, x):
        return norm.weight * x / (x.square().mean(1, keepdim=True) + 1e-5).sqrt()

    def oracle(source, previous, _):
        x = reader.embedding.weight[line_of(task, source, previous)]
        for block in reader.blocks:
            a, z = block.expand(normed(block.norm, x)).chunk(2, 1)
            kernel = block.filter.T.unsqueeze(1)
            u = silu(torch.conv1d(a.T, kernel, block.filter_bias, padding=3, groups=32).T[:-3])
            delta, b, c = block.select(u).split([1, 16, 16], 1)
            delta = softplus(block.step(delta))
            # h_t is the sum over s ≤ t of exp(A (Δ_{s+1} + … + Δ_t)) Δ_s B_s u_s.
            elapsed = (delta.cumsum(0)[:, None] - delta.cumsum(0)).clamp(min=0)
            decay = (elapsed[:, :, None] * -block.log_decay.exp()).exp()
            past = torch.ones(len(x), len(x)).tril()
            y = torch.einsum("tsnk,ts,tn,sn,sk->tk", decay, past, c, b, delta * u) + block.skip * u
            x = x + block.contract(y * silu(z))
        return model.decoder.output(normed(reader.norm, x)[-len(previous) :])

    assert_follows(task, model, oracle)


def test_mamba_starts_as_its_paper_says(data):
    block = build(data("question"), "hg_mamba_lm --width 200")[1].encoder.reader.blocks[0]
    torch.testing.assert_close(
        block.log_decay.exp(), torch.arange(1.0, 17)[:, None].expand(16, 400)
    )
    assert block.skip.tolist() == [1] * 400
    assert block.step.weight.shape == (400, 13)
    assert block.step.weight.abs().max().item() == pytest.approx(1 / math.sqrt(13), rel=0.01)
    quartiles = softplus(block.step.bias).log10().quantile(torch.linspace(0, 1, 5))
    assert quartiles.tolist() == pytest.approx([-3, -2.5, -2, -1.5, -1], abs=0.12)


def stack_tops(attention, xs):
    """The superposition stack, one cell at a time. Cell -1 is the vector that is pushed."""
    stack, tops = [torch.zeros(50)] * (len(xs) + 1), []
    for x in xs:
        push, pop, keep = (attention.actions.weight @ x).softmax(0)
        cells = dict(enumerate([*stack, torch.zeros(50)])) | {-1: attention.values.weight @ x}
        stack = [
            push * cells[i - 1] + keep * cells[i] + pop * cells[i + 1] for i in range(len(stack))
        ]
        tops.append(stack[0])
    return torch.stack(tops)


def torchs_pre_norm_layer(layer, x):
    attention, (norm, expand, _, contract) = layer.attention, layer.feed_forward
    weights = {}
    for part in ("weight", "bias"):
        projections = [getattr(p, part) for p in (attention.queries, attention.keys_and_values)]
        weights[f"self_attn.in_proj_{part}"] = torch.cat(projections)
        modules = {"self_attn.out_proj": attention.output, "linear1": expand, "linear2": contract}
        for name, module in (modules | {"norm1": layer.norm, "norm2": norm}).items():
            weights[f"{name}.{part}"] = getattr(module, part)
    theirs = nn.TransformerEncoderLayer(16, 4, 32, dropout=0, norm_first=True)
    mask = nn.Transformer.generate_square_subsequent_mask(len(x))
    return torch.func.functional_call(theirs, weights, (x, mask), strict=True)


def test_stack_attention_is_its_equations_in_the_third_of_five_of_torchs_layers(data):
    task, model = shaken(data, "hg_stack_attention_lm")
    reader = model.encoder.reader
    first, second, third, fourth, fifth = reader.layers

    def oracle(source, previous, _):
        line = line_of(task, source, previous)
        waves = [
            [(math.sin, math.cos)[i % 2](p / 10000 ** (i // 2 * 2 / 16)) for i in range(16)]
            for p in range(len(line))
        ]
        x = 4 * reader.embedding.weight[line] + torch.tensor(waves)
        x = torchs_pre_norm_layer(second, torchs_pre_norm_layer(first, x))
        x = x + stack_tops(third.attention, third.norm(x)) @ third.attention.output.weight.T
        x = x + third.feed_forward(x)
        x = torchs_pre_norm_layer(fifth, torchs_pre_norm_layer(fourth, x))
        return model.decoder.output(reader.norm(x)[-len(previous) :])

    assert_follows(task, model, oracle)


def test_with_sure_actions_the_superposition_is_a_plain_stack():
    push, pop, keep = torch.eye(3)
    actions = torch.stack([push, push, keep, push, pop, pop, push, pop, pop, pop])[None]
    values = torch.arange(1.0, 11)[None, :, None]
    tops, _ = run_stack(actions, values, values[:, :0])
    assert tops.flatten().tolist() == [1, 2, 2, 4, 2, 1, 7, 1, 0, 0]


def test_stack_attention_has_its_papers_size(data):
    _, model = build(
        data("question"), f"hg_stack_attention_lm --width {StackAttentionConfig.width}"
    )
    assert sum(weight.numel() for weight in model.parameters()) == pytest.approx(200_000, rel=0.05)


def test_the_stacks_attention_map_weighs_the_values_that_make_its_top(data):
    task, model = shaken(data, "hg_stack_attention_lm --layers 1")
    inputs = batch(task, [0])["net_input"]
    source, previous = inputs["src_tokens"], inputs["prev_output_tokens"]
    (layer,), normed = model.encoder.reader.layers, []
    layer.norm.register_forward_hook(lambda _, __, output: normed.append(output[0]))
    (_, of_source), (_, of_target) = model.attention_maps(source, previous)

    values, tops = layer.attention.values(normed[0]), stack_tops(layer.attention, normed[0])
    length = source.size(1)
    torch.testing.assert_close(of_source[0, 0] @ values[:length], tops[:length])
    with_start_token = torch.cat([values[:length], torch.ones(1, 50), values[length:]])
    torch.testing.assert_close(of_target[0, 0] @ with_start_token, tops[length - 1 :])


@pytest.mark.parametrize("arch", LANGUAGE_MODELS)
def test_a_language_model_is_trained_on_every_next_word_of_its_line(arch, data):
    task, model = shaken(data, f"{arch} --dropout 0" if "stack" in arch else arch)
    pairs, sample = task.dataset("valid"), batch(task)
    output = model.train()(**sample["net_input"])
    for n, targets in enumerate(model.get_targets(sample, output)):
        words = pairs.source.line(n)[:-1] + pairs.target.line(n)
        assert targets[targets != task.pad].tolist() == words
        states = model.encoder.reader(torch.tensor([[task.tgt_dict.bos(), *words[:-1]]]), None)[0]
        expected = model.decoder.output(states[0])
        torch.testing.assert_close(
            output[0][n, targets != task.pad], expected, atol=1e-5, rtol=1e-4
        )


def nested(shape, leaves):
    stack, leaves = [], iter(leaves)
    for mark in shape:
        stack.append(next(leaves) if mark == "." else (stack.pop(-2), stack.pop()))
    return stack[0]


def to_the_right(leaves):
    return (leaves[0], to_the_right(leaves[1:])) if leaves[1:] else leaves[0]


def up(part, node):
    if not isinstance(node, tuple):
        return part.embedding.weight[node]
    left, right = (up(part, child) for child in node)
    (a, b), (u, v) = (
        layer.weight.chunk(2, 1) for layer in (part.merge.gates, part.merge.candidate)
    )
    p, q, z_left, z_right, z = (a @ left + b @ right + part.merge.gates.bias).sigmoid().chunk(5)
    candidate = (u @ (p * left) + v @ (q * right) + part.merge.candidate.bias).tanh()
    return z_left * left + z_right * right + z * candidate


def down(model, node, state):
    if not isinstance(node, tuple):
        return model.output(state)[None]
    found = []
    for child, cell in zip(node, (model.left, model.right), strict=True):
        bias = torch.cat([torch.zeros(32), cell.bias])
        weights = torch.ones(48, 1), cell.gates.weight, bias, cell.gates.bias
        found.append(
            down(model, child, torch.gru_cell(torch.zeros(1, 1), state[None], *weights)[0])
        )
    return torch.cat(found)


@pytest.mark.parametrize("arch", TREES)
def test_tree_models_are_their_equations_by_plain_recursion(arch, data):
    task, model = shaken(data, arch)

    def oracle(source, previous, row):
        source_shape, target_shape = task.dataset("valid").shapes[row]
        read, written = nested(source_shape, source), nested(target_shape, previous)
        if arch == "hg_tree_encoder":
            root = up(model.encoder, read)
            return model.decoder.output(gru_states(model.decoder.cell, previous, root, True))
        if arch == "hg_tree_decoder":
            return down(model, written, gru_states(model.reader.cell, source)[-1])
        if arch == "hg_tree_right_branching":
            read, written = to_the_right(source), to_the_right(previous)
        return down(model, written, up(model, read))

    assert_follows(task, model, oracle)


def test_the_tree_encoder_is_told_nothing_of_the_output_and_can_search(data, tmp_path):
    folder, task = data("question", size=TINY, trees=True), "--task hg_source_tree"
    checkpoint = train(folder, tmp_path, f"{task} --arch hg_tree_encoder --width 16")
    greedy, searched, wide = (
        hypotheses(generate(folder, checkpoint, f"{task} --max-len-b 9 {flags}"))
        for flags in ("--beam 1", "--beam 1 --lenpen 0.9", "--beam 5")
    )
    assert greedy == searched and len(wide) == 10
    given = batch(shaken(data, "hg_tree_encoder")[0])["net_input"]
    assert given.keys() == {"src_tokens", "src_lengths", "source_trees", "prev_output_tokens"}


@pytest.mark.parametrize("arch", TREES)
def test_a_tree_model_names_its_task(arch, data):
    other = "hg_tree" if TREES[arch] != "hg_tree" else "hg_source_tree"
    with pytest.raises(InputError, match=f"needs --task {TREES[arch]}"):
        build(data("question", trees=True), arch, other)


@pytest.mark.parametrize("arch", [*LATER, *TREES])
def test_training_resumes_to_the_same_weights(arch, data, tmp_path):
    folder, weights = data("question", size=TINY, trees=True), []
    flags = f"--task {TREES.get(arch, 'hg_translation')} --arch {arch} --width 8 {QUICK}"
    for name, stops in (("whole", [3]), ("broken", [1, 3])):
        for stop in stops:
            config = configured(folder, flags)
            config.optimization.max_update, config.checkpoint.save_dir = stop, str(tmp_path / name)
            trainer.train(config, tmp_path / "log")
        weights.append(read_checkpoint(tmp_path / name / "checkpoint_last.pt")["model"])
    assert (tmp_path / "log").read_text().count("Loaded checkpoint") == 1
    torch.testing.assert_close(*weights, atol=0, rtol=0)
