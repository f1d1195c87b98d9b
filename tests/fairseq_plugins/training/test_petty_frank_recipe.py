"""The `paper` recipe against an oracle: the authors' models and loop, written with torch's own layers."""

import math

import pytest
import torch
from fairseq import tasks
from fairseq.trainer import Trainer
from torch import nn

import hiergen
from hiergen.fairseq_plugins.training import trainer
from hiergen.fairseq_plugins.training.job import TrainingJob
from hiergen.options.training import TrainOptions
from hiergen.preprocess.dataset import Dataset

from fixtures.fairseq_commands import generate, hypotheses
from fixtures.files import TINY, lines
from fixtures.models import SEVEN

START, PAD, WIDTH = 0, 1, 32


class Recurrent(nn.Module):
    def __init__(self, words, cell, attention):
        super().__init__()
        kind, self.attention = {"gru": nn.GRU, "lstm": nn.LSTM}[cell], attention
        self.source, self.target = nn.Embedding(words, WIDTH), nn.Embedding(words, WIDTH)
        self.encoder, self.decoder = kind(WIDTH, WIDTH), kind(WIDTH * (1 + bool(attention)), WIDTH)
        self.w, self.u = nn.Linear(WIDTH, WIDTH), nn.Linear(WIDTH, WIDTH)
        self.v, self.output = nn.Parameter(torch.rand(WIDTH)), nn.Linear(WIDTH, words)

    def forward(self, source, fed):
        """The logits after the last of `fed`. One sentence at a time, so that there is no padding."""
        encoded, state = self.encoder(self.source(source))
        for word in fed:
            x, h = self.target(word).relu(), (state[0] if isinstance(state, tuple) else state)[0]
            if self.attention:
                keys, query = self.w(encoded), self.u(h)
                scores = (
                    (keys + query).tanh() @ self.v if self.attention == "additive" else keys @ query
                )
                x = torch.cat([x, scores.softmax(0) @ encoded])
            new, state = self.decoder(x[None], state)
        return self.output(new[0])

    def weights_of(self, ours):
        found = {"source.weight": ours.encoder.cell.embedding.weight}
        found["target.weight"] = ours.decoder.cell.embedding.weight
        for name in ("encoder", "decoder"):
            cell = getattr(ours, name).cell
            parts = {
                "weight_ih": torch.cat([w for w in (cell.input, cell.context) if w is not None], 1),
                "weight_hh": cell.recurrent,
                "bias_ih": cell.bias,
                "bias_hh": torch.cat(
                    [b for b in (cell.second_bias, cell.candidate_bias) if b is not None]
                ),
            }
            found |= {f"{name}.{part}_l0": weight for part, weight in parts.items()}
        if attention := ours.encoder.attention:
            found |= attention.key.state_dict(prefix="w.") | attention.query.state_dict(prefix="u.")
            found |= {"v": attention.vector.weight[0]} if attention.vector else {}
        return found | ours.decoder.output.state_dict(prefix="output.")


