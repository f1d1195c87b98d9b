"""What our fairseq tasks share: fast batches, a stopping rule, learning curves and prediction."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from fairseq import utils
from fairseq.criterions import CRITERION_REGISTRY
from fairseq.data import Dictionary
from fairseq.optim.amp_optimizer import AMPOptimizer
from fairseq.tasks.translation import TranslationConfig, TranslationTask
from omegaconf import II
from torch import Tensor

from hiergen import files
from hiergen.errors import InputError
from hiergen.fairseq_plugins.architectures.encoder_decoder import EncoderDecoder
from hiergen.fairseq_plugins.architectures.model import Model
from hiergen.fairseq_plugins.inference.generator import UnscoredGenerator
from hiergen.fairseq_plugins.objectives import flags
from hiergen.fairseq_plugins.objectives.batches import Epochs, Pairs, Sample, TokenLines
from hiergen.fairseq_plugins.objectives.criteria import WholeRowCriterion, log_ratio
from hiergen.fairseq_plugins.objectives.dose import dose_rows
from hiergen.fairseq_plugins.training.stopping import Stopping
from hiergen.grammars.trees import Tokens
from hiergen.preprocess.escapes import unescaped
from hiergen.preprocess.manifest import Manifest

# It is called after each update, with the update's number and any valid accuracy so far.
Observer = Callable[[int, float | None], None]
observer: ContextVar[Observer | None] = ContextVar("observer", default=None)

# The most tokens in a batch outside training. With more, the states fall out of a CPU's cache.
CPU_BATCH_TOKENS = 3_000
GPU_BATCH_TOKENS = 24_000
# Those settings of fairseq's `get_batch_iterator` that ours acts on.
ITERATOR_SETTINGS = ("seed", "num_shards", "shard_id", "epoch", "skip_remainder_batch")


def option(default: Any, help: str, **metadata: str) -> Any:
    """Declare a field of a task's config. It becomes a flag of fairseq-train."""
    return field(default=default, metadata={"help": help, **metadata})


@dataclass
class SupervisedConfig(TranslationConfig):
    """The flags that all our tasks add to those of fairseq's translation task."""

    stop_accuracy: float = option(0.0, "stop when valid accuracy reaches this; 0 for never")
    stop_loss: float = option(
        flags.ANY_LOSS, "with --stop-accuracy, also wait for a valid loss this low"
    )
    stop_patience: int = option(
        0, "stop after so many validations without gain, and keep the best weights"
    )
    stop_delta: float = option(0.0, "the least fall in valid loss that counts as a gain")
    stop_settled: bool = option(
        False, "also stop when the best valid loss is too low to fall by --stop-delta"
    )
    average_weights: float = option(
        0.0, "validate and keep a moving average of the weights, with this decay"
    )
    free_running_valid: bool = option(False, "in validation, feed the model its own outputs")
    mixed_lengths: bool = option(False, "batch at random, not by length")
    forced_prefix: int = option(0, "target tokens that are given, not predicted: 1 for a marker")
    output_ratio: int = option(
        2, "our decoding stops at this times the source's length, plus the margin"
    )
    output_margin: int = option(10, "see --output-ratio")
    curve_interval: int = option(0, "every so many updates, write predictions to --curve-dir")
    curve_splits: str = option("test,gen", "the splits to predict for the curve")
    curve_rows: int = option(0, "predict only so many rows of each; 0 for all")
    curve_dir: str = option("curve", "gets UPDATE/SPLIT.txt; given SPLIT.rivals, log odds too")
    keep_every: int = option(0, "every so many updates, keep the weights in --keep-dir")
    keep_dir: str = option("", "gets checkpoint_UPDATE.pt; by default kept/ in --save-dir")
    # Only a setting that is named like a path may hold any text in a checkpoint.
    init_from_path: str = option(
        "", "start from the weights of this run or checkpoint", argparse_alias="--init-from"
    )
    # fairseq's own settings, which the task needs in order to give a dose in time.
    max_update: int = II("optimization.max_update")
    update_freq: list[int] = II("optimization.update_freq")
    best_checkpoint_metric: str = II("checkpoint.best_checkpoint_metric")


