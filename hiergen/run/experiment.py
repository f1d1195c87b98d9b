"""From a task, or a dataset folder, to a scored model."""

import logging
import shutil
import time
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hiergen import environment, files
from hiergen.errors import InputError
from hiergen.grammars.catalog import TaskLike, task_names
from hiergen.options.data import DataOptions
from hiergen.options.fields import ignore
from hiergen.options.training import split_options
from hiergen.preprocess.configured import ConfiguredTask
from hiergen.preprocess.dataset import MANIFEST, Dataset
from hiergen.preprocess.generate import make_dataset
from hiergen.preprocess.kinds import configure
from hiergen.records import Json
from hiergen.results.folder import Result, ResultFolder
from hiergen.run.scoring import scored

if TYPE_CHECKING:
    from hiergen.fairseq_plugins.training.job import TrainingJob
    from hiergen.run.training import Progress

log = logging.getLogger(__name__)


def run(
    subject: TaskLike,
    arch: str,
    out: str | Path,
    *,
    task: TaskLike | None = None,
    overwrite: bool = False,
    progress: "Progress | None" = None,
    **options: Any,
) -> Json:
    """Generate (unless `subject` is a dataset folder), train, decode and score.

    Returns the object of `hiergen run --json`, and takes that command's options, with underscores.
    Called again on the same folder, it does only what is missing.
    """
    environment.require_fairseq()
    from hiergen.fairseq_plugins.training.job import TrainingJob, checked
    from hiergen.run.training import train_and_predict

    data_options, training = split_options(options)
    folder, started = ResultFolder(Path(out)), (time.monotonic(), time.process_time())
    folder.check_unused()
    configured, dataset = task_and_data(subject, task, data_options)
    training = checked(arch, training, dataset.manifest.setup if dataset else configured.setup)
    progress = progress or (lambda *_: None)
    with files.scratch_folder() as scratch:
        if not (dataset or overwrite):
            dataset = Dataset.made_by(configured, folder.path / "data")
        if not dataset:
            progress("generating the data", 0, None)
            dataset = make_dataset(configured, scratch / "data")
        job = TrainingJob.of(arch, training, dataset, configured)
        wanted, _ = job.provenance, job.overrides  # which warns, or refuses
        if job.start and job.start.checkpoint.is_relative_to(folder.path.resolve()):
            raise InputError("holds the weights of --init-from; choose another folder", folder.path)
        held, result = folder.provenance(), None if overwrite else _finished(folder)
        if result and held and held.is_superseded_by(wanted):
            changed = "was trained before its recipe or architecture was corrected"
            log.warning("%s %s; --overwrite trains it again", folder.path, changed)
            return result.plain()
        parameters = 0 if result else job.count_parameters()
        with files.locked(folder.path):
            folder.claim(wanted, overwrite, dataset.folder)
            if result := _finished(folder):
                return _brought_up_to_date(result, folder, job).plain()
            if dataset.folder.is_relative_to(scratch):
                job = replace(job, dataset=folder.keep_data(dataset))
            result = train_and_predict(job, folder, parameters, progress)
            progress("scoring", 0, None)
            result = scored(result, folder, job)
            result = result.replace(
                seconds=round(result.seconds + time.monotonic() - started[0], 1),
                cpu_seconds=round(result.cpu_seconds + time.process_time() - started[1], 1),
            )
            result.write(folder.path / "result.json")
            folder.record(wanted)
            shutil.rmtree(folder.training, ignore_errors=True)
    return result.plain()


def _brought_up_to_date(result: Result, folder: ResultFolder, job: "TrainingJob") -> Result:
    """Where the task's rules have changed and the data has not, only the scores are made again."""
    if result.checkpoint_hash and not folder.checkpoint.exists():
        log.warning("%s is gone; --overwrite trains it again", folder.checkpoint)
    if not folder.holds_scores_of(job.provenance):
        again = scored(result, folder, job)
        if result.provenance or _numbers(again) != _numbers(
            result
        ):  # format 1 stays, if it is right
            log.warning("%s has changed, so %s is scored again", job.task.name, folder.path)
            (result := again).write(folder.path / "result.json")
        folder.record(job.provenance)
    if job.options.label not in ("", result.label):
        (result := result.replace(label=job.options.label)).write(folder.path / "result.json")
    return result.replace(seed=job.effective["seed"])


def _finished(folder: ResultFolder) -> Result | None:
    """A checkpoint may have been deleted on purpose, but one that is there must be whole."""
    if (result := folder.result()) and result.checkpoint_hash and folder.checkpoint.exists():
        return result if files.digest(folder.checkpoint) == result.checkpoint_hash else None
    return result


def _numbers(result: Result) -> list[object]:
    parts = (p for split in result.splits.values() for p in (split, *split.subsets.values()))
    return [(part.metrics, part.model_extra) for part in parts]


def task_and_data(
    subject: TaskLike, module: TaskLike | None, options: DataOptions
) -> tuple[ConfiguredTask[Any], Dataset | None]:
    """A task's name wins over a folder of that name, unless the folder holds a dataset."""
    path = Path(subject) if isinstance(subject, str | Path) else None
    if path and ((path / MANIFEST).is_file() or (path.is_dir() and subject not in task_names())):
        options.within([], "is for new data, not a dataset folder", refused=True)
        dataset = Dataset.open(path)
        return dataset.task(module), dataset
    if module not in (None, subject):
        ignore("task", "is for a dataset folder; this run is of the task named first")
    return configure(subject, options), None
