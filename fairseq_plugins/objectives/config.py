"""The flags that our fairseq tasks add to fairseq-train."""

from dataclasses import dataclass

from fairseq.tasks.translation import TranslationConfig
from omegaconf import II

from hiergen.fairseq_plugins.architectures.model import flag
from hiergen.fairseq_plugins.objectives import flags


@dataclass
class SupervisedConfig(TranslationConfig):
    """The flags that all our tasks add to those of fairseq's translation task."""

    stop_accuracy: float = flag(0.0, "stop when valid accuracy reaches this; 0 for never")
    stop_loss: float = flag(
        flags.ANY_LOSS, "with --stop-accuracy, also wait for a valid loss this low"
    )
    stop_patience: int = flag(
        0, "stop after so many validations without gain, and keep the best weights"
    )
    stop_delta: float = flag(0.0, "the least fall in valid loss that counts as a gain")
    stop_settled: bool = flag(
        False, "also stop when the best valid loss is too low to fall by --stop-delta"
    )
    average_weights: float = flag(
        0.0, "validate and keep a moving average of the weights, with this decay"
    )
    free_running_valid: bool = flag(False, "in validation, feed the model its own outputs")
    mixed_lengths: bool = flag(False, "batch at random, not by length")
    forced_prefix: int = flag(0, "target tokens that are given, not predicted: 1 for a marker")
    output_ratio: int = flag(
        2, "our decoding stops at this times the source's length, plus the margin"
    )
    output_margin: int = flag(10, "see --output-ratio")
    curve_interval: int = flag(0, "every so many updates, write predictions to --curve-dir")
    curve_splits: str = flag("test,gen", "the splits to predict for the curve")
    curve_rows: int = flag(0, "predict only so many rows of each; 0 for all")
    curve_dir: str = flag("curve", "gets UPDATE/SPLIT.txt; given SPLIT.rivals, log odds too")
    keep_every: int = flag(0, "every so many updates, keep the weights in --keep-dir")
    keep_dir: str = flag("", "gets checkpoint_UPDATE.pt; by default kept/ in --save-dir")
    # Only a setting that is named like a path may hold any text in a checkpoint.
    init_from_path: str = flag(
        "", "start from the weights of this run or checkpoint", argparse_alias="--init-from"
    )
    # fairseq's own settings, which the task needs in order to give a dose in time.
    max_update: int = II("optimization.max_update")
    update_freq: list[int] = II("optimization.update_freq")
    best_checkpoint_metric: str = II("checkpoint.best_checkpoint_metric")
