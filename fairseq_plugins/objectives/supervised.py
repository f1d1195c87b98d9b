"""What our fairseq tasks share: fast batches, a stopping rule, learning curves and prediction."""

import math
from collections.abc import Callable, Sequence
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
from torch import Tensor

from hiergen import files
from hiergen.errors import InputError
from hiergen.fairseq_plugins.architectures.encoder_decoder import EncoderDecoder
from hiergen.fairseq_plugins.architectures.model import Model
from hiergen.fairseq_plugins.objectives import flags
from hiergen.fairseq_plugins.objectives.batches import Epochs, Pairs, Sample, TokenLines
from hiergen.fairseq_plugins.objectives.criteria import WholeRowCriterion, log_ratio
from hiergen.fairseq_plugins.training.stopping import Stopping
from hiergen.grammars.trees import Tokens
from hiergen.preprocess.escapes import escaped, unescaped

Observer = Callable[[int, float | None], None]  # the update's number, and the last valid accuracy
observer: ContextVar[Observer | None] = ContextVar("observer", default=None)
DECODING_TOKENS = 3_000  # in a batch: beyond this the states fall out of a CPU's cache


def option(default: Any, help: str, **more: str) -> Any:
    return field(default=default, metadata={"help": help, **more})


@dataclass
class SupervisedConfig(TranslationConfig):
    stop_accuracy: float = option(0.0, "stop when valid accuracy reaches this; 0 for never")
    stop_loss: float = option(1e9, "with --stop-accuracy, also wait for a valid loss this low")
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


