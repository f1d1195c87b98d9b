"""The recipes' values, as fairseq finally has them, against docs/training.md and the papers."""

import pytest
import torch

import hiergen
from hiergen.fairseq_plugins.training.job import TrainingJob
from hiergen.options.training import TrainOptions
from hiergen.preprocess.dataset import Dataset

from fixtures.files import TINY

FAST = (
    "optimizer=hg_adamw adam_beta2=0.98 clip_norm=1.0 weight_decay=0.0 batch_size=32 max_update=5000 "
    "lr_scheduler=polynomial_decay warmup_updates=60 total_num_update=5000 stop_accuracy=0.98 "
    "average_weights=0.98 validate_interval_updates=125 mixed_lengths=False"
)
PETTY_AND_FRANK = (
    "optimizer=hg_sgd lr=[0.01] lr_scheduler=fixed clip_norm=0.0 batch_size=5 max_epoch=100 max_update=0 "
    "teacher_forcing=0.5 stop_patience=7 stop_delta=0.005 stop_accuracy=0.0 average_weights=0.0 "
    "torch_defaults=True free_running_valid=True"
)
WANG = (
    "optimizer=hg_adamw adam_beta2=0.999 weight_decay=0.01 batch_size=32 mixed_lengths=True "
    "max_epoch=10000"
)


@pytest.mark.parametrize(
    ("task", "arch", "recipe", "expected"),
    [
        (
            "question",
            "hg_transformer",
            "fast",
            f"{FAST} lr=[0.001] dropout=0.0 layers=3 heads=4 width=128",
        ),
        (
            "question",
            "hg_gru",
            "fast",
            f"{FAST} lr=[0.002] memory_bias=2.5 validate_interval_updates=250",
        ),
        ("question", "hg_lstm_additive", "fast", f"{FAST} lr=[0.003] memory_bias=0.0 width=256"),
        ("question", "hg_gru_multiplicative", "fast", f"{FAST} lr=[0.0008] teacher_forcing=1.0"),
        ("question", "hg_tree_gru", "fast", f"{FAST} lr=[0.001]"),
        ("question", "lstm", "fast", f"{FAST} lr=[0.001]"),
        ("question", "transformer", "fast", f"{FAST} lr=[0.0003] dropout=0.1"),
        (
            "question",
            "hg_pretrained",
            "fast",
            "lr=[0.001] batch_size=16 warmup_updates=10 average_weights=0.0",
        ),
        ("ww", "hg_encoder_lstm", "fast", f"{FAST} lr=[0.002] width=64 mixed_lengths=True"),
        (
            "anbn",
            "hg_encoder_transformer",
            "fast",
            "lr=[0.01] max_update=3000 stop_accuracy=1.0 stop_loss=0.001",
        ),
        (
            "question",
            "hg_transformer",
            "paper",
            f"{PETTY_AND_FRANK} ffn_width=2048 dropout=0.1 decoder_dropout=0.0",
        ),
        ("question", "hg_lstm", "paper", f"{PETTY_AND_FRANK} width=256 memory_bias=0.0"),
        (
            "ww",
            "hg_encoder_transformer",
            "paper",
            f"{WANG} lr=[0.001] width=64 stop_patience=10 positions=sinusoidal",
        ),
        (
            "anbn",
            "hg_encoder_transformer",
            "paper",
            f"{WANG} lr=[0.01] width=32 stop_patience=400 positions=none",
        ),
        ("crossing", "hg_encoder_lstm", "paper", f"{WANG} stop_patience=20 stop_delta=0.0001"),
    ],
)
def test_a_recipe_has_the_documented_values(task, arch, recipe, expected, data):
    dataset = Dataset.open(data(task, size=TINY) if task == "question" else data(task))
    settings = TrainingJob.of(arch, TrainOptions(recipe=recipe), dataset, dataset.task()).settings
    expected = dict(pair.split("=") for pair in expected.split())
    assert {name: str(settings[name]) for name in expected} == expected


def test_paper_stops_once_settled_unless_training_is_watched(data, tmp_path):
    def trained(name, **options):
        flags = "--stop-delta 9 --stop-patience 2 --width 32"  # the first loss is already below 9
        folder = data("question", size=TINY)
        result = hiergen.run(
            folder, "hg_gru", tmp_path / name, recipe="paper", fairseq_args=flags, **options
        )
        return result["updates"], torch.load(tmp_path / name / "checkpoint.pt", weights_only=False)

    updates, settled = trained("settled")
    for option in ("curve_every", "keep_every"):
        all_updates, waited = trained(option, **{option: 1000})
        assert (updates, all_updates) == (60, 180)
        torch.testing.assert_close(settled["model"], waited["model"], rtol=0, atol=0)
