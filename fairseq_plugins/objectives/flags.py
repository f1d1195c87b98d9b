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
NO_PART_OF_SEARCH = {"_name", "sacrebleu", "no_seed_provided", "no_beamable_mm"}
USUAL_LAYOUT = {
    "left_pad_target": False,
    "load_alignments": False,
    "num_batch_buckets": 0,
    "required_seq_len_multiple": 1,
    "upsample_primary": -1,
}


def warn_of_no_effect(names: Iterable[str], reason: str) -> None:
    for name in sorted(names):
        log.warning("%s has no effect: %s", flag_of(name), reason)


def refuse(names: Iterable[str], reason: str) -> None:
    if flags := ", ".join(map(flag_of, sorted(names))):
        raise InputError(f"{flags} cannot be used: {reason}")


def search_settings(args: Any) -> set[str]:
    """Those of generation that are not at their defaults. Under --eval-bleu, `args` has only some."""
    defaults = {f.name: f.default for f in fields(GenerationConfig)}
    changed = {name for name, usual in defaults.items() if getattr(args, name, usual) != usual}
    return changed - NO_PART_OF_SEARCH


def warn_of_idle_task_flags(cfg: Any) -> None:
    layout = [name for name, usual in USUAL_LAYOUT.items() if getattr(cfg, name) != usual]
    if str(cfg.dataset_impl) in ("raw", "lazy", "cached", "fasta", "huffman"):
        layout.append("dataset_impl")
    warn_of_no_effect(layout, "this task reads and pads the binaries in one way")
    if not cfg.stop_patience:
        given = filter(lambda name: getattr(cfg, name), ("stop_delta", "stop_settled"))
        warn_of_no_effect(given, "it needs --stop-patience")
    if cfg.keep_dir and not cfg.keep_every:
        warn_of_no_effect(["keep_dir"], "it needs --keep-every")
    if cfg.stop_loss < 1e9 and not cfg.stop_accuracy:
        warn_of_no_effect(["stop_loss"], "it needs --stop-accuracy")


def warn_of_idle_batch_flags(settings: dict[str, Any]) -> None:
    idle = ["grouped_shuffling"] if settings.get("grouped_shuffling") else []
    if settings.get("required_batch_size_multiple", 1) not in (1, 8):  # 8 is fairseq's default
        idle.append("required_batch_size_multiple")
    warn_of_no_effect(idle, "this task makes its own batches")


def refuse_long_rows(cfg: Any, side: str, lines: TokenLines, place: str) -> None:
    """fairseq would skip such rows or cut them short. Its default limit is none of ours."""
    name = f"max_{side}_positions"
    limit, truncating = getattr(cfg, name), side == "source" and cfg.truncate_source
    if not (count := int((lines.sizes > limit).sum())):
        return
    found = f"{place} has {count:,} {side}s beyond {flag_of(name)} {limit}"
    if truncating or limit != getattr(TranslationConfig, name):
        raise InputError(
            f"{found}, and this task {'truncates' if truncating else 'skips'} no row; "
            f"raise the limit to {lines.sizes.max()}, or generate shorter rows"
        )
    log.warning("%s, fairseq's default; they are kept whole", found)