class Transformer(nn.Module):
    def __init__(self, words, width=WIDTH, dropout=0.0):
        super().__init__()
        self.source, self.target = nn.Embedding(words, width), nn.Embedding(words, width)
        layer = nn.TransformerEncoderLayer(width, 4, dropout=dropout)
        self.encoder = nn.TransformerEncoder(layer, 3, enable_nested_tensor=False)
        self.decoder = nn.TransformerDecoder(nn.TransformerDecoderLayer(width, 4, dropout=0.0), 3)
        self.output = nn.Linear(width, words)
        waves = [
            [(math.sin, math.cos)[i % 2](p / 10000 ** (i // 2 * 2 / width)) for i in range(width)]
            for p in range(40)
        ]
        self.waves = torch.tensor(waves)

    def encode(self, source):
        return self.encoder(self.source(source) + self.waves[: len(source)])

    def forward(self, source, fed):
        mask, fed = nn.Transformer.generate_square_subsequent_mask(len(fed)), torch.stack(fed)
        x = self.target(fed) + self.waves[: len(fed)]
        return self.output(self.decoder(x, self.encode(source), tgt_mask=mask)[-1])

    def weights_of(self, ours):
        found = ours.decoder.output.state_dict(prefix="output.")
        for name, embedding in (("encoder", "source"), ("decoder", "target")):
            stack = getattr(ours, name).stack
            found[f"{embedding}.weight"] = stack.embedding.weight
            for n, layer in enumerate(stack.layers):
                parts = {"self_attn.in_proj_": [layer.qkv], "self_attn.out_proj.": [layer.self_out]}
                parts |= {"linear1.": [layer.expand], "linear2.": [layer.contract]}
                parts |= {f"norm{k}.": [norm] for k, norm in enumerate(layer.norms, 1)}
                if name == "decoder":
                    parts["multihead_attn.in_proj_"] = [
                        layer.cross_query,
                        ours.encoder.keys_and_values[n],
                    ]
                    parts["multihead_attn.out_proj."] = [layer.cross_out]
                for part, modules in parts.items():
                    for kind in ("weight", "bias"):
                        joined = torch.cat([getattr(module, kind) for module in modules])
                        found[f"{name}.layers.{n}.{part}{kind}"] = joined
        return found


def oracle_of(arch, model, **settings):
    words, (cell, _, attention) = len(model.decoder.dictionary), arch[3:].partition("_")
    oracle = (
        Transformer(words, **settings)
        if cell == "transformer"
        else Recurrent(words, cell, attention)
    )
    missing = oracle.load_state_dict(oracle.weights_of(model), strict=False)
    assert not missing.unexpected_keys and {key[0] for key in missing.missing_keys} <= set("wuv")
    return oracle


def loss_of(oracle, sample, forced):
    """Fed marker, start, w1 ... wn, and scored on start, w1 ... wn, end; a mean over tokens."""
    losses = []
    for source, target in zip(sample["net_input"]["src_tokens"], sample["target"], strict=True):
        marker, *words = target[target != PAD]
        fed = [marker]
        for gold in (torch.tensor(START), *words):
            logits = oracle(source[source != PAD], fed)
            losses.append(nn.functional.cross_entropy(logits, gold))
            fed.append(
                gold if forced else logits.index_fill(0, torch.tensor(PAD), -math.inf).argmax()
            )
    return torch.stack(losses).mean()


@pytest.fixture
def folder(data):
    return data("question", size=TINY, marker="decoder", punctuation=False)


def fairseqs_trainer(folder, arch, tmp_path, **options):
    dataset, options = Dataset.open(folder), TrainOptions(recipe="paper", device="cpu", **options)
    config = trainer.parse(
        TrainingJob.of(arch, options, dataset, dataset.task()).arguments(tmp_path)
    )
    (task := tasks.setup_task(config.task)).load_dataset("train")
    torch.manual_seed(0)
    return Trainer(
        config, task, task.build_model(config.model), task.build_criterion(config.criterion)
    )


@pytest.mark.parametrize("forced", [True, False], ids=["teacher forcing", "own outputs"])
@pytest.mark.parametrize("arch", SEVEN)
def test_from_the_same_weights_come_the_same_losses(arch, forced, folder, tmp_path):
    options = {"width": WIDTH, "teacher_forcing": float(forced), "dropout": 0.0}
    ours = fairseqs_trainer(folder, arch, tmp_path, **options)
    oracle, rows = oracle_of(arch, ours.get_model()), ours.task.dataset("train")
    descent, start = torch.optim.SGD(oracle.parameters(), 0.01), oracle_of(arch, ours.get_model())
    for update in range(3):
        sample = rows.collater([2 * update, 2 * update + 1])
        assert (sample["target"] == PAD).any() or update
        descent.zero_grad()
        (loss := loss_of(oracle, sample, forced)).backward()
        descent.step()
        assert ours.train_step([sample])["loss"] == pytest.approx(loss.item(), abs=2e-5)
    assert ours.valid_step(sample)["loss"] == pytest.approx(
        loss_of(oracle, sample, False).item(), abs=2e-5
    )
    # Each weight has moved as theirs has, which three losses at this rate would hardly show.
    for name, weight in oracle.weights_of(ours.get_model()).items():
        moved, theirs = (w - start.state_dict()[name] for w in (weight, oracle.state_dict()[name]))
        torch.testing.assert_close(moved, theirs, atol=1e-6, rtol=1e-2, msg=name)


@pytest.mark.parametrize("arch", ["hg_transformer", "hg_gru_additive", "hg_lstm_multiplicative"])
def test_weights_start_as_torchs_do(arch, folder, tmp_path, monkeypatch):
    monkeypatch.setitem(globals(), "WIDTH", 256)
    model = fairseqs_trainer(folder, arch, tmp_path, width=256).get_model()
    words, (cell, _, attention) = len(model.decoder.dictionary), arch[3:].partition("_")
    fresh = Transformer(words, 256) if cell == "transformer" else Recurrent(words, cell, attention)
    ours = fresh.weights_of(model)
    for name, weight in ours.items():
        theirs = fresh.state_dict()[name]
        found, expected = ([w.mean().item(), w.std().item()] for w in (weight, theirs))
        assert found == pytest.approx(expected, abs=6 * expected[1] / weight.numel() ** 0.5), name
        assert torch.equal(weight, ours[name.replace("layers.2", "layers.0")]), name


def test_dropout_is_where_torchs_encoder_has_it_and_nowhere_else(folder, tmp_path, monkeypatch):
    options = {"width": WIDTH, "teacher_forcing": 1.0, "fairseq_args": "--plain"}
    ours = fairseqs_trainer(folder, "hg_transformer", tmp_path, **options)
    model, inputs = ours.get_model().train(), ours.task.dataset("train").collater([0])["net_input"]
    dropped = []
    monkeypatch.setattr(
        "hiergen.fairseq_plugins.kernels.layer.dropout",
        lambda x, rate: (
            (
                rate
                and dropped.append(
                    (rate, x.shape[-1:] if x.dim() == 3 else x.shape[1:], bool(x.min() >= 0))
                )
            )
            or x
        ),
    )
    monkeypatch.setattr(
        "hiergen.fairseq_plugins.architectures.layers.dropout",
        lambda x, rate: (rate and dropped.append("embeddings")) or x,
    )
    model(**inputs)
    n = inputs["src_tokens"].size(1)
    weights, sublayer, rectified = (
        (0.1, (4, n, n), True),
        (0.1, (WIDTH,), False),
        (0.1, (2048,), True),
    )
    assert dropped == [weights, sublayer, rectified, sublayer] * 3


@pytest.mark.parametrize("arch", ["hg_transformer", "hg_lstm_additive"])
def test_our_decoding_and_fairseqs_are_the_oracles(arch, folder, tmp_path):
    from fixtures.models import load_trained

    options = {"width": WIDTH, "lr": 0.05 if arch == "hg_transformer" else 0.5, "max_updates": 60}
    hiergen.run(folder, arch, tmp_path, recipe="paper", **options)
    trained, written = (
        load_trained(tmp_path / "checkpoint.pt", folder / "bin"),
        lines(tmp_path / "predictions/test.txt"),
    )
    oracle, words = oracle_of(arch, trained.model), trained.task.tgt_dict
    for source, target, output in list(
        zip(lines(folder / "test.src"), lines(folder / "test.tgt"), written, strict=True)
    )[:3]:
        source = words.encode_line(source, add_if_not_exist=False).long()
        fed = list(torch.tensor([words.index(target.split()[0]), START]))
        for word in output.split():
            fed.append(oracle(source, fed).argmax())
            assert words[fed[-1]] == word
    assert any(written)
    flags = "--beam 1 --prefix-size 1 --max-len-a 2 --max-len-b 10 --batch-size 1"
    stock = hypotheses(generate(folder, tmp_path / "checkpoint.pt", flags))
    shown = [
        [word for word in line.split() if word != "<s>"] for line in written
    ]  # as fairseq prints
    assert [stock[str(row)].split()[1:] for row in range(10)] == shown


def test_their_anaphora_has_names_alone_and_an_eighth_of_reflexives(data):
    rows = lines(
        data("anaphora", variant="names", size="train=14700,valid=10,test=10,gen=10") / "train.src"
    )
    assert not any("the " in row for row in rows) and len(set(rows)) < len(rows)
    assert sum("self" in row for row in rows) / len(rows) == pytest.approx(0.12, abs=0.01)
