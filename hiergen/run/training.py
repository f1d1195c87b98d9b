"""Train a run's model, or go on from where its training stopped."""

import logging
import math
import shlex
import shutil
from typing import Any

from hiergen import devices, files
from hiergen.errors import InputError, RunError
from hiergen.fairseq_plugins.training import recipes, trainer
from hiergen.fairseq_plugins.training.checkpoints import Checkpoint
from hiergen.fairseq_plugins.training.job import TrainingJob, hardware
from hiergen.progress import Progress
from hiergen.records import Json
from hiergen.results.folder import DICTIONARIES, ResultFolder
from hiergen.results.result import DIVERGED, Result
from hiergen.run.curves import write_rivals
from hiergen.shares import percent

log = logging.getLogger(__name__)


def has_whole_weights(folder: ResultFolder, result: Result) -> bool:
    """Whether a finished run's checkpoint is undamaged. It may have been deleted on purpose.

    A whole checkpoint of other weights is somebody's work, so it is refused, and not replaced.
    """
    if not (result.checkpoint_hash and folder.checkpoint.exists()):
        return True
    if files.digest(folder.checkpoint) == result.checkpoint_hash:
        return True
    try:
        Checkpoint.read(folder.checkpoint)
    except InputError:
        return False
    cause = "is not the checkpoint that this run trained; move it away, or pass --overwrite"
    raise InputError(cause, folder.checkpoint)


def train(job: TrainingJob, folder: ResultFolder, progress: Progress) -> Result:
    """Leave the trained weights in the folder's checkpoint.pt, and return a result without scores."""
    folder.result_file.unlink(missing_ok=True)  # if there is one, its weights were damaged
    arguments = job.arguments(folder.path.resolve())
    config = trainer.parse(arguments)
    command = f"OMP_NUM_THREADS={job.options.threads} {shlex.join(['fairseq-train', *arguments])}"

    earlier = _earlier_attempt(job, folder)
    # fairseq knows the time on the clock of earlier attempts. It stands for their CPU time too.
    seconds = earlier.training_seconds if earlier else 0.0
    finished = earlier if earlier and earlier.progress["stopped"] else None
    if finished is None:
        files.write_lines(folder.path / "train.sh", ["#!/bin/sh", command])
        _write_inputs(job, folder)
        with devices.using_threads(job.options.threads):
            finished = _run_fairseq(config, folder, progress)

    manifest = job.dataset.manifest
    options = manifest.options | {"data_seed": manifest.seed} | job.options.changed()
    options |= job.options_in_fairseq_args | {"arch": job.arch.name, "seed": job.settings["seed"]}
    options.pop("label", None)  # it may be changed later, so it stands in one place only
    return Result.begin(job.task, job.provenance).replace(
        options=options,
        command=command,
        train_rows=manifest.sizes["train"],
        seconds=seconds,
        cpu_seconds=seconds,
        **hardware(config),
        **_keep_weights(finished, folder),
    )


def _earlier_attempt(job: TrainingJob, folder: ResultFolder) -> Checkpoint | None:
    """Return the furthest checkpoint from which this job can go on. Delete those that it cannot."""
    for file in (folder.checkpoint, folder.last_checkpoint):
        if not file.exists():
            continue
        try:
            checkpoint = Checkpoint.read(file)
            if not checkpoint.progress["stopped"] and not _can_resume(job, folder):
                raise InputError("was begun with other words, or a curve on other rows", file)
            return checkpoint
        except InputError as error:
            log.warning("%s; it is trained again", error)
            if file == folder.checkpoint:
                file.unlink()
            else:
                shutil.rmtree(folder.training)
                shutil.rmtree(folder.curve, ignore_errors=True)
    return None


def _can_resume(job: TrainingJob, folder: ResultFolder) -> bool:
    """Whether evaluation splits that have changed since training began leave it undisturbed.

    The dictionaries hold the words of every split, and a learning curve follows TEST and GEN.
    """
    began_with, manifest = folder.trained_manifest(), job.dataset.manifest
    if began_with is None:
        return True
    if job.options.curve_every:
        return began_with.files == manifest.files
    return all(began_with.files[name] == manifest.files[name] for name in DICTIONARIES)


def _write_inputs(job: TrainingJob, folder: ResultFolder) -> None:
    """Write the files that training reads from the run's folder, and that the model needs later."""
    dataset = job.dataset
    folder.write_vocabulary(dataset)
    if job.needs_trees:
        splits = {split: dataset.rows(split) for split in dataset.splits}
        job.task.write_trees(folder.path / "trees", splits)
    if job.options.curve_every:
        for split in recipes.curve_splits(dataset.manifest):
            corpus = dataset.corpus(job.task, split).head(job.options.curve_rows)
            write_rivals(folder, dataset, corpus, split)


def _run_fairseq(config: Any, folder: ResultFolder, progress: Progress) -> Checkpoint | None:
    """Train to the end and return the last checkpoint, or None if the gradients stop being finite."""

    def report(updates: int, accuracy: float | None) -> None:
        stage = "training" if not accuracy else f"training (valid {percent(accuracy)})"
        progress(stage, updates, config.optimization.max_update or None)

    report(0, None)
    try:
        trainer.train(config, folder.log, report)
    except FloatingPointError:
        return None
    except (InputError, OSError):
        raise
    except Exception as error:
        if isinstance(error.__context__, OSError):  # torch hides a full disk behind its own error
            raise error.__context__ from None
        with trainer.logging_to(folder.log):
            logging.getLogger("fairseq").exception("training failed")
        first_line = str(error).partition("\n")[0]
        cause = f"{type(error).__name__}: {first_line}"
        raise RunError(f"training failed ({cause}); see {folder.log}") from error
    return Checkpoint.read(folder.last_checkpoint)


def _keep_weights(last: Checkpoint | None, folder: ResultFolder) -> Json:
    """Write checkpoint.pt, and return how training ended, as fields of a `Result`."""
    outcome: Json = {"updates": None, "stopped": DIVERGED, "valid_loss": math.nan}
    if last:
        outcome = last.progress
        if last.file != folder.checkpoint:
            last.write_weights(folder.checkpoint)
    if not math.isfinite(outcome["valid_loss"]):
        outcome |= {"valid_loss": None, "valid_accuracy": None}
    if outcome["stopped"] == DIVERGED:
        warning = f"training diverged: its gradients stopped being finite. See {folder.log}"
        return outcome | {"status": DIVERGED, "warnings": [warning]}
    return outcome | {"checkpoint_hash": files.digest(folder.checkpoint)}
