"""`--recipe grokking`, against Murty et al.'s model and training loop written out in plain torch."""

import math
from collections import Counter

import pytest
import torch
from fairseq import tasks
from fairseq.trainer import Trainer
from torch import nn

from hiergen.fairseq_plugins.training import trainer
from hiergen.fairseq_plugins.training.job import TrainingJob
from hiergen.options.training import TrainOptions
from hiergen.preprocess.dataset import Dataset

from fixtures import models
from fixtures.files import TINY

SMALL = {"width": 16, "ffn_width": 32, "heads": 2, "layers": 2}
OPENED = [f"hg_transformer{kind} --start-token" for kind in ("", "_lm", "_prefix_lm")]


def job_for(folder, arch="hg_transformer_lm", **options):
    dataset = Dataset.open(folder)
    options = TrainOptions(recipe="grokking", device="cpu", **options)
    return TrainingJob.of(arch, options, dataset, dataset.task())


def set_up(data, tmp_path, **options):
    config = trainer.parse(job_for(data("question", size=TINY), **options).arguments(tmp_path))
    task = tasks.setup_task(config.task)
    task.load_dataset("train")
    torch.manual_seed(0)
    model = task.build_model(config.model)
    return task, model, Trainer(config, task, model, task.build_criterion(config.criterion))


