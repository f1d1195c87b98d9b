"""Examples a second under fairseq's trainer, and the overhead of an epoch on a tiny dataset."""

import math
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from fairseq import tasks
from fairseq.trainer import Trainer

from benchmarks.timing import cpu_seconds, ratio, summary
from hiergen.fairseq_plugins.objectives.supervised import Supervised
from hiergen.fairseq_plugins.training import trainer
from hiergen.fairseq_plugins.training.job import TrainingJob, as_arguments
from hiergen.fairseq_plugins.training.optimizers import FusedOptimizer
from hiergen.options.training import TrainOptions
from hiergen.preprocess.dataset import Dataset

EXAMPLES_A_ROUND = 512
STOCK = "--optimizer adam --lr 1e-3 --clip-norm 1 --num-workers 0 --cpu"
STOCK_TRANSFORMER = "--arch transformer " + " ".join(
    f"--{side}-layers 3 --{side}-attention-heads 4 --{side}-embed-dim 128 --{side}-ffn-embed-dim 512"
    for side in ("encoder", "decoder")
)
STOCK_LSTM = (
    "--arch lstm --encoder-embed-dim 256 --decoder-embed-dim 256 "
    "--decoder-out-embed-dim 256 --dropout 0"
)
ATTENTIONAL = [
    f"hg_{cell}_{kind}" for cell in ("gru", "lstm") for kind in ("additive", "multiplicative")
]
# Each baseline, and the options of those of our models that are set beside it.
CONTESTS: dict[str, list[dict[str, Any]]] = {
    f"{STOCK_TRANSFORMER} --dropout 0": [{"arch": "hg_transformer"}],
    f"{STOCK_TRANSFORMER} --dropout 0.1": [{"arch": "hg_transformer", "dropout": 0.1}],
    f"{STOCK_LSTM} --decoder-attention 0": [{"arch": "hg_lstm"}, {"arch": "hg_gru"}],
    f"{STOCK_LSTM} --decoder-attention 1": [{"arch": arch} for arch in ATTENTIONAL],
}


def our_flags(dataset: Dataset, arch: str, **options: Any) -> dict[str, Any]:
    job = TrainingJob.of(arch, TrainOptions(device="cpu", **options), dataset, dataset.task())
    return job.flags | job.machine_flags()


class Contestant:
    def __init__(self, dataset: Dataset, arguments: list[str]) -> None:
        config = trainer.parse([str(dataset.folder / "bin"), *arguments])
        task = tasks.setup_task(config.task)
        task.load_dataset("train")
        self.data = task.dataset("train")
        self.trainer = Trainer(
            config, task, task.build_model(config.model), task.build_criterion(config.criterion)
        )

    def train(self, batches: list[np.ndarray]) -> None:
        for batch in batches:
            self.trainer.train_step([self.data.collater([self.data[index] for index in batch])])


def gigaflops() -> float:
    square = torch.randn(768, 768)
    return 2 * 768**3 / min(cpu_seconds(lambda: square @ square) for _ in range(8)) / 1e9


def _batches(contestant: Contestant, size: int) -> list[np.ndarray]:
    """Batches of one length, from evenly spaced quantiles of length."""
    order = np.argsort(contestant.data.source.sizes, kind="stable")
    count = EXAMPLES_A_ROUND // size
    return [order[int((n + 0.5) / count * (len(order) - size)) :][:size] for n in range(count)]


