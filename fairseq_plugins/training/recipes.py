"""A recipe is a list of `fairseq-train` flags. docs/training.md says where each value comes from."""

import math

from fairseq.tasks import TASK_REGISTRY

from hiergen.errors import InputError, require_choice
from hiergen.fairseq_plugins.architectures.catalog import Architecture, Flags
from hiergen.fairseq_plugins.architectures.model import Model
from hiergen.fairseq_plugins.architectures.transformer import SEQ2SEQ
from hiergen.grammars.language import CLASSIFY, NEXT_SYMBOL
from hiergen.options.fields import flag_of
from hiergen.options.training import MODEL, OPTION_OF_SETTING, TrainOptions
from hiergen.papers.paper import Paper, papers
from hiergen.preprocess.dataset import Manifest
from hiergen.preprocess.rows import is_gen

NEVER = 10**9
FAST_VERSION = 1
FAST: Flags = {  # ours; every value was chosen on the valid split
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
MODEL_OPTIONS = [name for name, option in TrainOptions.declared().items() if option.group == MODEL]


def paper_of(recipe: str, setup: str) -> Paper | None:
    """None for the `fast` recipe."""
    fitting = {paper.recipe_name: paper for paper in papers() if setup in paper.setups}
    require_choice("recipe", recipe, ["fast", *fitting])
    return fitting.get(recipe)


def fitted(options: TrainOptions, arch: Architecture, setup: str) -> TrainOptions:
    """The options, if they and the architecture and the data go together."""
    arch.task_for(setup)
    paper_of(options.recipe, setup)
    for name in MODEL_OPTIONS:
        if (value := getattr(options, name)) is not None:
            if name not in arch.flags:
                hint = "pass flags of its own with --fairseq-args"
                raise InputError(f"{arch.name} has no option {flag_of(name)}; {hint}")
            require_choice(name, value, arch.flags[name] or [value])
    return options.fitted(arch)


def recipe_flags(arch: Architecture, options: TrainOptions, data: Manifest) -> Flags:
    """The flags that decide the result, but for the seed."""
    task, paper = arch.task_for(data.setup), paper_of(options.recipe, data.setup)
    flags = {"task": task, "arch": arch.name, "criterion": TASK_REGISTRY[task].criterion_name}
    fast = FAST | FAST_BY_SETUP.get(data.setup, {}) | dict(arch.fast)
    flags |= paper.recipe(arch.flags, data) if paper else fast
    if "objective" in flags and arch.preset.get("objective", SEQ2SEQ) != SEQ2SEQ:
        del flags["objective"]  # the architecture's name has chosen one
    # Only under a causal mask does a Transformer without positions see more than a bag of symbols.
    if data.setup == NEXT_SYMBOL:
        flags["positions"] = data.training["positions"]
    flags = {k: v for k, v in flags.items() if k in arch.flags or k not in MODEL_OPTIONS}
    given = {setting: getattr(options, name) for setting, name in OPTION_OF_SETTING.items()}
    flags |= {setting: value for setting, value in given.items() if value is not None}
    if not options.early_stopping:
        flags |= dict.fromkeys(["stop_accuracy", "stop_loss", "stop_patience", "stop_delta"])
    flags |= _schedule(flags, options, data.sizes["train"]) | {"seed": None}
    flags |= {"output_ratio": data.max_len_a, "output_margin": data.max_len_b}
    flags["forced_prefix"] = data.forced_prefix or None
    if "locations" in arch.flags:
        flags["locations"] = data.longest + 1
    if not issubclass(arch.model, Model) and data.longest * data.max_len_a > 1000:
        longest = (data.longest + 10) * data.max_len_a
        flags |= {"max_source_positions": longest, "max_target_positions": longest}
    flags["keep_every"] = options.keep_every or None
    flags["init_from_path"] = options.init_from and options.init_from.resolve()
    if options.curve_every:
        flags |= {"curve_interval": options.curve_every, "curve_rows": options.curve_rows}
        flags["curve_splits"] = ",".join(s for s in data.sizes if s == "test" or is_gen(s))
    return {name: value for name, value in flags.items() if value is not None}


def _schedule(flags: Flags, options: TrainOptions, rows: int) -> Flags:
    """When to validate and save. Saving also validates, so it happens only at a validation."""
    batch, schedule = flags["batch_size"], Flags({"max_epoch": None} if options.max_updates else {})
    if "warmup_updates" in flags and "total_num_update" not in flags:  # it scales with the budget
        schedule["total_num_update"] = flags["max_update"]
        schedule["warmup_updates"] = min(flags["warmup_updates"], flags["max_update"] // 4)
    interval = math.ceil((options.validate_every or 0) / batch) or flags.get(
        "validate_interval_updates"
    )
    if not interval:
        return schedule | {"save_interval": math.ceil(500 / math.ceil(rows / batch))}
    return schedule | {
        "validate_interval_updates": interval,
        "validate_interval": NEVER,
        "save_interval": NEVER,
        "save_interval_updates": interval * math.ceil(500 / interval),
    }
