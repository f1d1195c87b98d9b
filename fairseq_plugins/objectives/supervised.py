"""What our fairseq tasks share: fast batches, a stopping rule, learning curves and prediction."""

import logging
import math
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from fairseq import utils
from fairseq.data import Dictionary
from fairseq.tasks.translation import TranslationConfig, TranslationTask
from torch import Tensor

from hiergen import files
from hiergen.errors import InputError
from hiergen.fairseq_plugins.architectures.model import Model
from hiergen.fairseq_plugins.objectives.batches import Epochs, Pairs, Sample, TokenLines
from hiergen.fairseq_plugins.training.stopping import Stopping
from hiergen.grammars.trees import Tokens
from hiergen.preprocess.escapes import escaped, unescaped

log = logging.getLogger("fairseq.tasks.hiergen")
Observer = Callable[[int, float | None], None]  # the update's number, and the last valid accuracy
observer: ContextVar[Observer | None] = ContextVar("observer", default=None)
DECODING_TOKENS = 3_000  # in a batch: beyond this the states fall out of a CPU's cache


def option(default: Any, help: str) -> Any:
    return field(default=default, metadata={"help": help})


@dataclass
class SupervisedConfig(TranslationConfig):
    stop_accuracy: float = option(0.0, "stop when valid accuracy reaches this; 0 for never")
    stop_loss: float = option(1e9, "with --stop-accuracy, also wait for a valid loss this low")
    stop_patience: int = option(
        0, "stop after so many validations without gain, and keep the best weights"
    )
    stop_delta: float = option(0.0, "the least fall in valid loss that counts as a gain")
    average_weights: float = option(
        0.0, "validate and keep a moving average of the weights, with this decay"
    )
    mixed_lengths: bool = option(False, "batch at random, not by length")
    forced_prefix: int = option(0, "target tokens that are given, not predicted: 1 for a marker")
    output_ratio: int = option(
        2, "our decoding stops at this times the source's length, plus the margin"
    )
    output_margin: int = option(10, "see --output-ratio")
    curve_interval: int = option(0, "every so many updates, write predictions to --curve-dir")
    curve_splits: str = option("test,gen", "the splits to predict for the curve")
    curve_rows: int = option(0, "predict only so many rows of each; 0 for all")
    curve_dir: str = option("curve", "gets UPDATE/SPLIT.txt")


