"""`hiergen run`: generate the data, train a model, and evaluate it."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hiergen import environment, files
from hiergen.errors import InputError
from hiergen.eval.predictions.reading import check_count
from hiergen.eval.scorer import with_scores
from hiergen.fit import require_fit
from hiergen.grammars.catalog import TaskLike
from hiergen.models.loading import find_model
from hiergen.options.evaluation import EvaluationOptions
from hiergen.options.training import split_options
from hiergen.preprocess.corpus import Corpus
from hiergen.preprocess.dataset import Dataset
from hiergen.preprocess.generate import make_dataset
from hiergen.preprocess.loading import open_subject
from hiergen.progress import Progress, no_progress
from hiergen.records import Json
from hiergen.results.folder import ResultFolder
from hiergen.results.result import DIVERGED, Result
from hiergen.results.writer import ResultWriter, Stopwatch
from hiergen.run.architecture import named_architecture
from hiergen.run.curves import write_curve
from hiergen.run.evaluation import Evaluation, unseen_word_warnings
from hiergen.run.questions import score_tokens
from hiergen.run.seen_rows import SeenRows

if TYPE_CHECKING:
    from hiergen.fairseq_plugins.training.job import TrainingJob

log = logging.getLogger(__name__)


def run(
    subject: TaskLike,
    arch: str,
    out: str | Path,
    *,
    task: TaskLike | None = None,
    overwrite: bool = False,
    progress: Progress = no_progress,
    **options: Any,
) -> Json:
    """Generate (unless `subject` is a dataset folder), train, decode and score.

    Returns the object of `hiergen run --json`, and takes that command's options, with underscores.
    Called again on the same folder, it does only what is missing.
    """
    stopwatch = Stopwatch()
    data_options, training = split_options(options)
    folder = ResultFolder(Path(out))
    folder.require_ours()
    configured, dataset = open_subject(subject, task, data_options)

    environment.require_fairseq()
    setup = dataset.manifest.setup if dataset else configured.setup
    require_fit(training, named_architecture(arch, training), setup)
    from hiergen.fairseq_plugins.training.job import TrainingJob

    if dataset is None and not overwrite:
        dataset = Dataset.made_by(configured, folder.data)
    with files.scratch_folder() as scratch:
        data_is_new = dataset is None
        if dataset is None:
            progress("generating the data", 0, None)
            dataset = make_dataset(configured, scratch / "data")
        job = TrainingJob.of(arch, training, dataset, configured)
        if job.start and job.start.checkpoint.file.is_relative_to(folder.path.resolve()):
            raise InputError("holds the weights of --init-from; choose another folder", folder.path)
        writer = ResultWriter(folder, job.provenance, overwrite, stopwatch)
        return _complete(job, writer, data_is_new, progress).plain()


def _complete(
    job: "TrainingJob", writer: ResultWriter, data_is_new: bool, progress: Progress
) -> Result:
    """Do whatever the run's folder lacks: the training, the scores, or nothing."""
    from hiergen.run.training import has_whole_weights, train

    folder = writer.folder
    result = writer.earlier
    if result and not has_whole_weights(folder, result):
        result = None
    if result and _stays_as_it_is(result, writer):
        return writer.reuse(job.options.label)

    parameters = result.parameters if result else job.count_parameters()
    with writer.writing(in_use=job.dataset.folder):
        if data_is_new:
            job = replace(job, dataset=folder.write_data(job.dataset))
        if result is None:
            result = train(job, folder, progress).replace(parameters=parameters)
        else:
            log.warning("its task or its splits have changed, so %s is scored again", folder.path)
        if result.status != DIVERGED:
            result = _score(result, job, folder, progress)
        return writer.finish(result.replace(label=job.options.label or result.label))


def _stays_as_it_is(earlier: Result, writer: ResultWriter) -> bool:
    """Whether a finished run needs no new scores, or has too little left to get them."""
    folder = writer.folder
    if writer.is_done:
        if earlier.checkpoint_hash and not folder.checkpoint.exists():
            log.warning("%s is gone; --overwrite trains it again", folder.checkpoint)
        return True
    if earlier.status == DIVERGED:
        return True
    if folder.can_rescore(earlier, writer.wanted):
        return False
    message = "%s is gone, so the scores stay those of %s; --overwrite trains it again"
    log.warning(message, folder.checkpoint, earlier.signature)
    return True


def _score(result: Result, job: "TrainingJob", folder: ResultFolder, progress: Progress) -> Result:
    """Score a trained model on every split but train, and on the points of its learning curve.

    If only the task's rules have changed since it was last scored, its predictions still stand.
    """
    dataset = job.dataset
    corpora = {name: dataset.corpus(job.task, name) for name in dataset.splits if name != "train"}
    same_rows = result.provenance.data.text == job.provenance.data.text
    has_predictions = bool(result.splits) and set(corpora) <= set(folder.predicted_splits())
    result = result.under(job.task, job.provenance)

    if same_rows and has_predictions:
        result = _score_stored_predictions(result, corpora, dataset, folder)
    else:
        asking = EvaluationOptions(device=job.decoding_device, threads=job.options.threads)
        # The job has refused data whose GEN rows are in train.
        evaluation = Evaluation(find_model(folder.path, asking), corpora, asking, SeenRows())
        result = evaluation.carry_out(result, folder, progress)
        for split in set(folder.predicted_splits()) - set(corpora):
            folder.predictions(split).unlink()
    warnings = write_curve(folder, dataset, corpora)
    return result.replace(warnings=result.warnings + warnings)


def _score_stored_predictions(
    result: Result, corpora: dict[str, Corpus], dataset: Dataset, folder: ResultFolder
) -> Result:
    scores = {}
    for split, corpus in corpora.items():
        lines = files.read_lines(folder.predictions(split))
        check_count(len(lines), folder.predictions(split), corpus)
        scores[split] = score_tokens(corpus, lines)
    train_lines = [*dataset.lines("train", "src"), *dataset.lines("train", "tgt")]
    seen = {word for line in train_lines for word in line.split()}
    return with_scores(result, scores, dataset, unseen_word_warnings(corpora, seen))