def inference_batches(
    model: Any, pairs: Pairs, rows: np.ndarray, batch_size: int | None = None
) -> Iterator[Sample]:
    """Yield these rows in batches of like length, on the model's device.

    Without a `batch_size`, each batch has as many tokens as suit that device.
    """
    device = next(model.parameters()).device
    max_tokens = None
    if not batch_size:
        max_tokens = CPU_BATCH_TOKENS if device.type == "cpu" else GPU_BATCH_TOKENS
    for batch in pairs.batches(pairs.sort_by_length(rows), batch_size, max_tokens):
        yield utils.apply_to_sample(lambda tensor: tensor.to(device), pairs.collater(batch))


class Supervised(TranslationTask):
    """A fairseq task over pairs of a source and a target. A subclass writes `predict_batch`."""

    cfg: SupervisedConfig
    criterion_name = "hg_cross_entropy"
    needs_own_criterion = False  # True if fairseq's criteria do not fit its targets
    has_stock_model = False  # True once it has built a plain fairseq model, and not one of ours

    def __init__(self, cfg: SupervisedConfig, src_dict: Dictionary, tgt_dict: Dictionary) -> None:
        super().__init__(cfg, src_dict, tgt_dict)
        flags.warn_of_idle_task_flags(cfg)
        self.pad = tgt_dict.pad()
        self.dictionary_hash = files.fingerprint([src_dict.symbols, tgt_dict.symbols])
        self.stopping = Stopping(
            goal_accuracy=cfg.stop_accuracy,
            goal_loss=cfg.stop_loss,
            patience=cfg.stop_patience,
            min_delta=cfg.stop_delta,
            average=cfg.average_weights,
            when_settled=cfg.stop_settled,
        )
        self.awaits_validation = False  # True until the first valid subset has been scored
        self.dosed_epochs: Epochs | None = None  # training's iterator, if train has a dose
        self.init_from = cfg.init_from_path
        self.start_hash = ""  # of the weights that --init-from gave
        self.weights: list[Tensor] = []  # the model's, once it is built
        # These are read at every step, and OmegaConf is slow.
        self.curve_interval = cfg.curve_interval
        self.keep_every = cfg.keep_every
        self.eval_bleu = cfg.eval_bleu

    # Data

    def load_dataset(self, split: str, epoch: int = 1, combine: bool = False, **_: Any) -> None:
        """Read a split's binaries into `self.datasets`."""
        second_shard = Path(self._binary_prefix(f"{split}1", self.cfg.source_lang) + ".idx")
        if combine and second_shard.exists():
            raise InputError(
                f"is a further shard of {split}, and this task reads only one", second_shard
            )
        source, target = self.read_split(split)
        flags.refuse_long_rows(self.cfg, "source", source, split)
        flags.refuse_long_rows(self.cfg, "target", target, split)
        self.datasets[split] = self.pairs(source, target, split)

    def _binary_prefix(self, split: str, language: str) -> str:
        return f"{self.cfg.data}/{split}.{self.cfg.source_lang}-{self.cfg.target_lang}.{language}"

    def read_split(self, split: str) -> tuple[TokenLines, TokenLines]:
        """Return a split's sources and targets, as the binaries have them."""
        source = TokenLines.load(self._binary_prefix(split, self.cfg.source_lang))
        target = TokenLines.load(self._binary_prefix(split, self.cfg.target_lang))
        return source, target

    def pairs(
        self, source: TokenLines, target: TokenLines | None, split: str | None = None
    ) -> Pairs:
        """Return the dataset of these rows. `split` is their split's name, if they are one."""
        pairs = Pairs(source, target, self.pad, self.tgt_dict.eos(), self.cfg.left_pad_source)
        pairs.longest_first = self.has_stock_model
        return pairs

    def build_dataset_for_inference(
        self, src_tokens: Sequence[Tensor], src_lengths: Any, constraints: Tensor | None = None
    ) -> Pairs:
        """Return the dataset of the sources that fairseq-interactive has read."""
        source = TokenLines.of([tokens.tolist() for tokens in src_tokens])
        flags.refuse_long_rows(self.cfg, "source", source, "the input")
        pairs = self.pairs(source, None)
        pairs.constraints = constraints
        return pairs

    def has_sharded_data(self, split: str) -> bool:
        """Tell fairseq that a split need not be read again at each epoch."""
        return False

    def get_batch_iterator(
        self,
        dataset: Pairs,
        max_tokens: int | None = None,
        max_sentences: int | None = None,
        **settings: Any,
    ) -> Epochs:
        """Return the iterator over a dataset's epochs. No row is ever skipped for its length."""
        # Under --valid-subset train, training and validation each need an iterator of their own.
        is_for_training = "grouped_shuffling" in settings  # only training passes this setting
        key = (dataset, is_for_training)
        if key not in self.dataset_to_epoch_iter:
            flags.warn_of_idle_batch_flags(settings)
            honoured = {name: settings[name] for name in ITERATOR_SETTINGS if name in settings}
            epochs = Epochs(
                dataset, max_sentences, max_tokens, by_length=not self.cfg.mixed_lengths, **honoured
            )
            if is_for_training and dataset is self.datasets.get("train"):
                self._promise_dose(epochs)
            self.dataset_to_epoch_iter[key] = epochs
        return self.dataset_to_epoch_iter[key]

    def _promise_dose(self, epochs: Epochs) -> None:
        dose = dose_rows(Path(self.cfg.data))
        if dose:
            epochs.promise_dose(dose, self.cfg.max_update, self.cfg.update_freq[0])
            self.dosed_epochs = epochs

    # The model and the criterion

    def build_model(self, cfg: Any, from_checkpoint: bool = False) -> Any:
        """Build the model, and give it the weights that --init-from names."""
        model = super().build_model(cfg, from_checkpoint)
        self.has_stock_model = not isinstance(model, Model)
        self.weights = list(model.parameters())
        if self.cfg.free_running_valid and not isinstance(model, EncoderDecoder):
            flags.refuse(["free_running_valid"], "this model cannot be fed its own outputs")
        if self.init_from and not from_checkpoint:
            # Imported here because that module imports this one.
            from hiergen.fairseq_plugins.training.start import Built, Start

            start = Start.find(self.init_from)
            start.give_to(Built(self, model, cfg))
            self.start_hash = start.fingerprint
        return model

    def build_criterion(self, cfg: Any) -> Any:
        """Build the criterion. Where only the task's own will do, it replaces fairseq's default."""
        if cfg._name == self.criterion_name:
            return super().build_criterion(cfg)
        if self.cfg.free_running_valid:
            flags.refuse(["free_running_valid"], f"it needs --criterion {self.criterion_name}")
        if self.needs_own_criterion:
            if cfg._name == "cross_entropy":
                return CRITERION_REGISTRY[self.criterion_name](self, cfg.sentence_avg)
            # A user's own criterion may well be written for this task.
            if CRITERION_REGISTRY[cfg._name].__module__.startswith(("fairseq.", "hiergen.")):
                raise InputError(
                    f"this task needs --criterion {self.criterion_name}, not {cfg._name}"
                )
        return super().build_criterion(cfg)

    # Training. `should_stop`, `kept_score` and `resume` are hooks that our patches add to fairseq.

    def train_step(
        self,
        sample: Sample,
        model: Any,
        criterion: Any,
        optimizer: Any,
        update_num: int,
        ignore_grad: bool = False,
    ) -> Any:
        """Compute a batch's loss and gradients. Our models skip the overhead of fairseq's step."""
        self.stopping.take_out_average(self.weights)
        scales_loss = hasattr(optimizer, "scaler")  # under --fp16 and --amp
        if self.has_stock_model or scales_loss:
            return super().train_step(sample, model, criterion, optimizer, update_num, ignore_grad)
        loss, sample_size, logged = criterion(model, sample)
        optimizer.backward(loss * 0 if ignore_grad else loss)
        return loss, sample_size, logged

    def optimizer_step(self, optimizer: Any, model: Any, update_num: int) -> None:
        """Update the weights, and then their moving average."""
        if isinstance(optimizer, AMPOptimizer):
            loss_scale = optimizer.scaler.get_scale()
            optimizer.step()
            if optimizer.scaler.get_scale() < loss_scale:  # it overflowed, and skipped the step
                return
        else:
            optimizer.step()
        self.stopping.after_update(self.weights, update_num + 1)

    def valid_step(self, sample: Sample, model: Any, criterion: Any) -> Any:
        """Score a valid batch. Right rows are counted under any criterion, as stopping needs them."""
        loss, sample_size, logged = super().valid_step(sample, model, criterion)
        if not isinstance(criterion, WholeRowCriterion):
            own_criterion = CRITERION_REGISTRY[self.criterion_name](self)
            with torch.no_grad():
                is_right = own_criterion.batch_loss(model, sample).is_right
            logged |= {"right_rows": int(is_right.sum()), "judged_rows": len(is_right)}
        return loss, sample_size, logged

    def reduce_metrics(self, logging_outputs: list[dict[str, Any]], criterion: Any) -> None:
        """Log the figures of these batches, with the accuracy under any criterion."""
        if isinstance(criterion, WholeRowCriterion) and not self.eval_bleu:
            criterion.reduce_metrics(logging_outputs)
        else:
            super().reduce_metrics(logging_outputs, criterion)
        if any("judged_rows" in logged for logged in logging_outputs):
            log_ratio("accuracy", logging_outputs, "right_rows", "judged_rows")

    def begin_valid_epoch(self, epoch: int, model: Any) -> None:
        """Give the model the average of its weights, which is what is validated."""
        self.stopping.put_in_average(self.weights)
        self.awaits_validation = True

    def post_validate(self, model: Any, stats: dict[str, Any], agg: Any) -> None:
        """Hand the first valid subset's scores to the stopping rule. The others have no say."""
        if not self.awaits_validation:
            return
        self.awaits_validation = False
        awaits_dose = self.dosed_epochs is not None and not self.dosed_epochs.has_given_dose
        if awaits_dose and math.isfinite(stats["loss"]):
            # Without this score, fairseq neither counts --patience nor writes checkpoint_best.pt.
            metric = self.cfg.best_checkpoint_metric
            stats[f"{metric}_before_dose"] = stats[metric]
            stats[metric] = None
            return
        self.stopping.after_validation(self.weights, stats["loss"], stats["accuracy"])
        if self.stopping.waited == 0:  # these are now the weights to keep
            self.stopping.scores = {name: float(value) for name, value in stats.items()}

    def should_stop(self, trainer: Any, out_of_budget: bool) -> bool:
        """Whether training ends after this update. If so, the model gets its final weights."""
        updates = trainer.get_num_updates()
        is_last = out_of_budget or self.stopping.reason is not None
        self._write_snapshots(trainer, updates, is_last)
        observe = observer.get()
        if observe is not None:
            has_validated = math.isfinite(self.stopping.loss)
            observe(updates, self.stopping.accuracy if has_validated else None)
        if is_last:
            self.stopping.finish(self.weights)
            flags.log.info("stopping after %d updates: %s", updates, self.stopping.reason)
        return is_last

    def _write_snapshots(self, trainer: Any, updates: int, is_last: bool) -> None:
        """Write a point of the learning curve and keep a checkpoint, each if it is due."""
        curve_is_due = self.curve_interval != 0 and (is_last or updates % self.curve_interval == 0)
        checkpoint_is_due = self.keep_every != 0 and updates % self.keep_every == 0
        if not (curve_is_due or checkpoint_is_due) or not trainer.is_data_parallel_master:
            return
        # Imported here because that module imports this one.
        from hiergen.fairseq_plugins.training import snapshots

        self.stopping.put_in_average(self.weights)
        if curve_is_due:
            snapshots.write_curve_point(self, trainer.get_model(), updates)
        if checkpoint_is_due:
            snapshots.keep_checkpoint(self, trainer)

    def kept_score(self, metric: str, latest: float) -> float:
        """Return the final weights' score, by which fairseq chooses checkpoint_best.pt."""
        return self.stopping.scores.get(metric, latest)

    def state_dict(self) -> dict[str, Any]:
        """Return what a checkpoint holds of the task."""
        return {
            "dictionaries": self.dictionary_hash,
            "start": self.start_hash,
            "stopping": self.stopping.state(),
        }

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Take up a checkpoint, unless it was trained with other dictionaries."""
        self.init_from = ""  # the checkpoint brings its own weights
        self.start_hash = state_dict.get("start", "")
        if state_dict.get("dictionaries", self.dictionary_hash) != self.dictionary_hash:
            raise InputError("the checkpoint was trained with another dictionary than this data's")

    def resume(self, state: dict[str, Any]) -> None:
        """Take up a checkpoint in order to train on, with the stopping rule where it left off."""
        self.load_state_dict(state)
        self.stopping.restore(state.get("stopping", {}), self.weights)
        self.stopping.take_out_average(self.weights)  # now, before --fp16 copies the weights

    # Prediction

    def predict_batch(self, model: Any, sample: Sample) -> list[Tokens]:
        """Return each row's output as users see it: with no escapes, and no </s>."""
        raise NotImplementedError

    def words(self, indices: Sequence[int]) -> Tokens:
        """Return the words at these indices of the target dictionary, as users see them."""
        return tuple([unescaped(self.tgt_dict[index]) for index in indices])

    @torch.no_grad()
    def predict(self, model: Any, pairs: Pairs, rows: int | None = None) -> list[Tokens]:
        """Return the outputs for the first `rows` pairs, in their order, without a forced prefix."""
        model.eval()
        row_numbers = np.arange(len(pairs))[:rows]
        prefix_length = self.cfg.forced_prefix
        predictions: list[Tokens] = [()] * len(row_numbers)
        for sample in inference_batches(model, pairs, row_numbers):
            outputs = self.predict_batch(model, sample)
            for row, output in zip(sample["id"].tolist(), outputs, strict=True):
                predictions[row] = output[prefix_length:]
        return predictions

    def predict_split(self, model: Any, split: str, rows: int | None = None) -> list[Tokens]:
        """Return the outputs for the first `rows` rows of a split, or for all of them."""
        if split not in self.datasets:
            self.load_dataset(split)
        return self.predict(model, self.datasets[split], rows)

    def output_ratio_of_data(self) -> int:
        """Return --output-ratio, or if that is at its default, the ratio that the dataset needs."""
        manifest = Manifest.of_binaries(Path(self.cfg.data))
        if manifest and self.cfg.output_ratio == SupervisedConfig.output_ratio:
            return manifest.max_len_a
        return self.cfg.output_ratio

    def build_generator(self, models: list[Any], args: Any, **_: Any) -> Any:
        """Return a generator that gives fairseq our predictions. It takes no settings of search."""
        if len(models) > 1:
            raise InputError("this task decodes with one checkpoint, not an ensemble")
        changed = flags.changed_search_settings(args) - {"beam"}
        flags.refuse(
            changed - flags.LENGTH_CAPS, "this task gives one output, unscored, without search"
        )
        flags.warn_of_no_effect(changed, "this task sets the length of its outputs")
        self.cfg.output_ratio = self.output_ratio_of_data()

        def predict(sample: Sample, prefix: Tensor | None) -> list[Tokens]:
            return self.predict_batch(models[0], sample)

        return UnscoredGenerator(self.tgt_dict, predict)
