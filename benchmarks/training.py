"""Examples a second under fairseq's trainer, and the overhead of an epoch on a tiny dataset."""

import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from statistics import geometric_mean
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from fairseq import tasks
from fairseq.trainer import Trainer

from benchmarks.bench import Bench, Figures
from benchmarks.timing import cpu_seconds, rate, ratio, spread
from hiergen.fairseq_plugins.objectives.supervised import Supervised
from hiergen.fairseq_plugins.training import trainer
from hiergen.fairseq_plugins.training.job import TrainingJob, as_arguments
from hiergen.fairseq_plugins.training.optimizers import FusedOptimizer
from hiergen.options.training import TrainOptions
from hiergen.preprocess.dataset import Dataset

EXAMPLES_A_ROUND = 512
MATRIX_SIZE = 768

STOCK_TRAINING = "--optimizer adam --lr 1e-3 --clip-norm 1 --num-workers 0 --cpu"
STOCK_TRANSFORMER = (
    "--arch transformer "
    "--encoder-layers 3 --encoder-attention-heads 4 "
    "--encoder-embed-dim 128 --encoder-ffn-embed-dim 512 "
    "--decoder-layers 3 --decoder-attention-heads 4 "
    "--decoder-embed-dim 128 --decoder-ffn-embed-dim 512"
)
STOCK_LSTM = (
    "--arch lstm --encoder-embed-dim 256 --decoder-embed-dim 256 "
    "--decoder-out-embed-dim 256 --dropout 0"
)
ATTENTIONAL = (
    "hg_gru_additive",
    "hg_gru_multiplicative",
    "hg_lstm_additive",
    "hg_lstm_multiplicative",
)
# The flags of each stock model, and the options of our models that are compared with it.
COMPARISONS: dict[str, list[dict[str, Any]]] = {
    f"{STOCK_TRANSFORMER} --dropout 0": [{"arch": "hg_transformer"}],
    f"{STOCK_TRANSFORMER} --dropout 0.1": [{"arch": "hg_transformer", "dropout": 0.1}],
    f"{STOCK_LSTM} --decoder-attention 0": [{"arch": "hg_lstm"}, {"arch": "hg_gru"}],
    f"{STOCK_LSTM} --decoder-attention 1": [{"arch": arch} for arch in ATTENTIONAL],
}
ENCODERS = ("hg_encoder_transformer", "hg_encoder_transformer_2x4", "hg_encoder_lstm")

# The methods in which an epoch does its real work. All other time is overhead.
WORKING_METHODS = (
    (Supervised, "train_step"),
    (Supervised, "optimizer_step"),
    (FusedOptimizer, "clip_grad_norm"),
    (Supervised, "valid_step"),
)
WARM_UP_EPOCHS = 10


def our_flags(dataset: Dataset, arch: str, **options: Any) -> dict[str, Any]:
    """Return the flags with which `hiergen run` would train this model on a CPU."""
    job = TrainingJob.of(arch, TrainOptions(device="cpu", **options), dataset, dataset.task())
    return job.flags | job.machine_flags()


class Trainee:
    """A model under fairseq's trainer, with its training data."""

    def __init__(self, dataset: Dataset, arguments: list[str]) -> None:
        config = trainer.parse([str(dataset.folder / "bin"), *arguments])
        task = tasks.setup_task(config.task)
        task.load_dataset("train")
        self.data = task.dataset("train")
        model = task.build_model(config.model)
        criterion = task.build_criterion(config.criterion)
        self.trainer = Trainer(config, task, model, criterion)

    def batches(self, batch_size: int) -> list[np.ndarray]:
        """Return the row numbers of one round's batches, from evenly spaced quantiles of length."""
        by_length = np.argsort(self.data.source.sizes, kind="stable")
        count = EXAMPLES_A_ROUND // batch_size
        batches = []
        for number in range(count):
            quantile = (number + 0.5) / count
            start = int(quantile * (len(by_length) - batch_size))
            batches.append(by_length[start : start + batch_size])
        return batches

    def train(self, batches: list[np.ndarray]) -> None:
        """Collate each batch of row numbers, and make one update on it."""
        for batch in batches:
            sample = self.data.collater([self.data[row] for row in batch])
            self.trainer.train_step([sample])


def peak(bench: Bench) -> Figures:
    """Find how fast this core multiplies matrices, which bounds every other figure."""
    return {"fp32": {"gflop_a_second": spread([_gigaflops() for _ in range(bench.rounds)])}}


def _gigaflops() -> float:
    """Return the speed of the quickest of eight matrix products, in GFLOP a second."""
    matrix = torch.randn(MATRIX_SIZE, MATRIX_SIZE)
    seconds = min(cpu_seconds(torch.matmul, matrix, matrix) for _ in range(8))
    operations = 2 * MATRIX_SIZE**3
    return operations / seconds / 1e9


def against_stock(bench: Bench) -> Figures:
    """Compare the training speed of our models with that of the nearest in stock fairseq."""
    dataset = bench.dataset("question")
    figures: dict[str, Any] = {}
    for stock_flags, our_models in COMPARISONS.items():
        figures |= _compare_with_stock_model(dataset, stock_flags, our_models, bench.rounds)
    speedups = [figures[arch]["times_stock"]["median"] for arch in ATTENTIONAL]
    figures["attentional, geometric mean"] = {"times_stock": geometric_mean(speedups)}
    return figures


