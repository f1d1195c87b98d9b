"""fairseq's flags that our tasks do not act on.

One that would have changed the result is refused. One that would not draws a warning.
"""

import logging
from collections.abc import Iterable
from dataclasses import fields
from typing import Any

from fairseq.dataclass.configs import GenerationConfig
from fairseq.tasks.translation import TranslationConfig

from hiergen.errors import InputError
from hiergen.fairseq_plugins.objectives.batches import TokenLines
from hiergen.options.fields import flag_of

log = logging.getLogger("fairseq.tasks.hiergen")

LENGTH_CAPS = {"max_len_a", "max_len_b"}
NOT_SEARCH_SETTINGS = {"_name", "sacrebleu", "no_seed_provided", "no_beamable_mm"}
LAYOUT_DEFAULTS = {
    "left_pad_target": False,
    "load_alignments": False,
    "num_batch_buckets": 0,
    "required_seq_len_multiple": 1,
    "upsample_primary": -1,
}
OTHER_DATASET_FORMATS = ("raw", "lazy", "cached", "fasta", "huffman")  # ours is mmap
ANY_LOSS = 1e9  # the default of --stop-loss


def warn_of_no_effect(names: Iterable[str], reason: str) -> None:
    """Warn that each of these flags has no effect, and why."""
    for name in sorted(names):
        log.warning("%s has no effect: %s", flag_of(name), reason)


def refuse(names: Iterable[str], reason: str) -> None:
    """Raise an error that names these flags, if there are any."""
    flags = [flag_of(name) for name in sorted(names)]
    if flags:
        raise InputError(f"{', '.join(flags)} cannot be used: {reason}")


def changed_search_settings(args: Any) -> set[str]:
    """Return the names of the settings of search that are not at fairseq's defaults.

    Under --eval-bleu, `args` has only some of them.
    """
    changed = set()
    for setting in fields(GenerationConfig):
        if getattr(args, setting.name, setting.default) != setting.default:
            changed.add(setting.name)
    return changed - NOT_SEARCH_SETTINGS


def warn_of_idle_task_flags(cfg: Any) -> None:
    """Warn of each flag of the task that is set and will change nothing."""
    layout = [name for name, default in LAYOUT_DEFAULTS.items() if getattr(cfg, name) != default]
    if str(cfg.dataset_impl) in OTHER_DATASET_FORMATS:
        layout.append("dataset_impl")
    warn_of_no_effect(layout, "this task reads and pads the binaries in one way")
    if cfg.stop_delta and not cfg.stop_patience:
        warn_of_no_effect(["stop_delta"], "it needs --stop-patience")
    if cfg.stop_settled and not cfg.stop_patience:
        warn_of_no_effect(["stop_settled"], "it needs --stop-patience")
    if cfg.keep_dir and not cfg.keep_every:
        warn_of_no_effect(["keep_dir"], "it needs --keep-every")
    if cfg.stop_loss < ANY_LOSS and not cfg.stop_accuracy:
        warn_of_no_effect(["stop_loss"], "it needs --stop-accuracy")


def warn_of_idle_batch_flags(settings: dict[str, Any]) -> None:
    """Warn of each setting that fairseq passes to `get_batch_iterator` and that will change nothing."""
    idle = []
    if settings.get("grouped_shuffling"):
        idle.append("grouped_shuffling")
    if settings.get("required_batch_size_multiple", 1) not in (1, 8):  # 8 is fairseq's default
        idle.append("required_batch_size_multiple")
    warn_of_no_effect(idle, "this task makes its own batches")


def refuse_long_rows(cfg: Any, side: str, lines: TokenLines, place: str) -> None:
    """Refuse rows that fairseq has been told to skip or cut short. `side` is source or target.

    Rows that only exceed fairseq's default limit are kept whole, with a warning.
    """
    name = f"max_{side}_positions"
    limit = getattr(cfg, name)
    count = int((lines.sizes > limit).sum())
    if count == 0:
        return
    problem = f"{place} has {count:,} {side}s beyond {flag_of(name)} {limit}"
    remedy = f"raise the limit to {lines.sizes.max()}, or generate shorter rows"
    if side == "source" and cfg.truncate_source:
        raise InputError(f"{problem}, and this task truncates no row; {remedy}")
    if limit != getattr(TranslationConfig, name):
        raise InputError(f"{problem}, and this task skips no row; {remedy}")
    log.warning("%s, fairseq's default; they are kept whole", problem)
