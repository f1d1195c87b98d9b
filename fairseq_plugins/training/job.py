"""One model to train: its `fairseq-train` command, and its provenance as fairseq reads that command."""

import math
import shlex
from argparse import ArgumentParser
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Literal

import torch
from fairseq import models, registry, tasks
from fairseq.trainer import Trainer

from hiergen import devices, files
from hiergen.environment import cpu_has_bf16
from hiergen.errors import InputError
from hiergen.fairseq_plugins.architectures.catalog import Architecture, Flags, find_architecture
from hiergen.fairseq_plugins.architectures.pretrained import find_encoder_decoder
from hiergen.fairseq_plugins.architectures.user_dir import (
    blaming_outside,
    import_user_dir,
    outside_code,
)
from hiergen.fairseq_plugins.objectives import dose
from hiergen.fairseq_plugins.training import recipes, trainer
from hiergen.fairseq_plugins.training.start import Start
from hiergen.fit import require_fit
from hiergen.options.fields import Values, flag_of
from hiergen.options.training import OPTION_OF_SETTING, TrainOptions
from hiergen.preprocess.configured import ConfiguredTask
from hiergen.preprocess.dataset import Dataset
from hiergen.preprocess.leaks import require_sound
from hiergen.provenance import DOSE_VERSION, ModelStage, Provenance

# Each of these settings names a part of fairseq, which brings flags and defaults of its own.
COMPONENTS = ("task", "arch", "criterion", "optimizer", "lr_scheduler")
# Each of these may name a file or a folder of weights to start from.
WEIGHT_SETTINGS = ("pretrained", "finetune_from_model", "restore_file")
# These do not decide the weights, or are recorded in another way.
UNRECORDED_SETTINGS = (
    *("seed", "user_dir", "init_from_path", "curve_splits"),
    *("log_format", "log_interval", "log_file", "tensorboard_logdir"),
)
# A run keeps its own files, so the user may not change these.
RESERVED_SETTINGS = (
    *("save_dir", "curve_dir", "keep_dir"),
    *("checkpoint_suffix", "no_save", "no_last_checkpoints"),
)


def fairseq_is_patched() -> bool:
    """Whether fairseq has the hooks by which our tasks stop training and average weights."""
    return hasattr(Trainer, "has_task_hooks")


def as_arguments(flags: Flags) -> list[str]:
    """Spell flags as a command line. A switch that is False is left out."""
    arguments = []
    for name, value in flags.items():
        if value is True:
            arguments.append(flag_of(name))
        elif value is not False:
            arguments += [flag_of(name), str(value)]
    return arguments


def _fairseq_args(options: TrainOptions) -> list[str]:
    try:
        return shlex.split(options.fairseq_args)
    except ValueError as error:
        raise InputError(f"--fairseq-args: {error}") from None


def load_architecture(name: str, options: TrainOptions) -> Architecture:
    """Find an architecture, after importing the plugin folder that the options name, if any."""
    parser = ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--user-dir", default=options.user_dir, nargs="?")
    known, _ = parser.parse_known_args(_fairseq_args(options))
    if known.user_dir:
        import_user_dir(known.user_dir)
    return find_architecture(name)


@cache
def _parse(arguments: tuple[str, ...], code_hash: str | None) -> Values:
    """Return every setting that these arguments give. A seed of -1 means that they name none.

    `code_hash` is only a key of the cache, so that an edited model does not get its old defaults.
    """
    return vars(trainer.parse_flags(["data", "--seed", "-1", *arguments]))