class Supervised(TranslationTask):
    cfg: SupervisedConfig
    criterion_name = "hg_cross_entropy"
    has_one_criterion = False  # fairseq's own criteria do not fit its targets
    stock_model = False

    def __init__(self, cfg: SupervisedConfig, src_dict: Dictionary, tgt_dict: Dictionary) -> None:
        super().__init__(cfg, src_dict, tgt_dict)
        flags.warn_of_idle_task_flags(cfg)
        self.pad = tgt_dict.pad()
        self.dictionaries = files.fingerprint([src_dict.symbols, tgt_dict.symbols])
        self.stopping = Stopping(
            cfg.stop_accuracy,
            cfg.stop_loss,
            cfg.stop_patience,
            cfg.stop_delta,
            cfg.average_weights,
            cfg.stop_settled,
        )
        self.validating, self.start = False, ""  # the latter is a hash of the starting weights
        self.init_from = cfg.init_from_path
        # These are read at every step, and OmegaConf is slow.
        self.curve_interval, self.keep_every = cfg.curve_interval, cfg.keep_every
        self.eval_bleu = cfg.eval_bleu
        self.weights: list[Tensor] = []

    # Data

    def load_dataset(self, split: str, epoch: int = 1, combine: bool = False, **_: Any) -> None:
        if (
            combine
            and (shard := Path(self._binary(f"{split}1", self.cfg.source_lang) + ".idx")).exists()
        ):
            raise InputError(f"is a further shard of {split}, and this task reads only one", shard)
        source, target = self.sides(split)
        flags.refuse_long_rows(self.cfg, "source", source, split)
        flags.refuse_long_rows(self.cfg, "target", target, split)
        self.datasets[split] = self.pairs(source, target, split)

    def _binary(self, split: str, side: str) -> str:
        return f"{self.cfg.data}/{split}.{self.cfg.source_lang}-{self.cfg.target_lang}.{side}"

    def sides(self, split: str) -> list[TokenLines]:
        languages = self.cfg.source_lang, self.cfg.target_lang
        return [TokenLines.load(self._binary(split, side)) for side in languages]

    def pairs(
        self, source: TokenLines, target: TokenLines | None, split: str | None = None
    ) -> Pairs:
        pairs = Pairs(source, target, self.pad, self.tgt_dict.eos(), self.cfg.left_pad_source)
        pairs.longest_first = self.stock_model
        return pairs

    def build_model(self, cfg: Any, from_checkpoint: bool = False) -> Any:
        model = super().build_model(cfg, from_checkpoint)
        self.stock_model, self.weights = not isinstance(model, Model), list(model.parameters())
        if self.cfg.free_running_valid and not isinstance(model, EncoderDecoder):
            flags.refuse(["free_running_valid"], "this model cannot be fed its own outputs")
        if self.init_from and not from_checkpoint:
            from hiergen.fairseq_plugins.training.start import Built, Start  # it builds our tasks

            (start := Start.find(self.init_from)).give_to(Built(self, model, cfg))
            self.start = start.fingerprint
        return model

    def build_criterion(self, cfg: Any) -> Any:
        """Where only the task's own will do, fairseq's default gives way to it."""
        if self.cfg.free_running_valid and cfg._name != self.criterion_name:
            flags.refuse(["free_running_valid"], f"it needs --criterion {self.criterion_name}")
        if self.has_one_criterion and cfg._name != self.criterion_name:
            if cfg._name == "cross_entropy":
                return CRITERION_REGISTRY[self.criterion_name](self, cfg.sentence_avg)
            if CRITERION_REGISTRY[cfg._name].__module__.startswith(("fairseq.", "hiergen.")):
                raise InputError(
                    f"this task needs --criterion {self.criterion_name}, not {cfg._name}"
                )
        return super().build_criterion(cfg)

    def build_dataset_for_inference(
        self, src_tokens: Sequence[Tensor], src_lengths: Any, constraints: Tensor | None = None
    ) -> Pairs:
        source = TokenLines.of([tokens.tolist() for tokens in src_tokens])
        flags.refuse_long_rows(self.cfg, "source", source, "the input")
        pairs = self.pairs(source, None)
        pairs.constraints = constraints
        return pairs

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
        # Only training passes this setting. Under --valid-subset train, each needs its own iterator.
        key = dataset, "grouped_shuffling" in settings
        if key not in self.dataset_to_epoch_iter:
            flags.warn_of_idle_batch_flags(settings)
            honoured = ("seed", "num_shards", "shard_id", "epoch", "skip_remainder_batch")
            position = {k: settings[k] for k in honoured if k in settings}
            by_length = not self.cfg.mixed_lengths
            self.dataset_to_epoch_iter[key] = Epochs(
                dataset, max_sentences, max_tokens, by_length, **position
            )
        return self.dataset_to_epoch_iter[key]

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
        self.stopping.take_out_average(self.weights)
        if self.stock_model or hasattr(optimizer, "scaler"):  # the latter under --fp16 and --amp
            return super().train_step(sample, model, criterion, optimizer, update_num, ignore_grad)
        loss, sample_size, logged = criterion(model, sample)
        optimizer.backward(loss * 0 if ignore_grad else loss)
        return loss, sample_size, logged

    def optimizer_step(self, optimizer: Any, model: Any, update_num: int) -> None:
        scale = optimizer.scaler.get_scale() if isinstance(optimizer, AMPOptimizer) else None
        optimizer.step()
        if scale is None or optimizer.scaler.get_scale() >= scale:  # it falls if a step is skipped
            self.stopping.after_update(self.weights, update_num + 1)

    def valid_step(self, sample: Sample, model: Any, criterion: Any) -> Any:
        """Whole rows are judged under any criterion, since stopping goes by them."""
        loss, sample_size, logged = super().valid_step(sample, model, criterion)
        if not isinstance(criterion, WholeRowCriterion):
            with torch.no_grad():
                right = CRITERION_REGISTRY[self.criterion_name](self).judge(model, sample)[2]
            logged |= {"right_rows": int(right.sum()), "judged_rows": len(right)}
        return loss, sample_size, logged

    def reduce_metrics(self, logging_outputs: list[dict[str, Any]], criterion: Any) -> None:
        if self.eval_bleu or not isinstance(criterion, WholeRowCriterion):
            super().reduce_metrics(logging_outputs, criterion)
        else:
            criterion.reduce_metrics(logging_outputs)
        if any("judged_rows" in logged for logged in logging_outputs):
            log_ratio("accuracy", logging_outputs, "right_rows", "judged_rows")

    def begin_valid_epoch(self, epoch: int, model: Any) -> None:
        self.stopping.put_in_average(self.weights)
        self.validating = True

    def post_validate(self, model: Any, stats: dict[str, float], agg: Any) -> None:
        if self.validating:  # the first valid subset alone decides
            self.validating = False
            self.stopping.after_validation(self.weights, stats["loss"], stats["accuracy"])
            if not self.stopping.waited:
                self.stopping.scores = {name: float(value) for name, value in stats.items()}

    def should_stop(self, trainer: Any, out_of_budget: bool) -> bool:
        updates, stop = trainer.get_num_updates(), out_of_budget or bool(self.stopping.reason)
        on_curve = self.curve_interval and (stop or updates % self.curve_interval == 0)
        kept = self.keep_every and updates % self.keep_every == 0
        if (on_curve or kept) and trainer.is_data_parallel_master:
            from hiergen.fairseq_plugins.training import snapshots  # it knows each of our tasks

            self.stopping.put_in_average(self.weights)
            if on_curve:
                snapshots.write_curve_point(self, trainer.get_model(), updates)
            if kept:
                snapshots.keep_checkpoint(self, trainer)
        if watching := observer.get():
            watching(updates, self.stopping.accuracy if math.isfinite(self.stopping.loss) else None)
        if stop:
            self.stopping.finish(self.weights)
            flags.log.info("stopping after %d updates: %s", updates, self.stopping.reason)
        return stop

    def kept_score(self, metric: str, latest: float) -> float:
        """Of the weights with which training ends, for fairseq's choice of checkpoint_best.pt."""
        return self.stopping.scores.get(metric, latest)

    def state_dict(self) -> dict[str, Any]:
        own = {"dictionaries": self.dictionaries, "start": self.start}
        return own | {"stopping": self.stopping.state()}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.init_from, self.start = "", state_dict.get("start", "")  # the weights come with it
        if state_dict.get("dictionaries", self.dictionaries) != self.dictionaries:
            raise InputError("the checkpoint was trained with another dictionary than this data's")

    def resume(self, state: dict[str, Any]) -> None:
        self.load_state_dict(state)
        self.stopping.restore(state.get("stopping", {}), self.weights)
        self.stopping.take_out_average(self.weights)  # now, before --fp16 copies the weights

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
        asked = flags.search_settings(args) - {"beam"}
        flags.refuse(
            asked - flags.LENGTH_CAPS, "this task gives one output, unscored, without search"
        )
        flags.warn_of_no_effect(asked, "this task sets the length of its outputs")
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