def _compare_with_stock_model(
    dataset: Dataset, stock_flags: str, our_models: list[dict[str, Any]], rounds: int
) -> Figures:
    """Time one stock model and some of ours, on the batches of the first of ours."""
    ours = {}
    for options in our_models:
        name = " ".join(str(value) for value in options.values())
        ours[name] = Trainee(dataset, as_arguments(our_flags(dataset, **options)))
    batch_size = our_flags(dataset, **our_models[0])["batch_size"]
    batches = next(iter(ours.values())).batches(batch_size)
    stock = Trainee(dataset, f"{stock_flags} {STOCK_TRAINING} --batch-size {batch_size}".split())

    trainees = {"stock": stock, **ours}
    for trainee in trainees.values():
        trainee.train(batches[-2:])  # to warm up
    seconds = _time_by_turns(trainees, batches, rounds)

    figures: Figures = {}
    for name in ours:
        figures[name] = {
            "examples_a_second": rate(EXAMPLES_A_ROUND, seconds[name]),
            "stock_examples_a_second": rate(EXAMPLES_A_ROUND, seconds["stock"]),
            "times_stock": ratio(seconds["stock"], seconds[name]),
        }
    return figures


def _time_by_turns(
    trainees: dict[str, Trainee], batches: list[np.ndarray], rounds: int
) -> dict[str, list[float]]:
    """Return the CPU time that each trainee takes on the batches, in each round."""
    seconds: dict[str, list[float]] = {name: [] for name in trainees}
    for _ in range(rounds):
        for name, trainee in trainees.items():
            seconds[name].append(cpu_seconds(trainee.train, batches))
    return seconds


def encoder_only(bench: Bench) -> Figures:
    """Compare each encoder-only model with its plain twin, since stock fairseq has no such model."""
    dataset = bench.dataset("crossing")
    figures: Figures = {}
    for arch in ENCODERS:
        flags = our_flags(dataset, arch=arch)
        trainees = {
            "tuned": Trainee(dataset, as_arguments(flags | {"plain": False})),
            "plain": Trainee(dataset, as_arguments(flags | {"plain": True})),
        }
        batches = trainees["tuned"].batches(flags["batch_size"])[::4]
        for trainee in trainees.values():
            trainee.train(batches)  # to warm up
        seconds = _time_by_turns(trainees, batches, bench.rounds)
        examples = sum(len(batch) for batch in batches)
        figures[arch] = {
            "examples_a_second": rate(examples, seconds["tuned"]),
            "times_plain_twin": ratio(seconds["plain"], seconds["tuned"]),
        }
    return figures


def epoch_overhead(bench: Bench) -> Figures:
    """Find the share of the time that is overhead, when epochs are tiny.

    This is the thesis's recipe on anbn: 39 strings, and a validation after each epoch.
    """
    dataset = bench.dataset("anbn")
    overhead = []
    overhead_with_validation = []
    for number in range(bench.slow_rounds):
        seconds = _profile_training(dataset, bench.scratch / f"anbn-{number}")
        working = sum(seconds[method] for _, method in WORKING_METHODS)
        overhead.append(1 - working / seconds["total"])
        overhead_with_validation.append(1 - (working - seconds["valid_step"]) / seconds["total"])
    return {
        "anbn": {
            "outside_forward_backward_update": spread(overhead),
            "with_validation_counted_outside": spread(overhead_with_validation),
        }
    }


def _profile_training(dataset: Dataset, save_dir: Path) -> Counter[str]:
    """Train on anbn, and return the CPU seconds in each of WORKING_METHODS and in "total".

    They cover the 250 epochs after the warm-up, which save one checkpoint.
    """
    flags = our_flags(dataset, arch="hg_encoder_transformer", recipe="paper", max_updates=510)
    flags |= {"save_dir": save_dir, "log_format": "simple", "no_epoch_checkpoints": True}
    config = trainer.parse([str(dataset.folder / "bin"), *as_arguments(flags)])
    seconds: Counter[str] = Counter()
    snapshots = []

    def take_snapshot(*_: object) -> None:
        seconds["total"] = time.process_time()
        snapshots.append(seconds.copy())

    with ExitStack() as patches:
        for owner, method in WORKING_METHODS:
            timed_method = _timed(getattr(owner, method), method, seconds)
            patches.enter_context(patch.object(owner, method, timed_method))
        trainer.train(config, save_dir.with_name("anbn.log"), take_snapshot)
    return snapshots[-1] - snapshots[WARM_UP_EPOCHS - 1]


def _timed(function: Callable[..., Any], name: str, seconds: Counter[str]) -> Callable[..., Any]:
    """Wrap a function, so that the CPU time of each call is added to `seconds[name]`."""

    def wrapper(*arguments: Any, **keywords: Any) -> Any:
        start = time.process_time()
        result = function(*arguments, **keywords)
        seconds[name] += time.process_time() - start
        return result

    return wrapper