@dataclass(frozen=True)
class TrainingJob:
    """An architecture to be trained on a dataset, under some options."""

    arch: Architecture
    options: TrainOptions
    dataset: Dataset
    task: ConfiguredTask[Any]

    @classmethod
    def of(
        cls, arch: str, options: TrainOptions, dataset: Dataset, task: ConfiguredTask[Any]
    ) -> "TrainingJob":
        """Make the job, or refuse it if the architecture, the options and the data do not fit."""
        job = cls(load_architecture(arch, options), options, dataset, task)
        require_fit(options, job.arch, dataset.manifest.setup)
        require_sound(dataset)
        if "bin/dict.src.txt" not in dataset.manifest.files:
            cause = "has no fairseq binaries; make it again without --no-binaries"
            raise InputError(cause, dataset.folder)
        if not {"train", "valid"} <= set(dataset.splits):
            raise InputError("needs a train and a valid split for training", dataset.folder)
        if job.needs_trees and dataset.manifest.joined:
            cause = f"has a second task, so {arch} needs it made with --trees"
            raise InputError(cause, dataset.folder)
        job._refuse_conflicts()
        job._require_room_for_dose()
        return job

    @cached_property
    def flags(self) -> Flags:
        """The flags of the recipe and the options, without --fairseq-args."""
        return recipes.recipe_flags(self.arch, self.options, self.dataset.manifest)

    def _settings_of(self, flags: Flags, *more: str) -> Values:
        settings = _parse((*as_arguments(flags), *more), outside_code([self.arch.model]))
        if settings["seed"] < 0:
            return settings | {"seed": self.options.seed}
        return settings

    @cached_property
    def settings(self) -> Values:
        """Every setting that fairseq will have, apart from those that depend on the machine."""
        return self._settings_of(self.flags, *_fairseq_args(self.options))

    @cached_property
    def _set_by_fairseq_args(self) -> Values:
        before = self._settings_of(self.flags)
        return {name: value for name, value in self.settings.items() if value != before.get(name)}

    @cached_property
    def options_in_fairseq_args(self) -> Values:
        """The options whose values were given as flags of fairseq, in --fairseq-args."""
        return {
            OPTION_OF_SETTING[setting]: value[0] if setting == "lr" else value
            for setting, value in self._set_by_fairseq_args.items()
            if setting in OPTION_OF_SETTING
        }

    def _refuse_conflicts(self) -> None:
        """Refuse --fairseq-args that would undo an option, or move the run's files."""
        for setting in self._set_by_fairseq_args:
            if setting in RESERVED_SETTINGS:
                raise InputError(f"--fairseq-args cannot set {setting}: a run keeps its own files")
        given = {"arch": self.arch.name} | self.options.changed()
        for name, value in ({"arch": self.settings["arch"]} | self.options_in_fairseq_args).items():
            if name in given and value != given[name]:
                raise InputError(
                    f"{flag_of(name)} is {given[name]}, but --fairseq-args makes it {value}; "
                    "give it once"
                )

    @property
    def _rows_per_update(self) -> int:
        return self.settings["batch_size"] * self.settings["update_freq"][0]

    def _require_room_for_dose(self) -> None:
        """Refuse a budget that may end before the model has seen its whole dose."""
        size = len(self.dataset.manifest.dose_lines)
        if size and self.settings["stop_time_hours"]:
            raise InputError("--stop-time-hours may end training before its dose; count updates")
        if self.settings["max_update"]:
            dose.require_room(size, self.settings["max_update"] * self._rows_per_update)

    @property
    def _waits_for_dose(self) -> bool:
        """Whether, but for its dose, training might end or choose its weights within an epoch."""
        settings, manifest = self.settings, self.dataset.manifest
        if not manifest.dose_lines:
            return False
        if settings["max_tokens"] or settings["skip_remainder_batch"]:
            return True
        chances = [settings["max_update"]]
        if settings["stop_accuracy"] or settings["stop_patience"] or settings["patience"] > 0:
            chances.append(settings["validate_interval_updates"])
        epoch = math.ceil(manifest.sizes["train"] / self._rows_per_update)
        return any(0 < updates < epoch for updates in chances)

    @cached_property
    def start(self) -> Start | None:
        """The weights that training starts from, under --init-from."""
        named = self.settings.get("init_from_path")
        return Start.find(named) if named else None

    @property
    def needs_trees(self) -> bool:
        """Whether the run must write the trees of the rows, because the dataset has none."""
        return self.arch.sees_structure and not self.dataset.options.trees

    @property
    def decoding_device(self) -> Literal["auto", "cpu", "cuda"]:
        """Where the trained model is to be asked, which is where it is trained."""
        return "cpu" if self.settings["cpu"] else self.options.device

    @cached_property
    def provenance(self) -> Provenance:
        """What will have made the run's result."""
        options = self.options
        asked_for = replace(options, seed=1, recipe="fast").for_provenance()  # those stand apart
        if options.init_from:
            asked_for["init_from"] = options.init_from.resolve().name
        settings = self._changed_settings() | self._hashes_of_inputs()
        model = ModelStage(
            arch=self.arch.name,
            recipe=options.recipe,
            seed=self.settings["seed"],
            options=asked_for,
            settings={name: str(value) for name, value in settings.items() if value is not None},
            trained_on=self.dataset.manifest.training_hash,
            sees_structure=self.arch.sees_structure,
            arch_version=self.arch.version,
            recipe_version=recipes.recipe_version(options.recipe, self.dataset.manifest.setup),
        )
        return self.dataset.provenance_under(self.task).with_model(model)

    def _changed_settings(self) -> Values:
        """Return the settings that decide the weights and are not fairseq's defaults."""
        components = {name: self.settings[name] for name in COMPONENTS}
        defaults = self._settings_of(components)
        changed = components | {
            name: value
            for name, value in self.settings.items()
            if value != defaults.get(name) and name not in UNRECORDED_SETTINGS
        }
        # These count as they were asked for, so that a run is the same run on another machine.
        for name in ("precision", "device"):
            changed[name] = self.options.changed().get(name)
        if self._waits_for_dose:
            changed[DOSE_VERSION] = dose.VERSION
        if not fairseq_is_patched():
            changed["fairseq"] = "unpatched"  # it stops by other rules, and averages no weights
        return changed

    def _hashes_of_inputs(self) -> Values:
        """Hash all that training reads besides the data and the settings, wherever it lies."""
        registries = {name: entry["registry"] for name, entry in registry.REGISTRIES.items()}
        registries |= {"arch": models.ARCH_CONFIG_REGISTRY, "task": tasks.TASK_REGISTRY}
        components = [registries[name][self.settings[name]] for name in COMPONENTS]
        hashes = {"code": outside_code([self.arch.model, *components])}

        weight_files = self._weight_files()
        if weight_files:
            hashes["weights"] = files.fingerprint([files.digest(file) for file in weight_files])
        elif self.settings.get("pretrained"):
            hashes["revision"] = find_encoder_decoder(self.settings["pretrained"]).revision
        if self.start:
            hashes["start"] = self.start.fingerprint
        if self.arch.sees_structure:
            _, shapes = self.task.with_shapes(self.dataset.rows("valid"))
            hashes["trees"] = files.fingerprint(shapes)
        return hashes

    def _weight_files(self) -> list[Path]:
        """List the local files of weights that the settings name."""
        changed = self._changed_settings()
        paths = [Path(changed[name]) for name in WEIGHT_SETTINGS if changed.get(name)]
        return sorted(file for path in paths for file in (path, *path.glob("*")) if file.is_file())

    def machine_flags(self) -> Flags:
        """Return the flags that depend on the hardware and on the installation."""
        options = self.options
        on_cpu = devices.device_for(options.device) == "cpu"
        if options.precision == "auto":
            could_gain = options.recipe == "fast" and self.arch.gains_by_bf16
            bf16 = could_gain and on_cpu and cpu_has_bf16()
        else:
            bf16 = options.precision == "bf16"
        flags: Flags = {"cpu": on_cpu, "mixed_bf16": bf16, "distributed_world_size": 1}
        if not fairseq_is_patched():
            flags |= {"patience": self.flags.get("stop_patience", -1), "average_weights": 0}
        return flags | {"max_tokens_valid": 3000, "batch_size_valid": 1000}

    def arguments(self, run: Path) -> list[str]:
        """Return the arguments of `fairseq-train` for a run in this folder."""
        flags = self.flags | self.machine_flags()
        flags |= {"seed": self.options.seed, "save_dir": run / "training"}
        if self.options.user_dir:
            flags["user_dir"] = self.options.user_dir.resolve()
        if self.options.curve_every:
            flags["curve_dir"] = run / "curve"
        if self.settings.get("keep_every"):
            flags["keep_dir"] = run / "kept"
        if self.needs_trees:
            flags["trees"] = run / "trees"
        flags |= {
            "stop_settled": self.may_stop_settled,
            "no_epoch_checkpoints": True,
            "keep_interval_updates": 1,
            "log_format": "simple",
            "log_interval": 1000 if self.flags["batch_size"] < 16 else 100,
        }
        binaries = self.dataset.folder.resolve() / "bin"
        return [str(binaries), *as_arguments(flags), *_fairseq_args(self.options)]

    @property
    def may_stop_settled(self) -> bool:
        """Whether the updates after the last possible gain would leave no trace in the results."""
        settings = self.settings
        if not (settings.get("stop_patience") and settings.get("stop_delta")):
            return False
        if any(settings.get(name) for name in ("curve_interval", "keep_every", "stop_accuracy")):
            return False
        return settings["criterion"] == self.flags["criterion"]  # whose loss is never negative

    def count_parameters(self) -> int:
        """Build the model and count its weights. One that could not take every split is refused."""
        config = trainer.parse(self.arguments(Path()))
        with torch.random.fork_rng([]), blaming_outside(self.arch.model):
            model = tasks.setup_task(config.task).build_model(config.model)
        positions = model.max_positions()
        if isinstance(positions, tuple):
            self._check_lengths("src", positions[0] - 1)  # </s> takes a position too
            self._check_lengths("tgt", positions[1] - 1)
        return sum(weight.numel() for weight in model.parameters())

    def _check_lengths(self, side: str, limit: int) -> None:
        if self.dataset.manifest.longest <= limit:
            return
        for split in self.dataset.splits:
            longest = max(len(line.split()) for line in self.dataset.lines(split, side))
            if longest > limit:
                raise InputError(
                    f"{split}.{side} has a row of {longest:,} tokens, and the positions of "
                    f"{self.arch.name} stop at {limit:,}; choose other --positions, or shorter rows"
                )


def hardware(config: Any) -> Values:
    """Say where training under this configuration runs, and in what precision."""
    device = devices.device_for("cpu" if config.common.cpu else "auto")
    if config.common.fp16 or (config.common.amp and device == "cuda"):
        precision = "fp16"
    elif getattr(config.model, "mixed_bf16", False):
        precision = "bf16"
    else:
        precision = "fp32"
    return {"device": devices.device_name(device), "precision": precision}
