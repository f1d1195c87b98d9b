"""One model to train: its `fairseq-train` command, and its provenance as fairseq reads that command."""

import shlex
from argparse import ArgumentParser
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import torch
from fairseq import models, registry, tasks
from fairseq.trainer import Trainer

from hiergen import files
from hiergen.environment import cpu_has_bf16, cpu_name
from hiergen.errors import InputError
from hiergen.fairseq_plugins.architectures.catalog import Architecture, Flags, find_architecture
from hiergen.fairseq_plugins.architectures.user_dir import (
    blaming_outside,
    import_user_dir,
    outside_code,
)
from hiergen.fairseq_plugins.training import recipes, trainer
from hiergen.fairseq_plugins.training.start import Start
from hiergen.options.fields import Values, flag_of, ignore
from hiergen.options.training import OPTION_OF_SETTING, TrainOptions
from hiergen.preprocess.configured import ConfiguredTask
from hiergen.preprocess.dataset import Dataset
from hiergen.provenance import ModelStage, Provenance

CHOSEN = ("task", "arch", "criterion", "optimizer", "lr_scheduler")  # each brings flags of its own
WEIGHTS = ("pretrained", "finetune_from_model", "restore_file")
LOGGING = ("log_format", "log_interval", "log_file", "tensorboard_logdir")
UNRECORDED = ("seed", "user_dir", "init_from_path", *LOGGING)  # weights count, wherever they lie
FOLDERS = ("save_dir", "curve_dir", "keep_dir")
OURS_TO_SET = (*FOLDERS, "checkpoint_suffix", "no_save", "no_last_checkpoints")


def gpu_count() -> int:
    return torch.cuda.device_count() if torch.cuda.is_available() else 0


def as_arguments(flags: Flags) -> list[str]:
    arguments = []
    for name, value in flags.items():
        if value is not False:
            arguments += [flag_of(name)] if value is True else [flag_of(name), str(value)]
    return arguments


def _extra(options: TrainOptions) -> list[str]:
    try:
        return shlex.split(options.fairseq_args)
    except ValueError as error:
        raise InputError(f"--fairseq-args: {error}") from None


def checked(arch: str, options: TrainOptions, setup: str) -> TrainOptions:
    """Import the user's code, and keep the options that fit. All that needs no data."""
    parser = ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--user-dir", default=options.user_dir, nargs="?")
    if user_dir := parser.parse_known_args(_extra(options))[0].user_dir:
        import_user_dir(user_dir)
    return recipes.fitted(options, find_architecture(arch), setup)


@cache
def _parsed(arguments: tuple[str, ...], code: str | None) -> Values:
    """`code` keeps an edited model from getting its earlier defaults."""
    return vars(trainer.parse_flags(["data", "--seed", "-1", *arguments]))


