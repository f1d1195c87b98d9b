"""From a task, or a dataset folder, to a scored model."""

import logging
import math
import shlex
import shutil
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hiergen import environment, files
from hiergen.errors import InputError, RunError, did_you_mean
from hiergen.grammars.catalog import AnyTask, TaskLike, task_names
from hiergen.grammars.language import Language
from hiergen.grammars.task import name_of
from hiergen.preprocess.dataset import MANIFEST, Dataset
from hiergen.preprocess.generate import checked_task, generate, task_identity, write_trees
from hiergen.preprocess.options import DataOptions
from hiergen.run.evaluation import evaluate, write_curve
from hiergen.run.folder import FORMAT, RunFolder

if TYPE_CHECKING:
    from hiergen.fairseq_plugins.recipes import Flags, TrainOptions

log = logging.getLogger(__name__)
Progress = Callable[
    [str, int, int | None], None
]  # what is going on, how much is done, and of how much


def run(
    subject: TaskLike,
    arch: str,
    out: str | Path,
    *,
    task: TaskLike | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Generate (unless `subject` is a dataset folder), train, decode and score.

    Returns the object of `hiergen run --json`, and takes that command's options, with underscores.
    Called again on the same folder, it does only what is missing.
    """
    data_options, training = split_options({"arch": arch, **options})
    from hiergen.fairseq_plugins.recipes import fairseq_task

    folder, started = RunFolder(Path(out)), (time.monotonic(), time.process_time())
    folder.check_unused()
    dataset = None
    if is_dataset_folder(subject):
        data_options.refuse(
            tuple(DataOptions.model_fields), "is for new data, not a dataset folder"
        )
        dataset = Dataset.open(Path(str(subject)))
        loaded, setup, data = dataset._task(task), dataset.record.get("setup"), dataset.signature
    else:
        loaded = checked_task(subject, data_options)
        setup = loaded._checked_setup(data_options.setup) if isinstance(loaded, Language) else None
        data = task_identity(loaded, data_options)
    fairseq_task(training, setup)
    progress = progress or (lambda *_: None)
    with files.locked(folder.path):
        request = {
            "task": loaded.name,
            "data": data,
            "hiergen": environment.versions()["hiergen"],
            **training.changed(),
        }
        folder.claim(request, overwrite, dataset.folder if dataset else None)
        if result := folder.result():
            return result
        if not dataset:
            progress("generating the data", 0, None)
            own = folder.path / "data"
            dataset = (
                Dataset.open(own)
                if (own / MANIFEST).exists()
                else generate(subject, own, **data_options.changed())
            )
        result = _train_and_score(folder, dataset, loaded, training, progress)
        result["seconds"] = round(result["seconds"] + time.monotonic() - started[0], 1)
        result["cpu_seconds"] = round(result["cpu_seconds"] + time.process_time() - started[1], 1)
        files.write_json(folder.path / "result.json", result)
        shutil.rmtree(folder.training, ignore_errors=True)
    return result


def is_dataset_folder(subject: TaskLike) -> bool:
    """A task's name wins over a folder of that name, unless the folder holds a dataset."""
    if not isinstance(subject, str | Path):
        return False
    return Path(subject, MANIFEST).is_file() or (
        Path(subject).is_dir() and subject not in task_names()
    )


def split_options(options: dict[str, Any]) -> tuple[DataOptions, "TrainOptions"]:
    """`seed` is the training's; the data's is `data_seed`."""
    environment.require_fairseq()
    from hiergen.fairseq_plugins.recipes import TrainOptions

    for_data = {*DataOptions.model_fields, "data_seed"} - {"seed", "binaries"}
    for key in options.keys() - for_data - TrainOptions.model_fields.keys():
        raise InputError(
            f'unknown option "{key}"{did_you_mean(key, [*for_data, *TrainOptions.model_fields])}'
        )
    data = {key.removeprefix("data_"): value for key, value in options.items() if key in for_data}
    return DataOptions.of(data), TrainOptions.of(
        {k: v for k, v in options.items() if k not in for_data}
    )


def checked_flags(dataset: Dataset, options: "TrainOptions") -> "Flags":
    from hiergen.fairseq_plugins.recipes import recipe_flags

    if "bin/dict.src.txt" not in dataset.record["files"]:
        raise InputError(
            "has no fairseq binaries; make it again without --no-binaries", dataset.folder
        )
    if not {"train", "valid"} <= set(dataset.splits):
        raise InputError("needs a train and a valid split for training", dataset.folder)
    return recipe_flags(options, dataset.record)


def _train_and_score(
    folder: RunFolder, dataset: Dataset, task: AnyTask, options: "TrainOptions", progress: Progress
) -> dict[str, Any]:
    from hiergen.fairseq_plugins import checkpoints, recipes, training

    flags = checked_flags(dataset, options)
    flags |= recipes.machine_flags(options, flags) | _folder_flags(folder, dataset, task, flags)
    binaries = dataset.folder.resolve() / "bin"
    arguments = [str(binaries), *recipes.as_arguments(flags, options.fairseq_args)]
    config = training.parse(arguments)
    command = f"OMP_NUM_THREADS={options.threads} {shlex.join(['fairseq-train', *arguments])}"
    files.write_lines(folder.path / "train.sh", ["#!/bin/sh", command])
    folder.keep_vocabulary(dataset)
    result: dict[str, Any] = {
        "format": FORMAT,
        "task": task.name,
        "description": task.description,
        "rivals": [name_of(rule) for rule in getattr(task, "rivals", ())],
        "arch": options.arch,
        "seed": options.seed,
        "recipe": options.recipe,
        "status": "done",
        "signature": dataset.signature,
        "options": {
            **dataset.record["options"],
            "data_seed": dataset.record["seed"],
            **options.changed(),
            "seed": options.seed,
        },
        "device": environment.cpu_name() if flags["cpu"] else recipes.gpu_name(),
        "precision": "bf16" if flags["mixed_bf16"] else "fp32",
        "versions": environment.versions(),
        "command": command,
    }
    with training.threads(options.threads):
        result |= _train(folder, config, flags, progress)
        if result["stopped"] == "diverged":
            warning = f"training diverged: its gradients stopped being finite. See {folder.log}"
            return result | {
                "status": "diverged",
                "splits": {},
                "examples": {},
                "warnings": [warning],
            }
        with training.logging_to(folder.log):
            trained = checkpoints.Trained.load(folder.checkpoint, binaries, gpu=not flags["cpu"])
        result |= evaluate(trained, dataset, task, folder.path / "predictions", progress)
    result["warnings"] += _unseen_dose(dataset, result["updates"] * flags["batch_size"])
    if options.curve_every:
        progress("scoring the learning curve", 0, None)
        write_curve(folder.path, dataset, task)
    return result | {"checkpoint_hash": files.digest(folder.checkpoint)}


def _unseen_dose(dataset: Dataset, examples: int) -> list[str]:
    """Valid holds no disambiguating rows, so early stopping does not wait for them."""
    dose, rows = dataset._options.dose, dataset.record["sizes"]["train"]
    if not dose or examples >= rows:
        return []
    return [
        f"training ended within its first epoch, so the model has seen about "
        f"{dose * examples / rows:,.0f} of the {dose:,} disambiguating rows; "
        "--no-early-stopping and --max-updates make it go on"
    ]


def _folder_flags(folder: RunFolder, dataset: Dataset, task: AnyTask, flags: "Flags") -> "Flags":
    path = folder.path.resolve()
    own: Flags = {
        "save_dir": path / folder.training.name,
        "no_epoch_checkpoints": True,
        "keep_interval_updates": 1,
        "log_format": "simple",
        "log_interval": 1000 if flags["batch_size"] < 16 else 100,
    }
    if "curve_interval" in flags:
        own["curve_dir"] = path / "curve"
    if flags["task"] == "hg_tree" and not dataset._options.trees:
        own["trees"] = path / "trees"
        write_trees(
            own["trees"],
            task,
            dataset._options,
            {s: dataset._rows(task, s) for s in dataset.splits},
        )
    return own


def _train(folder: RunFolder, config: Any, flags: "Flags", progress: Progress) -> dict[str, Any]:
    """Leave checkpoint.pt, and return how training ended."""
    from hiergen.fairseq_plugins import checkpoints, training

    def watch(updates: int, accuracy: float | None) -> None:
        valid = "" if accuracy is None else f" (valid {accuracy:.1%})"
        progress(f"training{valid}", updates, flags.get("max_update"))

    last, finished, earlier = folder.training / "checkpoint_last.pt", False, 0.0
    if last.exists():
        try:
            state = checkpoints.read_checkpoint(last)
            finished = bool(checkpoints.progress_of(state)["stopped"])
            earlier = state["extra_state"]["previous_training_time"]
        except InputError as error:
            log.warning("%s; training starts again", error)
            shutil.rmtree(folder.training)
    try:
        if not finished:
            progress("training", 0, flags.get("max_update"))
            training.train(config, folder.log, watch)
        outcome = checkpoints.keep_weights(last, folder.checkpoint)
    except FloatingPointError:
        outcome = {"updates": None, "stopped": "diverged", "valid_loss": math.nan}
    except (InputError, OSError):
        raise
    except Exception as error:
        if isinstance(
            error.__context__, OSError
        ):  # torch hides a full disk behind an error of its own
            raise error.__context__ from None
        with training.logging_to(folder.log):
            logging.getLogger("fairseq").exception("training failed")
        cause = (str(error).splitlines() or [""])[0]
        raise RunError(
            f"training failed ({type(error).__name__}: {cause}); see {folder.log}"
        ) from error
    if not math.isfinite(outcome["valid_loss"]):
        outcome |= {"valid_loss": None, "valid_accuracy": None}
    # Of interrupted attempts, fairseq knows the time on the clock; it stands for their CPU time too.
    return outcome | {"seconds": earlier, "cpu_seconds": earlier}