class Supervised(TranslationTask):
    cfg: SupervisedConfig
    criterion_name = "hg_cross_entropy"
    stock_model = False

    def __init__(self, cfg: SupervisedConfig, src_dict: Dictionary, tgt_dict: Dictionary) -> None:
        super().__init__(cfg, src_dict, tgt_dict)
        self.pad = tgt_dict.pad()
        self.dictionaries = files.fingerprint([src_dict.symbols, tgt_dict.symbols])
        self.stopping = Stopping(
            cfg.stop_accuracy, cfg.stop_loss, cfg.stop_patience, cfg.stop_delta, cfg.average_weights
        )
        self.curve_interval, self.validating = cfg.curve_interval, False
        self.eval_bleu = cfg.eval_bleu  # read at every step, and OmegaConf is slow
        self.weights: list[Tensor] = []

    # Data

    def load_dataset(self, split: str, epoch: int = 1, combine: bool = False, **_: Any) -> None:
        source, target = self.cfg.source_lang, self.cfg.target_lang
        prefix = f"{self.cfg.data}/{split}.{source}-{target}"
        sides = TokenLines.load(f"{prefix}.{source}"), TokenLines.load(f"{prefix}.{target}")
        self.datasets[split] = self.pairs(*sides, split=split)

    def pairs(
        self, source: TokenLines, target: TokenLines | None, split: str | None = None
    ) -> Pairs:
        pairs = Pairs(source, target, self.pad, self.tgt_dict.eos(), self.cfg.left_pad_source)
        pairs.longest_first = self.stock_model
        return pairs

    def build_model(self, cfg: Any, from_checkpoint: bool = False) -> Any:
        model = super().build_model(cfg, from_checkpoint)
        self.stock_model = not isinstance(model, Model)
        return model

    def build_dataset_for_inference(
        self, src_tokens: Sequence[Tensor], src_lengths: Any, **_: Any
    ) -> Pairs:
        return self.pairs(TokenLines.of([tokens.tolist() for tokens in src_tokens]), None)

    def has_sharded_data(self, split: str) -> bool:
        return False

    def get_batch_iterator(
        self,
        dataset: Pairs,
        max_tokens: int | None = None,
        max_sentences: int | None = None,
        **settings: Any,
    ) -> Epochs:
        """No row is ever skipped for its length."""
        if dataset not in self.dataset_to_epoch_iter:
            position = {
                k: settings[k] for k in ("seed", "num_shards", "shard_id", "epoch") if k in settings
            }
            by_length = not self.cfg.mixed_lengths
            self.dataset_to_epoch_iter[dataset] = Epochs(
                dataset, max_sentences, max_tokens, by_length, **position
            )
        return self.dataset_to_epoch_iter[dataset]

    # Training. `should_stop` and `resume` are hooks that our patch adds to fairseq.

    def train_step(
        self,
        sample: Sample,
        model: Any,
        criterion: Any,
        optimizer: Any,
        update_num: int,
        ignore_grad: bool = False,
    ) -> Any:
        if hasattr(optimizer, "scaler"):  # --fp16 and --amp
            return super().train_step(sample, model, criterion, optimizer, update_num, ignore_grad)
        loss, sample_size, logged = criterion(model, sample)
        optimizer.backward(loss * 0 if ignore_grad else loss)
        return loss, sample_size, logged

    def optimizer_step(self, optimizer: Any, model: Any, update_num: int) -> None:
        optimizer.step()
        self.weights = self.weights or list(model.parameters())
        self.stopping.after_update(self.weights, update_num + 1)

    def reduce_metrics(self, logging_outputs: list[dict[str, Any]], criterion: Any) -> None:
        if self.eval_bleu or not hasattr(criterion, "judge"):
            super().reduce_metrics(logging_outputs, criterion)
        else:
            criterion.reduce_metrics(logging_outputs)

    def begin_valid_epoch(self, epoch: int, model: Any) -> None:
        self.stopping.swap_average(self.weights)
        self.validating = True

    def post_validate(self, model: Any, stats: dict[str, float], agg: Any) -> None:
        if self.validating:  # the first valid subset alone decides
            self.validating = False
            self.stopping.after_validation(self.weights, stats["loss"], stats.get("accuracy", 0.0))
            self.stopping.swap_average(self.weights)

    def should_stop(self, trainer: Any, out_of_budget: bool) -> bool:
        updates, stop = trainer.get_num_updates(), out_of_budget or bool(self.stopping.reason)
        if (
            self.curve_interval
            and (stop or updates % self.curve_interval == 0)
            and trainer.is_data_parallel_master
        ):
            self._write_curve_point(trainer.get_model(), updates)
        if watching := observer.get():
            watching(updates, self.stopping.accuracy if math.isfinite(self.stopping.loss) else None)
        if stop:
            self.stopping.finish(self.weights)
            log.info("stopping after %d updates: %s", updates, self.stopping.reason)
        return stop

    def _write_curve_point(self, model: Any, updates: int) -> None:
        self.stopping.swap_average(self.weights)
        for split in self.cfg.curve_splits.split(","):
            predictions = self.predict_split(model, split, self.cfg.curve_rows or None)
            files.write_lines(
                Path(self.cfg.curve_dir, str(updates), f"{split}.txt"), map(" ".join, predictions)
            )
        self.stopping.swap_average(self.weights)

    def state_dict(self) -> dict[str, Any]:
        return {"dictionaries": self.dictionaries, "stopping": self.stopping.state()}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        if state_dict.get("dictionaries", self.dictionaries) != self.dictionaries:
            raise InputError("the checkpoint was trained with another dictionary than this data's")

    def resume(self, state: dict[str, Any]) -> None:
        self.load_state_dict(state)
        self.stopping.restore(state.get("stopping", {}))

    # Prediction

    def predict_batch(self, model: Any, sample: Sample) -> list[Tokens]:
        """The outputs as users see them: no escapes, and no </s>."""
        raise NotImplementedError

    def words(self, indices: Sequence[int]) -> Tokens:
        return tuple([unescaped(self.tgt_dict[index]) for index in indices])

    @torch.no_grad()
    def predict(self, model: Any, pairs: Pairs, rows: int | None = None) -> list[Tokens]:
        """Predictions for the first `rows` pairs, in their order, without any forced prefix."""
        model.eval()
        device = next(model.parameters()).device
        order = np.argsort(pairs.source.sizes[:rows], kind="stable")
        predictions: list[Tokens] = [()] * len(order)
        for batch in pairs.batches(
            order, None, DECODING_TOKENS * (1 if device.type == "cpu" else 8)
        ):
            sample = utils.apply_to_sample(lambda tensor: tensor.to(device), pairs.collater(batch))
            for index, output in zip(
                sample["id"].tolist(), self.predict_batch(model, sample), strict=True
            ):
                predictions[index] = output[self.cfg.forced_prefix :]
        return predictions

    def predict_split(self, model: Any, split: str, rows: int | None = None) -> list[Tokens]:
        if split not in self.datasets:
            self.load_dataset(split)
        return self.predict(model, self.datasets[split], rows)

    def build_generator(self, models: list[Any], args: Any, **_: Any) -> Any:
        if len(models) > 1:
            raise InputError("this task decodes with one checkpoint, not an ensemble")
        return Generator(self.tgt_dict, lambda sample, _: self.predict_batch(models[0], sample))


@dataclass
class Generator:
    """Gives fairseq-generate and fairseq-interactive our predictions, with scores of 0."""

    dictionary: Dictionary
    predict: Callable[[Sample, Tensor | None], list[Tokens]]

    @property
    def eos(self) -> int:
        return self.dictionary.eos()

    def generate(
        self, models: Any, sample: Sample, prefix_tokens: Tensor | None = None, **_: Any
    ) -> list[list[Sample]]:
        hypotheses = []
        for output in self.predict(sample, prefix_tokens):
            # A model may predict a set of symbols, or a word, that no gold output has.
            indices = [self.dictionary.add_symbol(escaped(word), n=0) for word in output]
            tokens = torch.tensor([*indices, self.eos])
            scores = {"score": 0.0, "positional_scores": torch.zeros(len(tokens))}
            hypotheses.append([{"tokens": tokens, "alignment": None, "attention": None, **scores}])
        return hypotheses