@dataclass(frozen=True)
class TrainingJob:
    arch: Architecture
    options: TrainOptions
    dataset: Dataset
    task: ConfiguredTask[Any]

    @classmethod
    def of(
        cls, arch: str, options: TrainOptions, dataset: Dataset, task: ConfiguredTask[Any]
    ) -> "TrainingJob":
        options = checked(arch, options, dataset.manifest.setup)
        if "bin/dict.src.txt" not in dataset.manifest.files:
            cause = "has no fairseq binaries; make it again without --no-binaries"
            raise InputError(cause, dataset.folder)
        if not {"train", "valid"} <= set(dataset.splits):
            raise InputError("needs a train and a valid split for training", dataset.folder)
        job = cls(find_architecture(arch), options, dataset, task)
        if job.needs_trees and dataset.manifest.joined:
            raise InputError(
                f"has a second task, so {arch} needs it made with --trees", dataset.folder
            )
        return job

    @cached_property
    def flags(self) -> Flags:
        return recipes.recipe_flags(self.arch, self.options, self.dataset.manifest)

    def _read(self, flags: Flags, *more: str) -> Values:
        return _parsed((*as_arguments(flags), *more), outside_code([self.arch.model]))

    @cached_property
    def effective(self) -> Values:
        """Every setting that fairseq will have, the machine's aside."""
        settings = self._read(self.flags, *_extra(self.options))
        return settings | {"seed": self.options.seed} if settings["seed"] < 0 else settings

    @cached_property
    def overrides(self) -> Values:
        """The options to which --fairseq-args gives another value."""
        before, found = self._read(self.flags) | {"seed": self.options.seed}, {}
        for key, value in self.effective.items():
            if value != before.get(key) and key in OURS_TO_SET:
                raise InputError(f"--fairseq-args cannot set {key}: a run keeps its own files")
            if value != before.get(key) and (
                name := (OPTION_OF_SETTING | {"arch": "arch"}).get(key)
            ):
                found[name] = value[0] if key == "lr" else value
                if name in ("arch", "seed", *self.options.changed()):
                    ignore(name, f"gives way to --fairseq-args, which makes it {found[name]}")
        return found

    @property
    def start(self) -> Start | None:
        return Start.find(named) if (named := self.effective.get("init_from_path")) else None

    @cached_property
    def provenance(self) -> Provenance:
        effective, options = self.effective, self.options
        usual = self._read({key: effective[key] for key in CHOSEN})
        settings = {k: v for k, v in effective.items() if k in CHOSEN or v != usual.get(k)}
        registries = {key: known["registry"] for key, known in registry.REGISTRIES.items()}
        registries |= {"arch": models.ARCH_CONFIG_REGISTRY, "task": tasks.TASK_REGISTRY}
        parts = [self.arch.model, *(registries[key][effective[key]] for key in CHOSEN)]
        trees = self.arch.sees_structure and self.task.with_shapes(self.dataset.rows("valid"))[1]
        starts = [Path(settings[key]) for key in WEIGHTS if key in settings]
        weights = sorted(f for path in starts for f in (path, *path.glob("*")) if f.is_file())
        settings |= dict.fromkeys(UNRECORDED) | {
            "code": outside_code(parts),
            "weights": files.fingerprint(list(map(files.digest, weights))) if weights else None,
            "start": self.start and self.start.fingerprint,
            "trees": files.fingerprint(trees) if trees else None,
            # As they were asked for, so that a run is the same run on another machine.
            **{key: options.changed().get(key) for key in ("precision", "device")},
        }
        paper = recipes.paper_of(options.recipe, self.dataset.manifest.setup)
        asked = replace(options, seed=1, recipe="fast").for_provenance()
        if options.init_from:
            asked["init_from"] = options.init_from.resolve().name
        model = ModelStage(
            arch=effective["arch"],
            recipe=options.recipe,
            seed=effective["seed"],
            options=asked,
            settings={k: str(v) for k, v in settings.items() if v is not None},
            sees_structure=self.arch.sees_structure,
            arch_version=self.arch.version,
            recipe_version=paper.recipe_version if paper else recipes.FAST_VERSION,
        )
        return self.dataset.provenance_under(self.task).replace(model=model)

    def machine_flags(self) -> Flags:
        options = self.options
        if options.device == "cuda" and not gpu_count():
            raise InputError("--device cuda: torch finds no GPU")
        on_cpu = options.device == "cpu" or not gpu_count()
        pays = options.recipe == "fast" and self.arch.gains_by_bf16 and on_cpu and cpu_has_bf16()
        bf16 = pays if options.precision == "auto" else options.precision == "bf16"
        machine: Flags = {"cpu": on_cpu, "mixed_bf16": bf16, "distributed_world_size": 1}
        if not hasattr(Trainer, "has_task_hooks"):  # without our patches there is only --patience
            machine |= {"patience": self.flags.get("stop_patience", -1), "average_weights": 0}
        return machine | {"max_tokens_valid": 3000, "batch_size_valid": 1000}

    def arguments(self, run: Path) -> list[str]:
        """Of `fairseq-train`, for a run in this folder."""
        own = {
            "seed": self.options.seed,
            "user_dir": bool(self.options.user_dir) and Path(str(self.options.user_dir)).resolve(),
            "save_dir": run / "training",
            "curve_dir": bool(self.options.curve_every) and run / "curve",
            "keep_dir": bool(self.effective.get("keep_every")) and run / "kept",
            "trees": self.needs_trees and run / "trees",
            "stop_settled": self.may_stop_settled,
            "no_epoch_checkpoints": True,
            "keep_interval_updates": 1,
            "log_format": "simple",
            "log_interval": 1000 if self.flags["batch_size"] < 16 else 100,
        }
        flags = as_arguments(self.flags | self.machine_flags() | own)
        return [str(self.dataset.folder.resolve() / "bin"), *flags, *_extra(self.options)]

    @property
    def may_stop_settled(self) -> bool:
        """Whether the updates after the last possible gain would leave no trace in the results."""
        given = self.effective.get
        watched = any(map(given, ("curve_interval", "keep_every", "stop_accuracy")))
        never_negative = given("criterion") == self.flags["criterion"]  # the recipe's own
        return (
            bool(given("stop_patience") and given("stop_delta")) and never_negative and not watched
        )

    @property
    def needs_trees(self) -> bool:
        return self.arch.sees_structure and not self.dataset.options.trees

    def count_parameters(self) -> int:
        """Builds the model, and so refuses before training one that could not take every split."""
        config = trainer.parse(self.arguments(Path()))
        with torch.random.fork_rng([]), blaming_outside(self.arch.model):
            model = tasks.setup_task(config.task).build_model(config.model)
        if isinstance(limits := model.max_positions(), tuple):
            self._check_lengths("src", limits[0] - 1)  # </s> takes a position too
            self._check_lengths("tgt", limits[1] - 1)
        return sum(weight.numel() for weight in model.parameters())

    def _check_lengths(self, side: str, limit: int) -> None:
        for split in self.dataset.splits if limit < self.dataset.manifest.longest else []:
            longest = max(len(line.split()) for line in self.dataset.lines(split, side))
            if longest > limit:
                raise InputError(
                    f"{split}.{side} has a row of {longest:,} tokens, and the positions of "
                    f"{self.arch.name} stop at {limit:,}; choose other --positions, or shorter rows"
                )


def hardware(config: Any) -> Values:
    """Where training runs, and in what precision."""
    common, on_cpu = config.common, config.common.cpu or not gpu_count()
    precision = "bf16" if getattr(config.model, "mixed_bf16", False) else "fp32"
    return {
        "device": cpu_name() if on_cpu else torch.cuda.get_device_name(),
        "precision": "fp16" if common.fp16 or (common.amp and not on_cpu) else precision,
    }
