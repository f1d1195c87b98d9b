"""Training and decoding on a GPU, held to the CPU's results. Skipped where torch finds none."""

import csv

import pytest
import torch
from fairseq import utils

import hiergen
from hiergen.fairseq_plugins.training import stopping

from fixtures.files import command, lines, write
from fixtures.models import (
    ENCODERS,
    LATER,
    SEVEN,
    TREES,
    VARIANTS,
    batch,
    build,
    load_trained,
    outputs_and_gradients,
)

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def without_padding(model, _, inputs, output):
    """A language model also predicts after the source's padding, where no loss is taken."""
    sample = {"net_input": inputs, "target": inputs["prev_output_tokens"]}
    counted = model.get_targets(sample, output) != model.decoder.dictionary.pad()
    return output[0] * counted.unsqueeze(2), None


@pytest.mark.parametrize(
    ("dataset", "task_name", "arch"),
    [
        ("question", "hg_translation", f"{arch} --dropout 0")
        for arch in SEVEN[:1] + VARIANTS + LATER[:1]
    ]
    + [("question", "hg_translation", arch) for arch in SEVEN[1:] + LATER[1:]]
    + [("question", task, arch) for arch, task in TREES.items()]
    + [("anbncn", "hg_next_symbol", arch) for arch in ENCODERS]
    + [("ww", "hg_classify", arch) for arch in ENCODERS],
)
def test_outputs_and_gradients_equal_the_cpus(dataset, task_name, arch, data):
    folder = data(dataset, trees=True) if arch in TREES else data(dataset)
    found = []
    for device in ("cpu", "cuda"):
        task, model = build(folder, arch, task_name)
        if arch.startswith("hg_transformer_lm"):
            model.register_forward_hook(without_padding, with_kwargs=True)
        for rows in (range(5), [1] * 25):  # padded, and not
            inputs = batch(task, rows)["net_input"]
            inputs = utils.move_to_cuda(inputs) if device == "cuda" else inputs
            found.append(outputs_and_gradients(model.to(device).train(), inputs))
    torch.testing.assert_close(found[2:], found[:2], atol=2e-3, rtol=1e-3, check_device=False)


@pytest.mark.parametrize(
    ("dataset", "arch", "options"),
    [("question", arch, {}) for arch in ("hg_transformer_lm", *TREES, *SEVEN, *LATER)]
    + [("question", arch, {"precision": "bf16"}) for arch in ("hg_transformer", "hg_lstm_additive")]
    + [("question", arch, {"recipe": "paper"}) for arch in ("hg_transformer", "hg_gru_additive")]
    + [(name, "hg_encoder_transformer", {}) for name in ("ww", "anbn")]
    + [("anbn", "hg_encoder_lstm", {"precision": "bf16"})],
)
def test_model_trained_on_a_gpu_predicts_the_same_on_a_cpu(dataset, arch, options, data, tmp_path):
    folder = data(dataset, trees=True) if arch in TREES else data(dataset)
    result = hiergen.run(
        folder, arch, tmp_path, width=32, max_updates=40, curve_every=20, **options
    )
    assert (result["device"], result["status"]) == (torch.cuda.get_device_name(), "done")
    trained = load_trained(tmp_path / "checkpoint.pt", folder / "bin")
    on_cpu = [" ".join(words) for words in trained.task.predict_split(trained.model, "test")]
    on_gpu = lines(tmp_path / "predictions/test.txt")
    same = sum(ours == theirs for ours, theirs in zip(on_cpu, on_gpu, strict=True))
    assert same >= 0.98 * len(on_gpu)  # a model this raw has near ties


@pytest.mark.parametrize("recipe", ["fast", "paper"])
def test_interrupted_run_resumes_to_the_same_loss(recipe, data, tmp_path, monkeypatch):
    options = {"width": 16, "max_updates": 520, "validate_every": 160, "recipe": recipe}
    whole = hiergen.run(data("question"), "hg_gru", tmp_path / "whole", **options)
    after_update = stopping.Stopping.after_update

    def interrupt(self, weights, updates):
        if updates == 515:
            raise KeyboardInterrupt
        after_update(self, weights, updates)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(stopping.Stopping, "after_update", interrupt)
        hiergen.run(data("question"), "hg_gru", tmp_path / "broken", **options)
    resumed = hiergen.run(data("question"), "hg_gru", tmp_path / "broken", **options)
    assert "Loaded checkpoint" in (tmp_path / "broken/train.log").read_text()
    assert resumed["valid_loss"] == pytest.approx(whole["valid_loss"], rel=1e-3)


def test_workers_of_a_sweep_share_the_gpu(tmp_path):
    experiment = write(
        tmp_path / "e.toml",
        'tasks = ["anbn"]\narchs = ["hg_encoder_lstm"]\nseeds = [1, 2]\nmax_updates = 10',
    )
    command("hiergen", "sweep", experiment, "--out", tmp_path / "out", "--jobs", 2)
    runs = csv.DictReader(lines(tmp_path / "out/runs.csv"))
    assert [run["device"] for run in runs] == [torch.cuda.get_device_name()] * 2