def summed_loss(weights, line):
    """Of every next token of one line."""

    def through(name, x):
        return nn.functional.linear(x, weights[f"{name}.weight"], weights.get(f"{name}.bias"))

    def normed(name, x):
        return nn.functional.layer_norm(x, [16], weights[f"{name}.weight"], weights[f"{name}.bias"])

    length = len(line) - 1
    waves = [
        [(math.sin, math.cos)[i % 2](p / 10000 ** (i // 2 * 2 / 16)) for i in range(16)]
        for p in range(length)
    ]
    x = weights["encoder.stack.embedding.weight"][line[:-1]] * 16**0.5 + torch.tensor(waves)
    future = nn.Transformer.generate_square_subsequent_mask(length)
    for layer in ("encoder.stack.layers.0", "encoder.stack.layers.1"):
        q, k, v = through(f"{layer}.qkv", x).view(length, 3, 2, 8).permute(1, 2, 0, 3)
        heads = (q @ k.mT / 8**0.5 + future).softmax(2) @ v
        x = normed(f"{layer}.norms.0", x + through(f"{layer}.self_out", torch.cat([*heads], 1)))
        change = through(f"{layer}.contract", through(f"{layer}.expand", x).relu())
        x = normed(f"{layer}.norms.1", x + change)
    logits = through("decoder.output", x)
    return nn.functional.cross_entropy(logits, torch.tensor(line[1:]), reduction="sum")


def test_updates_are_those_of_their_loop(data, tmp_path):
    task, model, ours = set_up(data, tmp_path, dropout=0.0, **SMALL)
    model.decoder.output.weight.data *= 3  # so that the gradients are large enough to be clipped
    weights = {k: w.detach().clone().requires_grad_() for k, w in model.named_parameters()}
    start, pairs = {k: w.detach().clone() for k, w in weights.items()}, task.dataset("train")
    optimiser = torch.optim.AdamW(weights.values(), betas=(0.9, 0.999), eps=1e-7, weight_decay=0)
    for step, update in enumerate((0, 2_500, 10_000, 155_000, 299_999)):
        rows = list(range(8 * step, 8 * step + 8))
        ours.set_num_updates(update)
        ours.train_step([pairs.collater(rows)])

        rate = 1e-4 * min(update / 10_000, (2_000_000 - update) / 1_990_000)
        lines = [
            [task.src_dict.bos(), *pairs.source.line(n)[:-1], *pairs.target.line(n)] for n in rows
        ]
        loss = sum(summed_loss(weights, line) for line in lines) / sum(len(x) - 1 for x in lines)
        optimiser.zero_grad()
        loss.backward()
        assert nn.utils.clip_grad_norm_(weights.values(), 1.0) > 1  # or clipping goes untested
        optimiser.param_groups[0]["lr"] = rate
        optimiser.step()
    for name, weight in model.named_parameters():
        moved, expected = weight - start[name], weights[name] - start[name]
        torch.testing.assert_close(moved, expected, atol=1e-6, rtol=0, msg=name)
        state, wanted = ours.optimizer.optimizer.state[weight], optimiser.state[weights[name]]
        torch.testing.assert_close(state["exp_avg"], wanted["exp_avg"], atol=1e-6, rtol=1e-3)
    assert ours.optimizer.param_groups[0]["eps"] == 1e-7


def test_the_full_model_has_their_shape_and_initialisation(data, tmp_path):
    task, model, _ = set_up(data, tmp_path)
    stack, words = model.encoder.stack, len(task.src_dict)
    layer = 4 * 512 * 512 + (2 * 512 * 2048 + 2048 + 512) + 4 * 512
    assert sum(w.numel() for w in model.parameters()) == 6 * layer + words * (512 + 513)
    matrices = [stack.embedding.weight]
    for own in stack.layers:
        matrices += [
            *own.qkv.weight.chunk(3),
            own.self_out.weight,
            own.expand.weight,
            own.contract.weight,
        ]
    for matrix in matrices:
        bound = math.sqrt(6 / sum(matrix.shape))
        found = matrix.abs().max().item(), matrix.std().item()
        assert found == pytest.approx((bound, bound / math.sqrt(3)), rel=0.02)
    assert len({matrix[4, 4].item() for matrix in matrices}) == len(matrices)
    assert model.config.heads == 8


def test_dropout_sits_on_the_sum_the_attention_the_relu_and_each_sublayer(
    data, tmp_path, monkeypatch
):
    task, model, _ = set_up(data, tmp_path, fairseq_args="--plain", **SMALL)
    dropped = Counter()

    def watched(x, rate):
        dropped[x.dim(), x.size(-1), rate] += 1
        return x

    for module in ("architectures.layers", "kernels.layer"):
        monkeypatch.setattr(f"hiergen.fairseq_plugins.{module}.dropout", watched)
    source = task.dataset("train").collater([0])["net_input"]["src_tokens"]
    model.train().encoder(source)
    assert dropped == {(3, 16, 0.1): 1 + 2 * 2, (4, source.size(1), 0.1): 2, (3, 32, 0.1): 2}


@pytest.mark.parametrize(
    ("arch", "options", "expected"),
    [
        ("hg_transformer", {}, "objective=lm batch_size=8 mixed_lengths=True max_update=300000"),
        ("hg_transformer", {"max_updates": 9}, "warmup_updates=10000 total_num_update=2000000"),
        ("hg_transformer_prefix_lm", {}, "objective=prefix-lm stop_accuracy=0.0 stop_patience=0"),
        ("hg_gru_lm", {}, "width=512 layers=1 lr=[0.0001] average_weights=0.0"),
    ],
)
def test_settings(arch, options, expected, data):
    settings = job_for(data("question", size=TINY), arch, **options).settings
    expected = dict(pair.split("=") for pair in expected.split())
    assert {name: str(settings[name]) for name in expected} == expected


@pytest.mark.parametrize("arch", OPENED)
def test_a_start_token_keeps_what_holds_of_every_model(arch, data):
    arch += " --murty-defaults"
    models.assert_steps_equal_the_full_pass(arch, data)
    models.assert_padding_changes_nothing(arch, data)


def test_the_first_output_word_has_the_attention_of_the_sources_last(data):
    task, model = models.build(data("question"), "hg_transformer_lm --start-token --layers 1")
    inputs = models.batch(task, [0])["net_input"]
    (_, source), (_, own) = model.attention_maps(inputs["src_tokens"], inputs["prev_output_tokens"])
    assert torch.equal(own[:, :, 0, : source.size(3)], source[:, :, -1])
    assert not own[:, :, :, source.size(3)].any()  # fairseq's start is no part of the line
    torch.testing.assert_close(own.sum(3), torch.ones(own.shape[:3]))
