"""The flags that our fairseq tasks add to fairseq-train."""

from dataclasses import dataclass, field
from typing import Any

from fairseq.tasks.translation import TranslationConfig
from omegaconf import II

from hiergen.fairseq_plugins.objectives import flags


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
