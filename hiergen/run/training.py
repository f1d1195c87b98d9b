"""Train a run's model, or go on from where it stopped, and write its predictions."""

import logging
import math
import shlex
import shutil
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from hiergen import environment, files
from hiergen.errors import InputError, RunError
from hiergen.fairseq_plugins.training import checkpoints, trainer
from hiergen.fairseq_plugins.training.job import TrainingJob, hardware
from hiergen.records import Json
from hiergen.results.folder import Result, ResultFolder
from hiergen.run.curves import write_rivals

log = logging.getLogger(__name__)
Progress = Callable[[str, int, int | None], None]  # what goes on, how much is done, of how much


def train_and_predict(
    job: TrainingJob, folder: ResultFolder, parameters: int, progress: Progress
) -> Result:
    """The result, as yet without scores."""
    dataset, task, model = job.dataset, job.task, job.provenance.model
    assert model
    arguments = job.arguments(folder.path.resolve())
    config, warnings = trainer.parse(arguments), []
    command = f"OMP_NUM_THREADS={job.options.threads} {shlex.join(['fairseq-train', *arguments])}"
    files.write_lines(folder.path / "train.sh", ["#!/bin/sh", command])
    folder.keep_vocabulary(dataset)
    if job.needs_trees:
        task.write_trees(folder.path / "trees", {s: dataset.rows(s) for s in dataset.splits})
    for split in job.flags["curve_splits"].split(",") if job.options.curve_every else []:
        write_rivals(folder, dataset, dataset.corpus(task, split), split, job.options.curve_rows)
    with trainer.threads(job.options.threads):
        outcome = _train(folder, config, progress)
        if diverged := outcome["stopped"] == "diverged":
            warnings.append(
                f"training diverged: its gradients stopped being finite. See {folder.log}"
            )
        else:
            with trainer.logging_to(folder.log):
                binaries = dataset.folder.resolve() / "bin"
                trained = checkpoints.Trained.load(
                    folder.checkpoint, binaries, not config.common.cpu
                )
            for done, name in enumerate(names := [s for s in dataset.splits if s != "train"]):
                progress(f"decoding {name}", done, len(names))
                outputs = trained.task.predict_split(trained.model, name)
                files.write_lines(folder.predictions(name), map(" ".join, outputs))
            outcome["checkpoint_hash"] = files.digest(folder.checkpoint)
    options = (
        dataset.manifest.options | {"data_seed": dataset.manifest.seed} | job.options.changed()
    )
    options.pop("label", None)  # it may change later, and stands once
    return Result.of(task, job.provenance).replace(
        label=job.options.label,
        status="diverged" if diverged else "done",
        options=options | job.overrides | {"arch": model.arch, "seed": model.seed},
        parameters=parameters,
        versions=environment.versions(),
        command=command,
        **hardware(config) | outcome,
        warnings=warnings,
    )


def _train(folder: ResultFolder, config: Any, progress: Progress) -> Json:
    """Leave checkpoint.pt, and return how training ended."""

    def watch(updates: int, accuracy: float | None) -> None:
        valid = "" if accuracy is None else f" (valid {accuracy:.1%})"
        progress(f"training{valid}", updates, config.optimization.max_update or None)

    last, finished, earlier = folder.training / "checkpoint_last.pt", None, 0.0
    for file in filter(lambda file: file.exists() and not finished, (folder.checkpoint, last)):
        try:
            state = checkpoints.read_checkpoint(file)
            finished = file if checkpoints.progress_of(state)["stopped"] else None
            earlier = state["extra_state"]["previous_training_time"]
        except InputError as error:
            log.warning("%s; it is trained again", error)
            with suppress(FileNotFoundError):
                shutil.rmtree(folder.training) if file == last else file.unlink()
    try:
        if not finished:
            watch(0, None)
            trainer.train(config, folder.log, watch)
        outcome = checkpoints.keep_weights(finished or last, folder.checkpoint)
    except FloatingPointError:
        outcome = {"updates": None, "stopped": "diverged", "valid_loss": math.nan}
    except (InputError, OSError):
        raise
    except Exception as error:
        if isinstance(error.__context__, OSError):  # torch hides a full disk behind its own error
            raise error.__context__ from None
        with trainer.logging_to(folder.log):
            logging.getLogger("fairseq").exception("training failed")
        cause = f"{type(error).__name__}: {(str(error).splitlines() or [''])[0]}"
        raise RunError(f"training failed ({cause}); see {folder.log}") from error
    if not math.isfinite(outcome["valid_loss"]):
        outcome |= {"valid_loss": None, "valid_accuracy": None}
    # Of interrupted attempts, fairseq knows the time on the clock; it stands for their CPU time too.
    return outcome | {"seconds": earlier, "cpu_seconds": earlier}
