"""A recipe is a list of `fairseq-train` flags. docs/training.md says where each value comes from."""

import math

from fairseq.tasks import TASK_REGISTRY

from hiergen.fairseq_plugins.architectures.catalog import Architecture, Flags
from hiergen.fairseq_plugins.architectures.model import Model
from hiergen.fairseq_plugins.architectures.transformer import SEQ2SEQ
from hiergen.fit import paper_of
from hiergen.grammars.language import CLASSIFY, NEXT_SYMBOL
from hiergen.options.training import MODEL_OPTIONS, OPTION_OF_SETTING, TrainOptions
from hiergen.preprocess.manifest import Manifest
from hiergen.preprocess.rows import is_gen

FAST_VERSION = 1
FAST: Flags = {  # our own recipe; every value was chosen on the valid split
    "optimizer": "hg_adamw",
    "adam_beta2": 0.98,
    "clip_norm": 1.0,
    "lr": 1e-3,
    "lr_scheduler": "polynomial_decay",
    "batch_size": 32,
    "max_update": 5000,
    "warmup_updates": 60,
    "validate_interval_updates": 125,
    "stop_accuracy": 0.98,
    "average_weights": 0.98,
}
FAST_BY_SETUP: dict[str, Flags] = {
    CLASSIFY: {"lr": 2e-3, "width": 64, "mixed_lengths": True},
    # Five valid strings are soon right by luck.
    NEXT_SYMBOL: {"lr": 1e-2, "max_update": 3000, "stop_accuracy": 1.0, "stop_loss": 1e-3},
}
STOPPING_FLAGS = ("stop_accuracy", "stop_loss", "stop_patience", "stop_delta")
NEVER = 10**9  # as an interval in epochs
SAVE_EVERY = 500  # updates, or the next validation after so many
STOCK_POSITIONS = 1000  # a little under the default limit of fairseq's own models


def recipe_version(recipe: str, setup: str) -> int:
    """Return the number that is raised whenever the recipe's results change."""
    paper = paper_of(recipe, setup)
    return paper.recipe_version if paper else FAST_VERSION


def recipe_flags(arch: Architecture, options: TrainOptions, data: Manifest) -> Flags:
    """Return the flags that decide the result, apart from the seed."""
    flags = _recipe_itself(arch, options.recipe, data)
    for setting, name in OPTION_OF_SETTING.items():
        if getattr(options, name) is not None:
            flags[setting] = getattr(options, name)
    if not options.early_stopping:
        flags |= dict.fromkeys(STOPPING_FLAGS)
    flags |= _schedule(flags, options, data.sizes["train"])
    flags |= _for_the_data(arch, data)
    flags |= _snapshots(options, data)
    flags["seed"] = None
    if options.init_from:
        flags["init_from_path"] = options.init_from.resolve()
    return {name: value for name, value in flags.items() if value is not None}


def _recipe_itself(arch: Architecture, recipe: str, data: Manifest) -> Flags:
    """Return the recipe's flags for this architecture, before any option overrides them."""
    task = arch.task_for(data.setup)
    flags = {"task": task, "arch": arch.name, "criterion": TASK_REGISTRY[task].criterion_name}
    paper = paper_of(recipe, data.setup)
    if paper:
        flags |= paper.recipe(arch.flags, data)
    else:
        flags |= FAST | FAST_BY_SETUP.get(data.setup, {}) | dict(arch.fast)
    if arch.preset.get("objective", SEQ2SEQ) != SEQ2SEQ:
        flags.pop("objective", None)  # the architecture's name has chosen one
    # Only under a causal mask does a Transformer without positions see more than a bag of symbols.
    if data.setup == NEXT_SYMBOL:
        flags["positions"] = data.training["positions"]
    lacking = [name for name in MODEL_OPTIONS if name not in arch.flags]
    return {name: value for name, value in flags.items() if name not in lacking}


def _schedule(flags: Flags, options: TrainOptions, train_rows: int) -> Flags:
    """Say when to warm up, validate and save. Saving validates, so it happens only at a validation."""
    schedule: Flags = {}
    if options.max_updates:
        schedule["max_epoch"] = None
    if "warmup_updates" in flags and "total_num_update" not in flags:
        # This recipe's schedule of rates scales with its budget.
        schedule["total_num_update"] = flags["max_update"]
        schedule["warmup_updates"] = min(flags["warmup_updates"], flags["max_update"] // 4)

    interval = flags.get("validate_interval_updates")
    if options.validate_every:
        interval = math.ceil(options.validate_every / flags["batch_size"])
    if not interval:  # validation follows each epoch
        updates_per_epoch = math.ceil(train_rows / flags["batch_size"])
        return schedule | {"save_interval": math.ceil(SAVE_EVERY / updates_per_epoch)}
    return schedule | {
        "validate_interval_updates": interval,
        "validate_interval": NEVER,
        "save_interval": NEVER,
        "save_interval_updates": interval * math.ceil(SAVE_EVERY / interval),
    }


def _for_the_data(arch: Architecture, data: Manifest) -> Flags:
    """Return the flags that follow from the layout and the lengths of the rows."""
    flags: Flags = {"output_ratio": data.max_len_a, "output_margin": data.max_len_b}
    if data.forced_prefix:
        flags["forced_prefix"] = data.forced_prefix
    if "locations" in arch.flags:
        flags["locations"] = data.longest + 1
    is_stock_model = not issubclass(arch.model, Model)
    if is_stock_model and data.longest * data.max_len_a > STOCK_POSITIONS:
        positions = (data.longest + 10) * data.max_len_a
        flags |= {"max_source_positions": positions, "max_target_positions": positions}
    return flags


def _snapshots(options: TrainOptions, data: Manifest) -> Flags:
    """Return the flags for kept checkpoints and for the learning curve."""
    flags: Flags = {}
    if options.keep_every:
        flags["keep_every"] = options.keep_every
    if options.curve_every:
        flags["curve_interval"] = options.curve_every
        flags["curve_rows"] = options.curve_rows
        flags["curve_splits"] = ",".join(curve_splits(data))
    return flags


def curve_splits(data: Manifest) -> list[str]:
    """List the splits that a learning curve follows."""
    return [split for split in data.sizes if split == "test" or is_gen(split)]