def against_stock(dataset: Dataset, rounds: int) -> dict[str, Any]:
    results: dict[str, Any] = {}
    for stock_flags, entrants in CONTESTS.items():
        flags = {
            " ".join(map(str, options.values())): our_flags(dataset, **options)
            for options in entrants
        }
        ours = {name: Contestant(dataset, as_arguments(own)) for name, own in flags.items()}
        size = next(iter(flags.values()))["batch_size"]
        stock = Contestant(dataset, f"{stock_flags} {STOCK} --batch-size {size}".split())
        batches = _batches(next(iter(ours.values())), size)
        for contestant in (stock, *ours.values()):
            contestant.train(batches[-2:])
        seconds: dict[str, list[float]] = {name: [] for name in ("stock", *ours)}
        for _ in range(rounds):
            for name, contestant in {"stock": stock, **ours}.items():
                seconds[name].append(cpu_seconds(lambda c=contestant, b=batches: c.train(b)))  # type: ignore[misc]
        for name in ours:
            results[name] = {
                "examples_a_second": summary([EXAMPLES_A_ROUND / s for s in seconds[name]]),
                "stock_examples_a_second": summary(
                    [EXAMPLES_A_ROUND / s for s in seconds["stock"]]
                ),
                "times_stock": ratio(seconds["stock"], seconds[name]),
            }
    mean = math.prod(results[arch]["times_stock"]["median"] for arch in ATTENTIONAL) ** (
        1 / len(ATTENTIONAL)
    )
    return results | {"attentional, geometric mean": {"times_stock": mean}}


def encoder_only(dataset: Dataset, rounds: int) -> dict[str, Any]:
    """Stock fairseq has no such models, so each is set beside its plain twin."""
    results = {}
    for arch in ("hg_encoder_transformer", "hg_encoder_transformer_2x4", "hg_encoder_lstm"):
        flags = our_flags(dataset, arch=arch)
        tuned, plain = (
            Contestant(dataset, as_arguments(flags | {"plain": p})) for p in (False, True)
        )
        batches = _batches(tuned, flags["batch_size"])[::4]
        seconds = [
            [cpu_seconds(lambda c=c, b=batches: c.train(b)) for c in (tuned, plain)]
            for _ in range(rounds + 1)
        ]  # type: ignore[misc]
        ours, twins = zip(*seconds[1:], strict=True)
        results[arch] = {
            "examples_a_second": summary([sum(map(len, batches)) / s for s in ours]),
            "times_plain_twin": ratio(twins, ours),
        }
    return results


def epoch_overhead(dataset: Dataset, scratch: Path, rounds: int) -> dict[str, Any]:
    """The thesis's recipe on anbn: 39 strings, and a validation after each epoch."""
    shares: dict[str, list[float]] = {
        "outside_forward_backward_update": [],
        "with_validation_counted_outside": [],
    }
    for number in range(rounds):
        spent: Counter[str] = Counter()
        marks: list[tuple[float, Counter[str]]] = []

        def timed(
            function: Callable[..., Any], part: str, spent: Any = spent
        ) -> Callable[..., Any]:
            def wrapper(*arguments: Any, **named: Any) -> Any:
                start = time.process_time()
                result = function(*arguments, **named)
                spent[part] += time.process_time() - start
                return result

            return wrapper

        flags = our_flags(dataset, arch="hg_encoder_transformer", recipe="paper", max_updates=510)
        flags |= {
            "save_dir": scratch / f"anbn-{number}",
            "log_format": "simple",
            "no_epoch_checkpoints": True,
        }
        config = trainer.parse([str(dataset.folder / "bin"), *as_arguments(flags)])
        with ExitStack() as patches:
            for owner, method in (
                (Supervised, "train_step"),
                (Supervised, "optimizer_step"),
                (FusedOptimizer, "clip_grad_norm"),
                (Supervised, "valid_step"),
            ):
                patches.enter_context(
                    patch.object(owner, method, timed(getattr(owner, method), method))
                )
            trainer.train(
                config,
                scratch / "anbn.log",
                lambda *_, m=marks, s=spent: m.append((time.process_time(), s.copy())),
            )  # type: ignore[misc]
        (start, before), (end, after) = marks[9], marks[-1]  # 250 epochs, with their one checkpoint
        inside = after - before
        shares["outside_forward_backward_update"].append(1 - inside.total() / (end - start))
        shares["with_validation_counted_outside"].append(
            1 - (inside.total() - inside["valid_step"]) / (end - start)
        )
    return {"anbn": {name: summary(values) for name, values in shares.items()}}
