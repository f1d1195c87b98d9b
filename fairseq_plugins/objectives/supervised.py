"""How our fairseq tasks train a model: each update, validation, stopping and resuming."""

import math
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

import torch
from fairseq.criterions import CRITERION_REGISTRY
from fairseq.data import Dictionary
from fairseq.optim.amp_optimizer import AMPOptimizer
from torch import Tensor

from hiergen import files
from hiergen.errors import InputError
from hiergen.fairseq_plugins.architectures.encoder_decoder import EncoderDecoder
from hiergen.fairseq_plugins.architectures.model import Model
from hiergen.fairseq_plugins.objectives import flags
from hiergen.fairseq_plugins.objectives.batches import Sample
from hiergen.fairseq_plugins.objectives.config import SupervisedConfig
from hiergen.fairseq_plugins.objectives.criteria import WholeRowCriterion, log_ratio
from hiergen.fairseq_plugins.objectives.predicting import PredictingTask
from hiergen.fairseq_plugins.training.stopping import Stopping

# It is called after each update, with the update's number and any valid accuracy so far.
Observer = Callable[[int, float | None], None]
observer: ContextVar[Observer | None] = ContextVar("observer", default=None)


class Supervised(PredictingTask):
    """A task that also trains a model. Each of our registered tasks is a subclass of this one."""

    criterion_name = "hg_cross_entropy"
    needs_own_criterion = False  # True if fairseq's criteria do not fit its targets

    def __init__(self, cfg: SupervisedConfig, src_dict: Dictionary, tgt_dict: Dictionary) -> None:
        super().__init__(cfg, src_dict, tgt_dict)
        flags.warn_of_idle_task_flags(cfg)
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
        self.init_from = cfg.init_from_path
        self.start_hash = ""  # of the weights that --init-from gave
        self.weights: list[Tensor] = []  # the model's, once it is built
        # These are read at every step, and OmegaConf is slow.
        self.curve_interval = cfg.curve_interval
        self.keep_every = cfg.keep_every
        self.eval_bleu = cfg.eval_bleu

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
